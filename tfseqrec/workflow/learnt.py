"""What a tower has learnt, by item id and term, so that a tower of other items can take it over."""

import dataclasses

import numpy as np
import pandas as pd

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
    """

    arrays: dict[str, np.ndarray]
    item_ids: np.ndarray
    cluster_of_item: np.ndarray | None
    words: np.ndarray

    @classmethod
    def of(cls, tower: Tower, item_ids: np.ndarray, cluster_of_item: np.ndarray | None) -> "Learnt":
        words = np.array([], object) if tower.words is None else tower.words
        return cls(tower.learnt(), item_ids, cluster_of_item, words)

    def hand_to(
        self, tower: Tower, item_ids: np.ndarray, cluster_of_item: np.ndarray | None
    ) -> None:
        """Gives a new `tower` of `item_ids` the network, and the rows that both have."""
        terms = None if tower.words is None else _places(tower.words, self.words)
        tower.take_over(self.arrays, self._rows(item_ids, cluster_of_item), terms)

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
