"""The ranker's inputs. Training, evaluation and the export all compute them with these ops."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfseqrec.data.cases import NO_ITEM
from tfseqrec.ranking.behaviour import Behaviour
from tfseqrec.ranking.settings import Group
from tfseqrec.retrieval.query import RECENT, latest_visits
from tfseqrec.tensors import MASKED, Table, ascending, count, fitted, occurrences, picked

# How many of the newest views and orders are averaged (Kerschbaumer 2018, section 5.2.2).
VIEWS = 29
ORDERS = 10
# How far back visits to a candidate are counted.
_VISITS = 500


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
    """

    def __init__(
        self,
        behaviour: Behaviour,
        vectors: Table,
        content: Table,
        labels: Table,
        groups: Sequence[Group],
    ) -> None:
        super().__init__()
        self.behaviour, self.content = behaviour, content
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
        recent = latest_visits(fitted(lists.views, RECENT))
        views, orders = lists.views[:, :_VISITS], lists.orders[:, :_VISITS]
        last_orders = fitted(lists.orders, ORDERS)
        prior = _prior(lists)
        place = tf.math.log1p(tf.cast(tf.range(tf.shape(prior)[1]), tf.float32))[None]
        yield {"tower"}, [prior, place, prior[:, :1], tf.maximum(lists.scores, -30.0)]
        yield {"visits"}, [*_visits(lists.items, views), _log_length(recent)]
        yield {"visits", "orders"}, _visits(lists.items, orders)
        yield {"covisits"}, self._covisits(lists.items, recent)
        profile = self.behaviour.profile
        yield {"popularity"}, [profile.at(lists.items), profile.at(recent[:, :1])[:, :, ::6]]
        yield from self._similarities(lists.items, recent, last_orders)
        yield from self._matches(lists.items, fitted(lists.views, VIEWS), last_orders)

    def _covisits(self, items: tf.Tensor, recent: tf.Tensor) -> list[tf.Tensor]:
        source, cell, counts = self.behaviour.links(recent, items)
        lag = tf.cast(source % RECENT, tf.float32)[:, None]
        from_events, to_events = (
            self.behaviour.events.at(tf.gather(tf.reshape(side, [-1]), at))[:, None] + 3
            for side, at in ((recent, source), (items, cell))
        )
        shares = counts / from_events
        cosine = counts[:, 3:] * tf.math.rsqrt(from_events * to_events)
        terms = [
            tf.where(lag == 0, tf.concat([counts, 300 * shares[:, :2]], 1), 0.0),
            300 * shares[:, 1:] / (1 + lag),
            300 * cosine * tf.math.rsqrt(1 + lag),
            tf.ones_like(lag),
        ]
        sums = tf.math.unsorted_segment_sum(tf.concat(terms, 1), cell, tf.size(items))
        return [tf.reshape(tf.math.log1p(sums), [tf.shape(items)[0], tf.shape(items)[1], 11])]

    def _similarities(self, items: tf.Tensor, recent: tf.Tensor, orders: tf.Tensor) -> _Features:
        vectors = self._vectors.at(items)
        for groups, past in (({"similarity"}, recent), ({"similarity", "orders"}, orders)):
            known = self._vectors.at(past) * tf.cast(past != NO_ITEM, tf.float32)[:, :, None]
            cosines = tf.matmul(vectors, known, transpose_b=True)
            closest = tf.reduce_max(tf.where(cosines < 0.999, cosines, 0.0), 2)
            mean = tf.reduce_sum(cosines, 2) / tf.maximum(_length(past), 1.0)
            yield groups, [cosines[:, :, :2], closest, mean]

    def _matches(self, items: tf.Tensor, views: tf.Tensor, orders: tf.Tensor) -> _Features:
        """How well a candidate's attributes agree with the last view, recent views and orders."""
        past, weights = averaging(views, orders)
        agreements = []
        if self.content.shape[1]:
            own = tf.cast(self.content.at(items), tf.float32)
            means = tf.nn.l2_normalize(mean_content(self.content, views, orders), 2)
            length = tf.math.rsqrt(tf.reduce_sum(tf.square(own), 2, keepdims=True) + 1e-6)
            agreements.append((tf.matmul(own, means, transpose_b=True) * length)[:, :, None])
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


def _visits(items: tf.Tensor, past: tf.Tensor) -> list[tf.Tensor]:
    """How often and how lately each item is in `past`, and how long that is."""
    ordered, lags = ascending(
        tf.pad(past, [[0, 0], [0, 1]], constant_values=np.iinfo(np.int32).max)
    )
    first, times = occurrences(items, ordered)
    times = tf.where(items == NO_ITEM, 0, times)
    lately = tf.where(times > 0, tf.math.rsqrt(1 + tf.cast(picked(lags, first), tf.float32)), 0.0)
    return [tf.math.log1p(tf.cast(times, tf.float32)), lately, _log_length(past)]


def _length(past: tf.Tensor) -> tf.Tensor:
    return tf.cast(count(past != NO_ITEM), tf.float32)[:, None]


def _log_length(past: tf.Tensor) -> tf.Tensor:
    return tf.math.log1p(_length(past))
