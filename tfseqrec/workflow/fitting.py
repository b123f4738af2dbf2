"""The order of a fit's steps."""

import contextlib
import dataclasses
import functools
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tfseqrec.baselines.simple import item_counts, recent_popularity
from tfseqrec.data.cases import Cases
from tfseqrec.data.log import EventLog
from tfseqrec.data.packing import Steps
from tfseqrec.data.splits import Part, Split
from tfseqrec.errors import DataError
from tfseqrec.evaluation.board import Board
from tfseqrec.evaluation.metrics import gains
from tfseqrec.evaluation.ranks import tower_ranks
from tfseqrec.progress import Progress
from tfseqrec.retrieval.retriever import Retriever
from tfseqrec.retrieval.tower import Tower
from tfseqrec.retrieval.training import fit_tower
from tfseqrec.servable.index import index_kind
from tfseqrec.servable.scorer import Scorer
from tfseqrec.workflow.models import Model
from tfseqrec.workflow.ranking import RankerVerdict, judge_ranker
from tfseqrec.workflow.settings import FitSettings
from tfseqrec.workflow.stage import Stage
from tfseqrec.workflow.testing import score_test

_STOPPING_METRIC = "ndcg@100"
# Ranking the whole catalogue costs cases x items scores. Past these, cases are sampled.
_SCORES_PER_EPOCH, _SCORES_FOR_TEST = 3 * 10**8, 10**10
_FEWEST_SAMPLED, _MOST_PER_EPOCH, _MOST_FOR_TEST = 2000, 10_000, 200_000


class Fit:
    """Checks that `split` can be trained on. `run` then does it.

    Args:
        split: The log and its parts.
        settings: Everything else.
        test_is_given: The test events came from a file of their own, and are never trained on.
    """

    def __init__(self, split: Split, settings: FitSettings, test_is_given: bool) -> None:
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
        steps = Steps.of(first, goal)
        sizes = {
            "training": len(steps),
            "validation": len(self._validation),
            "test": len(self._test),
        }
        for part, size in sizes.items():
            if not size and (part != "validation" or self._validates):
                raise DataError(self._too_little(part))
        self._settings = dataclasses.replace(settings, tower=settings.tower.filled_in(steps))

    def run(self, board: Board | None, quiet: bool) -> Model:
        self._board, self._quiet = board, quiet
        verdict = self._validate() if self._validates else RankerVerdict.left_out("")

        # The newest events matter most, so the tower starts afresh with them at each step.
        stage = self._trained(Part.VALIDATION, "retrieval_for_test")
        with self._timed("test"):
            second = verdict.second_stage(stage)
            index = stage.index(self._settings.index, for_export=False)
            cases = self._sampled(self._test, stage.log, _SCORES_FOR_TEST, _MOST_FOR_TEST)
            test = score_test(
                stage, Scorer(stage.retriever, index, stage.attributes, second), cases
            )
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
        }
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
            steps = Steps.of(log, self._settings.split.goal)
            validate = None if own.epochs else self._validator(log)
            tower, epochs = fit_tower(steps, item_counts(log), own, self._progress(name), validate)
        own = dataclasses.replace(own, epochs=epochs)
        self._settings = dataclasses.replace(self._settings, tower=own)
        return Stage(log, tower)

    def _validator(self, log: EventLog) -> Callable[[Tower], float]:
        cases = self._sampled(self._validation, log, _SCORES_PER_EPOCH, _MOST_PER_EPOCH)

        @functools.cache
        def traced(tower: Tower) -> tuple[Retriever, Callable[[Cases], np.ndarray]]:
            retriever = Retriever(tower, recent_popularity(log))
            return retriever, tower_ranks(retriever, log.item_ids)

        def validate(tower: Tower) -> float:
            retriever, ranks = traced(tower)
            retriever.vectors.assign(tower.item_vectors())
            return float(gains(ranks(cases), _STOPPING_METRIC).mean())

        return validate

    def _sampled(self, cases: Cases, log: EventLog, scores: int, most: int) -> Cases:
        affordable = int(np.clip(scores // len(log.item_ids), _FEWEST_SAMPLED, most))
        return cases.sample(affordable, self._settings.tower.seed)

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
