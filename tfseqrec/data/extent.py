"""How much of a log a model was trained on, in a form that names no user."""

import dataclasses
import time

import numpy as np
import pandas as pd

from tfseqrec.data.hashes import hashed
from tfseqrec.data.log import EventLog

# Times without a zone may run this many nanoseconds ahead of the machine's clock.
_ZONE_SLACK = 24 * 3600 * 10**9
_STRAY_SHARE = 0.01


@dataclasses.dataclass(frozen=True)
class Extent:
    """Clocks are those of `EventLog.clock`: nanoseconds if `timed`, and else row numbers.

    Attributes:
        events: How many there were.
        last: The newest one's clock, leaving aside stray ones that are dated in the future.
        nearly_last: The clock of all but the newest 1%, which no stray event can move.
        hash: Of the item and clock of every event up to `last`.
    """

    events: int
    timed: bool
    last: int
    nearly_last: int
    hash: str

    @classmethod
    def of(cls, log: EventLog) -> "Extent":
        nearly_last = int(np.quantile(log.clock, 1 - _STRAY_SHARE, method="lower"))
        own = ~stray_events(log)
        return cls(len(log), log.timed, int(log.clock[own].max()), nearly_last, _hash(log, own))

    def begins(self, log: EventLog, among: np.ndarray) -> bool:
        """Whether the events that `among` `[events]` marks are these, and perhaps later ones."""
        return log.timed == self.timed and _hash(log, among & (log.clock <= self.last)) == self.hash

    def moment(self) -> str:
        if not self.timed:
            return f"row {self.last + 1:,}"
        return str(np.datetime64(self.last // 10**9, "s")).replace("T", " ")


def stray_events(log: EventLog) -> np.ndarray:
    """`[events]` marks those dated in the future, unless over 1% are, as in a simulation."""
    is_future = log.clock > time.time_ns() + _ZONE_SLACK
    return is_future & (is_future.mean() <= _STRAY_SHARE)


def _hash(log: EventLog, chosen: np.ndarray) -> str:
    events = hashed(log.item_ids)[log.item[chosen]]
    events += log.clock[chosen].astype(np.uint64)
    return f"{int(pd.util.hash_array(events).sum()):016x}"
