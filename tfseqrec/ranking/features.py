"""The ranker's inputs. Training, evaluation and the export all compute them with these ops."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfseqrec.data.cases import NO_ITEM
from tfseqrec.ranking.behaviour import COUNT_AND_REPEATS, PRIOR_EVENTS, Behaviour
from tfseqrec.ranking.linear import LinearModels
from tfseqrec.ranking.settings import Group
from tfseqrec.ranking.visits import habits, length, visits
from tfseqrec.retrieval.query import latest_visits
from tfseqrec.retrieval.settings import RECENT
from tfseqrec.tensors import MASKED, Table, fitted, is_among, softmax

# How many of the newest views and orders are averaged (Kerschbaumer 2018, section 5.2.2).
VIEWS = 29
ORDERS = 10
# How far back visits to a candidate are counted.
_VISITS = 500
# Shares are multiplied by this before log1p, so that small ones still differ.
_PER_SHARE = 300


class Lists(NamedTuple):
    """Histories, newest first, and their candidates, best first. Padding is -1."""

    views: tf.Tensor  # [batch, any]
    orders: tf.Tensor  # [batch, any]
    items: tf.Tensor  # [batch, candidates]
    scores: tf.Tensor  # [batch, candidates] the tower's; MASKED for padding


class RankerInputs(NamedTuple):
    features: tf.Tensor  # [batch, candidates, features]
    prior: tf.Tensor  # [batch, candidates] the tower's log-probability within the list
    items: tf.Tensor  # [batch, candidates]
    views: tf.Tensor  # [batch, VIEWS], for their content
    orders: tf.Tensor  # [batch, ORDERS], for their content
    is_new: tf.Tensor  # [batch, candidates] bool, the item has no event


# The groups that some features belong to, and the features: each broadcasts to
# `[batch, candidates]`, or has one more axis that holds several.
_Features = Iterator[tuple[set[str], list[tf.Tensor]]]


class Featurizer(tf.Module):
    """Turns `Lists` into `RankerInputs`.

    Args:
        behaviour: Counts from the log that the tower was trained on.
        vectors: `[items, dimensions]` the tower's unit vectors.
        content: `[items, dimensions]` from the items' attributes; there may be no dimension.
        labels: `[items, attributes]` codes that no two attributes share, or -1.
        groups: Features that need any other group are left out.
        linear: The models of those groups that have any.
    """

    def __init__(
        self,
        behaviour: Behaviour,
        vectors: Table,
        content: Table,
        labels: Table,
        groups: Sequence[Group],
        linear: Mapping[str, LinearModels],
    ) -> None:
        super().__init__()
        self.behaviour, self.content, self._linear = behaviour, content, dict(linear)
        self._vectors, self._labels, self.groups = vectors, labels, tuple(groups)

    def __call__(self, lists: Lists) -> tuple[RankerInputs, list[set[str]]]:
        """The inputs, and the groups of each feature."""
        shape, columns, groups = tf.shape(lists.items), [], []
        for needs, features in self._all(lists):
            for feature in features if needs.issubset(self.groups) else ():
                several = feature if feature.shape.rank == 3 else feature[:, :, None]
                columns.append(tf.broadcast_to(several, [shape[0], shape[1], several.shape[2]]))
                groups += [needs] * several.shape[2]
        stacked = tf.concat([tf.zeros([shape[0], shape[1], 0]), *columns], 2)
        stacked.set_shape([None, None, len(groups)])
        views, orders = fitted(lists.views, VIEWS), fitted(lists.orders, ORDERS)
        is_new = (self.behaviour.events.at(lists.items) == 0) & (lists.items != NO_ITEM)
        return RankerInputs(stacked, _prior(lists), lists.items, views, orders, is_new), groups

    def width(self) -> int:
        """How many features a candidate has."""
        item = tf.zeros([1, 1], tf.int32)
        return len(self(Lists(item, item, item, tf.zeros([1, 1])))[1])

    def _all(self, lists: Lists) -> _Features:
        # Stored rankers know features by their order, so a new one needs a group of its own.
        recent = latest_visits(fitted(lists.views, RECENT))
        views, orders = lists.views[:, :_VISITS], lists.orders[:, :_VISITS]
        last_orders = fitted(lists.orders, ORDERS)
        prior = _prior(lists)
        place = tf.math.log1p(tf.cast(tf.range(tf.shape(prior)[1]), tf.float32))[None]
        yield {"tower"}, [prior, place, prior[:, :1], tf.maximum(lists.scores, -30.0)]
        yield {"visits"}, [*visits(lists.items, views), tf.math.log1p(length(recent))]
        yield {"visits", "orders"}, visits(lists.items, orders)
        covisits, trends = self._covisits(lists.items, recent)
        yield {"covisits"}, [covisits]
        profile = self.behaviour.profile
        of_last = profile.at(recent[:, :1])[:, :, COUNT_AND_REPEATS]
        yield {"popularity"}, [profile.at(lists.items), of_last]
        vectors = self._vectors.at(lists.items)
        yield {"similarity"}, _similarities(vectors, self._vectors, recent)
        yield {"similarity", "orders"}, _similarities(vectors, self._vectors, last_orders)
        last_views = fitted(lists.views, VIEWS)
        yield from self._matches(lists.items, last_views, last_orders)
        yield {"trends"}, [trends]
        of_items = [self.behaviour.habits.at(items) for items in (lists.items, recent[:, :1])]
        yield {"habits"}, [*habits(lists.items, last_views), *of_items]
        is_seen = tf.cast(is_among(lists.items, recent), tf.float32)
        leaders = _leaders(lists.scores, is_seen, vectors)
        yield {"list"}, [tf.matmul(vectors, leaders, transpose_b=True), *_doubt(lists, is_seen)]
        yield {"surroundings"}, self._surroundings(lists.items, vectors, recent, leaders[:, 1:2])
        if models := self._linear.get("linear"):
            yield {"linear"}, [models.scores(lists.views, lists.items)]
        if models := self._linear.get("spans"):
            yield {"spans"}, [tf.asinh(models.scores(lists.views, lists.items))]

    def _covisits(self, items: tf.Tensor, recent: tf.Tensor) -> list[tf.Tensor]:
        """`[batch, candidates, several]` from the counts, and the same from the trends."""
        source, cell, counts, trends = self.behaviour.links(recent, items)
        lag = tf.cast(source % RECENT, tf.float32)[:, None]
        from_events, to_events = (
            self.behaviour.events.at(tf.gather(tf.reshape(side, [-1]), at))[:, None] + PRIOR_EVENTS
            for side, at in ((recent, source), (items, cell))
        )
        shares, trends = counts * (_PER_SHARE / from_events), trends * _PER_SHARE
        cosine = counts[:, 3:] * tf.math.rsqrt(from_events * to_events)
        of_counts = [
            tf.where(lag == 0, tf.concat([counts, shares[:, :2]], 1), 0.0),
            shares[:, 1:] / (1 + lag),
            _PER_SHARE * cosine * tf.math.rsqrt(1 + lag),
            tf.ones_like(lag),
        ]
        of_trends = [tf.where(lag == 0, trends, 0.0), trends[:, 1:] / (1 + lag)]
        widths = [sum(term.shape[1] for term in terms) for terms in (of_counts, of_trends)]
        terms = tf.concat(of_counts + of_trends, 1)
        sums = tf.math.log1p(tf.math.unsorted_segment_sum(terms, cell, tf.size(items)))
        shape = tf.shape(items)
        return tf.split(tf.reshape(sums, [shape[0], shape[1], sum(widths)]), widths, 2)

    def _surroundings(
        self, items: tf.Tensor, vectors: tf.Tensor, recent: tf.Tensor, leaders: tf.Tensor
    ) -> list[tf.Tensor]:
        """Cosines among the candidate, its surroundings, and those of the last and recent items."""
        own, past = (
            tf.cast(self.behaviour.surroundings.at(side), tf.float32) for side in (items, recent)
        )
        lag = np.arange(RECENT)
        weights = np.array([lag == 0, (1 + lag) ** -0.5], np.float32)
        means = (weights * tf.cast(recent != NO_ITEM, tf.float32)[:, None]) @ past
        means = tf.nn.l2_normalize(means, 2)
        return [
            tf.matmul(own, tf.concat([means, leaders], 1), transpose_b=True),
            tf.matmul(vectors, means, transpose_b=True),
            tf.reduce_sum(own * vectors, 2),
        ]

    def _matches(self, items: tf.Tensor, views: tf.Tensor, orders: tf.Tensor) -> _Features:
        """How well a candidate's attributes agree with the last view, recent views and orders."""
        past, weights = averaging(views, orders)
        agreements = []
        if self.content.shape[1]:
            own = tf.cast(self.content.at(items), tf.float32)
            means = tf.nn.l2_normalize(mean_content(self.content, views, orders), 2)
            scale = tf.math.rsqrt(tf.reduce_sum(tf.square(own), 2, keepdims=True) + 1e-6)
            agreements.append((tf.matmul(own, means, transpose_b=True) * scale)[:, :, None])
        if attributes := self._labels.shape[1]:
            rows, width = tf.shape(items)[0], tf.shape(items)[1]
            own, had = self._labels.at(items), tf.transpose(self._labels.at(past), [0, 2, 1])
            same = tf.where(own == NO_ITEM, -2, own)[:, :, :, None] == had[:, None]
            same = tf.reshape(tf.cast(same, tf.float32), [rows, width * attributes, VIEWS + ORDERS])
            shares = tf.sqrt(tf.matmul(same, weights, transpose_b=True))
            agreements.append(tf.reshape(shares, [rows, width, attributes, 3]))
        if agreements:
            last, of_views, of_orders = tf.unstack(tf.concat(agreements, 2), axis=3)
            yield {"matches"}, [last, of_views]
            yield {"matches", "orders"}, [of_orders]


