import numpy as np
import pytest
import tensorflow as tf

from tfseqrec.keras2 import tfrs
from tfseqrec.retrieval.losses import Negatives, adaptive_hinge, sampled_softmax
from tfseqrec.retrieval.task import SampledRetrieval

RNG = np.random.default_rng(0)
QUERIES, TARGETS = RNG.normal(size=(2, 5, 4)).astype(np.float32)
VECTORS = RNG.normal(size=(7, 4)).astype(np.float32)
WEIGHTS = np.float32([2, 0, 1, 3, 1, 0.5, 1])
BANNED = np.int32([[0, 3], [-1, -1], [6, -1], [2, 2], [4, 5]])
COUNTS = WEIGHTS * ~(np.arange(7) == BANNED[:, :, None]).any(1)


def loss_of(loss, queries=QUERIES, vectors=VECTORS, **more):
    return SampledRetrieval(loss)(queries, TARGETS, Negatives(vectors, WEIGHTS, BANNED), **more)


def softmax_by_hand(queries, vectors):
    own = (queries * TARGETS).sum(1)
    return np.log(np.exp(own) + (np.exp(queries @ vectors.T) * COUNTS).sum(1)) - own


def test_the_task_is_a_tfrs_retrieval_task():
    assert isinstance(SampledRetrieval(), tfrs.tasks.Retrieval)


def test_softmax_is_the_mean_of_a_hand_calculation():
    assert float(loss_of(sampled_softmax)) == pytest.approx(
        softmax_by_hand(QUERIES, VECTORS).mean(), 1e-5
    )


def test_steps_without_weight_do_not_count():
    loss = loss_of(sampled_softmax, sample_weight=np.float32([1, 1, 0, 0, 0]))
    assert float(loss) == pytest.approx(softmax_by_hand(QUERIES, VECTORS)[:2].mean(), 1e-5)


def test_the_hand_written_gradient_matches_finite_differences():
    inputs = [tf.constant(QUERIES), tf.constant(VECTORS)]
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        loss = loss_of(sampled_softmax, *inputs)
    for which, gradient in enumerate(tape.gradient(loss, inputs)):
        direction = np.random.default_rng(which).normal(size=gradient.shape)
        ends = []
        for step in (1e-6, -1e-6):
            moved = [np.float64(QUERIES), np.float64(VECTORS)]
            moved[which] += step * direction
            ends.append(softmax_by_hand(*moved).mean())
        assert np.sum(gradient * direction) == pytest.approx((ends[0] - ends[1]) / 2e-6, 1e-3)


def test_adaptive_hinge_takes_the_best_negative_that_counts():
    hardest = np.where(COUNTS > 0, QUERIES @ VECTORS.T, -np.inf).max(1)
    expected = np.maximum(1 - ((QUERIES * TARGETS).sum(1) - hardest), 0).mean()
    assert float(loss_of(adaptive_hinge)) == pytest.approx(expected, 1e-5)


def on_zero_logits(loss, weights, banned):
    zeros = np.zeros((1, 2), np.float32)
    negatives = Negatives(zeros.repeat(len(weights), 0), np.float32(weights), np.int32([banned]))
    return SampledRetrieval(loss)(zeros, zeros, negatives)


def test_an_accidental_hit_is_no_negative():
    assert float(on_zero_logits(sampled_softmax, [1, 1], [1])) == pytest.approx(np.log(2))


def test_the_sampling_correction_raises_rare_negatives():
    expected = np.log(1 + np.exp(0.105) + np.exp(2.303))
    assert float(on_zero_logits(sampled_softmax, [1 / 0.9, 1 / 0.1], [-1])) == pytest.approx(
        expected, 1e-3
    )


@pytest.mark.parametrize("loss", [sampled_softmax, adaptive_hinge])
def test_a_step_with_no_negative_left_has_no_loss(loss):
    assert float(on_zero_logits(loss, [1], [0])) == pytest.approx(0)


def test_a_repeat_is_scored_by_its_own_score():
    scores, is_target = np.float32([[2, -1]] * 5), np.array([[True, False]] * 5)
    loss = loss_of(sampled_softmax, repeat_scores=scores, repeat_is_target=is_target)
    rivals = np.exp(-1) + (np.exp(QUERIES @ VECTORS.T) * COUNTS).sum(1)
    assert float(loss) == pytest.approx(np.mean(np.log(np.exp(2) + rivals) - 2), 1e-5)
