"""The mean of a history's item vectors: POOL in Kerschbaumer (2018), section 4.3."""

import tensorflow as tf
import tf_keras as keras

from tfseqrec.retrieval.stream import Noise, earlier


class PoolEncoder(keras.layers.Layer):
    """Has no weights, and no sense of order. Its methods are those of `ConvEncoder`."""

    def __init__(self, max_length: int) -> None:
        super().__init__()
        self.receptive_field = max_length

    def on_stream(self, vectors: tf.Tensor, position: tf.Tensor, noise: Noise) -> tf.Tensor:
        """`[steps, dimensions]` in and out, for sequences no longer than `receptive_field`."""
        # Differences of one running sum would carry rounding errors between sequences.
        for doubling in range((self.receptive_field - 1).bit_length()):
            vectors += earlier(vectors, position, 2**doubling)
        return vectors / tf.cast(position + 1, tf.float32)[:, None]

    def newest(self, vectors: tf.Tensor, present: tf.Tensor) -> tf.Tensor:
        """`[batch, any, dimensions]` and `[batch, any, 1]` give `[batch, dimensions]`."""
        return tf.reduce_sum(vectors * present, 1) / tf.maximum(tf.reduce_sum(present, 1), 1.0)
