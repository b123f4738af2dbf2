"""Searches. Most tests script the scores, and so test the search without training."""

import math
import types

import numpy as np
import pandas as pd
import pytest
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.plugins.hparams import metadata

import tfseqrec
from tests.building import only_signatures
from tfseqrec import tune as command
from tfseqrec.data.settings import SplitSettings
from tfseqrec.data.splits import split_log
from tfseqrec.errors import RunError, SettingsError, TrainingError
from tfseqrec.tuning.trials import read_trials
from tfseqrec.workflow import tuning
from tfseqrec.workflow.runs import finished_metrics
from tfseqrec.workflow.settings import FitSettings
from tfseqrec.workflow.trials import Bench, OutOfTime
from tfseqrec.workflow.tuning import tune

SMALL = {"encoder": "pool", "dimensions": 8, "event_budget": 4000}


def events(last_item=None):
    """Sessions go round a cycle. `last_item` replaces the newest 5% of events."""
    starts = np.random.default_rng(0).integers(40, size=500)
    rows = [(n, f"i{(start + step) % 40}") for n, start in enumerate(starts) for step in range(4)]
    frame = pd.DataFrame(rows, columns=["session_id", "item_id"])
    if last_item:
        frame.loc[1900:, "item_id"] = last_item
    return frame


@pytest.fixture(scope="module")
def log():
    return tfseqrec.load(events())


@pytest.fixture
def scripted(monkeypatch):
    """A trial takes a minute on a false clock, and scores best at dropout 0.3."""
    script = types.SimpleNamespace(now=0.0, calls=0, interrupt_at=None)

    def tower(self, settings, report, deadline):
        script.calls += 1
        if script.calls == script.interrupt_at:
            raise KeyboardInterrupt
        if script.now + 60 > deadline:
            script.now = deadline + 1
            raise OutOfTime
        script.now += 60
        if settings.tower.dropout > 0.8:
            raise TrainingError("The loss became NaN.")
        for _ in range(4):
            report(1 - abs(settings.tower.dropout - 0.3))

    monkeypatch.setattr(Bench, "tower", tower)
    monkeypatch.setattr(tuning, "time", types.SimpleNamespace(monotonic=lambda: script.now))
    return script


def search(log, folder, **settings):
    settings = {"search": "dropout=0..0.9", "trials": 10} | settings
    return tune(log, run_dir=folder, refit=False, quiet=True, **settings)


def test_an_interrupted_search_resumes_to_the_same_trials(log, scripted, tmp_path):
    whole = search(log, tmp_path / "whole")
    assert {"finished", "pruned"} <= {trial.state for trial in whole.trials}
    scripted.calls, scripted.interrupt_at = 0, 8
    with pytest.raises(KeyboardInterrupt):
        search(log, tmp_path / "cut")
    resumed = search(log, tmp_path / "cut")
    assert scripted.calls == 11
    assert [(t.drawn, t.state) for t in resumed.trials] == [
        (t.drawn, t.state) for t in whole.trials
    ]


def test_the_budget_counts_earlier_runs_and_can_be_raised(log, scripted, tmp_path):
    with pytest.raises(TrainingError, match="raise --minutes"):
        search(log, tmp_path, minutes=0.5)
    for _ in range(2):
        trials = search(log, tmp_path, minutes=2.5).trials
        assert [trial.state == "out of time" for trial in trials] == [False, False, True]
    assert scripted.calls == 4


def test_a_diverged_trial_is_recorded_and_a_repeated_one_not_run(log, scripted, tmp_path):
    tuned = search(log, tmp_path, search="dropout=0.3|0.9", sampler="random")
    assert scripted.calls == 3
    assert {(t.state, t.reason) for t in tuned.trials if t.drawn == {"dropout": "0.9"}} == {
        ("failed", "The loss became NaN.")
    }
    assert tuned.settings == {"dropout": 0.3}
    assert tuned.flagfile.read_text().splitlines()[1:] == ["--dropout=0.3"]


