"""Exporting a finished run with today's catalogue."""

import numpy as np
import pandas as pd
import pytest

import tfseqrec
from tests.building import frame_of, untrained_run
from tfseqrec import export
from tfseqrec.errors import DataError, SettingsError
from tfseqrec.workflow.models import Model

ITEMS = pd.DataFrame(
    {
        "ref": [f"i{n}" for n in range(12)],
        "title": ["red hat", "blue hat", "red sock"] * 4,
        "size": ["S", "38.5"] * 6,
        "weight": [1.5, 2, 3] * 4,
        "in_stock": [False] + [True] * 11,
    }
)
NEW = {"ref": ["new", "odd"], "title": ["red hat", "x"], "size": ["S", "y"], "in_stock": True}


@pytest.fixture(scope="module")
def log():
    sessions = ITEMS["ref"].to_numpy()[np.random.default_rng(0).integers(0, 12, (40, 5))]
    return tfseqrec.load(frame_of(sessions), ITEMS, items_id_column="ref")


@pytest.fixture(scope="module")
def run(tmp_path_factory, log):
    untrained_run(folder := tmp_path_factory.mktemp("run"), log, dimensions=8)
    return folder


def test_todays_file_is_the_catalogue(shop_model, shop_files, shop_run, shop_histories):
    listed = pd.read_csv(shop_files[1], dtype=str).set_index("item_id", drop=False)
    history = shop_histories[0]
    sold, delisted, reduced = shop_model.recommend(history, k=3, seen="exclude").item_ids
    twin = listed.loc[[sold]].assign(item_id="twin")
    today = pd.concat([listed.drop([delisted, history[-1]]), twin], ignore_index=True)
    today.loc[today["item_id"] == reduced, "price"] = "0.01"
    today = today.assign(sold=today["item_id"] == sold, unheard_of="1,234")
    # Neither the order nor the spelling of columns matters.
    model = tfseqrec.refresh(shop_run / "run", today[today.columns[::-1]].rename(columns=str.upper))

    assert model.ranker is not None
    found = model.recommend(history, k=1000, seen="allow").item_ids
    assert len(found) == 1000 and "twin" in found[:100]
    assert not {sold, delisted, history[-1]} & set(found)
    assert model.recommend(history, filters={"price": (None, 0.02)}).item_ids == [reduced]
    stayed = [sold, delisted, history[-1]]
    np.testing.assert_allclose(model.embed_items(stayed), shop_model.embed_items(stayed), atol=1e-6)
    assert (model.metrics["catalogue"]["joined"], model.metrics["catalogue"]["withdrawn"]) == (1, 3)
    assert model.description["trained_on"] == shop_model.description["trained_on"]


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({}, "11 items available; 1 joined, 1 back in stock, 2 withdrawn, 1 could not join (no at"),
        ({"cluster_by": "size"}, "1 joined, 1 back in stock, 2 withdrawn, 1 could not join (no at"),
        ({"content": False}, "0 joined, 1 back in stock, 2 withdrawn, 2 could not join (the model"),
    ],
)
def test_the_command_says_what_changed(log, settings, said, tmp_path, capsys, monkeypatch):
    today = pd.concat([ITEMS[:11].assign(in_stock=ITEMS["ref"] != "i1"), pd.DataFrame(NEW)])
    today.to_csv(tmp_path / "today.csv", index=False)
    monkeypatch.setattr(Model, "export", lambda self, folder: folder)
    untrained_run(run := tmp_path / "run", log, dimensions=8, **settings)
    export.main({"run_dir": run, "items": tmp_path / "today.csv", "export_dir": tmp_path / "out"})
    assert said in capsys.readouterr().out


def test_columns_keep_their_kind_whatever_todays_values_look_like(run):
    model = tfseqrec.refresh(run, ITEMS[1::2].assign(weight=2))
    assert model.description["categorical_attributes"] == ["size"]
    assert model.description["numeric_attributes"] == ["weight"]


def test_flags_overrule_the_run(run):
    today = ITEMS.drop(columns="in_stock").rename(columns={"ref": "code"})
    model = tfseqrec.refresh(run, today, items_id_column="code", items_available_column="none")
    assert model.description["available_items"] == 12
    as_it_was = tfseqrec.refresh(run, index="scann").description
    assert (as_it_was["available_items"], as_it_was["index"]["kind"]) == (11, "scann")
    with pytest.raises(SettingsError, match="is about --items"):
        tfseqrec.refresh(run, items_id_column="code")


@pytest.mark.parametrize(
    ("today", "message"),
    [
        (ITEMS.assign(ref=range(12)), "none of the run's ids"),
        (ITEMS.drop(columns=["size", "weight"]), "lacks columns that the model uses: size, weight"),
        (ITEMS.drop(columns="title"), "no names"),
        (ITEMS.drop(columns="in_stock"), "no column of availability"),
        (ITEMS.assign(weight="heavy"), "not a number; the model reads it as numbers"),
        (ITEMS.assign(weight=None), "weight of the items file is empty"),
        (ITEMS.assign(size=[7, 8] * 6), "size of the items file has none of the run's values"),
        (ITEMS.assign(in_stock=False), "No item that the model could recommend is available"),
    ],
)
def test_a_file_that_would_give_wrong_answers_is_refused(run, today, message):
    with pytest.raises(DataError, match=message):
        tfseqrec.refresh(run, today)
