"""Counting which items are viewed near which, keeping a bounded number for each item."""

from typing import NamedTuple

import numpy as np

from tfseqrec.data import arrays
from tfseqrec.data.arrays import places_in_runs
from tfseqrec.data.log import EventLog

MAX_NEIGHBOURS = 100
_WINDOW = 20
_VIEWS_PER_BLOCK = 4000
# Each view makes up to 40 pairs, so a larger log is counted on its newest views.
MOST_VIEWS = 3_000_000
# A pair of views is sorted as one integer: two items, a gap, a sequence's length, and an age.
_ITEM_BITS, _SMALL_BITS = 31, 6
_SMALL = 1 << _SMALL_BITS
# By a view's age, in equal parts of the counted views. It halves with every 8% of them.
_FRESHNESS = 0.5 ** (np.arange(_SMALL) / (_SMALL - 1) / 0.08)
_LARGEST_COUNT = np.finfo(np.float16).max


class Covisits(NamedTuple):
    """Item i's neighbours are `neighbours[starts[i]:starts[i + 1]]`, strongest first.

    The columns of `counts` are: times the neighbour came next; views after and views before
    the item, each weighing one over its distance; and shared sequences, long ones weighing less.
    Those of `trends` are the first, and the next two together, as shares of the item's views,
    with older views weighing less. A spare last pair gives a lookup that misses a place to land.
    """

    starts: np.ndarray  # [items + 1] int32
    neighbours: np.ndarray  # [pairs] int32
    counts: np.ndarray  # [pairs, 4] float16
    trends: np.ndarray  # [pairs, 2] float16


def count_covisits(log: EventLog) -> Covisits:
    """Works through a block of items at a time, so all pairs are never held at once."""
    counted = newest_views(log)
    item, sequence = (arrays.selected(codes, counted) for codes in (log.item, log.sequence))
    lengths = np.bincount(sequence)
    position = places_in_runs(lengths)
    before = np.minimum(position, _WINDOW)
    spans = before + np.minimum(lengths[sequence] - position, _WINDOW + 1).astype(np.int32)
    is_first = np.zeros(len(item), bool)
    is_first[np.unique(sequence.astype(np.int64) << 32 | item, return_index=True)[1]] = True
    shared_by = (is_first * np.minimum(lengths, 2 * _WINDOW)[sequence]).astype(np.int8)
    views = np.bincount(item, minlength=len(log.item_ids))
    # Damping by popularity keeps best-sellers from filling every item's list.
    damping, weights = views**0.25, _weights()
    age = arrays.selected(log.age, counted)
    age = np.rint(age * ((_SMALL - 1) / age.max(initial=1e-9))).astype(np.int8)
    fresh_views = np.bincount(item, _FRESHNESS[age], len(views)) + 1
    trend_weights = weights[0], weights[1] + weights[2]

    by_item = np.argsort(item, kind="stable")
    cuts = np.unique(np.searchsorted(item[by_item], item[by_item[::_VIEWS_PER_BLOCK]]))
    kept = np.zeros(len(views), np.int32)
    most = np.minimum(np.bincount(item, spans - 1), MAX_NEIGHBOURS).sum().astype(int)
    neighbours, end = np.zeros(most + 1, np.int32), 0
    counts, trends = (np.zeros((most + 1, width), np.float16) for width in (4, 2))
    for block in np.split(by_item, cuts[1:]):
        owners, owner = np.unique(item[block], return_inverse=True)
        span = spans[block]
        gap = places_in_runs(span) - np.repeat(before[block], span)
        other = np.repeat(block, span) + gap
        keys = np.repeat(owner << _ITEM_BITS, span) | item[other]
        keys = (keys << _SMALL_BITS | gap + _WINDOW) << _SMALL_BITS
        keys |= np.repeat(shared_by[block], span) * is_first[other]
        keys = keys << _SMALL_BITS | np.repeat(age[block], span)
        keys = np.sort(keys[item[other] != np.repeat(item[block], span)])
        keys, freshness = keys >> _SMALL_BITS, _FRESHNESS.take(keys & _SMALL - 1)
        pairs, details = keys >> 2 * _SMALL_BITS, keys & _SMALL**2 - 1
        is_new = np.diff(pairs, prepend=-1) != 0
        slot, pairs = np.cumsum(is_new) - 1, pairs[is_new]
        sums = np.stack([np.bincount(slot, weight.take(details)) for weight in weights])
        owner, found = pairs >> _ITEM_BITS, pairs & (1 << _ITEM_BITS) - 1
        best = _strongest(owner, sums[1:].sum(0) / damping[found])
        kept[owners] = np.bincount(owner[best], minlength=len(owners))
        own, end = slice(end, end + len(best)), end + len(best)
        neighbours[own], counts[own] = found[best], sums[:, best].T.clip(max=_LARGEST_COUNT)
        for trend, weight in zip(trends.T, trend_weights, strict=True):
            fresh = np.bincount(slot, weight.take(details) * freshness)
            trend[own] = fresh[best] / fresh_views[owners[owner[best]]]
    starts = np.append(0, np.cumsum(kept)).astype(np.int32)
    return Covisits(starts, *(table[: end + 1] for table in (neighbours, counts, trends)))


def newest_views(log: EventLog) -> np.ndarray:
    """`[events]` marks `MOST_VIEWS` at most. Of those that share the oldest time, the last stay."""
    views = ~log.is_order
    if (surplus := np.count_nonzero(views) - MOST_VIEWS) > 0:
        clock = arrays.selected(log.clock, views)
        clock.partition(surplus)
        views &= log.clock >= clock[surplus]
        tied = np.flatnonzero(views & (log.clock == clock[surplus]))
        views[tied[: np.count_nonzero(views) - MOST_VIEWS]] = False
    return views


def _weights() -> np.ndarray:
    """`[4, gaps x lengths]` what a pair of views adds to `counts`. Length 0 shares nothing."""
    gap, length = np.divmod(np.arange(_SMALL**2), _SMALL)
    gap -= _WINDOW
    near, share = 1 / np.maximum(abs(gap), 1), (length > 0) / np.sqrt(np.maximum(length, 1))
    return np.stack([gap == 1, (gap > 0) * near, (gap < 0) * near, share]).astype(float)


def _strongest(owner: np.ndarray, strength: np.ndarray) -> np.ndarray:
    """The pairs to keep, in order. `owner` `[pairs]` never decreases."""
    # Sorting integers is several times as fast as `lexsort`. Positive floats order as their bits
    # do, so a key is the owner, as many leading bits of the strength as fit, and the index.
    owner_bits, index_bits = _VIEWS_PER_BLOCK.bit_length(), len(owner).bit_length()
    weakness = (np.iinfo(np.int64).max - strength.view(np.int64)) >> owner_bits + index_bits
    keys = owner << 63 - owner_bits | weakness << index_bits | np.arange(len(owner))
    order = np.sort(keys) & (1 << index_bits) - 1
    return order[places_in_runs(np.bincount(owner)) < MAX_NEIGHBOURS]
