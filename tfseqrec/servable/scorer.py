"""The one scoring path. Evaluation, the Python API, batch jobs and the server all run it."""

from typing import NamedTuple

import tensorflow as tf

from tfseqrec.data.cases import NO_ITEM
from tfseqrec.ranking.features import Featurizer, Lists
from tfseqrec.ranking.ranker import Ranker
from tfseqrec.ranking.settings import RankerSettings
from tfseqrec.retrieval.query import latest_visits
from tfseqrec.retrieval.retriever import Retriever, Taste
from tfseqrec.retrieval.settings import RECENT
from tfseqrec.servable.candidates import Candidates, Scored, Wanted
from tfseqrec.servable.index import Index
from tfseqrec.servable.rules import Attributes, Rules
from tfseqrec.tensors import MASKED, fitted

DEFAULT_K = 20


class History(NamedTuple):
    """Items, newest first and filled up with -1."""

    views: tf.Tensor  # [batch, any]
    orders: tf.Tensor  # [batch, any]


class Answer(NamedTuple):
    best: Scored  # [batch, the largest k]
    is_cold: tf.Tensor  # [batch] answered with popular items
    uncertainty: tf.Tensor | None = None  # [batch]; ReLaVaR only


class SecondStage(NamedTuple):
    settings: RankerSettings
    featurizer: Featurizer
    ranker: Ranker | None  # None while its training lists are being made


class Scorer(tf.Module):
    """Tower, index and ranker, on item numbers."""

    def __init__(
        self,
        retriever: Retriever,
        index: Index,
        attributes: Attributes,
        second: SecondStage | None = None,
    ) -> None:
        super().__init__()
        self.retriever, self.index, self.attributes = retriever, index, attributes
        self.second = second
        self._candidates = Candidates(retriever, index, attributes)
        self.stock = self._candidates.stock
        self._size = second.settings.candidates if second else 0

    def with_index(self, index: Index) -> "Scorer":
        return Scorer(self.retriever, index, self.attributes, self.second)

    def default_rules(self, history: History, k: int = DEFAULT_K) -> Rules:
        seen = tf.concat(history, 1)
        excluded = seen if self.retriever.excludes_seen else seen[:, :0]
        return Rules(tf.fill(tf.shape(seen)[:1], k), excluded)

    def lists(self, history: History) -> Lists:
        """What the ranker is given under the default rules."""
        wanted = self._wanted(history, self.default_rules(history))
        return self._head(history, self._candidates.search(wanted, self._size))

    def recommend(self, history: History, rules: Rules, seeds: tf.Tensor | None = None) -> Answer:
        """`seeds` are those of `Retriever.taste`."""
        wanted = self._wanted(history, rules, seeds)
        found = self._candidates.search(wanted, self._size)
        return self._answer(self._ranked(history, wanted.taste, found), wanted)

    def rank(self, history: History, rules: Rules, seeds: tf.Tensor | None = None) -> Answer:
        """As `recommend`, for rules that all have an allow list, which spares the search."""
        assert rules.narrowing is not None
        wanted = self._wanted(history, rules, seeds)
        width = tf.shape(rules.narrowing.allowed)[1]
        found, _ = self._candidates.among(rules.narrowing.allowed, wanted, self._size, width)
        return self._answer(self._ranked(history, wanted.taste, found), wanted)

    def similar(self, items: tf.Tensor, rules: Rules) -> Answer:
        """The nearest other items to each of `items` `[batch]`, by cosine."""
        rules = rules._replace(excluded=tf.concat([rules.excluded, items[:, None]], 1))
        wanted = Wanted(self.retriever.likeness(items), rules, items[:, None][:, :0])
        return self._answer(self._candidates.search(wanted, 0), wanted)

    def _wanted(self, history: History, rules: Rules, seeds: tf.Tensor | None = None) -> Wanted:
        guests = history.views[:, :0]
        if self.second and self.second.settings.neighbour_candidates:
            recent = latest_visits(fitted(history.views, RECENT))
            behaviour = self.second.featurizer.behaviour
            guests = behaviour.neighbours(recent, self.second.settings.neighbour_candidates)
        return Wanted(self.retriever.taste(history.views, seeds), rules, guests)

    def _head(self, history: History, found: Scored) -> Lists:
        return Lists(*history, found.items[:, : self._size], found.scores[:, : self._size])

    def _ranked(self, history: History, taste: Taste, found: Scored) -> Scored:
        if self.second is None:
            return found
        assert self.second.ranker is not None
        lists = self._head(history, found)
        inputs, _ = self.second.featurizer(lists)
        scores = tf.where(taste.is_cold[:, None], lists.scores, self.second.ranker(inputs))
        # The tail keeps the tower's order and gaps, below everything that was ranked.
        tail = Scored(found.items[:, self._size :], found.scores[:, self._size :])
        lowest = tf.reduce_min(tf.where(scores > MASKED, scores, -MASKED), 1, keepdims=True)
        shift = tf.minimum(lowest - 1e-3 - tf.reduce_max(tail.scores, 1, keepdims=True), 0.0)
        tail = tail._replace(scores=tf.maximum(tail.scores + shift, MASKED))
        return Scored(lists.items, scores).followed_by(tail)

    def _answer(self, found: Scored, wanted: Wanted) -> Answer:
        rules = wanted.rules
        if rules.narrowing is not None:
            found = found.best(tf.shape(found.items)[1])
            found = found.only(self.attributes.within_cap(found.items, rules.narrowing))
        width = tf.maximum(tf.reduce_max(rules.k), 0)
        best = found.best(width)
        keep = (tf.range(width) < rules.k[:, None]) & (best.items != NO_ITEM)
        return Answer(best.only(keep), wanted.taste.is_cold, wanted.taste.uncertainty)
