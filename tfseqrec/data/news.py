"""Telling which events of today's log a model has not been trained on."""

import numpy as np
import pandas as pd

from tfseqrec.data.hashes import hashed
from tfseqrec.data.log import EventLog

_MIXER = np.uint64(0x9E3779B97F4A7C15)


def found_in(log: EventLog, earlier: EventLog) -> np.ndarray:
    """`[events]` marks those of `log` that `earlier` may hold too. It misses none that it does."""
    keys = _keys(log)
    order = np.argsort(keys)
    found = np.empty(len(log), bool)
    found[order] = _occurrences(keys[order], _keys(earlier)) > 0
    return found


def trained_on(log: EventLog, is_test: np.ndarray, earlier: EventLog) -> int:
    """How many test events `earlier` must hold, having more of their like than the rest of `log`.

    With coarse times a test event may look just like a training one, so they are counted.
    """
    keys = _keys(log)
    tested, counts = np.unique(keys[is_test], return_counts=True)
    before, now = (_occurrences(tested, among) for among in (_keys(earlier), keys[~is_test]))
    return int(np.clip(before - now, 0, counts).sum())


def after_the_last(log: EventLog, marked: np.ndarray) -> np.ndarray:
    """`[events]` marks those that no `marked` event of their sequence follows or is."""
    last = np.full(len(log.sequence_ids), -1)
    last[log.sequence[marked]] = np.flatnonzero(marked)
    return np.arange(len(log)) > last[log.sequence]


def _occurrences(keys: np.ndarray, among: np.ndarray) -> np.ndarray:
    among = np.sort(among)
    return np.searchsorted(among, keys, "right") - np.searchsorted(among, keys)


def _keys(log: EventLog) -> np.ndarray:
    """`[events]` uint64, which dropping old events or appending new ones leaves known."""
    items = hashed(log.item_ids)[log.item]
    if log.timed:
        # Not the sequence: the numbers of sessions cut by inactivity shift with the window.
        return items + _MIXER * log.clock.astype(np.uint64)
    pairs = items + _MIXER * hashed(log.sequence_ids)[log.sequence]
    return pairs + pd.Series(pairs).groupby(pairs, sort=False).cumcount().to_numpy(np.uint64)
