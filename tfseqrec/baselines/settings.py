"""Which baselines a run is compared with."""

import dataclasses
from typing import Literal

from tfseqrec.settings import Settings, setting

Name = Literal["popularity", "repeat_last", "item_knn", "vstan", "bpr", "als"]


@dataclasses.dataclass(frozen=True)
class BaselineSettings(Settings):
    baselines: tuple[Name, ...] = setting(
        ("popularity", "repeat_last"),
        "Recommenders to score on the same test cases. The last four are tuned on validation.",
    )
