"""What a tower is taught from a log: its items, or their clusters."""

import dataclasses
import functools
from collections.abc import Callable

import numpy as np

from tfseqrec.baselines.simple import item_counts, recent_popularity
from tfseqrec.data.cases import Cases
from tfseqrec.data.clusters import Clusters
from tfseqrec.data.log import EventLog
from tfseqrec.data.packing import Steps
from tfseqrec.data.terms import with_terms
from tfseqrec.evaluation.metrics import gains
from tfseqrec.evaluation.ranks import tower_ranks
from tfseqrec.retrieval.retriever import Retriever
from tfseqrec.retrieval.settings import TowerSettings
from tfseqrec.retrieval.tower import Tower
from tfseqrec.servable.clusters import ClusterIndex, ClusterRetriever
from tfseqrec.servable.index import Index
from tfseqrec.servable.settings import IndexSettings
from tfseqrec.servable.stock import Stock
from tfseqrec.workflow.learnt import Learnt
from tfseqrec.workflow.settings import FitSettings
from tfseqrec.workflow.stage import Stage


def stopping_score(ranks: np.ndarray) -> float:
    return float(gains(ranks, "ndcg@100").mean())


def lesson_from(log: EventLog, settings: FitSettings, words: np.ndarray | None = None) -> "Lesson":
    """`words` are the terms to use, if not those that the log suggests."""
    if attributes := settings.clusters.cluster_by:
        return _ClusterLesson(Clusters.of(log, attributes), settings)
    return Lesson(log, settings, words)


class Lesson:
    """The items of `log`, one by one.

    Attributes:
        log: Its `item_ids` are what the trained model can answer with.
    """

    _of_item: np.ndarray | None = None

    def __init__(
        self, log: EventLog, settings: FitSettings, words: np.ndarray | None = None
    ) -> None:
        self._settings = settings.tower
        self.log, self._terms = (
            with_terms(log, words) if self._settings.reads_content else (log, None)
        )
        self._taught, self._goal, self._counts = log, settings.split.goal, item_counts(self.log)

    @functools.cached_property
    def steps(self) -> Steps:
        """What the tower trains on."""
        return Steps.of(self._taught, self._goal)

    def filled_in(self) -> TowerSettings:
        return self._settings.filled_in(self.steps)

    def recalled(self, learnt: Learnt) -> Stage:
        """The tower that has `learnt`, on this lesson's items, with no training."""
        return self.stage(self.new_tower(learnt))

    def new_tower(self, start: Learnt | None = None) -> Tower:
        if start is None:
            return Tower(self._counts, self._settings, self._terms)
        settings = self._settings
        if settings.kl_annealing_steps:  # It starts where annealing has ended.
            settings = dataclasses.replace(settings, kl_annealing_steps=0)
        tower = Tower(self._counts, settings, self._terms)
        start.hand_to(tower, self.log.item_ids, self._of_item, self._counts > 0)
        return tower

    def validation(self, cases: Cases) -> Callable[[Tower], float]:
        ranks = self.ranks_in_training(cases)
        return lambda tower: stopping_score(ranks(tower))

    def ranks_in_training(self, cases: Cases) -> Callable[[Tower], np.ndarray]:
        """A function that ranks the targets `[cases]` under a tower's present weights."""

        @functools.cache
        def traced(tower: Tower) -> tuple[Retriever, Callable[[Cases], np.ndarray]]:
            retriever = self._retriever(tower)
            return retriever, tower_ranks(retriever, self.log.item_ids)

        def ranks(tower: Tower) -> np.ndarray:
            retriever, ranks_of_cases = traced(tower)
            own = retriever.of_clusters if isinstance(retriever, ClusterRetriever) else retriever
            own.vectors.assign(tower.item_vectors())
            return ranks_of_cases(cases)

        return ranks

    def _retriever(self, tower: Tower) -> Retriever:
        return Retriever(tower, recent_popularity(self.log))

    def stage(self, tower: Tower) -> Stage:
        return Stage(self.log, tower)


class _ClusterLesson(Lesson):
    _of_item: np.ndarray

    def __init__(self, clusters: Clusters, settings: FitSettings) -> None:
        super().__init__(clusters.as_items(), settings)
        self.log, self._of_item = clusters.log, clusters.of_item
        self._item_steps, self._seen = Steps.of(self.log, settings.split.goal), settings.tower.seen
        # People return to a cluster even where they never return to an item.
        self._settings = dataclasses.replace(self._settings, seen="allow")

    def filled_in(self) -> TowerSettings:
        of_items = dataclasses.replace(self._settings, seen=self._seen).filled_in(self._item_steps)
        return dataclasses.replace(super().filled_in(), seen=of_items.seen)

    def _retriever(self, tower: Tower) -> ClusterRetriever:
        popularity = recent_popularity(self.log)
        # One more event of average weight each gives items without any a chance.
        popularity += popularity.sum() / len(self.log)
        steps = self._item_steps if self._seen == "allow" else None
        return ClusterRetriever(tower, popularity, self._of_item, steps)

    def stage(self, tower: Tower) -> Stage:
        stage = _ClusterStage(self.log, tower, self._retriever(tower))
        stage.cluster_of_item = self._of_item
        return stage


class _ClusterStage(Stage):
    def _index_of(self, stock: Stock, settings: IndexSettings, for_export: bool) -> Index:
        settings.check_for_clusters()
        assert isinstance(self.retriever, ClusterRetriever)
        return ClusterIndex(self.retriever, stock)
