"""Publishing a model only if it is not clearly worse than the live one. See docs/nightly.md."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf

from tfseqrec.data.cases import Cases
from tfseqrec.data.splits import Part, Split, tested_after
from tfseqrec.errors import TfseqrecError, first_line
from tfseqrec.evaluation.intervals import paired_interval
from tfseqrec.evaluation.metrics import DECIDING_METRIC, gains
from tfseqrec.servable.calls import MAX_K
from tfseqrec.servable.publishing import locked, version_of_run
from tfseqrec.servable.scorer import SecondStage
from tfseqrec.workflow import runs
from tfseqrec.workflow.journal import Journal
from tfseqrec.workflow.live import Live
from tfseqrec.workflow.models import Export, Model
from tfseqrec.workflow.scoring import served_ranks
from tfseqrec.workflow.settings import FitSettings
from tfseqrec.workflow.stage import Stage

_FEWEST_CASES, _FEWEST_SEQUENCES, _MOST_CASES = 100, 20, 20_000
_NO_FIGURES = {"cases": 0, "live": None, "candidate": None, "interval": None}


class _NoComparisonError(TfseqrecError):
    """Its message says why."""


class Gate:
    """Moves a fit's test cut, compares the tested model, and publishes the final one or not.

    Attributes:
        split: The cut to train on. The tested model then has every event that the live one has.
        plan: For the run's plan, so that a resumed run keeps its cut whatever is live by then.
    """

    def __init__(
        self,
        export_dir: Path,
        split: Split,
        settings: FitSettings,
        test_is_given: bool,
        run_dir: Path | None,
    ) -> None:
        self._export_dir, self.split, self._settings = export_dir, split, settings
        self._test_is_given = test_is_given
        self._compared: Live | None = None
        self._figures: dict[str, Any] = _NO_FIGURES
        self._why_not = ""
        earlier = runs.plan_in(run_dir) if run_dir else {}
        self.plan = {"test_after": earlier.get("test_after", self._later_cut())}
        if self.plan["test_after"] is not None:
            self.split = tested_after(split, self.plan["test_after"], settings.split)

    def compare(self, stage: Stage, second: SecondStage | None) -> None:
        """Takes the model that was trained on everything but the test events."""
        self._compared = live = Live.of(self._export_dir)
        if live and not self._settings.gate.force_publish:
            try:
                self._figures = self._against(live, stage, second)
            except (TfseqrecError, tf.errors.OpError) as error:
                self._why_not = first_line(error)

    def publish(self, model: Model, journal: Journal) -> None:
        """Adds `gate` to the model's metrics, and `export`, which is None if it is held back."""
        with journal.timed("export"), locked(self._export_dir):
            # An interrupted run may have got as far as publishing.
            version = version_of_run(self._export_dir, journal.run_id)
            if not (record := version and journal.kept("gate")):
                journal.keep("gate", record := self._record(model))
            if version is None and record["verdict"] == "published":
                version = model.export(self._export_dir)
        model.metrics |= {"export": version and str(version), "gate": record}

    def _record(self, model: Model) -> dict[str, Any]:
        live = Live.of(self._export_dir)
        passes, reason = self._verdict(live, model.description)
        return {
            "verdict": "published" if passes else "held_back",
            "reason": reason,
            "live_version": int(live.path.name) if live else None,
            "metric": DECIDING_METRIC,
            **self._figures,
        }

    def _later_cut(self) -> int | None:
        """The clock that the test cut has to move to, or None if it stays."""
        live = Live.of(self._export_dir)
        if not (live and live.trained_on) or self._test_is_given:
            return None
        unseen = live.unseen(self.split, test_is_given=False)
        if unseen is None or self._settings.gate.force_publish or not self._is_staler(live):
            return None
        return live.trained_on.last if _enough(self._cases(unseen)) else None

    def _verdict(self, live: Live | None, new: dict[str, Any]) -> tuple[bool, str]:
        if live is None:
            return True, "there is no live version"
        if self._settings.gate.force_publish:
            return True, "--force_publish was given"
        name, figures = f"version {live.path.name}", self._figures
        if fault := live.outdates(new):
            return False, f"older than {name}: {fault}"
        why_not = self._why_not
        if figures["cases"]:
            both = (
                f"{DECIDING_METRIC} {figures['candidate']:.4f} against {figures['live']:.4f} on "
                f"{figures['cases']:,} cases that neither has trained on (95% interval of the "
                "change {:+.4f} to {:+.4f})".format(*figures["interval"])
            )
            if figures["interval"][1] < -self._settings.gate.gate_tolerance * figures["live"]:
                return False, f"clearly worse than {name}: {both}"
        if self._compared is None or self._compared.trained_on != live.trained_on:
            why_not = "another job published it during this run"
        if not why_not:
            return True, f"not clearly worse than {name}: {both}"
        if fault := live.shows_broken(new):
            return False, f"{fault}; no comparison with {name} ({why_not})"
        return True, f"no comparison with {name} ({why_not})"

    def _against(self, live: Live, stage: Stage, second: SecondStage | None) -> dict[str, Any]:
        if live.trained_on is None:
            raise _NoComparisonError("its record cannot be read")
        unseen = live.unseen(self.split, self._test_is_given)
        if unseen is None:
            raise _NoComparisonError(
                "without times, new events are known only in a file that is appended to"
            )
        if not unseen.any():
            raise _NoComparisonError("no test event is newer than it")
        cases = self._checked(self._cases(unseen))
        if not self._test_is_given and self._is_staler(live):
            raise _NoComparisonError("it has trained on some of this run's test events")
        export, log = Export(live.path), cases.log

        # Both choose among the same items: what the live one has withdrawn is no target or rival.
        gone = _withdrawn(export, pd.unique(np.concatenate([log.item_ids, stage.log.item_ids])))
        cases = cases.take(~pd.Index(log.item_ids, object).isin(gone)[log.item[cases.at]])
        cases = self._checked(cases).sample(_MOST_CASES, self._settings.tower.seed)
        offered = ~pd.Index(stage.log.item_ids, object).isin(gone)
        index = stage.index(self._settings.index, for_export=True, available=offered)
        candidate = Model(stage, stage.scorer(index, second), {})
        # Each spends seconds on one core preparing its graph, so they do it side by side.
        with ThreadPoolExecutor() as pool:
            ranks = pool.map(served_ranks, (export, candidate), (cases, cases))
        old, new = (gains(own, DECIDING_METRIC) for own in ranks)
        return {
            "cases": len(cases),
            "live": float(old.mean()),
            "candidate": float(new.mean()),
            "interval": list(paired_interval(new - old, cases.sequence)[1:]),
        }

    def _is_staler(self, live: Live) -> bool:
        """Whether the tested model lacks events that the `live` one has."""
        assert live.trained_on
        tested = self.split.log.clock[self.split.part == Part.TEST]
        return bool(np.any(tested <= live.trained_on.last))

    def _cases(self, events: np.ndarray) -> Cases:
        return Cases.among(self.split.log, events, self._settings.split.goal)

    def _checked(self, cases: Cases) -> Cases:
        if not _enough(cases):
            sequences = len(np.unique(cases.sequence))
            raise _NoComparisonError(f"{len(cases)} new cases of {sequences} sequences are too few")
        return cases


def _enough(cases: Cases) -> bool:
    return len(cases) >= _FEWEST_CASES and len(np.unique(cases.sequence)) >= _FEWEST_SEQUENCES


def _withdrawn(export: Export, item_ids: np.ndarray) -> set[str]:
    """Those of `item_ids` that `rank` does not give back."""
    if not export.description.get("withdrawn_items"):
        return set()
    parts = [item_ids[start : start + MAX_K].tolist() for start in range(0, len(item_ids), MAX_K)]
    answers = export.rank([[] for _ in parts], parts)
    return set(item_ids).difference(*(answer.item_ids for answer in answers))
