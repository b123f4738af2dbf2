"""Events to predict, each with the history that came before it."""

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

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
        _, earlier_views = _earlier(log, ~log.is_order)
        is_goal = log.is_order == (goal == "purchase")
        return cls(log, np.flatnonzero(events & is_goal & (earlier_views > 0)))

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
        log = self.log
        item = pd.Index(item_ids).get_indexer(log.item_ids).astype(np.int32)[log.item]
        views, orders = (
            _Past(item, log, (item != NO_ITEM) & (log.is_order == is_order), self.at, width)
            for is_order in (False, True)
        )
        for cases in alike_in_length(views.length + orders.length, size):
            yield Batch(cases, views.padded(cases), orders.padded(cases), item[self.at[cases]])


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
        self, item: np.ndarray, log: EventLog, chosen: np.ndarray, at: np.ndarray, width: int | None
    ) -> None:
        self._items = item[chosen]
        self._end, length = (values[at] for values in _earlier(log, chosen))
        self.length = length if width is None else np.minimum(length, width)

    def padded(self, cases: np.ndarray) -> np.ndarray:
        lag = np.arange(self.length[cases].max())
        inside = lag < self.length[cases, None]
        return np.where(inside, self._items[(self._end[cases, None] - 1 - lag) * inside], NO_ITEM)


def _earlier(log: EventLog, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each event, how many chosen ones precede it: in the whole log, and in its sequence."""
    in_log = np.cumsum(chosen) - chosen
    return in_log, in_log - in_log[np.arange(len(log)) - log.position]
