"""A run's towers, each of which is trained on more of the log than the one before."""

import dataclasses
import gc
from typing import Any

import numpy as np

from tfseqrec.data.cases import Cases
from tfseqrec.data.log import EventLog
from tfseqrec.data.replay import Replay, new_steps
from tfseqrec.data.splits import Part, Split
from tfseqrec.data.terms import with_terms
from tfseqrec.retrieval.compiled import CompiledStep
from tfseqrec.retrieval.tower import Tower
from tfseqrec.retrieval.training import State, Training
from tfseqrec.workflow.journal import Journal
from tfseqrec.workflow.learnt import Learnt
from tfseqrec.workflow.lessons import Lesson, lesson_from
from tfseqrec.workflow.settings import FitSettings
from tfseqrec.workflow.stage import Stage
from tfseqrec.workflow.warm import WarmStart

# Ranking the whole catalogue costs cases x items scores. Past these, cases are sampled.
PER_EPOCH = (3 * 10**8, 10_000)
_FEWEST_SAMPLED = 2000
# Past this share of the budget, a tower is too dear to train three times.
_AFRESH_SHARE = 0.2
# Over a cut by time, continuing is nearly as good, so only a tower of seconds is trained afresh.
_AFRESH_BY_TIME = 1_000_000
_UPDATE_EPOCHS, _OLD_PER_NEW = 4, 2.0
_ITEMS_WORTH_FREEING = 100_000


def affordable(cases: Cases, log: EventLog, limits: tuple[int, int], seed: int) -> Cases:
    """A sample of `cases` within the `limits` on scores and on cases."""
    scores, most = limits
    return cases.sample(int(np.clip(scores // len(log.item_ids), _FEWEST_SAMPLED, most)), seed)


class Towers:
    """Trains each afresh, or lets it continue from the one before.

    Attributes:
        settings: With the epochs decided, once there has been a tower.
        report: For metrics.json: how each tower started, and how long it trained.
    """

    def __init__(
        self,
        split: Split,
        settings: FitSettings,
        validation: Cases,
        journal: Journal,
        warm: WarmStart | None,
    ) -> None:
        self._split, self.settings, self._validation = split, settings, validation
        self._journal, self._given_epochs = journal, settings.tower.epochs
        self._compiled: CompiledStep | None = None
        # If towers continue: the last one, and the events `[events]` that it has not had.
        self._before: tuple[Learnt, np.ndarray] | None = None
        if warm:
            self._before = warm.learnt, warm.is_new
        self.report: dict[str, dict[str, Any]] = {}

    def through(self, part: Part, name: str) -> Stage:
        """The next tower. It takes the network of the one before, which must be done with."""
        name = name if self.report else "retrieval"
        self._free_tables()
        with self._journal.timed(name):
            log = self._split.through(part)
            lesson = lesson_from(log, self.settings, self._words(log))
            kept = self._journal.kept(name) or {}
            if "learnt" in kept:
                learnt, report = Learnt(**kept["learnt"]), kept["report"]
                stage = lesson.recalled(learnt)
            else:
                stage, report = self._trained(lesson, part, name, kept.get("training"))
                learnt = stage.learnt()
                self._journal.keep(name, {"learnt": vars(learnt), "report": report})
        if not self.report:
            tower = dataclasses.replace(self.settings.tower, epochs=max(report["epochs"], 1))
            self.settings = dataclasses.replace(self.settings, tower=tower)
        self.report[name] = report
        if part != Part.TEST and (self._before or self._is_dear(report["events"])):
            self._before = learnt, self._split.part > part
        self._free_tables()
        return stage

    def _free_tables(self) -> None:
        """Graphs that are done with hold theirs in cycles, until the collector happens to run."""
        if len(self._split.log.item_ids) > _ITEMS_WORTH_FREEING:
            gc.collect()

    def _is_dear(self, events: int) -> bool:
        return events > _AFRESH_SHARE * self.settings.budget.event_budget or (
            self.settings.split.split == "time" and events > _AFRESH_BY_TIME
        )

    def _words(self, log: EventLog) -> np.ndarray | None:
        if self._before is None or not self.settings.tower.reads_content:
            return None
        return self._before[0].words_with(with_terms(log)[1])

    def _trained(
        self, lesson: Lesson, part: Part, name: str, state: State | None
    ) -> tuple[Stage, dict[str, Any]]:
        learnt = self._before[0] if self._before else None
        tower, own, validate = lesson.new_tower(learnt), self.settings.tower, None
        if self._compiled:
            self._compiled.pass_to(tower)
        if self._before:
            training = self._update(tower, lesson, self._before[1][self._split.part <= part])
        else:
            training = Training.of(tower, lesson.steps, self.settings.budget.for_first_tower)
            if own.epochs is None:
                cases = affordable(self._validation, lesson.log, PER_EPOCH, own.seed)
                validate = lesson.validation(cases)
        if state:
            training.restore(state)
        epochs = training.run(
            self._journal.progress(name),
            validate,
            lambda state: self._journal.keep_if_due(name, lambda: {"training": state()}),
        )
        self._compiled = CompiledStep(tower) if epochs else None
        report = {"continued": bool(self._before), "epochs": epochs, "events": training.events}
        return lesson.stage(tower), report

    def _update(self, tower: Tower, lesson: Lesson, is_new: np.ndarray) -> Training:
        marked = new_steps(lesson.log, is_new, self.settings.split.goal)
        budget = self.settings.budget.for_update
        steps = Replay(lesson.steps, marked, tower.network.history_length, _OLD_PER_NEW, budget)
        epochs = self._given_epochs or int(np.clip(budget // max(len(steps), 1), 1, _UPDATE_EPOCHS))
        return Training.exact(tower, steps, epochs)
