"""Negatives that a whole batch shares."""

import numpy as np
import tensorflow as tf


class NegativeSampler:
    """Draws items in proportion to `weights` `[items]`, one from each equal slice of the total."""

    def __init__(self, weights: np.ndarray, count: int) -> None:
        drawable = np.flatnonzero(weights)
        self.count = min(count, len(drawable))
        self._all = drawable if self.count == len(drawable) else None
        weights = np.trim_zeros(weights, "b")
        self._bounds = tf.constant(np.cumsum(weights)[:-1] / weights.sum(), tf.float64)
        self._expected = tf.constant(weights / weights.sum() * self.count, tf.float32)

    def draw(self, seed: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns `[count]` ascending items and the weight that makes a sum over them unbiased.

        An item drawn several times has all its weight on its first copy.
        """
        if self._all is not None:
            return tf.constant(self._all, tf.int32), tf.ones([self.count])
        jitter = tf.random.stateless_uniform([self.count], seed, dtype=tf.float64)
        items = tf.searchsorted(self._bounds, (np.arange(self.count) + jitter) / self.count)
        first, end = (tf.searchsorted(items, items, side) for side in ("left", "right"))
        copies = tf.where(first == tf.range(self.count), end - first, 0)
        return items, tf.cast(copies, tf.float32) / tf.gather(self._expected, items)
