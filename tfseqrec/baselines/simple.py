"""Popularity and repeat-last."""

from collections.abc import Callable

import numpy as np

from tfseqrec.data import arrays
from tfseqrec.data.cases import NO_ITEM, Batch
from tfseqrec.data.log import EventLog

# Recent popularity halves an event's weight for each such share of the log that is newer.
_HALF_LIFE = 0.1


def item_counts(log: EventLog, weights: np.ndarray | None = None) -> np.ndarray:
    return arrays.counted(log.item, len(log.item_ids), weights)


def recent_popularity(log: EventLog, half_life: float = _HALF_LIFE) -> np.ndarray:
    """`[items]` counts in which older events weigh less."""
    weights = arrays.computed(lambda own: 0.5 ** (log.age[own] / half_life), len(log), np.float32)
    return item_counts(log, weights)


def popularity(counts: np.ndarray, exclude_seen: bool) -> Callable[[Batch], np.ndarray]:
    """Ranks `[batch]` of targets when the most frequent items are offered to everyone."""
    at_least_as_frequent = len(counts) - np.searchsorted(np.sort(counts), counts)

    def ranks(batch: Batch) -> np.ndarray:
        rank = np.where(batch.targets == NO_ITEM, np.inf, at_least_as_frequent[batch.targets])
        if not exclude_seen:
            return rank
        seen = np.sort(np.concatenate([batch.views, batch.orders], 1), 1)
        is_distinct = np.diff(seen, axis=1, prepend=NO_ITEM) > 0
        ahead = is_distinct & (counts[seen] >= counts[batch.targets, None])
        return np.where((seen == batch.targets[:, None]).any(1), np.inf, rank - ahead.sum(1))

    return ranks


def repeat_last(batch: Batch) -> np.ndarray:
    """Ranks `[batch]` of targets when a history's own items are offered, newest first."""
    is_target = (batch.views == batch.targets[:, None]) & (batch.views != NO_ITEM)
    since = np.sort(np.where(np.cumsum(is_target, 1) == 0, batch.views, NO_ITEM), 1)
    distinct_since = (np.diff(since, axis=1, prepend=NO_ITEM) > 0).sum(1)
    return np.where(is_target.any(1), distinct_since + 1, np.inf)
