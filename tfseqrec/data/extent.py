"""How much of a log a model was trained on, in a form that names no user."""

import dataclasses

import numpy as np
import pandas as pd

from tfseqrec.data.hashes import hashed
from tfseqrec.data.log import EventLog


@dataclasses.dataclass(frozen=True)
class Extent:
    """Clocks are those of `EventLog.clock`: nanoseconds if `timed`, and else row numbers.

    Attributes:
        events: How many there were.
        last: The newest one's clock.
        nearly_last: The clock of all but the newest 1%, which no stray event can move.
        hash: Of every event's item and clock.
    """

    events: int
    timed: bool
    last: int
    nearly_last: int
    hash: str

    @classmethod
    def of(cls, log: EventLog) -> "Extent":
        nearly_last = int(np.quantile(log.clock, 0.99, method="lower"))
        return cls(len(log), log.timed, int(log.clock.max()), nearly_last, _hash(log, slice(None)))

    def begins(self, log: EventLog, among: np.ndarray) -> bool:
        """Whether the events that `among` `[events]` marks are these, and perhaps later ones."""
        return log.timed == self.timed and _hash(log, among & (log.clock <= self.last)) == self.hash

    def moment(self) -> str:
        if not self.timed:
            return f"row {self.last + 1:,}"
        return str(np.datetime64(self.last // 10**9, "s")).replace("T", " ")


def _hash(log: EventLog, chosen: np.ndarray | slice) -> str:
    events = hashed(log.item_ids)[log.item[chosen]]
    events += log.clock[chosen].astype(np.uint64)
    return f"{int(pd.util.hash_array(events).sum()):016x}"
