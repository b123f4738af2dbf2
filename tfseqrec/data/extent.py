"""How much of a log a model was trained on, in a form that names no user."""

import dataclasses

import numpy as np
import pandas as pd

from tfseqrec.data.hashes import hashed
from tfseqrec.data.log import EventLog

# Stray events are at most this share of a log, and come at under this share of its usual rate.
_STRAY_SHARE = 0.01


@dataclasses.dataclass(frozen=True)
class Extent:
    """Clocks are those of `EventLog.clock`: nanoseconds if `timed`, and else row numbers.

    Attributes:
        events: How many there were.
        last: The newest one's clock, leaving aside stray ones that wrong clocks dated later.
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
        nearly_last, last = ends_of(log)
        return cls(len(log), log.timed, last, nearly_last, _hash(log, log.clock <= last))

    def begins(self, log: EventLog, among: np.ndarray) -> bool:
        """Whether the events that `among` `[events]` marks are these, and perhaps later ones."""
        return log.timed == self.timed and _hash(log, among & (log.clock <= self.last)) == self.hash

    def moment(self) -> str:
        if not self.timed:
            return f"row {self.last + 1:,}"
        return str(np.datetime64(self.last // 10**9, "s")).replace("T", " ")


def ends_of(log: EventLog) -> tuple[int, int]:
    """`nearly_last` and `last`, from the log alone, so that they are the same on any day."""
    halfway, nearly_last = np.quantile(log.clock, [0.5, 1 - _STRAY_SHARE], method="lower")
    newest = np.sort(np.append(log.clock[log.clock > nearly_last], nearly_last))
    if not log.timed:
        return int(nearly_last), int(newest[-1])
    usual_gap = (float(nearly_last) - float(halfway)) / (len(log) / 2)
    # This falls while events keep up the stray rate, and rises once they are thinner.
    lag = newest - np.arange(len(newest)) * usual_gap / _STRAY_SHARE
    return int(nearly_last), int(newest[lag.argmin()])


def _hash(log: EventLog, chosen: np.ndarray) -> str:
    events = hashed(log.item_ids)[log.item[chosen]]
    events += log.clock[chosen].astype(np.uint64)
    return f"{int(pd.util.hash_array(events).sum()):016x}"
