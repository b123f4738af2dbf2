"""A trained tower as it is asked: scores for some items, or for the whole catalogue."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfseqrec.data.cases import NO_ITEM
from tfseqrec.retrieval.query import RECENT, latest_visits
from tfseqrec.retrieval.tower import Tower
from tfseqrec.tensors import MASKED, Table, fitted


class Taste(NamedTuple):
    """What the tower made of each history."""

    vector: tf.Tensor  # [batch, dimensions]
    recent: tf.Tensor  # [batch, RECENT] distinct items that earn a bonus, or -1
    bonus: tf.Tensor  # [batch, RECENT]
    is_cold: tf.Tensor  # [batch] the history has no known item, so popularity stands in


class Retriever(tf.Module):
    """Scores items with the tower's weights.

    Args:
        tower: Its network is shared; its item vectors are copied.
        popularity: `[items]` positive recent counts.
    """

    def __init__(self, tower: Tower, popularity: np.ndarray) -> None:
        super().__init__()
        self.network = tower.network
        self.excludes_seen = tower.settings.seen == "exclude"
        self.vectors = Table(tower.item_vectors())
        self.item_count = len(popularity)
        self.popularity = Table(np.log(popularity / popularity.sum()).astype(np.float32))
        self.popular = Table(np.argsort(-popularity, kind="stable").astype(np.int32))

    def taste(self, views: tf.Tensor) -> Taste:
        """`views` are `[batch, any]`, newest first."""
        views = fitted(views, self.network.history_length)
        query = self.network(self.vectors.at(views), views != NO_ITEM)
        # A tower that never offers seen items has not learnt a bonus for them.
        recent = views[:, :RECENT]
        recent = tf.fill(tf.shape(recent), NO_ITEM) if self.excludes_seen else latest_visits(recent)
        bonus = tf.where(recent == NO_ITEM, 0.0, query.bonus)
        return Taste(query.vector, recent, bonus, views[:, 0] == NO_ITEM)

    def likeness(self, items: tf.Tensor) -> Taste:
        """The taste under which a score is the cosine with each of `items` `[batch]`."""
        recent = tf.fill([tf.size(items), RECENT], NO_ITEM)
        return Taste(self.vectors.at(items), recent, tf.zeros(tf.shape(recent)), items == NO_ITEM)

    def scores(self, taste: Taste, items: tf.Tensor) -> tf.Tensor:
        """`[batch, n]` for `items` `[batch, n]`."""
        scores = tf.linalg.matvec(self.vectors.at(items), taste.vector)
        is_recent = tf.cast(items[:, :, None] == taste.recent[:, None], tf.float32)
        scores += tf.linalg.matvec(is_recent, taste.bonus)
        return tf.where(taste.is_cold[:, None], self.popularity.at(items), scores)

    def catalogue_scores(self, views: tf.Tensor, orders: tf.Tensor) -> tf.Tensor:
        """`[batch, items]`, as `scores` gives them, with `MASKED` for items never offered."""
        taste = self.taste(views)
        scores = tf.matmul(taste.vector, self.vectors.whole(), transpose_b=True)
        cold = tf.where(taste.is_cold)
        popularity = tf.tile(self.popularity.whole()[None], [tf.size(cold), 1])
        scores = tf.tensor_scatter_nd_update(scores, cold, popularity)
        if self.excludes_seen:
            seen = tf.concat([views, orders], 1)
            masks = tf.where(seen == NO_ITEM, np.inf, MASKED)
            return tf.tensor_scatter_nd_min(scores, _cells(seen), masks)
        return tf.tensor_scatter_nd_add(scores, _cells(taste.recent), taste.bonus)


def _cells(items: tf.Tensor) -> tf.Tensor:
    rows = tf.broadcast_to(tf.range(tf.shape(items)[0])[:, None], tf.shape(items))
    return tf.stack([rows, tf.maximum(items, 0)], -1)
