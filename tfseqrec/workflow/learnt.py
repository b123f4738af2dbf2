"""What a tower has learnt, by item id and term, so that a tower of other items can take it over."""

import dataclasses

import numpy as np
import pandas as pd

from tfseqrec.data.terms import Terms
from tfseqrec.retrieval.tower import Tower

NEW = -1


@dataclasses.dataclass(frozen=True, eq=False)
class Learnt:
    """A trained tower as plain arrays.

    Attributes:
        arrays: From `Tower.learnt`.
        item_ids: `[items]` raw ids.
        cluster_of_item: `[items]` each one's row in the tower, or None if rows are items.
        words: `[terms]` the terms that have a vector.
        vectors: `[items, dimensions]` own rows and terms together, or None without terms.
    """

    arrays: dict[str, np.ndarray]
    item_ids: np.ndarray
    cluster_of_item: np.ndarray | None
    words: np.ndarray
    vectors: np.ndarray | None

    @classmethod
    def of(cls, tower: Tower, item_ids: np.ndarray, cluster_of_item: np.ndarray | None) -> "Learnt":
        if tower.words is None:
            return cls(tower.learnt(), item_ids, cluster_of_item, np.array([], object), None)
        return cls(tower.learnt(), item_ids, None, tower.words, tower.items.whole().numpy())

    def words_with(self, terms: Terms | None) -> np.ndarray:
        """Its words, and after them those of `terms` that are new."""
        if terms is None:
            return self.words
        return np.concatenate([self.words, terms.words[_places(terms.words, self.words) == NEW]])

    def hand_to(
        self,
        tower: Tower,
        item_ids: np.ndarray,
        cluster_of_item: np.ndarray | None,
        has_events: np.ndarray,
    ) -> None:
        """Gives a new `tower` of `item_ids` the network, and the rows that both have.

        A row that `has_events` `[rows]` keeps its vector, whatever has become of its terms.
        """
        rows = self._rows(item_ids, cluster_of_item)
        if tower.words is None:
            tower.take_over(self.arrays, rows)
            return
        arrays = self.arrays if len(self.words) else tower.learnt() | self.arrays
        tower.take_over(arrays, rows, _places(tower.words, self.words))
        before = self.arrays["items/vectors"] if self.vectors is None else self.vectors
        shift = before[rows] - tower.items.whole().numpy()
        shift[(rows == NEW) | ~has_events] = 0
        tower.items.own.table.assign_add(shift)

    def _rows(self, item_ids: np.ndarray, cluster_of_item: np.ndarray | None) -> np.ndarray:
        places = _places(item_ids, self.item_ids)
        if cluster_of_item is None or self.cluster_of_item is None:
            return places
        # Clusters have no ids, so each continues the one that most of its items were in.
        known = places != NEW
        pairs = np.stack([cluster_of_item[known], self.cluster_of_item[places[known]]], 1)
        pairs, votes = np.unique(pairs, axis=0, return_counts=True)
        rows = np.full(cluster_of_item.max() + 1, NEW)
        now, before = pairs[np.argsort(votes, kind="stable")].T
        rows[now] = before
        return rows


def _places(wanted: np.ndarray, among: np.ndarray) -> np.ndarray:
    return pd.Index(among, dtype=object).get_indexer(pd.Index(wanted, dtype=object))
