"""From the item vectors of a history to the vector that searches the catalogue."""

import math
from typing import NamedTuple

import numpy as np
import tensorflow as tf
import tf_keras as keras

from tfseqrec.retrieval.encoders import ConvEncoder, rms_normalized
from tfseqrec.retrieval.initializers import initializer
from tfseqrec.retrieval.latent import Posterior
from tfseqrec.retrieval.pooling import PoolEncoder
from tfseqrec.retrieval.recurrent import RecurrentEncoder
from tfseqrec.retrieval.settings import KERNEL_WIDTH, RECENT, TowerSettings
from tfseqrec.retrieval.stream import Noise
from tfseqrec.retrieval.windows import RowWindows, StreamWindows
from tfseqrec.tensors import MASKED, softmax


class Query(NamedTuple):
    """An item scores `vector` times its own vector, plus the `bonus` of its latest visit."""

    vector: tf.Tensor  # [rows, dimensions]
    bonus: tf.Tensor  # [rows, RECENT], newest first


def latest_visits(recent: tf.Tensor) -> tf.Tensor:
    """`[rows, RECENT]` items, newest first, with -1 in place of each older visit to an item."""
    newer = np.tri(RECENT, k=-1, dtype=bool)
    again = tf.reduce_any((recent[:, :, None] == recent[:, None]) & newer, -1)
    return tf.where(again, -1, recent)


class Reading(NamedTuple):
    """What the encoder made of each history, and the newest items for the head."""

    state: tf.Tensor  # [rows, dimensions], and then ReLaVaR's log variance
    recent: RowWindows | StreamWindows
    present: tf.Tensor  # [rows, RECENT] bool


class QueryNetwork(keras.layers.Layer):
    """The encoder, and the head that makes a query of its output.

    The "attention" head adds an attention-weighted mean of recent items and a bonus for
    returning, and works on unit vectors. The "dot" head adds nothing.
    """

    def __init__(self, settings: TowerSettings, rng: np.random.Generator) -> None:
        super().__init__()
        self.settings, self.dropout = settings, settings.dropout or 0.0
        self.is_cosine, self.is_latent = settings.head == "attention", settings.encoder == "relavar"
        self.encoder = _encoder(settings, rng)
        self.history_length = max(self.encoder.receptive_field, RECENT)
        if not self.is_cosine:
            return
        assert settings.temperature
        width, self.temperature = settings.width, settings.temperature

        def kernel(name: str, outputs: int, scale: float) -> tf.Variable:
            start = initializer(scale, rng, settings.is_glorot)
            return self.add_weight(name, [width, outputs], None, start)

        self.output_kernel = kernel("output", width, 0.1)
        self.attention = kernel("attention", width, 0.3)
        self.recency = self.add_weight("recency", [RECENT], None, "zeros")
        self.bonus_kernel = kernel("bonus", RECENT, 0.1)
        self.bonus_bias = self.add_weight("bonus_bias", [RECENT], None, "zeros")

    def call(self, units: tf.Tensor, present: tf.Tensor) -> Query:
        """The query after the newest item of each history. ReLaVaR's comes from the mean.

        Args:
            units: `[batch, history_length, input width]` item vectors, newest first.
            present: `[batch, history_length]` bool, false for the padding at the old end.
        """
        return self.query(self.read(units, present))

    def on_stream(self, units: tf.Tensor, position: tf.Tensor, noise: Noise) -> Query:
        """The query after every step of a packed stream of `[steps, input width]` item vectors."""
        return self.query(self.read_stream(units, position, noise), noise)

    def read(self, units: tf.Tensor, present: tf.Tensor) -> Reading:
        """The first half of `call`."""
        if limit := self.settings.max_length:
            present &= np.arange(self.history_length) < limit
        mask = tf.cast(present, tf.float32)[:, :, None]
        vectors = units * (mask * self._scale(units))
        state = self.encoder.newest(vectors, mask)
        return Reading(state, RowWindows(vectors[:, :RECENT]), present[:, :RECENT])

    def read_stream(self, units: tf.Tensor, position: tf.Tensor, noise: Noise) -> Reading:
        """The first half of `on_stream`."""
        if limit := self.settings.max_length:
            position %= limit
        rate = 0.0 if self.settings.one_hot else self.dropout
        vectors = noise.drop(units * self._scale(units), rate)
        state = self.encoder.on_stream(vectors, position, noise)
        return Reading(state, StreamWindows(vectors), position[:, None] >= tf.range(RECENT))

    def scaled(self, vectors: tf.Tensor) -> tf.Tensor:
        """Item vectors as they are read and scored: of unit length, unless the head is "dot"."""
        return tf.nn.l2_normalize(vectors, -1) if self.is_cosine else tf.identity(vectors)

    def posterior(self, reading: Reading) -> Posterior:
        """ReLaVaR's alone."""
        return Posterior.of(reading.state, self.settings.width)

    def query(self, reading: Reading, noise: Noise | None = None) -> Query:
        """The second half of `call`, and with `noise` of `on_stream`."""
        noise, state = noise or Noise(), reading.state
        if self.is_latent:
            posterior = self.posterior(reading)
            state = posterior.sample(noise.normal(posterior.mean))
        if isinstance(self.encoder, RecurrentEncoder):
            state = noise.drop(state, self.dropout)
        return self._head(reading._replace(state=state))

    def sampled_query(self, reading: Reading, standard_normal: tf.Tensor) -> Query:
        """ReLaVaR's query that gives the mean score over noise `[draws, rows, dimensions]`."""
        draws = standard_normal.shape[0]
        states = self.posterior(reading).sample(standard_normal)
        repeated = tf.nest.map_structure(lambda part: tf.concat([part] * draws, 0), reading)
        each = self._head(repeated._replace(state=tf.reshape(states, [-1, states.shape[2]])))
        return Query(*(tf.reduce_mean(tf.reshape(t, [draws, -1, t.shape[1]]), 0) for t in each))

    def _scale(self, units: tf.Tensor) -> float:
        return math.sqrt(units.shape[-1]) if self.is_cosine else 1.0

    def _head(self, reading: Reading) -> Query:
        state, recent, present = reading
        if not self.is_cosine:
            return Query(state, tf.zeros_like(present, tf.float32))
        # The prior fixes a latent state's scale, and a mean is shorter than a draw.
        state = state if self.is_latent else rms_normalized(state)
        key = state @ self.attention / math.sqrt(state.shape[-1])
        logits = recent.dots(key) + self.recency
        pooled = recent.mixed(softmax(tf.where(present, logits, MASKED)))
        vector = tf.nn.l2_normalize(state @ self.output_kernel + pooled, -1) / self.temperature
        # The factor lets the bonus reach the scale of the scores at Adam's pace.
        return Query(vector, 3 * (state @ self.bonus_kernel + self.bonus_bias))


def _encoder(settings: TowerSettings, rng: np.random.Generator) -> keras.layers.Layer:
    if settings.encoder == "conv":
        assert settings.dilations and settings.dropout is not None
        return ConvEncoder(
            settings.width,
            settings.dilations,
            settings.dropout,
            rng,
            settings.kernel_width or KERNEL_WIDTH,
            settings.activation or "gated",
            bool(settings.weight_norm),
            settings.is_glorot,
            settings.matmul_dtype,
            bool(settings.mixing),
        )
    assert settings.max_length
    if settings.encoder == "pool":
        return PoolEncoder(settings.max_length)
    return RecurrentEncoder(settings, rng)
