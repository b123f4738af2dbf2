"""The live version of an export folder, and what it can be compared on."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from tfseqrec.data.extent import Extent, ends_of
from tfseqrec.data.splits import Part, Split
from tfseqrec.errors import ExportError
from tfseqrec.evaluation.metrics import DECIDING_METRIC
from tfseqrec.servable.publishing import newest_version, read_description
from tfseqrec.servable.scorer import DEFAULT_K

# With no cases in common, only a fall to below this share says that a retrain is broken.
_COLLAPSE = 0.5


@dataclasses.dataclass(frozen=True)
class Live:
    """The newest version, which a server answers with.

    Attributes:
        description: As recorded at export.
        trained_on: None if that cannot be read.
    """

    path: Path
    description: dict[str, Any]
    trained_on: Extent | None

    @classmethod
    def of(cls, export_dir: Path) -> "Live | None":
        try:
            path = newest_version(export_dir)
        except ExportError:
            return None
        try:
            description = read_description(path)
            return cls(path, description, Extent(**description["trained_on"]))
        except (ExportError, OSError, KeyError, TypeError):
            return cls(path, {}, None)

    def unseen(self, split: Split, test_is_given: bool) -> np.ndarray | None:
        """`[events]` the test events that it has not trained on, or None if nothing tells."""
        log, is_test, own = split.log, split.part == Part.TEST, self.trained_on
        if own is None:
            return None
        have_times = own.timed and log.timed
        if test_is_given and (not have_times or own.begins(log, ~is_test)):
            return is_test
        if have_times or own.begins(log, np.ones(len(log), bool)):
            _, last = ends_of(log)
            return is_test & (log.clock > own.last) & (log.clock <= last)
        return None

    def outdates(self, new: dict[str, Any]) -> str:
        """Why the model described by `new` is too old to replace it, or ""."""
        old, own = self.trained_on, Extent(**new["trained_on"])
        if old and old.timed and own.timed and own.last < old.nearly_last:
            return f"the log ends at {own.moment()}, and its own went on to {old.moment()}"
        return ""

    def shows_broken(self, new: dict[str, Any]) -> str:
        """What its record shows to be wrong with the model described by `new`, or ""."""
        if self.trained_on is None:
            return ""
        events, before = new["trained_on"]["events"], self.trained_on.events
        if events < _COLLAPSE * before:
            return f"the log has shrunk from {before:,} events to {events:,}"
        old, own = self.description.get("test"), new["test"]
        if not old:
            return ""
        is_alike = (old["goal"], old["split"]) == (own["goal"], own["split"])
        has_collapsed = is_alike and own["high"] < _COLLAPSE * old["low"]
        is_chance = own["low"] <= _chance(new["items"]) and own["high"] < old["low"]
        if has_collapsed or (is_chance and old["low"] > _chance(self.description["items"])):
            fall = f"test {DECIDING_METRIC} has fallen from {old['mean']:.4f} to {own['mean']:.4f}"
            return fall + ", which is no better than chance" * is_chance
        return ""


def _chance(items: int) -> float:
    """The reciprocal rank that a random list earns."""
    return float(np.sum(1 / np.arange(1, min(items, DEFAULT_K) + 1)) / items)
