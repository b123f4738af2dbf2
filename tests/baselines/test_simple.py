import numpy as np

from tests.building import log_of
from tfseqrec.baselines.simple import popularity, recent_popularity, repeat_last
from tfseqrec.data.cases import Batch

COUNTS = np.array([9, 5, 5, 1])


def batch(views, targets):
    views = np.array(views)
    return Batch(np.arange(len(views)), views, views[:, :0], np.array(targets))


def test_popularity_counts_ties_and_unknown_targets_against_itself():
    ranks = popularity(COUNTS, exclude_seen=False)(batch([[0]] * 4, [0, 1, 3, -1]))
    assert ranks.tolist() == [1, 3, 4, np.inf]


def test_popularity_can_exclude_seen_items():
    ranks = popularity(COUNTS, exclude_seen=True)(batch([[0, 0, 3], [1, 0, -1]], [1, 0]))
    assert ranks.tolist() == [2, np.inf]


def test_repeat_last_offers_distinct_items_newest_first():
    ranks = repeat_last(batch([[2, 2, 1, 0, -1]] * 4, [2, 0, 3, -1]))
    assert ranks.tolist() == [1, 3, np.inf, np.inf]


def test_recent_popularity_prefers_a_new_item_to_an_old_favourite():
    old, _, new = recent_popularity(log_of([["old"] * 30, ["middle"] * 60, ["new"] * 10]))
    assert new > 10 * old > 0
