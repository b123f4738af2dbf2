"""Which of a model's items may be given today."""

import numpy as np
import tensorflow as tf

from tfseqrec.data.cases import NO_ITEM
from tfseqrec.retrieval.retriever import Retriever
from tfseqrec.tensors import Table


class Stock(tf.Module):
    """The items that `available` `[items]` marks; all of them if it is None.

    Attributes:
        count: How many they are.
        is_whole: No item is withdrawn, so that a graph needs no op to check.
        popular: `[count]` those items, the most popular first.
    """

    def __init__(self, retriever: Retriever, available: np.ndarray | None = None) -> None:
        super().__init__()
        self.count = retriever.item_count if available is None else int(available.sum())
        self.is_whole, self.popular = self.count == retriever.item_count, retriever.popular
        if available is not None and not self.is_whole:
            popular = retriever.popular.whole().numpy()
            self.popular = Table(popular[available[popular]])
            self._available = Table(available)
            self._items = Table(np.flatnonzero(available).astype(np.int32))

    def items(self) -> tf.Tensor:
        """`[count]` in rising order."""
        return tf.range(self.count) if self.is_whole else self._items.whole()

    def rows_of(self, table: Table) -> Table:
        """`[count, ...]` their rows of `table` `[items, ...]`."""
        return table if self.is_whole else Table(table.at(self.items()))

    def items_at(self, places: tf.Tensor) -> tf.Tensor:
        """The items at `places` of `items()`, and -1 at -1."""
        if self.is_whole:
            return places
        return tf.where(places == NO_ITEM, NO_ITEM, self._items.at(places))

    def only(self, items: tf.Tensor) -> tf.Tensor:
        """`items`, with -1 in place of each that is withdrawn."""
        return items if self.is_whole else tf.where(self._available.at(items), items, NO_ITEM)
