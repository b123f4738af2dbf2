"""Starting from an earlier run: its settings, and which of today's events are new to it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tfseqrec.data.attributes import catalogue_of
from tfseqrec.data.log import EventLog
from tfseqrec.data.news import after_the_last, found_in, trained_on
from tfseqrec.data.splits import Part, Split, tested_among
from tfseqrec.errors import DataError, SettingsError
from tfseqrec.settings import flag_text
from tfseqrec.workflow.saved import SavedRun
from tfseqrec.workflow.settings import FitSettings

# A log with fewer known events than this is another log, or holds nothing to replay.
_LEAST_KNOWN = 0.1
# Without times, a new repeat looks old once the earlier visit has left a sliding window.
_KNOWN_BY_CHANCE, _KNOWN_IF_SLIDING = 0.02, 0.5
_AFRESH = "train afresh, without --warm_start"


def inherited(run: SavedRun, given: Mapping[str, Any]) -> dict[str, Any]:
    """The `given` settings, on top of those that make `run`'s model what it is."""
    old = run.settings
    fixed = vars(old.tower) | vars(old.ranker) | vars(old.clusters) | {"goal": old.split.goal}
    del fixed["epochs"]
    # Left open, `content` is on, and any other setting is off.
    meant = fixed | {"content": old.tower.reads_content}
    for field in (field for part in vars(old).values() for field in part.declared()):
        name = field.name
        if name not in fixed or given.get(name) is None:
            continue
        if (field.checked(given[name]) or None) != (meant[name] or None):
            raise SettingsError(
                f"--{name}={flag_text(given[name])} contradicts --warm_start, whose model has "
                f"--{name}={flag_text(meant[name])}; drop it, or {_AFRESH}."
            )
    return {"split": old.split.split, **old.index.defaults_for(given), **given, **fixed}


class WarmStart:
    """Cuts the log so that only events which `run` has not trained on are tested.

    Args:
        cut: As for a fresh run. Only given test events stay where they are.

    Attributes:
        split: The old events are its training part, and the new ones its other two.
        is_new: `[events]` of `split.log`.
        learnt: `run`'s tower.
        verdict: `run`'s ranker.
        report: For metrics.json.
    """

    def __init__(
        self, run: SavedRun, cut: Split, settings: FitSettings, test_is_given: bool
    ) -> None:
        self.learnt, self.verdict, self._folder = run.learnt, run.verdict, run.folder
        log, is_test = cut.log, (cut.part == Part.TEST) & test_is_given
        self._check_alike(log, run.log)
        known = found_in(log, run.log)
        self._check_overlap(known[~is_test])
        if test_is_given:
            self._check_unseen(log, is_test, run.log)
        self.is_new = after_the_last(log, known & ~is_test)
        if not (new := int(np.sum(self.is_new & ~is_test))):
            raise DataError(
                f"No event is new since the run in {run.folder}; wait for more, or publish it "
                "with today's items through tfseqrec.export."
            )
        self._tests_a_share = settings.split.split == "time" and not test_is_given
        if not test_is_given:
            is_test = tested_among(log, self.is_new, settings.split)
        self.split = Split(log, self.is_new.astype(np.int8) + is_test)
        self.report = {
            "run_id": run.metrics.get("run_id"),
            "new_events": new,
            "in_a_row": (run.metrics.get("warm_start") or {}).get("in_a_row", 0) + 1,
        }

    def too_little(self) -> str:
        return (
            f"Of the {self.report['new_events']:,} events that are new since the run in "
            f"{self._folder}, none can be tested; wait for more"
            f"{', or raise --test_share' * self._tests_a_share}."
        )

    def _check_alike(self, log: EventLog, old: EventLog) -> None:
        differences = {"time column": log.timed != old.timed}
        if (before := self.verdict.catalogue) is not None:
            now = catalogue_of(log)
            differences["item attributes"] = any(
                getattr(now, kind).keys() != getattr(before, kind).keys()
                for kind in ("labels", "numbers")
            )
            differences["order events"] = bool(old.order_events and not log.order_events)
        # Without it, sold items would come back and those with no event would leave.
        differences["items file"] = old.items is not None and log.items is None
        for what in filter(differences.__getitem__, differences):
            raise DataError(
                f"The log differs in its {what} from that of the run in {self._folder}; read it "
                f"with the same flags and --items, or {_AFRESH}."
            )

    def _check_overlap(self, known: np.ndarray) -> None:
        if known.mean() < _LEAST_KNOWN:
            raise DataError(
                f"The run in {self._folder} knows only {known.sum():,} of these {len(known):,} "
                f"events; give --events the older ones too, as it read them, or {_AFRESH}."
            )

    def _check_unseen(self, log: EventLog, is_test: np.ndarray, old: EventLog) -> None:
        known, tested = trained_on(log, is_test, old), is_test.sum()
        is_sure = log.timed or found_in(old, log).all()
        if known > (_KNOWN_BY_CHANCE if is_sure else _KNOWN_IF_SLIDING) * tested:
            raise DataError(
                f"The run in {self._folder} was trained on --test_events ({known:,} of "
                f"{tested:,}); give later ones."
            )
