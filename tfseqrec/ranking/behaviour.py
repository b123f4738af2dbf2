"""What a log says about items and pairs of items, held as tables that TensorFlow ops look up."""

from typing import NamedTuple

import numpy as np
import scipy.sparse
import tensorflow as tf

from tfseqrec.baselines.simple import item_counts, recent_popularity
from tfseqrec.data.cases import NO_ITEM
from tfseqrec.data.log import EventLog
from tfseqrec.ranking.covisits import Covisits, count_covisits
from tfseqrec.tensors import Table, ascending

_HALF_LIVES = (0.15, 0.04, 0.01)
_NEIGHBOUR_SOURCES = 3
# Every item is taken to have this many more, typical events, which steadies a rare one's shares.
PRIOR_EVENTS = 3
# Where `Behaviour.profile` has an item's count, and its rate of repeats.
COUNT_AND_REPEATS = slice(0, 7, 6)


class Links(NamedTuple):
    """Stored pairs that lead from a row's recent items to its candidates."""

    source: tf.Tensor  # [links] into the flattened recent items
    cell: tf.Tensor  # [links] into the flattened candidates
    counts: tf.Tensor  # [links, 4] as in `Covisits`
    trends: tf.Tensor  # [links, 2] as in `Covisits`


class Behaviour(tf.Module):
    """Statistics of `log` alone, so nothing later than its last event can reach a feature.

    Attributes:
        events: `[items]` counts.
        profile: `[items, 7]` log counts overall, recently over three spans, and of orders; how
            long ago the item first appeared; and how often it is viewed twice running.
        habits: `[items, 5]` the shares of its sequences that return to it, and of its events that
            open and that close one; their mean log length; and how long ago it was last seen.
        surroundings: `[items, dimensions]` float16 unit means of the `vectors` of each item's
            co-visit neighbours, or zero. For a rare item they say more than its own vector.
    """

    def __init__(self, log: EventLog, vectors: np.ndarray) -> None:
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
        self.habits = Table(_habits(log, counts))

        covisits = count_covisits(log)
        self.surroundings = Table(_surroundings(covisits, counts, vectors))
        self._starts = Table(covisits.starts)
        self._neighbours = Table(covisits.neighbours)
        self._counts, self._trends = Table(covisits.counts), Table(covisits.trends)

    def neighbours(self, recent: tf.Tensor, most: int) -> tf.Tensor:
        """`[batch, at most most]` the strongest neighbours of the newest of `recent`, or -1."""
        each = most // _NEIGHBOUR_SOURCES
        start, end = self._span(recent[:, :_NEIGHBOUR_SOURCES, None])
        pair = start + tf.range(each)
        found = tf.where(pair < end, self._neighbours.at(tf.minimum(pair, end)), NO_ITEM)
        return tf.reshape(found, [tf.shape(recent)[0], _NEIGHBOUR_SOURCES * each])

    def links(self, recent: tf.Tensor, items: tf.Tensor) -> Links:
        """From each row of `recent` `[batch, window]` to that of `items` `[batch, n]`."""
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
        pair = tf.gather(pair, hits)
        figures = (tf.cast(table.at(pair), tf.float32) for table in (self._counts, self._trends))
        return Links(tf.gather(source, hits), tf.gather(cell, tf.gather(place, hits)), *figures)

    def _span(self, items: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Padding gets the empty span from 0 to 0."""
        return self._starts.at(items), self._starts.at(items + 1)


def _habits(log: EventLog, events: np.ndarray) -> np.ndarray:
    sums, last_seen = np.zeros((5, len(events))), np.ones(len(events), np.float32)
    for block in log.blocks():
        item, sequence, position = log.item[block], log.sequence[block], log.position[block]
        visits, times = np.unique(sequence.astype(np.int64) << 32 | item, return_counts=True)
        visited, length = visits.astype(np.int32), log.lengths[sequence]
        parts = [(visited, None), (visited, times > 1)]
        parts += [(item, of) for of in (position == 0, position == length - 1, np.log(length))]
        sums += [np.bincount(codes, weights, len(events)) for codes, weights in parts]
        np.minimum.at(last_seen, item, log.age[block])
    shares = [
        (own + PRIOR_EVENTS * own.sum() / total.sum()) / (total + PRIOR_EVENTS)
        for own, total in zip(sums[1:], (sums[0], events, events, events), strict=True)
    ]
    return np.stack([*shares, np.sqrt(last_seen)], 1).astype(np.float32)


def _surroundings(covisits: Covisits, events: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    strength = covisits.counts[:, 1:].sum(1, np.float32)
    strength *= ((events + PRIOR_EVENTS) ** -0.5).astype(np.float32)[covisits.neighbours]
    shape = len(events), len(events)
    sums = scipy.sparse.csr_array((strength, covisits.neighbours, covisits.starts), shape) @ vectors
    sums /= np.sqrt(np.einsum("ij,ij->i", sums, sums) + 1e-12)[:, None]
    return sums.astype(np.float16)
