"""A tower with everything else that follows from the events it was trained on."""

import functools

import numpy as np

from tfseqrec.baselines.simple import recent_popularity
from tfseqrec.data.attributes import catalogue_of
from tfseqrec.data.cases import Cases
from tfseqrec.data.catalogue import Catalogue
from tfseqrec.data.content import content_vectors
from tfseqrec.data.log import EventLog
from tfseqrec.data.stock import NOTHING_AVAILABLE
from tfseqrec.errors import DataError, ExportError
from tfseqrec.evaluation.ranks import each_case
from tfseqrec.ranking.behaviour import Behaviour
from tfseqrec.ranking.features import Featurizer
from tfseqrec.ranking.linear import linear_models
from tfseqrec.ranking.settings import RankerSettings
from tfseqrec.retrieval.retriever import Retriever
from tfseqrec.retrieval.tower import Tower
from tfseqrec.servable.index import ExactIndex, Index, ScannIndex, StockIndex, index_kind
from tfseqrec.servable.rules import Attributes
from tfseqrec.servable.scorer import Scorer, SecondStage
from tfseqrec.servable.settings import IndexSettings
from tfseqrec.servable.stock import Stock
from tfseqrec.tensors import Table, viewed
from tfseqrec.workflow.learnt import Learnt

_TUNING_QUERIES = 1000
# Held-out cases are searched exactly, so that results repeat, until that gets too slow.
_EXACT_UP_TO = 200_000


class Stage:
    cluster_of_item: np.ndarray | None = None

    def __init__(self, log: EventLog, tower: Tower, retriever: Retriever | None = None) -> None:
        self.log, self.tower = log, tower
        self.retriever = retriever or Retriever(tower, recent_popularity(log))
        self.catalogue = catalogue_of(log)
        self.attributes = Attributes(self.catalogue)
        self._scann: dict[float, Index] = {}

    def learnt(self) -> Learnt:
        return Learnt.of(self.tower, self.log.item_ids, self.cluster_of_item)

    def featurizer(self, settings: RankerSettings, content_axes: Catalogue) -> Featurizer:
        """`content_axes` is the catalogue that the ranker was, or will be, trained with."""
        # The ranker knows attributes by place, and a later file may have its columns in any order.
        places = [self.attributes.categorical.index(name) for name in content_axes.labels]
        # The largest table is made first, since it is held twice for a moment.
        content = Table(content_vectors(self.catalogue, content_axes))
        return Featurizer(
            Behaviour(self.log, viewed(self.retriever.vectors.whole())),
            self.retriever.vectors,
            content,
            Table(viewed(self.attributes.primary.whole())[:, places]),
            settings.inputs_given(has_orders=bool(self.log.order_events)),
            linear_models(self.log, settings.ranker_inputs),
        )

    def scorer(self, index: Index, second: SecondStage | None = None) -> Scorer:
        return Scorer(self.retriever, index, self.attributes, second)

    def index(
        self, settings: IndexSettings, for_export: bool, available: np.ndarray | None = None
    ) -> Index:
        """Of the items that `available` `[items]` marks: by default today's stock for an export,
        and every item for held-out events, which happened before today.
        """
        if available is None and for_export:
            available = self.catalogue.available
        stock = Stock(self.retriever, available)
        if not stock.count:
            raise DataError(NOTHING_AVAILABLE)
        index = self._index_of(stock, settings, for_export)
        return index if stock.is_whole else StockIndex(index, stock)

    def _index_of(self, stock: Stock, settings: IndexSettings, for_export: bool) -> Index:
        vectors, recall = stock.rows_of(self.retriever.vectors), settings.index_recall
        may_approximate = for_export or stock.count > _EXACT_UP_TO
        if not may_approximate or index_kind(settings.index, stock.count) == "exact":
            return ExactIndex(vectors)
        if stock.is_whole and recall in self._scann:
            return self._scann[recall]
        try:
            index = ScannIndex(vectors, self._queries, recall)
        except ExportError:
            if settings.index == "scann":
                raise
            return ExactIndex(vectors)
        if stock.is_whole:
            self._scann[recall] = index
        return index

    @functools.cached_property
    def _queries(self) -> np.ndarray:
        """`[queries, dimensions]` after histories drawn from the log."""
        after_a_view = np.flatnonzero((self.log.position > 0) & np.roll(~self.log.is_order, 1))
        drawn = Cases(self.log, np.random.default_rng(0).choice(after_a_view, _TUNING_QUERIES))
        width = self.retriever.network.history_length
        return each_case(
            drawn, self.log.item_ids, lambda batch: self.retriever.taste(batch.views).vector, width
        )
