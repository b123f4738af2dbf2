import collections

import numpy as np
import pytest

from tests.building import log_of
from tfseqrec.ranking import covisits


def table(log, field="counts"):
    counted = covisits.count_covisits(log)
    starts, neighbours, counts = counted.starts, counted.neighbours, getattr(counted, field)
    return {
        (item, log.item_ids[neighbours[pair]]): counts[pair].tolist()
        for row, item in enumerate(log.item_ids)
        for pair in range(starts[row], starts[row + 1])
    }


def test_counts_match_plain_loops_whatever_the_block_size(monkeypatch):
    rng = np.random.default_rng(0)
    sessions = [list(map(str, rng.integers(0, 12, rng.integers(1, 9)))) for _ in range(60)]
    expected = collections.defaultdict(lambda: np.zeros(4))
    for session in sessions:
        for i, a in enumerate(session):
            for j, b in enumerate(session):
                if a != b:
                    firsts = session.index(a) == i and session.index(b) == j
                    gaps = [(j > i) / abs(j - i), (j < i) / abs(j - i)]
                    expected[a, b] += [j == i + 1, *gaps, firsts / np.sqrt(len(session))]
    monkeypatch.setattr(covisits, "_VIEWS_PER_BLOCK", 17)
    found = table(log_of(sessions))
    assert found.keys() == expected.keys()
    for pair, counts in expected.items():
        assert found[pair] == pytest.approx(counts, 1e-3)


def test_trends_weigh_a_view_by_its_age_and_are_shares_of_the_items_views():
    log = log_of(["ab", *["xy"] * 20, "ac", "ad"])
    weight = 0.5 ** (np.array([45, 3, 1]) / 45 / 0.08)
    found = table(log, "trends")
    for other, own in zip("bcd", weight / (weight.sum() + 1), strict=True):
        # Ages are rounded to 64 steps, which moves a weight by up to 7%.
        assert found["a", other] == pytest.approx([own, own], rel=0.07)
    assert found["d", "a"] == pytest.approx([0, 0.5], 1e-3)


def test_an_item_keeps_a_bounded_number_of_its_strongest_neighbours():
    log = log_of([["hub", other] for other in range(500)] + [["hub", 499]] * 3)
    kept = [other for item, other in table(log) if item == "hub"]
    assert (len(kept), kept[0]) == (100, "499")


def test_a_huge_log_is_counted_on_its_newest_views(monkeypatch):
    monkeypatch.setattr(covisits, "MOST_VIEWS", 3)
    assert set(table(log_of(["ab", "cde", "f"]))) == {("d", "e"), ("e", "d")}


def test_a_log_without_pairs_has_no_neighbours():
    assert table(log_of(["aa", "b"])) == {}
