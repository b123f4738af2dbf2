"""Scoring the baselines on the tower's test cases, under the tower's rule for seen items."""

import importlib
from collections.abc import Callable

import numpy as np

from tfseqrec.baselines.base import Baseline, Options
from tfseqrec.baselines.simple import item_counts, popularity, repeat_last
from tfseqrec.data.cases import NO_ITEM, Batch, Cases
from tfseqrec.data.log import EventLog
from tfseqrec.data.splits import Part, Split
from tfseqrec.evaluation.metrics import gains, ranks_of
from tfseqrec.evaluation.ranks import each_case
from tfseqrec.tensors import MASKED
from tfseqrec.workflow.settings import FitSettings

# Imported on demand, since they bring a library that other runs do not need.
_LEARNERS = {
    "item_knn": ("neighbours", "ItemNeighbours"),
    "vstan": ("neighbours", "Vstan"),
    "bpr": ("factorisation", "Bpr"),
    "als": ("factorisation", "Als"),
}
_CHOOSING_METRIC, _CHOOSING_CASES = "ndcg@20", 2000
# Enough to order items that score nothing by popularity, and too little to move any other.
_TIE_BREAK = 1e-20


class Baselines:
    """The chosen baselines. Those that have options pick them on the validation `cases`."""

    def __init__(self, settings: FitSettings, split: Split, cases: Cases) -> None:
        self._names, self._seed = settings.baselines.baselines, settings.tower.seed
        self._exclude_seen = settings.tower.seen == "exclude"
        self.options = {
            name: self._chosen(name, split, cases.sample(_CHOOSING_CASES, self._seed))
            for name in self._names
            if name in _LEARNERS
        }

    def ranks(self, log: EventLog, cases: Cases) -> dict[str, np.ndarray]:
        """By name, the ranks `[cases]` of the targets, after learning from `log`."""
        asks = {}
        if "popularity" in self._names:
            asks["popularity"] = popularity(item_counts(log), self._exclude_seen)
        for name, options in self.options.items():
            asks[name] = self._ranks(_learner(name)(log, self._seed), options, log)
        ranks = each_case(
            cases, log.item_ids, lambda batch: {name: ask(batch) for name, ask in asks.items()}
        )
        if "repeat_last" in self._names:
            # It learns nothing, so it can offer an item that `log` lacks.
            ranks["repeat_last"] = each_case(cases, cases.log.item_ids, repeat_last)
        return {name: ranks[name] for name in self._names}

    def _chosen(self, name: str, split: Split, cases: Cases) -> Options:
        """Improves one option after another."""
        learner = _learner(name)
        options = {option: values[0] for option, values in learner.choices}
        if not len(cases):
            return options
        log = split.through(Part.TRAINING)
        baseline = learner(log, self._seed)

        def score(options: Options) -> float:
            ranks = each_case(cases, log.item_ids, self._ranks(baseline, options, log))
            return float(gains(ranks, _CHOOSING_METRIC).mean())

        best = score(options)
        for option, values in learner.choices:
            for value in values[1:]:
                if (found := score(options | {option: value})) > best:
                    best, options[option] = found, value
        return options

    def _ranks(
        self, baseline: Baseline, options: Options, log: EventLog
    ) -> Callable[[Batch], np.ndarray]:
        by_popularity = (_TIE_BREAK * item_counts(log)).astype(np.float32)

        def ranks(batch: Batch) -> np.ndarray:
            scores = baseline.scores(batch.views, options) + by_popularity
            if self._exclude_seen:
                seen = np.concatenate([batch.views, batch.orders], 1)
                scores[np.nonzero(seen != NO_ITEM)[0], seen[seen != NO_ITEM]] = MASKED
            return ranks_of(scores, batch.targets)

        return ranks


def _learner(name: str) -> type[Baseline]:
    module, learner = _LEARNERS[name]
    return getattr(importlib.import_module(f"tfseqrec.baselines.{module}"), learner)
