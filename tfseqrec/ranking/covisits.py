"""Counting which items are viewed near which, keeping a bounded number for each item."""

from typing import NamedTuple

import numpy as np

from tfseqrec.data.log import EventLog
from tfseqrec.data.packing import places_in_runs

MAX_NEIGHBOURS = 100
_WINDOW = 20
_VIEWS_PER_BLOCK = 50_000


class Covisits(NamedTuple):
    """Item i's neighbours are `neighbours[starts[i]:starts[i + 1]]`, strongest first.

    The columns of `counts` are: times the neighbour came next; views after and views before
    the item, each weighing one over its distance; and shared sequences, long ones weighing less.
    """

    starts: np.ndarray  # [items + 1] int32
    neighbours: np.ndarray  # [pairs] int32
    counts: np.ndarray  # [pairs, 4] float16


def count_covisits(log: EventLog) -> Covisits:
    """Works through a block of items at a time, so all pairs are never held at once."""
    item, sequence = log.item[~log.is_order], log.sequence[~log.is_order]
    item_count = len(log.item_ids)
    lengths = np.bincount(sequence, minlength=len(log.sequence_ids))
    position = places_in_runs(lengths)
    is_first = np.zeros(len(item), bool)
    is_first[np.unique(sequence.astype(np.int64) << 32 | item, return_index=True)[1]] = True
    share = is_first / np.sqrt(np.minimum(lengths, 2 * _WINDOW))[sequence]
    views = np.bincount(item, minlength=item_count)

    by_item = np.argsort(item, kind="stable")
    cuts = np.unique(np.searchsorted(item[by_item], item[by_item[::_VIEWS_PER_BLOCK]]))
    blocks = []
    for block in np.split(by_item, cuts[1:]):
        before = np.minimum(position[block], _WINDOW)
        span = before + np.minimum(lengths[sequence[block]] - position[block], _WINDOW + 1)
        source = np.repeat(block, span)
        gap = places_in_runs(span) - np.repeat(before, span)
        differs = item[source] != item[source + gap]
        source, gap = source[differs], gap[differs]
        keys = item[source].astype(np.int64) * item_count + item[source + gap]
        pairs, slot = np.unique(keys, return_inverse=True)
        weights = (
            gap == 1,
            (gap > 0) / gap,
            (gap < 0) / -gap,
            share[source] * is_first[source + gap],
        )
        counts = np.stack([np.bincount(slot, weight, len(pairs)) for weight in weights], 1)
        blocks.append(_strongest(*np.divmod(pairs, item_count), counts, views))

    owners, neighbours, counts = (np.concatenate(part) for part in zip(*blocks, strict=True))
    starts = np.searchsorted(owners, np.arange(item_count + 1))
    return Covisits(starts.astype(np.int32), neighbours, counts)


def _strongest(
    owners: np.ndarray, neighbours: np.ndarray, counts: np.ndarray, views: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    # Damping by popularity keeps best-sellers from filling every item's list.
    strength = counts[:, 1:].sum(1) / views[neighbours] ** 0.25
    order = np.lexsort((-strength, owners))
    kept = order[places_in_runs(np.unique(owners, return_counts=True)[1]) < MAX_NEIGHBOURS]
    bounded = np.minimum(counts[kept], np.finfo(np.float16).max).astype(np.float16)
    return owners[kept].astype(np.int32), neighbours[kept].astype(np.int32), bounded
