import json

import numpy as np
import pytest
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

import tfseqrec
from tests.building import log_of, random_tower
from tfseqrec.data.cases import Cases
from tfseqrec.errors import DataError, ExportError, SettingsError
from tfseqrec.evaluation.metrics import gains
from tfseqrec.evaluation.ranks import tower_ranks
from tfseqrec.evaluation.report import summary
from tfseqrec.progress import Progress
from tfseqrec.ranking.settings import GROUPS
from tfseqrec.workflow import runs
from tfseqrec.workflow.ranking import judge_ranker
from tfseqrec.workflow.settings import FitSettings
from tfseqrec.workflow.stage import Stage


def test_metrics_json_has_both_stages_and_the_baselines(shop_model, shop_run):
    metrics = json.loads((shop_run / "run" / "metrics.json").read_text())
    test = metrics["test"]
    scores = [test["baselines"]["popularity"], test["retrieval"], test["final"]]
    assert [s["mrr@20"] for s in scores] == sorted({s["mrr@20"] for s in scores})
    gain = test["difference"]["mrr@20"]
    assert gain["mean"] == pytest.approx(test["final"]["mrr@20"] - test["retrieval"]["mrr@20"])
    assert 0 < gain["low"] < gain["mean"] < gain["high"]
    assert len(metrics["ranker"]["validation"]["importance"]) == len(GROUPS)
    assert metrics["seconds"]["retrieval"] > 0 and metrics["format_version"] == 4
    assert f"{test['final']['mrr@20']:.4f}" in summary(metrics)


def test_the_export_is_up_to_date_on_the_whole_log(shop_model, shop_log):
    assert set(shop_model.item_ids) == set(shop_log.items.item_ids) > set(shop_log.item_ids)
    assert shop_model.description["trained_on"]["events"] == len(shop_log)
    counted = shop_model._scorer.second.featurizer.behaviour.events.whole()
    assert counted.numpy().sum() == len(shop_log)


def test_tensorboard_gets_curves_hyperparameters_and_named_embeddings(shop_model, shop_run):
    folder = shop_run / "run" / "tensorboard"
    events = EventAccumulator(str(folder)).Reload()
    assert [event.step for event in events.Tensors("retrieval/loss")] == [1, 2, 3]
    assert "retrieval/validation" not in events.Tags()["tensors"]
    assert events.PluginTagToContent("hparams")
    vectors, labels = np.loadtxt(folder / "vectors.tsv"), (folder / "items.tsv").read_text()
    first = labels.splitlines()[1].split("\t")[0]
    assert len(vectors) == labels.count("\n") - 1 == len(shop_model.item_ids)
    assert vectors[0] == pytest.approx(shop_model.embed_items(first), abs=1e-4)


def walks(seed, count):
    """Sessions that mostly step forward through 150 items."""
    rng = np.random.default_rng(seed)
    return (rng.integers(0, 150, (count, 1)) + rng.integers(0, 4, (count, 6)).cumsum(1)) % 150


@pytest.fixture(scope="module")
def given_test():
    return tfseqrec.fit(
        log_of(walks(0, 700)),
        log_of(walks(1, 40), prefix="t"),
        epochs=2,
        force_ranker=True,
        quiet=True,
    )


def test_the_evaluator_reports_what_the_model_answers(given_test):
    cases = [(list(s[:end]), str(s[end])) for s in walks(1, 40) for end in range(1, 6)]
    answers = given_test.recommend([history for history, _ in cases])
    earned = [
        1 / (answer.item_ids.index(target) + 1) if target in answer.item_ids else 0
        for answer, (_, target) in zip(answers, cases, strict=True)
    ]
    assert given_test.metrics["test"]["cases"] == 200
    assert given_test.metrics["test"]["final"]["mrr@20"] == pytest.approx(np.mean(earned))


def test_the_settings_on_record_name_the_groups_that_the_ranker_has(given_test):
    left_out = set(GROUPS) - set(given_test.metrics["settings"]["ranker_inputs"])
    assert left_out == {"orders", "linear", "spans"}