def test_tensorboard_has_each_trials_settings_and_curve(log, scripted, tmp_path):
    for trials in (1, 2):
        tuned = search(log, tmp_path, trials=trials, search="dropout=0..0.5")
    for number, trial in enumerate(tuned.trials):
        found = EventAccumulator(str(tmp_path / "tensorboard" / f"trial-{number}")).Reload()
        content = found.PluginTagToContent("hparams")[metadata.SESSION_START_INFO_TAG]
        shown = metadata.parse_session_start_info_plugin_data(content).hparams
        assert shown["dropout"].number_value == trial.shown["dropout"]
        assert len(found.Tensors("validation/mrr@20")) == 4


def test_a_folder_of_another_search_or_of_the_user_is_left_alone(log, scripted, tmp_path):
    search(log, tmp_path / "search", trials=1)
    with pytest.raises(SettingsError, match="other settings or data"):
        search(log, tmp_path / "search", search="dropout=0..0.5")
    (tmp_path / "best.flags").write_text("mine")
    with pytest.raises(SettingsError, match="other files"):
        search(log, tmp_path)
    assert (tmp_path / "best.flags").read_text() == "mine"


def test_a_search_leaves_the_gate_on_and_is_not_taken_for_a_run(log, scripted, tmp_path):
    assert "force" not in search(log, tmp_path, trials=1, force_publish=True).flagfile.read_text()
    with pytest.raises(RunError, match=r"holds a search.*refit-N"):
        finished_metrics(tmp_path)


def test_trials_cannot_see_test_events():
    def held(frame):
        bench = Bench(
            split_log(tfseqrec.load(frame), SplitSettings()), FitSettings.of({}), "mrr@20"
        )
        logs = [getattr(value, "log", value) for value in vars(bench).values()]
        return [log.item_ids[log.item].tolist() for log in logs if hasattr(log, "item_ids")]

    assert len(held(events())) == 3
    assert held(events()) == held(events("other"))


@only_signatures("serving_default")
def test_the_command_writes_the_winners_flagfile_and_refits_once(tmp_path, capsys):
    paths = {name: str(tmp_path / name) for name in ("run_dir", "export_dir")}
    events().to_csv(tmp_path / "events.csv", index=False)
    given = {"events": str(tmp_path / "events.csv"), **paths, **SMALL, "ranker": "none"}
    # Item vectors that hardly move cannot learn the cycle, so the settings as given win.
    given |= {"search": "item_learning_rate=0.000001..0.00001", "trials": 2}
    for _ in range(2):
        command.main(given)
        assert "Best, trial 0" in capsys.readouterr().out

    default, frozen = read_trials(tmp_path / "run_dir")
    # The budget ends a trial where it ends the first tower of a run.
    first = finished_metrics(tmp_path / "run_dir" / "refit-0")["towers"]["retrieval"]
    assert len(default.scores) == len(frozen.scores) == first["epochs"] > 1
    assert first["events"] < SMALL["event_budget"]
    assert default.scores[-1] > frozen.scores[-1] + 0.1
    flags = (tmp_path / "run_dir" / "best.flags").read_text().splitlines()[1:]
    kept = given.keys() - {"run_dir", "search", "trials"}
    assert set(flags) == {f"--{name}={given[name]}" for name in kept}
    assert [path.name for path in (tmp_path / "export_dir").glob("[0-9]*")] == ["1"]


def test_a_ranker_trial_reports_once_and_respects_the_budget_and_the_deadline(log):
    fixed = SMALL | {"ranker_inputs": ("tower", "covisits"), "candidates": 40}
    bench = Bench(split_log(log, SplitSettings()), FitSettings.of(fixed), "mrr@20")
    scores = []
    bench.ranker(FitSettings.of(fixed), scores.append, math.inf)
    assert len(scores) == 1 and scores[0] > 0.5
    tower = bench._stage.tower
    assert (
        2000 < int(tower.optimizer.iterations) * tower.settings.batch_size < SMALL["event_budget"]
    )
    with pytest.raises(OutOfTime):
        bench.ranker(FitSettings.of(fixed), scores.append, -math.inf)
