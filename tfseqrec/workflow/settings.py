"""All the settings of a fit."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from tfseqrec.baselines.settings import BaselineSettings
from tfseqrec.data.settings import ClusterSettings, SplitSettings
from tfseqrec.ranking.settings import RankerSettings
from tfseqrec.retrieval.settings import TowerSettings
from tfseqrec.servable.settings import GateSettings, IndexSettings
from tfseqrec.settings import Settings, refuse_unknown, setting

_FIRST_SHARE = 0.7


@dataclasses.dataclass(frozen=True)
class BudgetSettings(Settings):
    event_budget: int = setting(
        30_000_000,
        "About the most events that a run's towers train on, counting every pass. Each event is "
        "trained on at least once, and --epochs stays exact.",
        1,
    )

    @property
    def for_first_tower(self) -> float:
        return _FIRST_SHARE * self.event_budget

    @property
    def for_update(self) -> float:
        """There are two."""
        return (1 - _FIRST_SHARE) / 2 * self.event_budget


FIT_SETTINGS: tuple[type[Settings], ...] = (
    SplitSettings,
    TowerSettings,
    BudgetSettings,
    RankerSettings,
    IndexSettings,
    ClusterSettings,
    BaselineSettings,
    GateSettings,
)


@dataclasses.dataclass(frozen=True)
class FitSettings:
    split: SplitSettings
    tower: TowerSettings
    budget: BudgetSettings
    ranker: RankerSettings
    index: IndexSettings
    clusters: ClusterSettings
    baselines: BaselineSettings
    gate: GateSettings

    def __post_init__(self) -> None:
        if self.clusters.cluster_by:
            self.index.check_for_clusters()

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> "FitSettings":
        refuse_unknown(values, *FIT_SETTINGS)
        parts: list[Any] = [part.picked_from(values) for part in FIT_SETTINGS]
        return cls(*parts)

    def flat(self) -> dict[str, Any]:
        """The inverse of `of`."""
        return {name: value for part in vars(self).values() for name, value in vars(part).items()}
