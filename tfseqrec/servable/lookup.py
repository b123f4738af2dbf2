"""Turning strings into row numbers inside the graph."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tfseqrec.data.cases import NO_ITEM
from tfseqrec.tensors import Table


class Lookup(tf.Module):
    """Gives each string's first row in `words`, or -1.

    It searches sorted fingerprints, which are plain variables. A hash table would put every
    word into the graph, to be parsed and inserted at each load.
    """

    def __init__(self, words: Sequence[str] | np.ndarray, any_case: bool = False) -> None:
        super().__init__()
        self._any_case = any_case
        self.words = Table(self._folded(tf.constant(np.append(np.array(words, object), ""))))
        prints = _fingerprints(self.words.whole()[:-1]).numpy()
        order = np.argsort(prints, kind="stable")
        self._prints = Table(prints[order])
        self._rows = Table(np.append(order, NO_ITEM).astype(np.int32))

    def __call__(self, strings: tf.Tensor) -> tf.Tensor:
        flat = self._folded(tf.reshape(strings, [-1]))
        rows = self._rows.at(tf.searchsorted(self._prints.whole(), _fingerprints(flat)))
        rows = tf.where(self.words.at(rows) == flat, rows, NO_ITEM)
        return tf.reshape(rows, tf.shape(strings))

    def words_at(self, rows: tf.Tensor) -> tf.Tensor:
        """The words at `rows`, and "" at -1."""
        return tf.where(rows == NO_ITEM, "", self.words.at(rows))

    def _folded(self, strings: tf.Tensor) -> tf.Tensor:
        return tf.strings.lower(strings, "utf-8") if self._any_case else strings


def _fingerprints(strings: tf.Tensor) -> tf.Tensor:
    return tf.strings.to_hash_bucket_fast(strings, 2**63 - 1)
