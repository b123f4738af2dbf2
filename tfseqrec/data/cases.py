"""Events to predict, each with the history that came before it."""

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from tfseqrec.data import arrays
from tfseqrec.data.log import EventLog

NO_ITEM = -1
_CELLS_PER_BATCH = 200_000


class Batch(NamedTuple):
    """Items are rows of a model's vocabulary, newest first and filled up with `NO_ITEM`."""

    cases: np.ndarray  # [batch] which cases these are
    views: np.ndarray  # [batch, any]
    orders: np.ndarray  # [batch, any]
    targets: np.ndarray  # [batch], NO_ITEM where the model does not know the item


@dataclasses.dataclass(frozen=True, eq=False)
class Cases:
    """The events of `log` at the indices `at` `[cases]`."""

    log: EventLog
    at: np.ndarray

    @classmethod
    def among(cls, log: EventLog, events: np.ndarray, goal: str) -> "Cases":
        """Those of the marked `events` that are of the goal's type and follow a view."""
        found = [np.zeros(0, np.int64)]
        for block in log.blocks():
            is_order, sequence = log.is_order[block], log.sequence[block]
            at = np.flatnonzero(events[block] & (is_order == (goal == "purchase")))
            _, earlier_views = _earlier(~is_order, np.searchsorted(sequence, sequence[at]), at)
            found.append(block.start + at[earlier_views > 0])
        return cls(log, np.concatenate(found))

    def __len__(self) -> int:
        return len(self.at)

    @property
    def sequence(self) -> np.ndarray:
        return self.log.sequence[self.at]

    def take(self, which: np.ndarray) -> "Cases":
        return Cases(self.log, self.at[which])

    def sample(self, most: int, seed: int) -> "Cases":
        return self.take(np.sort(np.random.default_rng(seed).permutation(len(self))[:most]))

    def batches(self, item_ids: np.ndarray, size: int, width: int | None = None) -> Iterator[Batch]:
        """Histories of like length together, without the items that `item_ids` lacks.

        Args:
            item_ids: `[items]` the vocabulary of the model that will be asked.
            size: The most cases in a batch.
            width: How many of the newest views and orders to give; None gives all.
        """
        log, (events, first, at) = self.log, self._own_events()
        codes, used = pd.factorize(log.item[events])
        item = pd.Index(item_ids, object).get_indexer(pd.Index(log.item_ids[used], object))
        item, is_order = item.astype(np.int32)[codes], log.is_order[events]
        views, orders = (
            _Past(item, (item != NO_ITEM) & of_kind, first, at, width)
            for of_kind in (~is_order, is_order)
        )
        del events, codes
        for cases in alike_in_length(views.length + orders.length, size):
            yield Batch(cases, views.padded(cases), orders.padded(cases), item[at[cases]])

    def _own_events(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The events of the cases' sequences; and, among them, each case's first and itself."""
        sequences, which = np.unique(self.sequence, return_inverse=True)
        starts, ends = (np.searchsorted(self.log.sequence, sequences + n) for n in (0, 1))
        lengths = ends - starts
        events = arrays.ranges(starts.astype(np.int32), lengths)
        first = (np.cumsum(lengths) - lengths)[which]
        return events, first, first + self.at - starts[which]


def alike_in_length(lengths: np.ndarray, most: int) -> Iterator[np.ndarray]:
    """Groups of at most `most` rows. A group is as wide as its longest, so long rows go in few."""
    waiting = np.argsort(-lengths, kind="stable")
    while len(waiting):
        rows = int(np.clip(_CELLS_PER_BATCH // max(lengths[waiting[0]], 1), 1, most))
        yield waiting[:rows]
        waiting = waiting[rows:]


class _Past:
    """The items of the `chosen` events that precede each case in its sequence."""

    def __init__(
        self,
        item: np.ndarray,
        chosen: np.ndarray,
        first: np.ndarray,
        at: np.ndarray,
        width: int | None,
    ) -> None:
        self._items = item[chosen]
        self._end, length = _earlier(chosen, first, at)
        self.length = length if width is None else np.minimum(length, width)

    def padded(self, cases: np.ndarray) -> np.ndarray:
        lag = np.arange(self.length[cases].max())
        inside = lag < self.length[cases, None]
        return np.where(inside, self._items[(self._end[cases, None] - 1 - lag) * inside], NO_ITEM)


def _earlier(
    chosen: np.ndarray, first: np.ndarray, at: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How many chosen events precede each of `at`: in all, and from its sequence's `first` on."""
    before = np.cumsum(chosen, dtype=np.int32) - chosen
    return before[at], before[at] - before[first]
