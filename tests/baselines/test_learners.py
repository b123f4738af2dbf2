"""The baselines that learn, each against a calculation written out in plain loops."""

import math

import numpy as np
import pandas as pd
import pytest

import tfseqrec
from tfseqrec.baselines.factorisation import Als, Bpr
from tfseqrec.baselines.neighbours import ItemNeighbours, Vstan
from tfseqrec.data.cases import Cases
from tfseqrec.data.settings import SplitSettings
from tfseqrec.data.splits import Part, split_log
from tfseqrec.evaluation.metrics import summarize
from tfseqrec.workflow.baselines import Baselines
from tfseqrec.workflow.settings import FitSettings

LEARNERS = ("item_knn", "vstan", "bpr", "als")


def log_of(sequences, first=0):
    numbered = enumerate(sequences, first)
    rows = [(n, f"i{item}") for n, items in numbered for item in items]
    return tfseqrec.load(pd.DataFrame(rows, columns=["session_id", "item_id"]))


@pytest.fixture(scope="module")
def log():
    rng = np.random.default_rng(0)
    return log_of([rng.integers(12, size=rng.integers(2, 7)) for _ in range(40)])


@pytest.fixture(scope="module")
def sequences(log):
    return [log.item[log.sequence == n].tolist() for n in range(len(log.sequence_ids))]


# Newest first. Item 3 is there twice, and the second row is empty.
VIEWS = np.array([[3, 5, 3, 1, -1], [-1] * 5])
WEIGHTS = {3: 1.0, 5: math.exp(-1 / 2), 1: math.exp(-3 / 2)}


def test_item_neighbours_sum_shrunk_cosines(log, sequences):
    having = [{n for n, items in enumerate(sequences) if item in items} for item in range(12)]

    def cosine(a, b):
        return len(having[a] & having[b]) / math.sqrt((len(having[a]) + 10) * (len(having[b]) + 10))

    expected = [sum(w * cosine(a, b) for a, w in WEIGHTS.items()) for b in range(12)]
    scores = ItemNeighbours(log, 0).scores(VIEWS, {"memory": 2})
    np.testing.assert_allclose(scores, [expected, np.zeros(12)], rtol=1e-5)


@pytest.mark.parametrize("neighbours", [5, 100])
def test_vstan_adds_up_the_votes_of_the_nearest_sequences(log, sequences, neighbours):
    candidates, ends = [], np.cumsum([len(items) for items in sequences])
    for items, end in zip(sequences, ends, strict=True):
        if shared := [item for item in WEIGHTS if item in items]:
            cosine = sum(WEIGHTS[item] for item in shared) / math.sqrt(3 * len(set(items)))
            candidates.append((cosine * math.exp(-1.5 * (1 - end / len(log))), shared[0], items))
    expected = np.zeros(12)
    for likeness, anchor, items in sorted(candidates, reverse=True)[:neighbours]:
        last = {item: place for place, item in enumerate(items)}
        for item, place in last.items():
            rarity = math.log(len(sequences) / sum(item in other for other in sequences))
            nearness = math.exp(-abs(place - last[anchor]) / 3)
            expected[item] += likeness * WEIGHTS[anchor] * nearness * (1 + 0.5 * rarity)

    options = {"memory": 2, "spread": 3, "ageing": 1.5, "idf": 0.5, "neighbours": neighbours}
    scores = Vstan(log, 0).scores(VIEWS, options)
    np.testing.assert_allclose(scores, [expected, np.zeros(12)], rtol=1e-5)


def test_als_folds_in_by_weighted_ridge_regression(log):
    als = Als(log, 0)
    factors = als.factors(2.0, 10.0).astype(float)
    liked = np.array([item in WEIGHTS for item in range(12)], float)
    roots = np.sqrt([10 * WEIGHTS.get(item, 0.1) for item in range(12)])
    design = np.vstack([factors * roots[:, None], math.sqrt(2) * np.eye(64)])
    vector = np.linalg.lstsq(design, np.pad(liked * roots, (0, 64)))[0]
    scores = als.scores(VIEWS, {"memory": 2, "confidence": 10.0, "l2": 2.0})
    np.testing.assert_allclose(scores, [factors @ vector, np.zeros(12)], atol=1e-4)


def test_bpr_scores_against_the_mean_of_the_history(log):
    bpr = Bpr(log, 0)
    vectors, biases = np.split(bpr.factors(0.1, 0.01), [64], 1)
    mean = np.average(vectors[list(WEIGHTS)], 0, list(WEIGHTS.values()))
    scores = bpr.scores(VIEWS, {"memory": 2, "bias_weight": 0.5, "learning_rate": 0.1, "l2": 0.01})
    np.testing.assert_allclose(scores, [vectors @ mean, np.zeros(12)] + biases.T / 2, atol=1e-5)


def scored(sequences, seen, names=LEARNERS):
    split = split_log(log_of(sequences), SplitSettings())
    validation, test = (Cases.among(split.log, split.part == part, "view") for part in (1, 2))
    baselines = Baselines(FitSettings.of({"baselines": names, "seen": seen}), split, validation)
    ranks = baselines.ranks(split.through(Part.VALIDATION), test)
    figures = {name: summarize(own, 100) for name, own in ranks.items()}
    return {"baselines": figures, "baseline_options": baselines.options}


def in_groups(rng):
    """Each sequence stays within one of 20 groups of 5 items."""
    return [5 * rng.integers(20) + rng.permutation(5)[:3] for _ in range(400)]


def test_all_find_planted_groups_and_nothing_in_noise():
    rng = np.random.default_rng(0)
    planted = scored(in_groups(rng), "exclude")["baselines"]
    noise = scored(rng.integers(100, size=(400, 3)), "allow")["baselines"]
    assert tuple(planted) == LEARNERS
    for name in LEARNERS:
        assert planted[name]["hit_rate@5"] > 0.9, name
        assert noise[name]["hit_rate@5"] < 0.15, name


def test_the_rule_for_seen_items_holds():
    repeats = [[item, item] for item in np.random.default_rng(0).integers(30, size=200)]
    for seen, hit_rate in (("allow", 1), ("exclude", 0)):
        figures = scored(repeats, seen, ("vstan",))["baselines"]["vstan"]
        assert figures["hit_rate@1"] == figures["hit_rate@100"] == hit_rate


def test_options_follow_validation_and_not_test_events():
    rng = np.random.default_rng(0)
    walks = [np.cumsum(rng.choice([-1, 1], 6)) % 50 + 50 * rng.integers(2) for _ in range(200)]
    walks = [(walk + rng.integers(50)) % 100 for walk in walks]
    other_test = walks[:-15] + list(rng.integers(100, size=(15, 6)))
    one, other = (scored(log, "allow", ("item_knn", "vstan")) for log in (walks, other_test))
    assert one["baseline_options"] == other["baseline_options"]
    assert one["baselines"] != other["baselines"]
    defaults = {option: values[0] for option, values in Vstan.choices}
    assert one["baseline_options"]["vstan"] != defaults


def test_repeat_last_offers_an_item_that_training_never_saw():
    split = split_log(log_of(["ab"]), SplitSettings(), log_of(["ann"], first=1))
    cases = Cases.among(split.log, split.part == Part.TEST, "view")
    baselines = Baselines(FitSettings.of({}), split, cases)
    ranks = baselines.ranks(split.through(Part.VALIDATION), cases)
    assert ranks["repeat_last"].tolist() == [np.inf, 1]
