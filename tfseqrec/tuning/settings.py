"""The settings of a search."""

import dataclasses
from typing import Literal

from tfseqrec.settings import Settings, setting


@dataclasses.dataclass(frozen=True)
class TuneSettings(Settings):
    stage: Literal["tower", "ranker"] = setting("tower", "Whose settings to search.")
    search: str | None = setting(
        None,
        "Ranges and choices, such as 'learning_rate=0.001..0.01 dilations=1,2|1,2,4'. Default: "
        "the usual settings of the model, except those given as flags.",
    )
    sampler: Literal["tpe", "random"] = setting(
        "tpe", "tpe learns from earlier trials and stops poor ones early; random does neither."
    )
    objective: Literal["mrr@20", "hit_rate@20", "ndcg@10", "hit_rate@10"] = setting(
        "mrr@20", "The validation metric to maximise."
    )
    trials: int = setting(30, "The most trials, those of earlier runs included.", 1)
    minutes: float = setting(30.0, "The most time for trials, that of earlier runs included.", 1e-3)
    refit: bool = setting(True, "Train, test and export with the winning settings.")
