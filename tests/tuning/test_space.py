import json

import numpy as np
import pytest

from tfseqrec.errors import SettingsError
from tfseqrec.tuning.sampling import next_trial
from tfseqrec.tuning.space import Space
from tfseqrec.tuning.trials import Trial, read_trials, winner, write_trials
from tfseqrec.workflow.settings import FitSettings


@pytest.mark.parametrize("encoder", ["conv", "relavar", "gru", "lstm", "pool"])
def test_the_usual_space_fits_the_model_and_spares_given_settings(encoder):
    fixed = {"encoder": encoder, "dimensions": 8}
    space = Space(None, "tower", fixed)
    assert ("dilations" in space.distributions) == (encoder == "conv")
    assert ("kl_weight" in space.distributions) == (encoder == "relavar")
    drawn = space.settings(next_trial(space, [Trial({}, scores=[0.1])], "random", 0).params)
    tower = FitSettings.of(fixed | drawn).tower
    assert (tower.dimensions, tower.learning_rate) == (8, drawn["learning_rate"])


def test_terms_become_typed_settings():
    space = Space("dilations=1|1,2 weight_norm=true|false negatives=5..9 l2=0..1", "tower", {})
    drawn = {"dilations": "1,2", "weight_norm": "false", "negatives": 7, "l2": 0.123456}
    expected = {"dilations": (1, 2), "weight_norm": False, "negatives": 7, "l2": 0.123}
    assert space.settings(drawn) == expected


@pytest.mark.parametrize(
    ("search", "stage", "fixed", "message"),
    [
        ("speed=1|2", "tower", {}, "no setting of the tower"),
        ("ranker_l2=0..1", "tower", {}, "change --stage"),
        ("dropout=0..0.5", "tower", {"dropout": 0.1}, "given twice"),
        ("dropout=0.5", "tower", {}, r"NAME=A\|B"),
        ("dilations=1..4", "tower", {}, "one number"),
        ("dropout=0.5..0.1", "tower", {}, "LOW..HIGH"),
        ("dropout=0..2", "tower", {}, "from 0 to 0.9"),
        ("dilations=1|1,2", "tower", {"encoder": "gru"}, "does not apply to --encoder=gru"),
        (None, "ranker", {"ranker": "none"}, "No setting of the ranker is left"),
    ],
)
def test_a_bad_space_is_explained(search, stage, fixed, message):
    with pytest.raises(SettingsError, match=message):
        Space(search, stage, fixed)


def searched(sampler, seed):
    space, trials = Space("dropout=0..0.9", "tower", {}), [Trial({}, scores=[0.0])]
    while len(trials) < 25:
        drawn = next_trial(space, trials, sampler, seed).params
        trials.append(Trial(drawn, scores=[1 - abs(drawn["dropout"] - 0.7)]))
    return [trial.scores[0] for trial in trials]


def test_tpe_closes_in_on_the_best_value_and_draws_repeat():
    assert np.mean(searched("tpe", 0)[12:]) > np.mean(searched("random", 0)[12:]) + 0.05
    assert searched("random", 0) == searched("random", 0) != searched("random", 1)


@pytest.mark.parametrize(
    ("sampler", "score", "pruned"),
    [("tpe", 0.1, True), ("tpe", 0.9, False), ("random", 0.1, False)],
)
def test_only_tpe_prunes_and_only_poor_trials_after_their_first_epochs(sampler, score, pruned):
    space = Space("dropout=0..0.9", "tower", {})
    asked = next_trial(space, [Trial({"dropout": 0.1}, scores=[0.5] * 5)] * 3, sampler, 0)
    verdicts = []
    for epoch in (1, 2, 3):
        asked.report(score, epoch)
        verdicts.append(asked.should_prune())
    assert verdicts == [False, False, pruned]


def test_the_winner_is_the_best_at_its_end_among_those_that_finished():
    trials = [
        Trial({}, scores=[0.9, 0.2]),
        Trial({}, scores=[0.3]),
        Trial({}, scores=[0.8], state="out of time"),
    ]
    assert (winner(trials), winner(trials[2:])) == (1, None)


def test_a_record_of_another_version_is_refused(tmp_path):
    write_trials(tmp_path, trials := [Trial({"dropout": 0.1}, scores=[0.5])])
    assert read_trials(tmp_path) == trials
    record = json.loads((tmp_path / "trials.json").read_text())
    (tmp_path / "trials.json").write_text(json.dumps(record | {"format_version": 0}))
    with pytest.raises(SettingsError, match="another version"):
        read_trials(tmp_path)
