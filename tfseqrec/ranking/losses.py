"""Listwise losses. Labels are `[lists, candidates]`: 1 for the target, 0, and -1 for padding."""

import math

import tensorflow as tf
import tf_keras as keras

from tfseqrec.tensors import MASKED


class ListwiseLoss(keras.losses.Loss):
    """Compares each list's one target with its other candidates. Lists may differ in length."""

    def call(self, y_true: tf.Tensor, y_pred: tf.Tensor) -> tf.Tensor:
        target = tf.reduce_sum(tf.where(y_true > 0, y_pred, 0.0), -1, keepdims=True)
        return self.of_leads(tf.where(y_true == 0, y_pred - target, MASKED))

    def of_leads(self, leads: tf.Tensor) -> tf.Tensor:
        """`[lists]` from how far each rival's score is above the target's `[lists, candidates]`."""
        raise NotImplementedError


class AverageRankLoss(ListwiseLoss):
    """The hinge bound on the target's rank (Kerschbaumer 2018, equations 3.7 and 3.9)."""

    def of_leads(self, leads: tf.Tensor) -> tf.Tensor:
        return 1 + _hinge_sum(leads)


class DcgLoss(ListwiseLoss):
    """-1 / log(1 + r) of that bound (equations 3.6 and 3.9)."""

    def of_leads(self, leads: tf.Tensor) -> tf.Tensor:
        return -1 / tf.math.log(2 + _hinge_sum(leads))


class WeightedHingeLoss(ListwiseLoss):
    """The sum of hinges, weighted by the DCG discount of the target's present rank."""

    def of_leads(self, leads: tf.Tensor) -> tf.Tensor:
        rank = 1 + tf.reduce_sum(tf.cast(leads >= 0, tf.float32), -1)
        return _hinge_sum(leads) * math.log(2) / tf.math.log1p(rank)


class SoftmaxLoss(ListwiseLoss):
    """Cross-entropy within the list."""

    def of_leads(self, leads: tf.Tensor) -> tf.Tensor:
        return tf.nn.softplus(tf.reduce_logsumexp(leads, -1))


def _hinge_sum(leads: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.nn.relu(1 + leads), -1)


LOSSES: dict[str, type[ListwiseLoss]] = {
    "weighted_hinge": WeightedHingeLoss,
    "dcg": DcgLoss,
    "average_rank": AverageRankLoss,
    "softmax": SoftmaxLoss,
}
