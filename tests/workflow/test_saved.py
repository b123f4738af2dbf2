import dataclasses
import json
import shutil

import numpy as np
import pandas as pd
import pytest

import tfseqrec
from tests.building import all_scores, frame_of, log_of, untrained_run
from tfseqrec.data.attributes import catalogue_of
from tfseqrec.errors import RunError
from tfseqrec.workflow import saved
from tfseqrec.workflow.archives import read_archive, write_archive
from tfseqrec.workflow.records import log_from_record, log_record

SESSIONS = np.random.default_rng(0).integers(0, 12, (40, 5))


@pytest.fixture
def moved_run(shop_model, shop_run, tmp_path):
    return shutil.copytree(shop_run / "run", tmp_path / "moved")


def items_file(ids):
    return pd.DataFrame({"item_id": list(map(str, ids)), "brand": [f"b{i % 3}" for i in ids]})


@pytest.fixture(scope="module")
def log():
    return log_of(SESSIONS, items_file(range(13)))


def test_a_moved_run_answers_exactly_as_the_fitted_model(shop_model, shop_histories, moved_run):
    model = tfseqrec.open_run(moved_run)
    assert model.ranker is not None
    assert model.recommend(shop_histories) == shop_model.recommend(shop_histories)
    assert model.metrics["test"] == shop_model.metrics["test"]


@pytest.mark.parametrize(
    "settings",
    [
        {"encoder": "relavar"},
        {"encoder": "gru", "head": "dot", "one_hot": True},
        {"encoder": "lstm", "optimizer": "adagrad", "momentum": 0.5},
        {"encoder": "pool", "content": False},
        {"cluster_by": "brand"},
    ],
)
def test_every_kind_of_tower_comes_back(tmp_path, log, settings):
    stages = untrained_run(tmp_path, log, **settings), saved.SavedRun(tmp_path).stage()
    views = np.array([[3, 1, 2], [5, -1, -1]], np.int32)
    np.testing.assert_array_equal(*(all_scores(s.retriever, views) for s in stages))


@pytest.mark.parametrize("settings", [{}, {"cluster_by": "brand"}])
def test_newly_listed_items_join_with_no_training(tmp_path, log, settings):
    before = untrained_run(tmp_path, log, **settings)
    after = saved.SavedRun(tmp_path).stage(log_of(SESSIONS, items_file([30, *range(12)])).items)
    # 30 has the brand of 12, which is no longer listed, and neither has an event.
    assert list(after.log.item_ids) == [*before.log.item_ids[:12], "30"]
    np.testing.assert_array_equal(*(s.retriever.vectors.whole() for s in (before, after)))


def test_events_keep_long_ids_and_attributes_but_no_user(tmp_path):
    frame = frame_of([["007", "é" * 200, "NA"], ["NA", "007"]], prefix="someone")
    frame = frame.assign(brand=["a", "b|c", None, None, "a"], price=[1.5, 2, 3, 3, 1.5])
    log = tfseqrec.load(frame, item_attributes=["brand", "price"])
    write_archive(tmp_path / "log.npz", log_record(log))
    assert b"someone" not in (tmp_path / "log.npz").read_bytes()
    back = log_from_record(read_archive(tmp_path / "log.npz"))
    np.testing.assert_equal(*(dataclasses.asdict(catalogue_of(own)) for own in (log, back)))


def test_a_folder_that_cannot_be_opened_says_why(moved_run):
    def refused(message, folder=moved_run):
        with pytest.raises(RunError, match=message):
            tfseqrec.open_run(folder)

    refused("There is no run in", moved_run / "nowhere")
    tower = moved_run / "model" / "tower.npz"
    whole = tower.read_bytes()
    for damaged in (b"", whole[:5000], whole[:50_000] + b"rot" + whole[50_003:]):
        tower.write_bytes(damaged)
        refused("tower.npz is missing or damaged")
    (moved_run / "metrics.json").write_text(json.dumps({"format_version": 1000}))
    refused("newer tfseqrec; upgrade")
    (moved_run / "metrics.json").write_text("{")
    refused("metrics.json is damaged")
    (moved_run / "metrics.json").unlink()
    refused("unfinished; repeat its command")