def test_other_test_events_give_the_same_model(given_test):
    swapped = log_of(walks(2, 40) + 100, prefix="t")
    other = tfseqrec.fit(log_of(walks(0, 700)), swapped, epochs=2, force_ranker=True, quiet=True)
    for mine, theirs in ((given_test.tower, other.tower), (given_test.ranker, other.ranker)):
        for one, two in zip(mine.trainable_weights, theirs.trainable_weights, strict=True):
            np.testing.assert_array_equal(one, two)
    assert given_test.recommend([[], [5]]) == other.recommend([[], [5]])


def test_on_noise_scores_stay_at_chance_and_the_ranker_is_left_out():
    noise = np.random.default_rng(0).integers(0, 100, (1500, 8))
    model = tfseqrec.fit(log_of(noise), epochs=2, quiet=True)
    test = model.metrics["test"]
    assert test["retrieval"]["hit_rate@20"] == pytest.approx(0.2, abs=0.04)
    assert test["retrieval"]["average_rank"] == pytest.approx(50.5, abs=3)
    assert model.ranker is None and test["final"] == test["retrieval"]
    assert "The ranker is left out: it changes validation mrr@20" in summary(model.metrics)


def test_the_purchase_goal_is_scored_on_orders(shop_log):
    model = tfseqrec.fit(shop_log, goal="purchase", epochs=2, ranker="none", quiet=True)
    test = model.metrics["test"]
    assert 0 < test["cases"] <= shop_log.is_order[shop_log.age < 0.1].sum()
    assert test["retrieval"]["mrr@20"] > 5 * test["baselines"]["popularity"]["mrr@20"]


@pytest.mark.parametrize(
    ("sessions", "settings", "error", "message"),
    [
        (["ab"], {}, DataError, "Too little data to split.*give a longer log"),
        (list("abcdefgh" * 9), {}, DataError, "no view in the training part follows a view"),
        (["abc"] * 50, {"epoch": 3}, SettingsError, "no setting 'epoch'"),
        (["abc"] * 50, {"epochs": 0}, SettingsError, "--epochs is 0; give a number at least 1"),
        (["abc"] * 50, {"loss": "mse"}, SettingsError, "choose one of"),
        (["abc"] * 50, {"export_dir": __file__}, ExportError, "choose another --export_dir"),
    ],
)
def test_bad_input_names_cause_and_remedy(sessions, settings, error, message):
    with pytest.raises(error, match=message):
        tfseqrec.fit(log_of(sessions), **settings)


def test_a_run_folder_is_reused_only_by_the_same_unfinished_run(tmp_path):
    def claim(folder, plan):
        with runs.claimed(folder, plan):
            pass

    with runs.claimed(tmp_path, {"seed": 1}), pytest.raises(SettingsError, match="Another run"):
        claim(tmp_path, {"seed": 1})
    with pytest.raises(SettingsError, match="unfinished run with other settings"):
        claim(tmp_path, {"seed": 2})
    claim(tmp_path, {"seed": 1})
    runs.finish(tmp_path, {})
    with pytest.raises(SettingsError, match="a finished run"):
        claim(tmp_path, {"seed": 1})
    (tmp_path / "mine" / "tensorboard").mkdir(parents=True)
    with pytest.raises(SettingsError, match="other files"):
        claim(tmp_path / "mine", {"seed": 1})


def test_the_ranker_is_judged_against_the_whole_tower_whatever_its_candidates(monkeypatch):
    # All sessions are alike, so those held out score as all do. Neighbours find every target,
    # which the untrained tower ranks anywhere among 150.
    log = log_of([range(150)] * 5)
    stage = Stage(log, random_tower(log, dimensions=8, dilations=(1,)))
    cases = Cases.among(log, np.ones(len(log), bool), "view")
    crowded = {"candidates": 24, "ranker_inputs": ("tower",), "ranker_epochs": 1}
    monkeypatch.setattr("tfseqrec.workflow.ranking._HELD_SHARE", 0.9)
    monkeypatch.setattr("tfseqrec.workflow.ranking._MOST_HELD", 200)
    verdict = judge_ranker(stage, cases, FitSettings.of(crowded), Progress("", quiet=True))
    assert verdict.report["validation"]["cases"] == 2 * 149
    whole = tower_ranks(stage.retriever, log.item_ids)(cases)
    judged = verdict.report["validation"]["retrieval"]
    assert judged == pytest.approx({metric: gains(whole, metric).mean() for metric in judged})
