"""The manual's examples, run as they stand. Every page starts where the README ends."""

import json
import re
import shutil
import textwrap

import numpy as np
import pandas as pd
import pytest

import tfseqrec
from tests.manual.pages import PAGES, ROOT, Block, examples_of
from tests.manual.reader import Reader
from tfseqrec.simulation.shop import simulate_shop

WITH_TESTS_OF_THEIR_OWN = {"README", "nightly", "publishing", "extending"}


def write_shop(folder, size):
    """A simulated shop, under the file names, ids and brands that the manual uses.

    Anonymous visits make short histories, and so a shallow tower that is quick to compile.
    """
    files = simulate_shop(folder / "simulated", events=size, items=45, anonymous_share=0.9)
    events, items = map(pd.read_csv, files)
    for frame in (events, items):
        frame["item_id"] = frame["item_id"].str.replace("i", "item-")
    items["brand"], items["price"] = ["Acme", "Nord", "Other"] * 15, np.linspace(5, 60, 45).round(2)
    described = items[["item_id", "category", "brand", "price"]]
    events = events.merge(described, how="left")
    events[:-300].to_csv(folder / "events.csv", index=False)
    events[-300:].to_csv(folder / "next_week.csv", index=False)
    items = described.assign(name=items["name"])
    items.to_csv(folder / "items.csv", index=False)
    items[:-5].to_csv(folder / "today.csv", index=False)


@pytest.fixture(scope="module")
def readme(tmp_path_factory):
    folder = tmp_path_factory.mktemp("readme")
    # Too few events to train a ranker, which saves time. The page on extending trains one.
    write_shop(folder, 1_000)
    with Reader(folder, processes=True) as reader:
        reader.follow(examples_of("README"))
        yield reader


@pytest.fixture
def reader(readme, tmp_path):
    """In a copy of the README's folder, whose run is also `runs/monday`."""
    folder = shutil.copytree(readme.folder, tmp_path / "shop")
    (run,) = (folder / "runs").iterdir()
    shutil.copytree(run, folder / "runs/monday")
    with Reader(folder, after=readme) as reader:
        yield reader


def answers(reader):
    """What curl printed for each history."""
    replies = re.findall(r'^\{\s*"predictions".*?\}$', reader.output, re.MULTILINE | re.DOTALL)
    return [answer for reply in replies for answer in json.loads(reply)["predictions"]]


def test_the_readme_leads_from_a_log_to_a_filtered_request(readme):
    (report,) = readme.folder.glob("runs/*/report.html")
    assert f"Report: {report.relative_to(readme.folder)}" in readme.output
    assert "Published: saved_models/1" in readme.output
    assert [line for line in readme.errors.splitlines() if ", epoch " not in line] == []

    plain, filtered = answers(readme)
    assert re.findall(r"^ +\d+  (item-\d+)", readme.output, re.MULTILINE) == plain["item_ids"]
    price = pd.read_csv(readme.folder / "items.csv", index_col="item_id")["price"]
    assert (filtered["source"], len(filtered["item_ids"])) == ("model", 5)
    assert price[filtered["item_ids"]].max() <= 30 < price[plain["item_ids"]].max()


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples_of(page) and page not in WITH_TESTS_OF_THEIR_OWN]
)
def test_a_pages_examples_run_and_ask_about_known_items(reader, page):
    reader.follow(examples_of(page))
    assert not re.search(r"""['"]popular['"]|knows no item""", reader.output)


def test_the_nightly_script_publishes_a_warm_start_and_moves_the_link(reader):
    logs = [pd.read_csv(reader.folder / name) for name in ("events.csv", "next_week.csv")]
    pd.concat(logs).to_csv(reader.folder / "events.csv", index=False)
    reader.follow(examples_of("nightly"))
    metrics = json.loads((reader.folder / "runs/live/metrics.json").read_text())
    assert (metrics["export"], metrics["warm_start"]["in_a_row"]) == ("saved_models/2", 1)


def test_the_arms_of_the_ab_test_are_two_versions(reader):
    reader.follow(examples_of("publishing"))
    stable, canary = (
        set(reader.enter_context(arm).recommend(["item-1"], k=100).item_ids)
        for arm in reader.names["arms"].values()
    )
    today = set(pd.read_csv(reader.folder / "today.csv")["item_id"])
    assert canary <= today and stable - today


def test_the_added_encoder_and_feature_train_and_the_encoders_two_forms_agree(tmp_path):
    shutil.copytree(ROOT / "tfseqrec", tmp_path / "tfseqrec")
    write_shop(tmp_path, 3_000)
    with Reader(tmp_path, processes=True) as reader:
        reader.follow(examples_of("extending"))
        assert "Encoder: DecayEncoder" in reader.output
        assert "Lost without the feature" in reader.output
        source = (tmp_path / "tfseqrec/retrieval/decay.py").read_text()
        reader.follow([Block("python", source)])

    tf, encoder = reader.names["tf"], reader.names["DecayEncoder"](3, 6)
    encoder.memory.assign([-1.0, 0.5, 2.0])
    vectors, position = tf.random.normal([7, 3], seed=0), tf.constant([0, 1, 0, 1, 2, 3, 4])
    present = tf.constant([1.0, 1, 1, 1, 1, 0, 0])[None, :, None]
    answered = encoder.newest(vectors[None, ::-1], present)[0].numpy()
    assert encoder.on_stream(vectors, position, None)[-1].numpy() == pytest.approx(answered, 1e-4)


def test_the_docstrings_examples_run(reader):
    (three_calls,) = [block.text for block in examples_of("README") if block.language == "python"]
    assert tfseqrec.__doc__.partition("\n\n")[2] in three_calls

    reader.names["Client"] = tfseqrec.Client
    example = textwrap.dedent(tfseqrec.Client.__doc__.split("\n\n")[1])
    reader.follow([Block("python", example)])
    assert isinstance(reader.names["client"], tfseqrec.Client)


@pytest.mark.parametrize(
    ("language", "text", "cause"),
    [
        (
            "sh",
            "python -m tfseqrec.describe --evnets=events.csv\ntrue",
            "Unknown command line flag",
        ),
        ("sh", "curl localhost:8501/v1/models/absent", "404"),
        ("python", "tfseqrec.load('events.csv', item_colum='sku')", "There is no setting"),
        ("diff", "+++ items.csv\n-absent\n", "must have these lines"),
        ("", "true", "Label the block"),
    ],
)
def test_a_broken_example_fails(reader, language, text, cause):
    with pytest.raises(Exception, match=cause):
        reader.follow([Block(language, text)])
