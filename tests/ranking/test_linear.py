import numpy as np
import pytest
import tensorflow as tf

from tests.building import log_of
from tfseqrec.ranking import linear
from tfseqrec.ranking.settings import GROUPS, RankerSettings


def scores(log, views, items, group="linear"):
    rows = (tf.constant([row], tf.int32) for row in (views, items))
    return linear.linear_models(log, [group])[group].scores(*rows)[0].numpy() / 10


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


def test_spans_are_a_stiffer_regression_one_on_spells_and_the_shares_that_follow(monkeypatch):
    monkeypatch.setattr(linear, "_SPELL", 2)
    broad, spells, followers = np.moveaxis(
        scores(log_of(["abcb", "ab"] * 10), [0], [1, 2], "spans").reshape(2, 4, 3), 2, 0
    )
    # 20 sequences have a and b, and 10 have c too.
    on_a_for_b = np.linalg.solve([[2020, 10], [10, 2010]], [20, 10])[0]
    assert broad[0] == pytest.approx([on_a_for_b] * 4, rel=2e-3)
    # No spell has both a and c, so beside b, a speaks against c.
    assert spells[1, 0] == pytest.approx(np.linalg.solve([[220, 20], [20, 230]], [0, 10])[0], 2e-3)
    assert followers[:, 0] == pytest.approx([10 * (20 + 10 / 3) / 23, 10 * (10 / 2) / 23], 2e-3)


def test_spans_fade_with_four_half_lives():
    log = log_of(["abcb", "ab"] * 10)
    alone, behind = (scores(log, views, [1], "spans").reshape(4, 3) for views in ([0], [-1, 0]))
    fading = [[1], [0.5 ** (1 / 20)], [0.5 ** (1 / 3)], [0.25]]
    assert alone.all() and behind == pytest.approx(alone * fading, rel=1e-5)


def test_a_large_batch_that_is_read_in_parts_gets_the_same_scores(monkeypatch):
    asked = log_of(["abcb", "abd"] * 10), [0, 1, 2, 3, 1], [1, 2, 3], "spans"
    whole = scores(*asked)
    monkeypatch.setattr(linear, "_MOST_PAIRS", 6)
    assert whole.all() and scores(*asked) == pytest.approx(whole, rel=1e-5)


def test_the_share_of_views_that_the_models_have_room_for(monkeypatch):
    monkeypatch.setattr(linear, "_MOST_ITEMS", 2)
    assert linear.PopularViews(log_of(["rab", "ab"])).share == 0.8


@pytest.mark.parametrize(
    ("history", "share", "left_out"),
    [(3, 1.0, {"linear", "spans"}), (40, 0.2, {"spans"}), (40, 0.9, set())],
)
def test_they_are_left_out_where_they_add_little_unless_asked_for(history, share, left_out):
    assert set(GROUPS) - set(RankerSettings().suited_to(history, share).ranker_inputs) == left_out
    asked = RankerSettings(ranker_inputs="spans")
    assert asked.suited_to(history, share) == asked
