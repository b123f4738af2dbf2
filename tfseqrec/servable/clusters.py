"""Answering with real items from a tower that knows only their clusters.

An item scores as its cluster does, plus the log of its chance within the cluster. That chance is
its share of the cluster's recent events, mixed with the chance of a return to a recent item.
"""

import math

import numpy as np
import tensorflow as tf

from tfseqrec.data.arrays import places_in_runs
from tfseqrec.data.cases import NO_ITEM
from tfseqrec.data.packing import Steps
from tfseqrec.retrieval.query import latest_visits
from tfseqrec.retrieval.retriever import Retriever, Taste
from tfseqrec.retrieval.settings import RECENT
from tfseqrec.retrieval.tower import Tower
from tfseqrec.servable.index import ExactIndex
from tfseqrec.servable.stock import Stock
from tfseqrec.tensors import Table, added, count, fitted

# In a search for similar items, shares only order the items of one cluster.
_SHARE_IN_LIKENESS = 1e-4
_MOST_RETURNS = 0.99


def shares_in_clusters(of_item: np.ndarray, popularity: np.ndarray) -> np.ndarray:
    """`[items]` each item's part of its cluster's `popularity`. Of equals, the later one leads."""
    order = np.lexsort((-np.arange(len(of_item)), -popularity, of_item))
    weights = popularity.astype(np.float64)
    weights[order] /= (1 + places_in_runs(np.bincount(of_item))) ** 0.01
    return weights / np.bincount(of_item, weights)[of_item]


def return_chance(steps: Steps, of_item: np.ndarray, shares: np.ndarray) -> float:
    """How often a step into a recent cluster returns to a recent item, beyond what shares give."""
    position, returned = steps.position, np.zeros(len(steps), bool)
    by_shares = np.full(len(steps), np.nan)
    for lag in reversed(range(RECENT)):
        earlier = np.roll(steps.items, lag)
        alike = (position >= lag) & (of_item[earlier] == of_item[steps.targets])
        returned |= alike & (earlier == steps.targets)
        by_shares[alike] = shares[earlier[alike]]
    beyond = (returned.sum() - np.nansum(by_shares)) / max(np.nansum(1 - by_shares), 1)
    return float(np.clip(beyond, 0, _MOST_RETURNS))


class ClusterRetriever(Retriever):
    """In its tastes, the `bonus` of a `recent` item goes to every item of that cluster.

    Args:
        tower: Trained on clusters, with seen ones allowed.
        popularity: `[items]` positive recent counts.
        of_item: `[items]` each item's cluster.
        steps: The training steps on real items, or None if seen items are never offered.
    """

    def __init__(
        self, tower: Tower, popularity: np.ndarray, of_item: np.ndarray, steps: Steps | None
    ) -> None:
        super().__init__(tower, popularity)
        self.excludes_seen = steps is None
        self.of_clusters = Retriever(tower, np.bincount(of_item, popularity))
        self.vectors = Table(self.of_clusters.vectors.at(of_item))
        shares = shares_in_clusters(of_item, popularity)
        self._returns = 0.0 if steps is None else return_chance(steps, of_item, shares)
        self._of_item, self._log_shares = Table(of_item), Table(np.log(shares).astype(np.float32))

    def taste(self, views: tf.Tensor, seeds: tf.Tensor | None = None) -> Taste:
        taste = self.of_clusters.taste(self._clusters(views), seeds)
        bonus = tf.where(taste.recent == NO_ITEM, 0.0, taste.bonus + math.log1p(-self._returns))
        return taste._replace(recent=latest_visits(fitted(views, RECENT)), bonus=bonus)

    def scores(self, taste: Taste, items: tf.Tensor) -> tf.Tensor:
        own = super().scores(taste, items)
        is_recent = tf.cast(self._same_cluster(items, taste.recent), tf.float32)
        rest = tf.linalg.matvec(is_recent, taste.bonus)
        rest += self._share_weight(taste) * self._log_shares.at(items)
        return tf.where(taste.is_cold[:, None], own, own + rest)

    def cluster_scores(self, taste: Taste, of_item: tf.Tensor, log_shares: tf.Tensor) -> tf.Tensor:
        """`[batch, n]` as `scores` gives them, returns and cold histories aside.

        `of_item` and `log_shares` `[n]` describe the items, as in `members`.
        """
        scores = tf.matmul(taste.vector, self.of_clusters.vectors.whole(), transpose_b=True)
        scores = added(scores, self._clusters(taste.recent), taste.bonus)
        return tf.gather(scores, of_item, axis=1) + self._share_weight(taste) * log_shares

    def members(self, stock: Stock) -> tuple[Table, Table]:
        """`[stock]` each item's cluster, and the log of its share in it."""
        return stock.rows_of(self._of_item), stock.rows_of(self._log_shares)

    def _shared_scores(self, taste: Taste, items: tf.Tensor) -> tf.Tensor:
        return self.cluster_scores(taste, self._of_item.at(items), self._log_shares.at(items))

    def _clusters(self, items: tf.Tensor) -> tf.Tensor:
        return tf.where(items == NO_ITEM, NO_ITEM, self._of_item.at(items))

    def _same_cluster(self, items: tf.Tensor, recent: tf.Tensor) -> tf.Tensor:
        """`[batch, n, RECENT]`."""
        return self._of_item.at(items)[:, :, None] == self._clusters(recent)[:, None]

    def _share_weight(self, taste: Taste) -> tf.Tensor:
        return tf.where(taste.recent[:, :1] == NO_ITEM, _SHARE_IN_LIKENESS, 1.0)

    def _return_bonus(self, taste: Taste) -> tf.Tensor:
        """The recent items of one cluster divide its returns equally."""
        recent = taste.recent
        rivals = tf.cast(tf.maximum(count(self._same_cluster(recent, recent)), 1), tf.float32)
        odds = self._returns / (1 - self._returns) / rivals
        bonus = tf.math.log1p(odds * tf.exp(-self._log_shares.at(recent)))
        return tf.where(recent == NO_ITEM, 0.0, bonus)


class ClusterIndex(ExactIndex):
    """Exact, at one dot product a cluster. Its queries are the items' scores themselves."""

    def __init__(self, retriever: ClusterRetriever, stock: Stock) -> None:
        self._members = retriever.members(stock)
        # Its scores need no vectors, only a table with a row for each item.
        super().__init__(self._members[0])
        self._retriever = retriever
        self.description["clusters"] = retriever.of_clusters.item_count

    def queries(self, taste: Taste) -> tf.Tensor:
        return self._retriever.cluster_scores(taste, *(table.whole() for table in self._members))

    def scores(self, queries: tf.Tensor) -> tf.Tensor:
        return queries
