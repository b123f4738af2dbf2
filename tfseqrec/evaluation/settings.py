"""Which events of a log a finished model is scored on."""

import dataclasses
from typing import Literal

from tfseqrec.servable.calls import MAX_K
from tfseqrec.settings import Settings, setting


@dataclasses.dataclass(frozen=True)
class ScoreSettings(Settings):
    split: Literal["all", "time", "last_item"] = setting(
        "all", "Score every next event, the newest 10% of the log, or each sequence's last event."
    )
    goal: Literal["view", "purchase"] | None = setting(
        None, "Score the next view or the next order. Default: as in training."
    )
    k: int = setting(20, "How many items to ask for, and the largest cutoff.", 20, MAX_K)
    max_cases: int = setting(20_000, "Past this many cases, a sample is scored.", 1)
    seed: int = setting(0, "Picks that sample.", 0)
