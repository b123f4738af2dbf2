import numpy as np
import pytest
import tensorflow as tf

from tests.building import log_of
from tfseqrec.ranking import linear
from tfseqrec.ranking.settings import GROUPS, RankerSettings


def scores(log, views, items):
    rows = (tf.constant([row], tf.int32) for row in (views, items))
    return linear.LinearModel(log).scores(*rows)[0].numpy() / 10


def test_scores_are_those_of_a_ridge_regression_of_each_item_on_the_others():
    rng = np.random.default_rng(0)
    log = log_of([list(map(str, rng.integers(0, 6, 4))) for _ in range(2000)])
    has = np.zeros((2000, 6))
    has[log.sequence, log.item] = 1
    others = has[:, 1:]
    weights = np.linalg.solve(others.T @ others + 500 * np.eye(5), others.T @ has[:, 0])
    expected = [weights[2] + weights[0] * 0.5 ** (1 / life) for life in (np.inf, 20, 3)]
    assert scores(log, [3, 1, -1], [0])[0] == pytest.approx(expected, rel=2e-3)


def test_items_beyond_the_most_popular_neither_give_nor_get_a_score(monkeypatch):
    monkeypatch.setattr(linear, "_MOST_ITEMS", 2)
    log = log_of(["rab", "ab"])
    assert (scores(log, [1], [0, 1, 2])[:, 0] > 0).tolist() == [False, False, True]
    assert not scores(log, [0], [1, 2]).any()


def test_an_endless_sequence_is_counted_in_pieces(monkeypatch):
    monkeypatch.setattr(linear, "_LONGEST_SEQUENCE", 2)
    assert (scores(log_of(["abcd"]), [0], [1, 2])[:, 0] > 0).tolist() == [True, False]


def test_short_histories_go_without_it_unless_it_is_asked_for():
    assert set(GROUPS) - set(RankerSettings().for_histories_of(3).ranker_inputs) == {"linear"}
    assert RankerSettings().for_histories_of(40).ranker_inputs == GROUPS
    assert RankerSettings(ranker_inputs="linear").for_histories_of(3).ranker_inputs == ("linear",)
