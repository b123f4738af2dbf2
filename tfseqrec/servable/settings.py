"""The settings of the index and of publishing."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Literal

from tfseqrec.errors import SettingsError
from tfseqrec.settings import Settings, setting


@dataclasses.dataclass(frozen=True)
class IndexSettings(Settings):
    index: Literal["auto", "scann", "exact"] = setting(
        "auto",
        "How to search. auto takes ScaNN from 10,000 items, where it is installed. exact uses "
        "core ops only, for GPUs and for stock TF Serving images. An export or a warm start "
        "takes this and --index_recall from its run, unless they are given.",
    )
    index_recall: float = setting(
        0.985, "Share of the exact top 100 that ScaNN is tuned to find.", 0.5, 1
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.index == "exact" and self.index_recall not in (IndexSettings.index_recall, 1):
            raise SettingsError("--index_recall contradicts --index=exact; drop one.")

    def defaults_for(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """What a later command with the `given` flags takes over. An exact index has no recall."""
        return {} if given.get("index") == "exact" else vars(self)

    def changed_by(self, given: dict[str, Any]) -> "IndexSettings":
        return IndexSettings(**self.defaults_for(given) | given)

    def check_for_clusters(self) -> None:
        if self.index != "exact" and self != IndexSettings():
            raise SettingsError(
                "--cluster_by has an exact search of its own; drop --index and --index_recall."
            )


@dataclasses.dataclass(frozen=True)
class GateSettings(Settings):
    force_publish: bool = setting(
        False, "Publish without comparing the model with the live version of --export_dir."
    )
    gate_tolerance: float = setting(
        0.02, "Share of the live version's MRR@20 that a new one may clearly lose.", 0, 1
    )
