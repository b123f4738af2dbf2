"""Runs that earlier releases wrote still open whole. See released/README.md."""

import dataclasses
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import tfseqrec
from tests.building import only_signatures
from tfseqrec.ranking.settings import RankerSettings
from tfseqrec.workflow.archives import read_archive, write_archive
from tfseqrec.workflow.saved import SavedRun

RUNS = sorted(path.parent for path in Path(__file__).parent.glob("released/*/metrics.json"))
# Ranker features are rounded to float16, and another CPU may round one the other way.
TOLERANCE = 5e-3
pytestmark = pytest.mark.parametrize("run", RUNS, ids=lambda run: run.name)


def check_answers(model, run):
    for then in map(json.loads, (run / "answers.jsonl").read_text().splitlines()):
        now = model.recommend(**then["asked"], k=20)
        # By item and by place, so that two items within the tolerance may swap.
        score_of = dict(zip(now.item_ids, now.scores, strict=True))
        for scores in ([score_of.get(item) for item in then["item_ids"]], now.scores[:10]):
            assert scores == pytest.approx(then["scores"], abs=TOLERANCE)
        assert now.source == then["source"]


@only_signatures("recommend_packed")
def test_it_answers_as_it_did_and_so_does_a_new_export(run, tmp_path):
    model = tfseqrec.open_run(run)
    check_answers(model, run)
    check_answers(tfseqrec.Export(model.export(tmp_path)), run)


def test_a_warm_start_continues_it_and_keeps_its_ranker(run, tmp_path):
    earlier = SavedRun(run)
    # A second later, the newest events are new to the run.
    log = dataclasses.replace(
        earlier.log, clock=earlier.log.clock + (earlier.log.age < 0.2) * 10**9
    )
    decay = earlier.metrics["settings"].get("ranker_weight_decay", 0)
    activation = earlier.metrics["settings"].get("ranker_activation", "relu")
    same = {"ranker_weight_decay": decay, "ranker_activation": activation, "baselines": ()}
    model = tfseqrec.fit(log, warm_start=run, run_dir=tmp_path, epochs=1, quiet=True, **same)
    stored = SavedRun(tmp_path)
    assert stored.settings.ranker == earlier.settings.ranker
    np.testing.assert_equal(stored.verdict.learnt, earlier.verdict.learnt)
    assert model.metrics["warm_start"]["run_id"] == earlier.metrics["run_id"]
    assert model.ranker is not None
    assert model.metrics["test"]["final"] != model.metrics["test"]["retrieval"]


def test_it_opens_if_it_was_trained_without_a_ranker(run, tmp_path):
    """It then holds that release's defaults for the ranker, which are not today's."""
    shutil.copytree(run, copy := tmp_path / "run")
    tower = read_archive(path := copy / "model" / "tower.npz")
    tower["settings"]["ranker"] = "none"
    write_archive(path, tower)
    assert SavedRun(copy).settings.ranker == RankerSettings(ranker="none")
