"""The vectors of each history's newest items, in the two forms that training and answering need."""

from typing import NamedTuple

import tensorflow as tf

from tfseqrec.retrieval.settings import RECENT

_CHUNK = 16


class RowWindows(NamedTuple):
    """Each row has vectors of its own."""

    vectors: tf.Tensor  # [rows, RECENT, width], newest first

    def dots(self, queries: tf.Tensor) -> tf.Tensor:
        """`[rows, RECENT]` each row's query `[rows, width]` times each of its vectors."""
        return tf.reduce_sum(self.vectors * queries[:, None], -1)

    def mixed(self, weights: tf.Tensor) -> tf.Tensor:
        """`[rows, width]` each row's vectors summed under `weights` `[rows, RECENT]`."""
        return tf.reduce_sum(self.vectors * weights[:, :, None], 1)


class StreamWindows:
    """`RowWindows` whose rows are the steps of a packed stream of `vectors` `[steps, width]`.

    Copying out every window would take a fifth of a training step. Instead each chunk of steps
    meets itself and the chunk before in one small matmul, of which a diagonal band is wanted.
    Windows run over the start of a sequence, so the caller must mask them.
    """

    def __init__(self, vectors: tf.Tensor) -> None:
        self._steps = vectors.shape[0]
        chunks = _chunked(vectors)
        self._pairs = tf.concat([tf.pad(chunks[:-1], [[1, 0], [0, 0], [0, 0]]), chunks], 1)

    def dots(self, queries: tf.Tensor) -> tf.Tensor:
        products = tf.matmul(_chunked(queries), self._pairs, transpose_b=True)
        # Reading rows one cell longer than they were written shifts row i left by i.
        flat = tf.pad(tf.reshape(products, [-1, 2 * _CHUNK**2]), [[0, 0], [0, _CHUNK]])
        shifted = tf.reshape(flat, [-1, 2 * _CHUNK + 1])
        return tf.reverse(shifted[: self._steps, _CHUNK + 1 - RECENT : _CHUNK + 1], [1])

    def mixed(self, weights: tf.Tensor) -> tf.Tensor:
        shifted = tf.pad(tf.reverse(weights, [1]), [[0, 0], [_CHUNK + 1 - RECENT, _CHUNK]])
        flat = tf.reshape(_chunked(shifted), [-1, _CHUNK * (2 * _CHUNK + 1)])[:, :-_CHUNK]
        sums = tf.reshape(flat, [-1, _CHUNK, 2 * _CHUNK]) @ self._pairs
        return tf.reshape(sums, [-1, sums.shape[2]])[: self._steps]


def _chunked(values: tf.Tensor) -> tf.Tensor:
    """`[steps, width]` as `[chunks, _CHUNK, width]`."""
    padded = tf.pad(values, [[0, -values.shape[0] % _CHUNK], [0, 0]])
    return tf.reshape(padded, [-1, _CHUNK, values.shape[1]])
