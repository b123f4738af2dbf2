"""An event log: sequences of item codes, each in time order."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from tfseqrec.data import arrays
from tfseqrec.data.catalogue import Catalogue

_HALF_HOUR = 1800 * 10**9
# Smaller times are counters, such as a day's number or a place in a session.
_FIRST_REAL_TIME = 10**8 * 10**9


@dataclasses.dataclass(frozen=True, eq=False)
class EventLog:
    """Events sorted by sequence, then time, then their order in the file.

    Attributes:
        sequence: `[events]` int32 rows of `sequence_ids`, never decreasing.
        item: `[events]` int32 rows of `item_ids`.
        clock: `[events]` int64 nanoseconds since 1970, or row numbers if `timed` is false.
        is_order: `[events]` bool. Orders are a side input; all other events are views.
        sequence_ids: `[sequences]` raw user or session ids, as Python strings.
        item_ids: `[items]` raw item ids, as Python strings.
        timed: Whether the log has a time column.
        view_events: The event types, in lower case, that were read as views.
        order_events: The event types, in lower case, that were read as orders.
        items: What an items file says about the items.
        attributes: `[events]` rows of item attributes that came from the log's own columns.
        dropped: How many rows were left out, by reason.
        columns: The name of the column that was read for each role, such as "user".
        reading: The `ReadSettings` that it was loaded with, by name.
    """

    sequence: np.ndarray
    item: np.ndarray
    clock: np.ndarray
    is_order: np.ndarray
    sequence_ids: np.ndarray
    item_ids: np.ndarray
    timed: bool
    view_events: tuple[str, ...] = ()
    order_events: tuple[str, ...] = ()
    items: Catalogue | None = None
    attributes: pd.DataFrame | None = None
    dropped: Mapping[str, int] = dataclasses.field(default_factory=dict)
    columns: Mapping[str, str] = dataclasses.field(default_factory=dict)
    reading: Mapping[str, object] = dataclasses.field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.item)

    @functools.cached_property
    def lengths(self) -> np.ndarray:
        """`[sequences]` how many events each has."""
        numbers = np.arange(len(self.sequence_ids) + 1, dtype=self.sequence.dtype)
        return np.diff(np.searchsorted(self.sequence, numbers))

    @functools.cached_property
    def position(self) -> np.ndarray:
        """`[events]` how many events of the same sequence come before each."""
        return arrays.places_in_runs(self.lengths)

    @functools.cached_property
    def age(self) -> np.ndarray:
        """`[events]` the share of the log's events that are newer than each."""
        ascending = arrays.computed(lambda block: self.clock[block], len(self), np.int64)
        ascending.sort()

        def ages(block: slice) -> np.ndarray:
            # Searching in order stays in the cache, which more than pays for the sort.
            order = np.argsort(self.clock[block])
            not_newer = np.empty(len(order))
            not_newer[order] = np.searchsorted(ascending, self.clock[block][order], "right")
            return 1 - not_newer / len(self)

        return arrays.computed(ages, len(self), np.float32)

    @functools.cached_property
    def has_times_of_day(self) -> bool:
        """Whether the clock is finer than dates, which zones can shift by half hours."""
        fine = ((self.clock[block] % _HALF_HOUR).any() for block in arrays.blocks(len(self)))
        return self.timed and any(fine) and bool(self.clock.max() > _FIRST_REAL_TIME)

    def blocks(self) -> Iterator[slice]:
        """The events in blocks of whole sequences."""
        return (events for _, events in arrays.blocks_of_runs(self.lengths))

    def opens_moment(self, block: slice) -> np.ndarray:
        """Marks the events of one of `blocks` that are their sequence's first at their time."""
        moves_on = (np.diff(self.clock[block]) != 0) | (np.diff(self.sequence[block]) != 0)
        return np.append(True, moves_on)

    def where(self, keep: np.ndarray) -> "EventLog":
        """The events that `keep` `[events]` marks, with no trace of the others, not even ids."""
        (sequence, sequences), (item, items) = (
            arrays.by_first_use(arrays.selected(codes, keep), len(ids))
            for codes, ids in ((self.sequence, self.sequence_ids), (self.item, self.item_ids))
        )
        attributes = self.attributes
        return dataclasses.replace(
            self,
            sequence=sequence,
            item=item,
            clock=arrays.selected(self.clock, keep),
            is_order=arrays.selected(self.is_order, keep),
            sequence_ids=self.sequence_ids[sequences],
            item_ids=self.item_ids[items],
            attributes=None if attributes is None else attributes[keep].reset_index(drop=True),
        )
