"""The final model in a run's folder: writing it, and rebuilding it without the original files."""

import dataclasses
import functools
from pathlib import Path
from typing import Any

from tfseqrec.data.catalogue import Catalogue
from tfseqrec.data.log import EventLog
from tfseqrec.ranking.settings import RankerSettings
from tfseqrec.servable.settings import IndexSettings
from tfseqrec.workflow import runs
from tfseqrec.workflow.archives import read_archive, write_archive
from tfseqrec.workflow.learnt import Learnt
from tfseqrec.workflow.lessons import lesson_from
from tfseqrec.workflow.models import Model
from tfseqrec.workflow.ranking import RankerVerdict
from tfseqrec.workflow.records import log_from_record, log_record
from tfseqrec.workflow.settings import FitSettings
from tfseqrec.workflow.stage import Stage

_EVENTS, _TOWER, _RANKER = "events.npz", "tower.npz", "ranker.npz"
# What a run of an earlier format did, for settings whose default is now something else.
_BEFORE_THEY_EXISTED = {"ranker_weight_decay": 0.0, "ranker_activation": "relu"}


def save(run_dir: Path, stage: Stage, verdict: RankerVerdict, settings: FitSettings) -> None:
    folder = run_dir / runs.MODEL
    write_archive(folder / _EVENTS, log_record(stage.log))
    write_archive(folder / _TOWER, {"settings": settings.flat(), "learnt": vars(stage.learnt())})
    write_archive(folder / _RANKER, verdict.record())


def _settings_from(stored: dict[str, Any]) -> FitSettings:
    stored = _BEFORE_THEY_EXISTED | stored
    if stored["ranker"] == "none":
        # They hold the defaults of the release that wrote them, which today would contradict it.
        stored |= vars(RankerSettings(ranker="none"))
    return FitSettings.of(stored)


class SavedRun:
    """A finished run.

    Attributes:
        folder: The run's folder.
        metrics: As in metrics.json.
        settings: As the run decided them.
        learnt: The final tower's arrays.
    """

    def __init__(self, folder: Path) -> None:
        self.folder, self.metrics = folder, runs.finished_metrics(folder)
        tower = self._read(_TOWER)
        self.settings, self.learnt = _settings_from(tower["settings"]), Learnt(**tower["learnt"])

    @functools.cached_property
    def log(self) -> EventLog:
        """The events trained on, and the items file. Its `sequence_ids` are uint64 hashes."""
        return log_from_record(self._read(_EVENTS))

    @functools.cached_property
    def verdict(self) -> RankerVerdict:
        record = self._read(_RANKER)
        if "settings" in record:
            record["settings"] = _BEFORE_THEY_EXISTED | record["settings"]
        return RankerVerdict.from_record(record)

    def stage(self, items: Catalogue | None = None) -> Stage:
        """The trained tower on `log`, with `items` in place of the run's items file if given.

        Listed items join by the terms, or the clusters, that the tower knows. Items with events
        keep their vectors, even those that `items` lacks.
        """
        log = self.log if items is None else dataclasses.replace(self.log, items=items)
        return lesson_from(log, self.settings, self.learnt.words).recalled(self.learnt)

    def model(self, items: Catalogue | None = None, search: IndexSettings | None = None) -> Model:
        """Answers as the fitted model did, unless it gets other `items` or another `search`."""
        stage = self.stage(items)
        index = stage.index(search or self.settings.index, for_export=True)
        scorer = stage.scorer(index, self.verdict.second_stage(stage))
        return Model(stage, scorer, self.metrics)

    def _read(self, name: str) -> dict[str, Any]:
        return read_archive(self.folder / runs.MODEL / name)
