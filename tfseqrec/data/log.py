"""An event log in memory: sequences of item codes, each in time order."""

import dataclasses
import functools
from collections.abc import Mapping

import numpy as np
import pandas as pd

from tfseqrec.data.catalogue import Catalogue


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
    def position(self) -> np.ndarray:
        """`[events]` how many events of the same sequence come before each."""
        starts = np.searchsorted(self.sequence, np.arange(len(self.sequence_ids)))
        return (np.arange(len(self)) - starts[self.sequence]).astype(np.int32)

    @functools.cached_property
    def age(self) -> np.ndarray:
        """`[events]` the share of the log's events that are newer than each."""
        not_newer = np.searchsorted(np.sort(self.clock), self.clock, "right")
        return (1 - not_newer / len(self)).astype(np.float32)

    def where(self, keep: np.ndarray) -> "EventLog":
        """The events that `keep` `[events]` marks, with no trace of the others, not even ids."""
        sequence, sequences = pd.factorize(self.sequence[keep])
        item, items = pd.factorize(self.item[keep])
        return dataclasses.replace(
            self,
            sequence=sequence.astype(np.int32),
            item=item.astype(np.int32),
            clock=self.clock[keep],
            is_order=self.is_order[keep],
            sequence_ids=self.sequence_ids[sequences],
            item_ids=self.item_ids[items],
            attributes=None if self.attributes is None else self.attributes[keep],
        )
