"""The order of a fit's steps."""

import dataclasses
from typing import Any

from tfseqrec.data.cases import Cases
from tfseqrec.data.splits import Part, Split
from tfseqrec.errors import DataError
from tfseqrec.evaluation.baskets import Baskets
from tfseqrec.evaluation.board import Board
from tfseqrec.retrieval.replicas import training_devices
from tfseqrec.servable.index import index_kind
from tfseqrec.servable.scorer import SecondStage
from tfseqrec.tensors import viewed
from tfseqrec.workflow import saved
from tfseqrec.workflow.baselines import Baselines
from tfseqrec.workflow.gate import Gate
from tfseqrec.workflow.journal import Journal
from tfseqrec.workflow.lessons import lesson_from
from tfseqrec.workflow.memory import give_back
from tfseqrec.workflow.models import Model
from tfseqrec.workflow.ranking import RankerVerdict, judge_ranker, trained_further
from tfseqrec.workflow.settings import FitSettings
from tfseqrec.workflow.stage import Stage
from tfseqrec.workflow.testing import score_test
from tfseqrec.workflow.towers import Towers, affordable
from tfseqrec.workflow.warm import WarmStart

_FOR_TEST = (10**10, 100_000)


class Fit:
    """Checks that `split` can be trained on. `run` then does it.

    Args:
        split: The log and its parts.
        settings: Everything else.
        test_is_given: The test events came from a file of their own, and are never trained on.
        gate: Is shown the tested model.
        warm: An earlier run's tower to continue from, and its ranker to keep.
    """

    def __init__(
        self,
        split: Split,
        settings: FitSettings,
        test_is_given: bool,
        gate: Gate | None = None,
        warm: WarmStart | None = None,
    ) -> None:
        self._split, self._settings, self._test_is_given = split, settings, test_is_given
        self._gate, self._warm = gate, warm
        self._validates = not warm and (
            settings.tower.epochs is None or settings.ranker.ranker != "none"
        )
        index_kind(settings.index.index, 0)
        self._validation, self._test = (
            Cases.among(split.log, split.part == part, settings.split.goal)
            for part in (Part.VALIDATION, Part.TEST)
        )
        sizes = {"validation": len(self._validation)} if self._validates else {}
        if not warm:
            first = split.through(Part.TRAINING if self._validates else Part.VALIDATION)
            lesson = lesson_from(first, settings)
            sizes = {"training": len(lesson.steps)} | sizes
        for part, size in (sizes | {"test": len(self._test)}).items():
            if not size:
                raise DataError(self._too_little(part))
        if not warm:
            self._settings = dataclasses.replace(settings, tower=lesson.filled_in())

    def until_test(self, journal: Journal) -> tuple[Stage, RankerVerdict, Cases]:
        """The first part of `run`: the model that is to be tested, and its cases."""
        self._towers = Towers(self._split, self._settings, self._validation, journal, self._warm)
        verdict = self._warm.verdict if self._warm else self._validated(journal)
        stage = self._towers.through(Part.VALIDATION, "retrieval_for_test")
        cases = affordable(self._test, stage.log, _FOR_TEST, self._settings.tower.seed)
        return stage, verdict, cases

    def run(self, journal: Journal) -> Model:
        test, verdict, tested = self._through_test(journal)
        stage = tested[0] if tested else self._towers.through(Part.TEST, "retrieval_for_export")
        settings = self._towers.settings
        # Saving copies the tower's tables, so it comes before the ranker's and the index.
        if journal.run_dir:
            saved.save(journal.run_dir, stage, verdict, settings)
        second = tested[1] if tested else _second_stage(verdict, stage, journal)
        with journal.timed("index"):
            give_back(stage.log)
            index = stage.index(settings.index, for_export=True)

        metrics: dict[str, Any] = {
            "run_id": journal.run_id,
            "test": {"split": self._split_name(), **test},
            "ranker": verdict.report,
            "towers": self._towers.report,
            "warm_start": self._warm and self._warm.report,
            "index": index.description,
            "data": {"dropped": dict(self._split.log.dropped), **self._split.summary()},
            "devices": training_devices(),
            "settings": settings.flat() | verdict.learnt.get("settings", {}),
            "seconds": journal.seconds,
        }
        journal.show(lambda board: _show_results(board, stage, metrics))
        return Model(stage, stage.scorer(index, second), metrics)

    def _through_test(
        self, journal: Journal
    ) -> tuple[dict[str, Any], RankerVerdict, tuple[Stage, SecondStage | None] | None]:
        """The test's figures, the ranker to export, and the tested model if that is the last.

        Any other is let go with this call. `del` would not do: TensorFlow, in looking at its
        callers, makes Python keep a copy of their variables.
        """
        stage, verdict, cases = self.until_test(journal)
        second = _second_stage(verdict, stage, journal)
        test = journal.once("test", lambda: self._tested(stage, second, cases))
        if self._gate:
            with journal.timed("gate"):
                self._gate.compare(stage, second)
        if self._test_is_given:
            return test, verdict, (stage, second)
        if second and verdict.wants_more_lists and not self._warm:
            verdict = self._after_test(verdict, stage, second, journal)
        return test, verdict, None

    def _validated(self, journal: Journal) -> RankerVerdict:
        """Settles the number of epochs, and the ranker."""
        if self._validates:
            stage = self._towers.through(Part.TRAINING, "retrieval")
        if self._settings.ranker.ranker == "none":
            return RankerVerdict.left_out("")

        def judged() -> dict[str, Any]:
            progress = journal.progress("ranker")
            return judge_ranker(stage, self._validation, self._settings, progress).record()

        return RankerVerdict.from_record(journal.once("ranker", judged))

    def _after_test(
        self, verdict: RankerVerdict, stage: Stage, second: SecondStage, journal: Journal
    ) -> RankerVerdict:
        """The ranker that is exported has learnt from the test cases too, as the tower will."""

        def trained() -> dict[str, Any]:
            progress = journal.progress("ranker_for_export")
            return trained_further(stage, second, self._test, self._settings, progress)

        return dataclasses.replace(verdict, learnt=journal.once("ranker_for_export", trained))

    def _tested(self, stage: Stage, second: SecondStage | None, cases: Cases) -> dict[str, Any]:
        index = stage.index(self._settings.index, for_export=False)
        return score_test(
            stage,
            stage.scorer(index, second),
            cases,
            Baselines(self._settings, self._split, self._validation),
            Baskets.among(cases.log, self._split.part == Part.TEST, self._settings.split.goal),
        )

    def _split_name(self) -> str:
        if self._test_is_given:
            return "given test events"
        return {"time": "time split", "last_item": "leave-one-out"}[self._settings.split.split]

    def _too_little(self, part: str) -> str:
        log, split = self._split.log, self._settings.split
        if part == "test" and self._test_is_given:
            return f"No {split.goal} in --test_events follows a view; give whole sequences."
        if self._warm:
            return self._warm.too_little()
        other = "last_item" if split.split == "time" else "time"
        return (
            f"Too little data to split: of {len(log):,} events in {len(log.sequence_ids):,} "
            f"sequences, no {split.goal} in the {part} part follows a view; give a longer log, "
            f"check the user, session and time columns, or try --split={other}."
        )


def _second_stage(verdict: RankerVerdict, stage: Stage, journal: Journal) -> SecondStage | None:
    with journal.timed("statistics"):
        give_back(stage.log)
        return verdict.second_stage(stage)


def _show_results(board: Board, stage: Stage, metrics: dict[str, Any]) -> None:
    board.results(metrics["settings"], metrics["test"])
    vectors, popular = stage.retriever.vectors.whole(), stage.retriever.popular.whole()
    board.embeddings(viewed(vectors), viewed(popular), stage.catalogue)
