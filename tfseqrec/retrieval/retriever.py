"""A trained tower as it is asked: scores for some items, or for the whole catalogue."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfseqrec.data.cases import NO_ITEM
from tfseqrec.retrieval.latent import UNSEEDED, seeded_normal
from tfseqrec.retrieval.query import Query, latest_visits
from tfseqrec.retrieval.settings import RECENT
from tfseqrec.retrieval.tower import Tower
from tfseqrec.tensors import MASKED, Table, added, cells, fitted, place_in


class Taste(NamedTuple):
    """What the tower made of each history."""

    vector: tf.Tensor  # [batch, dimensions]
    recent: tf.Tensor  # [batch, RECENT] distinct items that earn a bonus, or -1
    bonus: tf.Tensor  # [batch, RECENT]
    is_cold: tf.Tensor  # [batch] the history has no known item, so popularity stands in
    uncertainty: tf.Tensor | None = None  # [batch] the posterior's mean variance; ReLaVaR only


class Retriever(tf.Module):
    """Scores items with the tower's weights.

    Args:
        tower: Its network and one-hot inputs are shared; its item vectors are copied.
        popularity: `[items]` recent counts.
    """

    def __init__(self, tower: Tower, popularity: np.ndarray) -> None:
        super().__init__()
        self.network = tower.network
        self.excludes_seen = tower.settings.seen == "exclude"
        self.vectors = Table(tower.item_vectors())
        self._one_hot_table = tower.one_hot_inputs and tower.one_hot_inputs.own.table
        self.item_count = len(popularity)
        shares = np.maximum(popularity / popularity.sum(), 1e-30)
        self.popularity = Table(np.log(shares).astype(np.float32))
        self.popular = Table(np.argsort(-popularity, kind="stable").astype(np.int32))

    def taste(self, views: tf.Tensor, seeds: tf.Tensor | None = None) -> Taste:
        """`views` are `[batch, any]`, newest first.

        ReLaVaR draws from its posterior for each row whose seed, in `seeds` `[batch]`, is not -1.
        """
        views = fitted(views, self.network.history_length)
        if self.network.is_latent:
            query, uncertainty = self._inferred(views, seeds)
        else:
            query, uncertainty = self.network(self._inputs(views), views != NO_ITEM), None
        # A tower that never offers seen items has not learnt a bonus for them.
        recent = views[:, :RECENT]
        recent = tf.fill(tf.shape(recent), NO_ITEM) if self.excludes_seen else latest_visits(recent)
        bonus = tf.where(recent == NO_ITEM, 0.0, query.bonus)
        return Taste(query.vector, recent, bonus, views[:, 0] == NO_ITEM, uncertainty)

    def likeness(self, items: tf.Tensor) -> Taste:
        """The taste under which a score is the dot product with each of `items` `[batch]`."""
        recent = tf.fill([tf.size(items), RECENT], NO_ITEM)
        return Taste(self.vectors.at(items), recent, tf.zeros(tf.shape(recent)), items == NO_ITEM)

    def scores(self, taste: Taste, items: tf.Tensor) -> tf.Tensor:
        """`[batch, n]` for `items` `[batch, n]`."""
        scores = tf.linalg.matvec(self.vectors.at(items), taste.vector)
        is_recent = tf.cast(items[:, :, None] == taste.recent[:, None], tf.float32)
        scores += tf.linalg.matvec(is_recent, self._return_bonus(taste))
        return tf.where(taste.is_cold[:, None], self.popularity.at(items), scores)

    def catalogue_scores(self, taste: Taste, seen: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
        """`[batch, n]` as `scores` gives them, for the same ascending `items` `[n]` in every row.

        A tower that never offers what is `seen` `[batch, any]` gives it `MASKED`.
        """
        cold = tf.where(taste.is_cold)
        popularity = tf.tile(self.popularity.at(items)[None], [tf.size(cold), 1])
        scores = tf.tensor_scatter_nd_update(self._shared_scores(taste, items), cold, popularity)
        if self.excludes_seen:
            seen = _columns(seen, items)
            masks = tf.where(seen == NO_ITEM, np.inf, MASKED)
            return tf.tensor_scatter_nd_min(scores, cells(seen), masks)
        return added(scores, _columns(taste.recent, items), self._return_bonus(taste))

    def _shared_scores(self, taste: Taste, items: tf.Tensor) -> tf.Tensor:
        """`[batch, n]` for the same `items` `[n]` in every row, before any return's bonus."""
        return tf.matmul(taste.vector, self.vectors.at(items), transpose_b=True)

    def _return_bonus(self, taste: Taste) -> tf.Tensor:
        """`[batch, RECENT]` what each recent item gains."""
        return taste.bonus

    def _inputs(self, views: tf.Tensor) -> tf.Tensor:
        if self._one_hot_table is None:
            return self.vectors.at(views)
        return tf.gather(self._one_hot_table, tf.maximum(views, 0))

    def _inferred(self, views: tf.Tensor, seeds: tf.Tensor | None) -> tuple[Query, tf.Tensor]:
        """ReLaVaR's query and uncertainty."""
        network, settings = self.network, self.network.settings
        reading = network.read(self._inputs(views), views != NO_ITEM)
        uncertainty = network.posterior(reading).uncertainty()
        if seeds is None and not settings.prediction_samples:
            return network.query(reading), uncertainty
        seeds = tf.fill(tf.shape(views)[:1], UNSEEDED) if seeds is None else seeds
        draws, read = settings.prediction_samples or 1, views[:, : settings.max_length]
        normal = seeded_normal(read, seeds, draws, settings.width)
        if not settings.prediction_samples:
            normal *= tf.cast(seeds != UNSEEDED, tf.float32)[:, None]
        return network.sampled_query(reading, normal), uncertainty


def _columns(wanted: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
    """Where each of `wanted` `[batch, any]` is in the ascending `items` `[n]`, or -1."""
    places = tf.reshape(place_in(items[None], tf.reshape(wanted, [1, -1])), tf.shape(wanted))
    is_there = tf.gather(items, tf.minimum(places, tf.size(items) - 1)) == wanted
    return tf.where(is_there, places, NO_ITEM)
