"""ReLaVaR's Gaussian posterior over the hidden state (Christodoulou 2017, equations 5 to 13)."""

from typing import NamedTuple

import tensorflow as tf

from tfseqrec.data.cases import NO_ITEM
from tfseqrec.retrieval.stream import normal_from, scrambled

# In place of a request's seed.
UNSEEDED = -1


class Posterior(NamedTuple):
    mean: tf.Tensor  # [rows, dimensions]
    log_variance: tf.Tensor  # [rows, 1] if isotropic, or else [rows, dimensions]

    @classmethod
    def of(cls, state: tf.Tensor, dimensions: int) -> "Posterior":
        """From the GRU's `state` `[rows, more than dimensions]`."""
        return cls(state[:, :dimensions], state[:, dimensions:])

    def sample(self, standard_normal: tf.Tensor) -> tf.Tensor:
        """A draw that is differentiable in the parameters; `[..., rows, dimensions]` in and out."""
        return self.mean + tf.exp(self.log_variance / 2) * standard_normal

    def divergence(self) -> tf.Tensor:
        """`[rows]` the KL divergence from the prior N(0, I), in nats."""
        spread = tf.exp(self.log_variance) - 1 - self.log_variance
        return tf.reduce_sum(tf.square(self.mean) + spread, 1) / 2

    def uncertainty(self) -> tf.Tensor:
        """`[rows]` the mean variance. The prior's is 1."""
        return tf.reduce_mean(tf.exp(self.log_variance), 1)


def seeded_normal(views: tf.Tensor, seeds: tf.Tensor, draws: int, dimensions: int) -> tf.Tensor:
    """`[draws, batch, dimensions]` noise that follows from each row's own history and seed.

    `views` are `[batch, length]` and `seeds` `[batch]`.
    """
    lags = tf.cast(tf.range(views.shape[1]), tf.uint32)
    marks = scrambled(scrambled(tf.cast(views - NO_ITEM, tf.uint32)) + lags)
    history = tf.cast(tf.reduce_sum(tf.cast(marks, tf.int64), 1) % 2**32, tf.uint32)
    keys = scrambled(history + scrambled(tf.cast(seeds - UNSEEDED, tf.uint32)))
    cells = tf.reshape(tf.cast(tf.range(draws * dimensions), tf.uint32), [draws, 1, dimensions])
    return normal_from(scrambled(cells + keys[:, None]))
