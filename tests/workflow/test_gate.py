"""Nightly retrains on a growing log of walks through 150 items."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import tfseqrec
from tests.building import only_signatures
from tfseqrec import cli, train
from tfseqrec.data.extent import Extent
from tfseqrec.data.splits import Part
from tfseqrec.errors import HeldBackError
from tfseqrec.workflow import runs
from tfseqrec.workflow.api import planned
from tfseqrec.workflow.gate import Gate
from tfseqrec.workflow.journal import Journal
from tfseqrec.workflow.live import Live
from tfseqrec.workflow.models import Model
from tfseqrec.workflow.scoring import served_ranks

QUICK = {"epochs": 3, "ranker": "none", "dimensions": 16, "dilations": (1,), "baselines": ()}


def walks(sessions, timed=True):
    """The first `sessions` of one endless log."""
    starts = np.random.default_rng(0).integers(0, 150, (2000, 1))[:sessions]
    frame = pd.DataFrame(
        {
            "session_id": np.arange(sessions).repeat(6),
            "item_id": ((starts + np.arange(6)) % 150).ravel(),
            "time": 1_700_000_000 + np.arange(6 * sessions),
        }
    )
    return frame if timed else frame.drop(columns="time")


@pytest.fixture(scope="module", autouse=True)
def two_signatures():
    with only_signatures("recommend_packed", "rank_packed"):
        yield


@pytest.fixture(scope="module")
def first_night(tmp_path_factory):
    """Its folder, whose version has withdrawn two items of three, and its model."""
    folder = tmp_path_factory.mktemp("first")
    items = pd.DataFrame({"item_id": range(150), "available": np.arange(150) % 3 == 0})
    log = tfseqrec.load(walks(700), items)
    test = tfseqrec.load(walks(800)[6 * 760 :])
    return folder, tfseqrec.fit(log, test, export_dir=folder, quiet=True, **QUICK)


@pytest.fixture
def folder(first_night, tmp_path):
    return shutil.copytree(first_night[0], tmp_path / "models")


def gate_of(folder, events, test=None, run_dir=None, **settings):
    test = None if test is None else tfseqrec.load(test)
    chosen, split = planned(tfseqrec.load(events), test, settings)
    return Gate(folder, split, chosen, test is not None, run_dir)


def verdict(gate, model, **changes):
    """What becomes of `model` under a changed description, where nothing can be compared."""
    stand_in = SimpleNamespace(export=lambda folder: "somewhere")
    stand_in.metrics, stand_in.description = {"seconds": {}}, model.description | changes
    gate.compare(None, None)
    gate.publish(stand_in, Journal())
    return f"{stand_in.metrics['gate']['verdict']}: {stand_in.metrics['gate']['reason']}"


def test_a_good_retrain_is_published_and_a_crippled_one_held_back(
    folder, tmp_path, capsys, monkeypatch
):
    indexes = []

    def noted(model, cases):
        indexes.extend([model.index.description["kind"]] if isinstance(model, Model) else [])
        return served_ranks(model, cases)

    monkeypatch.setattr("tfseqrec.workflow.gate.served_ranks", noted)
    log = tfseqrec.load(walks(765))
    model = tfseqrec.fit(log, export_dir=folder, index="scann", quiet=True, **QUICK)
    assert indexes == ["scann"]
    gate = model.metrics["gate"]
    assert (gate["verdict"], model.metrics["export"]) == ("published", str(folder / "2"))
    # Only new events count, and of those only the targets that the live version offers.
    new = walks(765)[6 * 700 :]
    assert model.metrics["test"]["cases"] == 5 * 65
    assert gate["cases"] == sum((new["item_id"] % 3 == 0) & (new.index % 6 > 0))
    assert gate["live"] > 0.8 and gate["candidate"] > 0.8

    walks(765).to_csv(tmp_path / "log.csv", index=False)
    walks(800)[6 * 765 :].to_csv(tmp_path / "test.csv", index=False)
    files = {"events": tmp_path / "log.csv", "test_events": tmp_path / "test.csv"}
    files |= {"run_dir": tmp_path / "run", "export_dir": folder}
    with pytest.raises(HeldBackError, match=r"clearly worse than version 2.*tfseqrec\.export"):
        train.main(files | QUICK | {"epochs": 1, "learning_rate": 1e-7, "item_learning_rate": 1e-7})
    metrics = json.loads((tmp_path / "run" / "metrics.json").read_text())
    assert (metrics["gate"]["verdict"], metrics["export"]) == ("held_back", None)
    assert metrics["gate"]["interval"][1] < -0.5 and not (folder / "3").exists()
    assert "Gate: held back; clearly worse" in capsys.readouterr().out


def test_being_held_back_has_an_exit_status_of_its_own(monkeypatch):
    def main(given):
        raise HeldBackError("worse")

    monkeypatch.setattr(cli.app, "run", lambda call, flags_parser: call(["train"]))
    monkeypatch.setattr(cli.flags, "DEFINE_bool", lambda *_, **__: SimpleNamespace(value=False))
    monkeypatch.setattr(cli, "_silence_libraries", lambda: None)
    with pytest.raises(SystemExit) as stop:
        cli.run(main)
    assert stop.value.code == 3


@pytest.mark.parametrize("split", ["time", "last_item"])
def test_the_tested_model_gets_every_event_that_the_live_one_has(folder, split):
    cut = gate_of(folder, walks(810), split=split, **{"test_share": 0.2} if split == "time" else {})
    is_old, is_test = cut.split.log.sequence < 700, cut.split.part == Part.TEST
    assert not is_test[is_old].any()
    assert is_test.sum() == 110 * (6 if split == "time" else 1)


@pytest.mark.parametrize(
    ("sessions", "settings"), [(700, {}), (705, {}), (1000, {}), (750, {"force_publish": True})]
)
def test_otherwise_the_cut_stays(folder, sessions, settings):
    assert gate_of(folder, walks(sessions), **settings).plan == {"test_after": None}


def test_a_resumed_run_keeps_its_cut_whatever_is_live(folder, tmp_path):
    begun = gate_of(folder, walks(750))
    with runs.claimed(tmp_path / "run", begun.plan):
        shutil.rmtree(folder)
    resumed = gate_of(folder, walks(750), run_dir=tmp_path / "run")
    assert resumed.split.summary() == begun.split.summary()
    assert resumed.split.summary() != gate_of(folder, walks(750)).split.summary()


def test_without_times_only_an_appended_file_has_new_events():
    live = Live(None, {}, Extent.of(tfseqrec.load(walks(700, timed=False))))
    grown = walks(750, timed=False)
    assert live.unseen(planned(tfseqrec.load(grown), None, {})[1], False).sum() == 6 * 50
    assert live.unseen(planned(tfseqrec.load(grown[6:]), None, {})[1], False) is None


def test_a_row_dated_in_the_future_does_not_hide_the_new_events(folder):
    def with_stray(events):
        return pd.concat([events, events[:1].assign(time=7_000_000_000)], ignore_index=True)

    record = folder / "1" / "assets.extra" / "tfseqrec.json"
    trained_on = Extent.of(tfseqrec.load(with_stray(walks(700))))
    record.write_text(json.dumps(json.loads(record.read_text()) | {"trained_on": vars(trained_on)}))
    gate = gate_of(folder, with_stray(walks(750)))
    assert gate.plan == {"test_after": (1_700_000_000 + 6 * 700 - 1) * 10**9}
    assert Live.of(folder).unseen(gate.split, False).sum() == 6 * 50


@pytest.mark.parametrize(
    ("later", "last"),
    [
        ([], 0),
        ([17 * 3600], 0),
        (range(4000, 160_000, 4000), 0),
        # A quiet night, and the first events after a pause, are the log's own.
        (range(50, 2001, 50), 2000),
        (range(1001, 1031), 1030),
        ([50, 100, 90_000, 90_001], 100),
    ],
)
def test_a_log_ends_where_its_events_grow_thin(later, last):
    events = walks(700)
    end = events["time"].max()
    more = events[: len(later)].assign(session_id=999, time=end + np.array(later, int))
    extent = Extent.of(tfseqrec.load(pd.concat([events, more], ignore_index=True)))
    assert extent.last == (end + last) * 10**9


def test_given_test_events_count_unless_the_live_version_may_have_seen_them(folder):
    live, other = Live.of(folder), walks(40).assign(session_id=lambda f: f["session_id"] + 5000)
    assert live.unseen(gate_of(folder, walks(720), other).split, True).sum() == 6 * 40
    split = gate_of(folder, walks(650), walks(720)[6 * 650 :]).split
    assert live.unseen(split, True).sum() == 6 * 20


def test_with_no_comparison_only_a_plainly_broken_model_is_held_back(folder, first_night):
    model = first_night[1]

    def of(events, **test):
        changes = {"trained_on": vars(Extent.of(tfseqrec.load(events)))}
        changes["test"] = model.description["test"] | test
        return verdict(gate_of(folder, events), model, **changes)

    assert of(walks(700)).startswith("published: no comparison with version 1 (no test event")
    assert "published" in of(walks(705)) and "25 new cases of 5 sequences" in of(walks(705))
    assert of(walks(699)).startswith("published")
    assert of(walks(600)).startswith("held_back: older than version 1: the log ends at 2023")
    assert of(walks(700)[-900:]).startswith("held_back: the log has shrunk from 4,200 events")
    weak, chance = {"mean": 0.2, "low": 0.1, "high": 0.3}, {"mean": 0.02, "low": 0.01, "high": 0.03}
    assert of(walks(700), **weak).startswith("held_back: test mrr@20 has fallen")
    assert of(walks(700), **weak, goal="purchase").startswith("published")
    assert "no better than chance" in of(walks(700), **chance, goal="purchase")
    old = {"trained_on": vars(Extent.of(tfseqrec.load(walks(100))))}
    assert verdict(gate_of(folder, walks(100), force_publish=True), model, **old).startswith("pub")


@pytest.mark.parametrize("file", ["saved_model.pb", "assets.extra/tfseqrec.json"])
def test_a_damaged_live_version_is_replaced(folder, first_night, file):
    (folder / "1" / file).write_text("cut short")
    said = verdict(gate_of(folder, walks(750)), first_night[1])
    assert said.startswith("published: no comparison with version 1 (")
    assert "Cannot open" in said or "cannot be read" in said