def averaging(views: tf.Tensor, orders: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Views and orders side by side `[batch, n]`, and three sets of weights `[batch, 3, n]`.

    They average the last view, the views, and the orders, and are zero where there is none.
    """
    past, column = tf.concat([views, orders], 1), np.arange(views.shape[1] + orders.shape[1])
    belongs = np.array([column == 0, column < views.shape[1], column >= views.shape[1]], np.float32)
    counted = tf.cast(past != NO_ITEM, tf.float32)[:, None] * belongs
    return past, counted / tf.maximum(tf.reduce_sum(counted, 2, keepdims=True), 1.0)


def mean_content(content: Table, views: tf.Tensor, orders: tf.Tensor) -> tf.Tensor:
    """`[batch, 3, dimensions]` the three means that `averaging` describes."""
    past, weights = averaging(views, orders)
    return weights @ tf.cast(content.at(past), tf.float32)


def _prior(lists: Lists) -> tf.Tensor:
    return tf.where(lists.scores > MASKED, tf.nn.log_softmax(lists.scores), 0.0)


def _similarities(vectors: tf.Tensor, table: Table, past: tf.Tensor) -> list[tf.Tensor]:
    """Cosines of `vectors` `[batch, candidates, dimensions]` with the items `past` `[batch, n]`."""
    known = table.at(past) * tf.cast(past != NO_ITEM, tf.float32)[:, :, None]
    cosines = tf.matmul(vectors, known, transpose_b=True)
    closest = tf.reduce_max(tf.where(cosines < 0.999, cosines, 0.0), 2)
    return [cosines[:, :, :2], closest, tf.reduce_sum(cosines, 2) / tf.maximum(length(past), 1.0)]


def _leaders(scores: tf.Tensor, is_seen: tf.Tensor, vectors: tf.Tensor) -> tf.Tensor:
    """`[batch, 3, dimensions]` unit means of a list's `vectors`: by the tower's probability, the
    same without recent items, and plain.
    """
    # Recent items stay above padding, for a list that has no others.
    logits = [scores, scores - 1e4 * is_seen, tf.where(scores > MASKED, 0.0, MASKED)]
    return tf.nn.l2_normalize(softmax(tf.stack(logits, 1)) @ vectors, 2)


def _doubt(lists: Lists, is_seen: tf.Tensor) -> list[tf.Tensor]:
    """`[batch, 1]` the entropy of the tower's list, and the chance that it gives to a return."""
    chances = softmax(lists.scores)
    return [tf.reduce_sum(chances * part, 1, keepdims=True) for part in (-_prior(lists), is_seen)]
