"""Retrieval losses. Each sets a step's target against shared negatives and gives `[steps]`."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfseqrec.tensors import MASKED, cells, product

# exp(60) times any weight and count of negatives still fits a float32.
_LARGEST_LEAD = 60.0


class Negatives(NamedTuple):
    """Sampled items that every step's target should outscore, and the exceptions."""

    vectors: tf.Tensor  # [negatives, dimensions] in the dtype that they are multiplied in
    weights: tf.Tensor  # [negatives] one over the expected draws; 0 for a second copy
    banned_columns: tf.Tensor  # [steps, few] negatives that a step ignores, or -1
    banned: tf.Tensor | None = None  # [steps, negatives] bool, where a step ignores many

    def scores(self, queries: tf.Tensor) -> tf.Tensor:
        """`[steps, negatives]` for `queries` `[steps, dimensions]`."""
        return product(queries, self.vectors, self.vectors.dtype, transpose_b=True)

    def masked(self, values: tf.Tensor, floor: float) -> tf.Tensor:
        """`values` `[steps, negatives]` with `floor` wherever a step ignores a negative."""
        if self.banned is not None:
            values = tf.where(self.banned, floor, values)
        columns = self.banned_columns
        floors = tf.where(columns >= 0, floor, np.inf)
        return tf.tensor_scatter_nd_min(values, cells(columns), floors)


# Queries `[steps, dimensions]`, target scores `[steps]`, negatives, and the scores
# `[steps, any]` of further rivals that were not sampled.
Loss = Callable[[tf.Tensor, tf.Tensor, Negatives, tf.Tensor], tf.Tensor]


def sampled_softmax(
    queries: tf.Tensor, target: tf.Tensor, negatives: Negatives, rivals: tf.Tensor
) -> tf.Tensor:
    """Cross-entropy. A weight of 1/q is the usual correction of subtracting log q from a logit."""
    # Measuring from the target saves the pass that would find each row's maximum.
    origin = tf.stop_gradient(target)[:, None]

    # By hand, so that the large matrix is made once; autodiff takes three times as long.
    @tf.custom_gradient
    def log_sum_exp(queries: tf.Tensor, vectors: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        scores, dtype = negatives._replace(vectors=vectors).scores(queries), vectors.dtype
        leads = tf.minimum(scores - origin, _LARGEST_LEAD)
        odds = negatives.masked(tf.exp(leads) * negatives.weights, 0.0)
        total = tf.reduce_sum(odds, 1, keepdims=True) + 1e-30

        def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            scale = upstream / total
            of_vectors = product(odds, queries * scale, dtype, transpose_a=True)
            return product(odds, vectors, dtype) * scale, tf.cast(of_vectors, dtype)

        return tf.math.log(total) + origin, gradient

    logits = tf.concat([target[:, None], log_sum_exp(queries, negatives.vectors), rivals], 1)
    return tf.reduce_logsumexp(logits, 1) - target


def adaptive_hinge(
    queries: tf.Tensor, target: tf.Tensor, negatives: Negatives, rivals: tf.Tensor
) -> tf.Tensor:
    """The hinge on the best-scoring negative (Kerschbaumer 2018, equation 3.1)."""
    scores = tf.stop_gradient(negatives.scores(queries))
    scores = negatives.masked(tf.where(negatives.weights > 0, scores, MASKED), MASKED)
    best = tf.gather(tf.cast(negatives.vectors, tf.float32), tf.argmax(scores, 1))
    hardest = tf.reduce_sum(queries * best, 1)
    hardest = tf.where(tf.reduce_max(scores, 1) > MASKED, hardest, MASKED)
    return tf.nn.relu(1 - target + tf.reduce_max(tf.concat([hardest[:, None], rivals], 1), 1))


def sigmoid_softmax(
    queries: tf.Tensor, target: tf.Tensor, negatives: Negatives, rivals: tf.Tensor
) -> tf.Tensor:
    """Cross-entropy with odds that are sigmoids of the scores (Christodoulou 2017, equation 11)."""
    scores, counted = _all_rivals(queries, negatives, rivals)
    weights = tf.concat([negatives.weights, tf.ones(tf.shape(rivals)[1:])], 0)
    others = tf.reduce_sum(tf.sigmoid(scores) * counted * weights, 1)
    return tf.nn.softplus(tf.math.log(others + 1e-30) - tf.math.log_sigmoid(target))


def bpr(
    queries: tf.Tensor, target: tf.Tensor, negatives: Negatives, rivals: tf.Tensor
) -> tf.Tensor:
    """The mean of -log sigmoid(target - negative) (Hidasi et al. 2016)."""
    scores, counted = _all_rivals(queries, negatives, rivals)
    return _mean(tf.nn.softplus(scores - target[:, None]), counted)


def top1(
    queries: tf.Tensor, target: tf.Tensor, negatives: Negatives, rivals: tf.Tensor
) -> tf.Tensor:
    """A smooth share of negatives that win, plus a pull of theirs to 0 (Hidasi et al. 2016)."""
    scores, counted = _all_rivals(queries, negatives, rivals)
    return _mean(tf.sigmoid(scores - target[:, None]) + tf.sigmoid(tf.square(scores)), counted)


def _all_rivals(
    queries: tf.Tensor, negatives: Negatives, rivals: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Scores `[steps, negatives and rivals]`, and 1 for each that counts or else 0."""
    scores = negatives.scores(queries)
    counted = negatives.masked(tf.broadcast_to(tf.sign(negatives.weights), tf.shape(scores)), 0.0)
    return (
        tf.concat([scores, rivals], 1),
        tf.concat([counted, tf.cast(rivals > MASKED, tf.float32)], 1),
    )


def _mean(values: tf.Tensor, counted: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(values * counted, 1) / tf.maximum(tf.reduce_sum(counted, 1), 1.0)


LOSSES: dict[str, Loss] = {
    "softmax": sampled_softmax,
    "sigmoid_softmax": sigmoid_softmax,
    "adaptive_hinge": adaptive_hinge,
    "bpr": bpr,
    "top1": top1,
}
