"""What a log says about items and pairs of items, held as tables that TensorFlow ops look up."""

import numpy as np
import tensorflow as tf

from tfseqrec.baselines.simple import item_counts, recent_popularity
from tfseqrec.data.cases import NO_ITEM
from tfseqrec.data.log import EventLog
from tfseqrec.ranking.covisits import count_covisits
from tfseqrec.tensors import Table, ascending

_HALF_LIVES = (0.15, 0.04, 0.01)
_NEIGHBOUR_SOURCES = 3


class Behaviour(tf.Module):
    """Statistics of `log` alone, so nothing later than its last event can reach a feature.

    Attributes:
        events: `[items]` counts.
        profile: `[items, 7]` log counts overall, recently over three spans, and of orders; how
            long ago the item first appeared; and how often it is viewed twice running.
    """

    def __init__(self, log: EventLog) -> None:
        super().__init__()
        counts = item_counts(log)
        first_seen = np.zeros(len(counts), np.float32)
        np.maximum.at(first_seen, log.item, log.age)
        again = (log.item[1:] == log.item[:-1]) & (log.sequence[1:] == log.sequence[:-1])
        again = np.append(False, again) & ~log.is_order
        recent = [recent_popularity(log, half_life) for half_life in _HALF_LIVES]
        logs = np.log1p([counts, *recent, item_counts(log, log.is_order)])
        profile = [*logs, np.sqrt(first_seen), item_counts(log, again) / (counts + 5)]
        self.events = Table(counts.astype(np.float32))
        self.profile = Table(np.stack(profile, 1).astype(np.float32))

        covisits = count_covisits(log)
        self._starts = Table(covisits.starts)
        # One spare row, so that a lookup has somewhere to land in a log without pairs.
        self._neighbours = Table(np.pad(covisits.neighbours, (0, 1)))
        self._counts = Table(np.pad(covisits.counts, [(0, 1), (0, 0)]))

    def neighbours(self, recent: tf.Tensor, most: int) -> tf.Tensor:
        """`[batch, at most most]` the strongest neighbours of the newest of `recent`, or -1."""
        each = most // _NEIGHBOUR_SOURCES
        start, end = self._span(recent[:, :_NEIGHBOUR_SOURCES, None])
        pair = start + tf.range(each)
        found = tf.where(pair < end, self._neighbours.at(tf.minimum(pair, end)), NO_ITEM)
        return tf.reshape(found, [tf.shape(recent)[0], _NEIGHBOUR_SOURCES * each])

    def links(self, recent: tf.Tensor, items: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Every stored pair that leads from a row's `recent` items to one of its `items`.

        Args:
            recent: `[batch, window]`.
            items: `[batch, n]`.

        Returns:
            `[links]` indices into flattened `recent`, `[links]` indices into flattened `items`,
            and `[links, 4]` the counts that `Covisits` describes.
        """
        spans = tf.ragged.range(*self._span(tf.reshape(recent, [-1])), row_splits_dtype=tf.int32)
        pair = spans.values
        source = tf.searchsorted(spans.row_splits[1:], tf.range(tf.size(pair)), "right")

        def keyed(row: tf.Tensor, item: tf.Tensor) -> tf.Tensor:
            return tf.cast(row, tf.int64) * 2**32 + tf.cast(item, tf.int64)

        rows = tf.range(tf.shape(items)[0])[:, None]
        ordered, column = ascending(items)
        keys = tf.reshape(keyed(rows, ordered), [-1])
        wanted = keyed(source // recent.shape[1], self._neighbours.at(pair))
        place = tf.minimum(tf.searchsorted(keys, wanted), tf.size(keys) - 1)
        hits = tf.reshape(tf.where(tf.gather(keys, place) == wanted), [-1])
        cell = tf.reshape(rows * tf.shape(items)[1] + column, [-1])
        counts = tf.cast(self._counts.at(tf.gather(pair, hits)), tf.float32)
        return tf.gather(source, hits), tf.gather(cell, tf.gather(place, hits)), counts

    def _span(self, items: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Padding gets the empty span from 0 to 0."""
        return self._starts.at(items), self._starts.at(items + 1)
