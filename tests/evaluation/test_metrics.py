import numpy as np
import pytest
from scipy import stats

from tfseqrec.errors import TrainingError
from tfseqrec.evaluation.intervals import paired_interval
from tfseqrec.evaluation.metrics import ranks_in_lists, ranks_of, summarize


def test_metrics_of_ranks_one_three_and_absent():
    metrics = summarize(np.array([1, 3, np.inf]), item_count=4)
    names = ["mrr@10", "ndcg@10", "hit_rate@10", "hit_rate@1", "average_rank"]
    assert [metrics[name] for name in names] == pytest.approx([4 / 9, 0.5, 2 / 3, 1 / 3, 3])


def test_a_constant_model_never_hits():
    ranks = ranks_of(np.zeros((5, 100)), np.arange(5))
    assert ranks.tolist() == [100] * 5
    assert summarize(ranks, 100)["hit_rate@10"] == 0


def test_ranks_match_sorting():
    scores = np.random.default_rng(0).normal(size=(20, 301))
    expected = np.argsort(np.argsort(-scores, 1), 1)[:, 7] + 1
    assert ranks_of(scores, np.full(20, 7)).tolist() == expected.tolist()


def test_nan_scores_are_an_error():
    with pytest.raises(TrainingError, match="NaN"):
        ranks_of(np.array([[1, np.nan]]), np.array([0]))


def test_a_target_that_retrieval_missed_is_a_miss():
    items, scores = np.array([[4, 7, -1]] * 3), np.array([[1, 2, -1e9]] * 3)
    assert ranks_in_lists(items, scores, np.array([4, 5, -1])).tolist() == [2, np.inf, np.inf]


def test_with_one_case_a_sequence_the_interval_is_students():
    values = np.random.default_rng(0).uniform(-1, 1, 30)
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert paired_interval(values, np.arange(30))[1:] == pytest.approx(tuple(expected))


def test_copies_within_a_sequence_do_not_narrow_the_interval():
    values, sequence = np.random.default_rng(0).uniform(-1, 1, 30), np.arange(30)
    copied = paired_interval(values.repeat(9), sequence.repeat(9))
    assert copied == pytest.approx(paired_interval(values, sequence))
    assert paired_interval(np.ones(50), np.zeros(50)).low < 0
