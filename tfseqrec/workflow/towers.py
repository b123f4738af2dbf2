"""A run's towers, each of which is trained on more of the log than the one before."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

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
from tfseqrec.workflow.memory import give_back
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
# Below this share, the last items of sequences add too little to be dwelt on.
_FEW_NEW = 0.1


def affordable(cases: Cases, log: EventLog, limits: tuple[int, int], seed: int) -> Cases:
    """A sample of `cases` within the `limits` on scores and on cases."""
    scores, most = limits
    return cases.sample(int(np.clip(scores // len(log.item_ids), _FEWEST_SAMPLED, most)), seed)


class _Start(NamedTuple):
    """A tower to continue from."""

    learnt: Callable[[], Learnt]  # Asked for late, since it copies the tower's tables.
    is_new: np.ndarray  # [events] those that it has not had


class _Update(NamedTuple):
    """How a tower continues."""

    epochs: int
    old_per_new: float | None
    pace: float


_AFTER_NEWS = _Update(epochs=4, old_per_new=2, pace=1)
# Last items are no newer than the rest, and repeating them with their histories only overfits.
_AFTER_A_FEW_LAST_ITEMS = _Update(epochs=1, old_per_new=None, pace=0.3)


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
        self._before = _Start(lambda: warm.learnt, warm.is_new) if warm else None
        self._adds_last_items = settings.split.split == "last_item" and not warm
        self.report: dict[str, dict[str, Any]] = {}

    def through(self, part: Part, name: str) -> Stage:
        """The next tower. It takes the network of the one before, which must be done with."""
        name = name if self.report else "retrieval"
        with self._journal.timed(name):
            stage, report = self._stage(part, name)
        if not self.report:
            tower = dataclasses.replace(self.settings.tower, epochs=max(report["epochs"], 1))
            self.settings = dataclasses.replace(self.settings, tower=tower)
        self.report[name] = report
        if part != Part.TEST and (report["continued"] or self._is_dear(report["events"])):
            parts = stage.tower, stage.log.item_ids, stage.cluster_of_item
            self._before = _Start(functools.partial(Learnt.of, *parts), self._split.part > part)
        return stage

    def _is_dear(self, events: int) -> bool:
        return events > _AFRESH_SHARE * self.settings.budget.event_budget or (
            self.settings.split.split == "time" and events > _AFRESH_BY_TIME
        )

    def _stage(self, part: Part, name: str) -> tuple[Stage, dict[str, Any]]:
        give_back(self._split.log)
        is_new = self._before.is_new[self._split.part <= part] if self._before else None
        kept = self._journal.kept(name) or {}
        lesson, tower = self._begun(part, Learnt(**kept["learnt"]) if "learnt" in kept else None)
        if "learnt" in kept:
            return lesson.stage(tower), kept["report"]
        report = self._train(tower, lesson, is_new, name, kept.get("training"))
        give_back(self._split.log)
        stage = lesson.stage(tower)
        self._journal.keep(name, {"learnt": vars(stage.learnt()), "report": report})
        return stage, report

    def _begun(self, part: Part, finished: Learnt | None) -> tuple[Lesson, Tower]:
        """The tower that has `finished`, or else one to train. It lets go of the one before."""
        log, words = self._split.through(part), finished.words if finished else None
        start = finished or (self._before and self._before.learnt())
        self._before = None
        if start and not finished and self.settings.tower.reads_content:
            words = start.words_with(with_terms(log)[1])
        give_back(log)
        lesson = lesson_from(log, self.settings, words)
        return lesson, lesson.new_tower(start)

    def _train(
        self,
        tower: Tower,
        lesson: Lesson,
        is_new: np.ndarray | None,
        name: str,
        state: State | None,
    ) -> dict[str, Any]:
        """Afresh, or else on the events that `is_new` marks."""
        own, validate = self.settings.tower, None
        if self._compiled:
            self._compiled.pass_to(tower)
        if is_new is not None:
            training = self._update(tower, lesson, is_new)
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
        return {"continued": is_new is not None, "epochs": epochs, "events": training.events}

    def _update(self, tower: Tower, lesson: Lesson, is_new: np.ndarray) -> Training:
        marked = new_steps(lesson.log, is_new, self.settings.split.goal)
        is_few = self._adds_last_items and marked.mean() < _FEW_NEW and not self._given_epochs
        most_epochs, old_per_new, pace = _AFTER_A_FEW_LAST_ITEMS if is_few else _AFTER_NEWS
        budget = self.settings.budget.for_update
        steps = Replay(lesson.steps, marked, tower.network.history_length, old_per_new, budget)
        epochs = self._given_epochs or int(np.clip(budget // max(len(steps), 1), 1, most_epochs))
        return Training.exact(tower, steps, epochs, pace)
