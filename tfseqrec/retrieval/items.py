"""Item vectors: a row of an item's own, plus the vectors of its terms."""

import numpy as np
import tensorflow as tf

from tfseqrec.data.terms import Terms
from tfseqrec.retrieval.initializers import item_table
from tfseqrec.retrieval.optimizers import RowAdagrad
from tfseqrec.retrieval.settings import TowerSettings
from tfseqrec.retrieval.stream import scrambled

_HIDDEN_SHARE = 0.1
# At the terms' pace, a few events would be enough for an item's own row to drown them.
_OWN_PACE = 0.4
# Summing the terms of this many items takes about 100 MB.
_AT_ONCE = 100_000


class ItemTable(tf.Module):
    """A vector for each item, trained by row-wise Adagrad on the rows that a step has used.

    Args:
        start: `[items, width]` the first values.
        settings: For the optimizer.
    """

    def __init__(self, start: np.ndarray, settings: TowerSettings) -> None:
        super().__init__()
        self.own = RowAdagrad(start, settings.momentum or 0.0, settings.l2)

    def at(self, rows: tf.Tensor, seed: tf.Tensor | None = None) -> tf.Tensor:
        """`[n, width]` for `rows` `[n]`. A `seed` is that of a training step."""
        return tf.gather(self.own.table, rows)

    def whole(self) -> tf.Tensor:
        return tf.convert_to_tensor(self.own.table)

    def update(
        self, rows: tf.Tensor, gradients: tf.Tensor, rate: tf.Tensor, seed: tf.Tensor
    ) -> None:
        """Descends the `gradients` `[n, width]` of `at(rows, seed)`."""
        self.own.apply(*_summed(rows, gradients), rate)


class ContentTable(ItemTable):
    """Adds the vectors of an item's terms, which are all that an item without events has.

    Each training step hides some items' own rows, so that terms alone learn to give a vector
    that scores fairly beside the others (after DropoutNet, Volkovs et al. 2017).
    """

    def __init__(
        self,
        terms: Terms,
        settings: TowerSettings,
        rng: np.random.Generator,
    ) -> None:
        width, lengths = settings.width, np.diff(terms.of_items.indptr)
        # Drawn first, so that a start does not depend on how many items have no event.
        of_terms = item_table(len(terms.words), width, rng, False)
        start = item_table(len(lengths), width, rng, False)
        start[lengths > 0] = 0
        super().__init__(start, settings)
        self.of_terms = RowAdagrad(of_terms, settings.momentum or 0.0, settings.l2)
        self._starts = tf.Variable(terms.of_items.indptr.astype(np.int32), trainable=False)
        self._terms = tf.Variable(terms.of_items.indices.astype(np.int32), trainable=False)
        self._hidden = tf.constant((_HIDDEN_SHARE * (lengths > 0) * 2**32).astype(np.uint32))

    def at(self, rows: tf.Tensor, seed: tf.Tensor | None = None) -> tf.Tensor:
        items, slot = tf.unique(rows)
        own = super().at(items)
        if seed is not None:
            own *= self._shown(items, seed)
        return tf.gather(own + self._content(items), slot)

    def whole(self) -> tf.Tensor:
        count = self.own.table.shape[0]
        parts = (tf.range(at, min(at + _AT_ONCE, count)) for at in range(0, count, _AT_ONCE))
        return tf.concat([self.at(rows) for rows in parts], 0)

    def update(
        self, rows: tf.Tensor, gradients: tf.Tensor, rate: tf.Tensor, seed: tf.Tensor
    ) -> None:
        items, summed = _summed(rows, gradients)
        self.own.apply(items, summed * self._shown(items, seed), _OWN_PACE * rate)
        terms, owners = self._terms_of(items)
        # The gradient op of `segment_sqrt_n` sorts the pairs, which takes several times as long.
        used, slot = tf.unique(terms)
        shares = tf.math.rsqrt(tf.gather(tf.math.bincount(owners, dtype=tf.float32), owners))
        cells = tf.cast(tf.stack([slot, owners], 1), tf.int64)
        pairs = tf.SparseTensor(cells, shares, [tf.size(used, tf.int64), tf.size(items, tf.int64)])
        self.of_terms.apply(used, tf.sparse.sparse_dense_matmul(pairs, summed), rate)

    def _content(self, items: tf.Tensor) -> tf.Tensor:
        # A plain read would copy the whole table, since steps update it by rows.
        table = self.of_terms.table.read_value_no_copy()
        return tf.sparse.segment_sqrt_n(table, *self._terms_of(items), num_segments=tf.size(items))

    def _terms_of(self, items: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """`[pairs]` terms, and `[pairs]` the place in `items` of the one that has each."""
        starts = tf.convert_to_tensor(self._starts)
        ends = (tf.gather(starts, items + side) for side in (0, 1))
        pairs = tf.ragged.range(*ends, row_splits_dtype=tf.int32)
        return tf.gather(self._terms, pairs.values), pairs.value_rowids()

    def _shown(self, items: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        """`[n, 1]` 0 for an item whose own row is hidden in this step, or else 1."""
        bits = scrambled(tf.cast(items, tf.uint32) + scrambled(tf.cast(seed, tf.uint32)))
        return tf.cast(bits >= tf.gather(self._hidden, items), tf.float32)[:, None]


def _summed(rows: tf.Tensor, gradients: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The distinct `rows`, and the sum of each one's `gradients`."""
    distinct, slot = tf.unique(rows)
    return distinct, tf.math.unsorted_segment_sum(gradients, slot, tf.size(distinct))
