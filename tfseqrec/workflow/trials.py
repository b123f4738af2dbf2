"""Running one trial of a search."""

import dataclasses
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from tfseqrec.data.cases import Cases
from tfseqrec.data.splits import Part, Split
from tfseqrec.errors import DataError
from tfseqrec.evaluation.metrics import gains
from tfseqrec.progress import Progress
from tfseqrec.retrieval.tower import Tower
from tfseqrec.retrieval.training import Training, Validate
from tfseqrec.workflow.lessons import Lesson, lesson_from, stopping_score
from tfseqrec.workflow.ranking import judge_ranker
from tfseqrec.workflow.settings import FitSettings
from tfseqrec.workflow.stage import Stage
from tfseqrec.workflow.towers import PER_EPOCH, affordable


class OutOfTime(Exception):
    """The search's budget ran out during a trial."""


class _Watch(Progress):
    """Ends a fit at the `deadline`."""

    def __init__(self, deadline: float) -> None:
        super().__init__("trial", quiet=True)
        self._deadline = deadline

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if time.monotonic() > self._deadline:
            raise OutOfTime


class Bench:
    """Scores settings on validation cases. It keeps no test event.

    Args:
        split: The log and its parts.
        given: The settings that trials start from.
        objective: A metric such as "mrr@20".
    """

    def __init__(self, split: Split, given: FitSettings, objective: str) -> None:
        self._given, self._objective = given, objective
        self._log = split.through(Part.TRAINING)
        is_validation = split.part[split.part != Part.TEST] == Part.VALIDATION
        self._cases = Cases.among(split.through(Part.VALIDATION), is_validation, given.split.goal)
        if not len(self._cases) or not len(lesson_from(self._log, given).steps):
            raise DataError(
                "Too little data to search on: no event of the training or the validation part "
                "follows a view; give a longer log, or change --split."
            )
        self._sample = affordable(self._cases, self._log, PER_EPOCH, given.tower.seed)
        self._stage: Stage | None = None

    def filled_in(self, settings: FitSettings) -> FitSettings:
        return dataclasses.replace(settings, tower=lesson_from(self._log, settings).filled_in())

    def tower(
        self, settings: FitSettings, report: Callable[[float], None], deadline: float
    ) -> None:
        """Trains with filled-in `settings`, and reports the objective after every epoch."""
        lesson = lesson_from(self._log, settings)
        ranks_under = lesson.ranks_in_training(self._sample)

        def validate(tower: Tower) -> float:
            ranks = ranks_under(tower)
            report(float(np.mean(gains(ranks, self._objective))))
            return stopping_score(ranks)

        _trained(lesson, settings, validate, deadline)

    def ranker(
        self, settings: FitSettings, report: Callable[[float], None], deadline: float
    ) -> None:
        """As `tower`, with one report at the end. All trials share one tower."""
        if self._stage is None:
            lesson = lesson_from(self._log, self.filled_in(self._given))
            validate = lesson.validation(self._sample)
            self._stage = lesson.stage(_trained(lesson, self._given, validate, deadline))
        verdict = judge_ranker(self._stage, self._cases, settings, _Watch(deadline)).report
        if "validation" not in verdict:
            raise DataError(f"Cannot tune the ranker: {verdict['reason']}; give more data.")
        report(verdict["validation"]["ranked"][self._objective])


def _trained(lesson: Lesson, settings: FitSettings, validate: Validate, deadline: float) -> Tower:
    """For as long as the first tower of a run would be, so that the refit repeats the trial."""
    tower, budget = lesson.new_tower(), settings.budget.for_first_tower
    Training.of(tower, lesson.steps, budget).run(_Watch(deadline), validate)
    return tower
