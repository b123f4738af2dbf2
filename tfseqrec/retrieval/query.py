"""From the item vectors of a history to the vector that searches the catalogue."""

import math
from typing import NamedTuple

import numpy as np
import tensorflow as tf
import tf_keras as keras

from tfseqrec.retrieval.encoders import ConvEncoder, initializer, rms_normalized
from tfseqrec.retrieval.settings import TowerSettings
from tfseqrec.retrieval.stream import Noise, earlier
from tfseqrec.tensors import MASKED

RECENT = 12


class Query(NamedTuple):
    """An item scores `vector` times its unit vector, plus the `bonus` of its latest visit."""

    vector: tf.Tensor  # [rows, dimensions]
    bonus: tf.Tensor  # [rows, RECENT], newest first


def latest_visits(recent: tf.Tensor) -> tf.Tensor:
    """`[rows, RECENT]` items, newest first, with -1 in place of each older visit to an item."""
    newer = np.tri(RECENT, k=-1, dtype=bool)
    again = tf.reduce_any((recent[:, :, None] == recent[:, None]) & newer, -1)
    return tf.where(again, -1, recent)


class QueryNetwork(keras.layers.Layer):
    """The encoder, plus an attention-weighted mean of recent items and a bonus for returning."""

    def __init__(self, settings: TowerSettings, rng: np.random.Generator) -> None:
        super().__init__()
        assert settings.dilations and settings.temperature and settings.dropout is not None
        width = settings.dimensions
        self.temperature, self.dropout = settings.temperature, settings.dropout
        self.encoder = ConvEncoder(width, settings.dilations, settings.dropout, rng)
        self.history_length = max(self.encoder.receptive_field, RECENT)
        self.output_kernel = self.add_weight("output", [width, width], None, initializer(0.1, rng))
        self.attention = self.add_weight("attention", [width, width], None, initializer(0.3, rng))
        self.recency = self.add_weight("recency", [RECENT], None, "zeros")
        self.bonus_kernel = self.add_weight("bonus", [width, RECENT], None, initializer(0.1, rng))
        self.bonus_bias = self.add_weight("bonus_bias", [RECENT], None, "zeros")

    def call(self, units: tf.Tensor, present: tf.Tensor) -> Query:
        """The query after the newest item of each history.

        Args:
            units: `[batch, history_length, dimensions]` unit vectors, newest first.
            present: `[batch, history_length]` bool, false for the padding at the old end.
        """
        mask = tf.cast(present, tf.float32)[:, :, None]
        vectors = units * (mask * math.sqrt(units.shape[-1]))
        state = self.encoder.newest(vectors, mask)
        return self._query(state, vectors[:, :RECENT], present[:, :RECENT])

    def on_stream(self, units: tf.Tensor, position: tf.Tensor, noise: Noise) -> Query:
        """The query after every step of a packed stream of `[steps, dimensions]` unit vectors."""
        vectors = noise.drop(units * math.sqrt(units.shape[-1]), self.dropout)
        state = self.encoder.on_stream(vectors, position, noise)
        recent = tf.stack([earlier(vectors, position, lag) for lag in range(RECENT)], 1)
        return self._query(state, recent, position[:, None] >= tf.range(RECENT))

    def _query(self, state: tf.Tensor, recent: tf.Tensor, present: tf.Tensor) -> Query:
        state = rms_normalized(state)
        key = state @ self.attention / math.sqrt(state.shape[-1])
        logits = tf.reduce_sum(recent * key[:, None], -1) + self.recency
        # Grappler logs an error for every Softmax op whose batch size it does not know.
        weights = tf.exp(tf.nn.log_softmax(tf.where(present, logits, MASKED)))
        pooled = tf.reduce_sum(recent * weights[:, :, None], 1)
        vector = tf.nn.l2_normalize(state @ self.output_kernel + pooled, -1) / self.temperature
        # The factor lets the bonus reach the scale of the scores at Adam's pace.
        return Query(vector, 3 * (state @ self.bonus_kernel + self.bonus_bias))
