"""The order of a fit's steps."""

import contextlib
import dataclasses
import functools
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from tfseqrec.data.cases import Cases
from tfseqrec.data.log import EventLog
from tfseqrec.data.splits import Part, Split
from tfseqrec.errors import DataError
from tfseqrec.evaluation.baskets import Baskets
from tfseqrec.evaluation.board import Board
from tfseqrec.progress import Progress
from tfseqrec.retrieval.replicas import training_devices
from tfseqrec.servable.index import index_kind
from tfseqrec.servable.scorer import Scorer
from tfseqrec.workflow import saved
from tfseqrec.workflow.baselines import Baselines
from tfseqrec.workflow.gate import Gate
from tfseqrec.workflow.lessons import lesson_from
from tfseqrec.workflow.models import Model
from tfseqrec.workflow.ranking import RankerVerdict, judge_ranker
from tfseqrec.workflow.settings import FitSettings
from tfseqrec.workflow.stage import Stage
from tfseqrec.workflow.testing import score_test

# Ranking the whole catalogue costs cases x items scores. Past these, cases are sampled.
PER_EPOCH, _FOR_TEST = (3 * 10**8, 10_000), (10**10, 200_000)
_FEWEST_SAMPLED = 2000


def affordable(cases: Cases, log: EventLog, limits: tuple[int, int], seed: int) -> Cases:
    """A sample of `cases` within the `limits` on scores and on cases."""
    scores, most = limits
    return cases.sample(int(np.clip(scores // len(log.item_ids), _FEWEST_SAMPLED, most)), seed)


class Fit:
    """Checks that `split` can be trained on. `run` then does it.

    Args:
        split: The log and its parts.
        settings: Everything else.
        test_is_given: The test events came from a file of their own, and are never trained on.
        gate: Is shown the tested model.
    """

    def __init__(
        self, split: Split, settings: FitSettings, test_is_given: bool, gate: Gate | None = None
    ) -> None:
        self._gate = gate
        self._split, self._settings, self._test_is_given = split, settings, test_is_given
        self._validates = settings.tower.epochs is None or settings.ranker.ranker != "none"
        self._seconds: dict[str, float] = {}
        index_kind(settings.index.index, 0)
        goal = settings.split.goal
        self._validation, self._test = (
            Cases.among(split.log, split.part == part, goal)
            for part in (Part.VALIDATION, Part.TEST)
        )
        first = split.through(Part.TRAINING if self._validates else Part.VALIDATION)
        lesson = lesson_from(first, settings)
        sizes = {
            "training": len(lesson.steps),
            "validation": len(self._validation),
            "test": len(self._test),
        }
        for part, size in sizes.items():
            if not size and (part != "validation" or self._validates):
                raise DataError(self._too_little(part))
        self._settings = dataclasses.replace(settings, tower=lesson.filled_in())

    def until_test(self, board: Board | None, quiet: bool) -> tuple[Stage, RankerVerdict, Cases]:
        """The first part of `run`: the model that is to be tested, and its cases."""
        self._board, self._quiet = board, quiet
        verdict = self._validate() if self._validates else RankerVerdict.left_out("")
        # The newest events matter most, so the tower starts afresh with them at each step.
        stage = self._trained(Part.VALIDATION, "retrieval_for_test")
        return (
            stage,
            verdict,
            affordable(self._test, stage.log, _FOR_TEST, self._settings.tower.seed),
        )

    def run(self, board: Board | None, quiet: bool, run_dir: Path | None = None) -> Model:
        stage, verdict, cases = self.until_test(board, quiet)
        with self._timed("test"):
            second = verdict.second_stage(stage)
            index = stage.index(self._settings.index, for_export=False)
            baselines = Baselines(self._settings, self._split, self._validation)
            test = score_test(
                stage,
                Scorer(stage.retriever, index, stage.attributes, second),
                cases,
                baselines,
                Baskets.among(cases.log, self._split.part == Part.TEST, self._settings.split.goal),
            )
        if self._gate:
            with self._timed("gate"):
                self._gate.compare(stage, second)
        if not self._test_is_given:
            del stage, second, index
            stage = self._trained(Part.TEST, "retrieval_for_export")
            with self._timed("statistics"):
                second = verdict.second_stage(stage)
        with self._timed("index"):
            index = stage.index(self._settings.index, for_export=True)

        metrics: dict[str, Any] = {
            "test": {"split": self._split_name(), **test},
            "ranker": verdict.report,
            "index": index.description,
            "data": {"dropped": dict(self._split.log.dropped), **self._split.summary()},
            "settings": self._settings.flat(),
            "seconds": self._seconds,
            "devices": training_devices(),
        }
        if run_dir:
            saved.save(run_dir, stage, verdict, self._settings)
        if board:
            board.results(metrics["settings"], test)
            vectors, popular = stage.retriever.vectors.whole(), stage.retriever.popular.whole()
            board.embeddings(vectors.numpy(), popular.numpy(), stage.catalogue)
        return Model(stage, Scorer(stage.retriever, index, stage.attributes, second), metrics)

    def _validate(self) -> RankerVerdict:
        """Settles the number of epochs, and the ranker."""
        stage = self._trained(Part.TRAINING, "retrieval")
        if self._settings.ranker.ranker == "none":
            return RankerVerdict.left_out("")
        with self._timed("ranker"):
            return judge_ranker(stage, self._validation, self._settings, self._progress("ranker"))

    def _trained(self, through: Part, name: str) -> Stage:
        name = name if self._seconds else "retrieval"
        log, own = self._split.through(through), self._settings.tower
        with self._timed(name):
            lesson = lesson_from(log, self._settings)
            cases = None if own.epochs else affordable(self._validation, log, PER_EPOCH, own.seed)
            stage, epochs = lesson.taught(self._progress(name), cases)
        own = dataclasses.replace(own, epochs=epochs)
        self._settings = dataclasses.replace(self._settings, tower=own)
        return stage

    def _progress(self, name: str) -> Progress:
        label = name.replace("retrieval", "tower").replace("_", " ")
        if self._board is None:
            return Progress(label, self._quiet)
        return Progress(label, self._quiet, functools.partial(self._board.scalars, name))

    @contextlib.contextmanager
    def _timed(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self._seconds[name] = round(time.perf_counter() - start, 2)

    def _split_name(self) -> str:
        if self._test_is_given:
            return "given test events"
        return {"time": "time split", "last_item": "leave-one-out"}[self._settings.split.split]

    def _too_little(self, part: str) -> str:
        log, split = self._split.log, self._settings.split
        if part == "test" and self._test_is_given:
            return f"No {split.goal} in --test_events follows a view; give whole sequences."
        other = "last_item" if split.split == "time" else "time"
        return (
            f"Too little data to split: of {len(log):,} events in {len(log.sequence_ids):,} "
            f"sequences, no {split.goal} in the {part} part follows a view; give a longer log, "
            f"check the user, session and time columns, or try --split={other}."
        )
