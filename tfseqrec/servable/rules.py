"""Which items each row of a request may be given."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfseqrec.data.cases import NO_ITEM
from tfseqrec.data.catalogue import Catalogue
from tfseqrec.tensors import Table, ascending, is_among, picked, place_in


class Narrowing(NamedTuple):
    """The options that `serving_default` lacks."""

    has_allow_list: tf.Tensor  # [batch] bool
    allowed: tf.Tensor  # [batch, any] items
    filtered: tf.Tensor  # [batch, categorical attributes] bool
    labels: tf.Tensor  # [batch, any] codes; a filtered attribute must have one of them
    lowest: tf.Tensor  # [batch, numeric attributes] float64; -inf for no bound
    highest: tf.Tensor  # [batch, numeric attributes] float64; inf for no bound
    cap: tf.Tensor  # [batch] the most items with one value of `capped`; 0 for no cap
    capped: tf.Tensor  # [batch] a categorical attribute

    def by_attributes(self) -> tf.Tensor:
        """`[batch]` whether a row has a filter or a bound."""
        bounded = tf.math.is_finite(self.lowest) | tf.math.is_finite(self.highest)
        return tf.reduce_any(tf.concat([self.filtered, bounded], 1), 1)


class Rules(NamedTuple):
    k: tf.Tensor  # [batch]
    excluded: tf.Tensor  # [batch, any] items
    narrowing: Narrowing | None = None


class Attributes(tf.Module):
    """The catalogue's attributes, stored a row each so that only those asked about are read.

    Attributes:
        categorical: Names of the categorical attributes.
        numeric: Names of the numeric ones.
        terms: "name=value" for each code. No two attributes share a code.
        primary: `[items, categorical attributes]` the code of each item's first value, or -1.
    """

    def __init__(self, catalogue: Catalogue) -> None:
        super().__init__()
        self._items = len(catalogue.item_ids)
        self.categorical, self.numeric = list(catalogue.labels), list(catalogue.numbers)
        terms: list[str] = []
        slots, owners = [np.zeros((self._items, 0), np.int32)], []
        for number, (name, labels) in enumerate(catalogue.labels.items()):
            slots.append(np.where(labels.codes < 0, NO_ITEM, labels.codes + len(terms)))
            owners += [number] * labels.codes.shape[1]
            terms += [f"{name}={value}" for value in labels.values]
        self.terms = np.array(terms, object)
        codes = np.concatenate(slots, 1)
        self._owners = np.array(owners, np.int32)
        self.primary = Table(codes[:, np.unique(self._owners, return_index=True)[1]])
        self._codes = Table(codes.T.ravel())
        self._numbers = Table(np.array(list(catalogue.numbers.values()), np.float64).ravel())

    def allow(self, items: tf.Tensor, rules: Rules) -> tf.Tensor:
        """`[batch, n]` whether each of `items` `[batch, n]` is eligible, caps aside."""
        eligible = (items != NO_ITEM) & ~is_among(items, rules.excluded)
        if (asked := rules.narrowing) is None:
            return eligible
        eligible &= ~asked.has_allow_list[:, None] | is_among(items, asked.allowed)
        if self.categorical:
            eligible &= self._have_labels(items, asked)
        if self.numeric:
            eligible &= self._in_range(items, asked)
        return eligible

    def within_cap(self, items: tf.Tensor, asked: Narrowing) -> tf.Tensor:
        """`[batch, n]` false for padding, and for items past the cap when taken in this order."""
        if not self.categorical:
            return items != NO_ITEM
        cell = tf.maximum(items, 0) * len(self.categorical) + asked.capped[:, None]
        label = tf.gather(tf.reshape(self.primary.whole(), [-1]), cell)
        label = tf.where((items == NO_ITEM) | (asked.cap[:, None] == 0), NO_ITEM, label)
        # Among equal labels in sorted order, an item's place is how many came before it.
        ordered, column = ascending(label)
        before = tf.range(tf.shape(items)[1]) - place_in(ordered, ordered)
        before = picked(before, ascending(column)[1])
        return (items != NO_ITEM) & ((label == NO_ITEM) | (before < asked.cap[:, None]))

    def _have_labels(self, items: tf.Tensor, asked: Narrowing) -> tf.Tensor:
        used = _any_row(asked.filtered)
        belongs = self._owners == used[:, None]
        slots = _any_row(belongs)
        codes = self._columns(self._codes, slots, items)
        flat = tf.reshape(codes, [tf.shape(items)[0], tf.size(slots) * tf.shape(items)[1]])
        matches = tf.cast(tf.reshape(is_among(flat, asked.labels), tf.shape(codes)), tf.float32)
        has = tf.matmul(tf.cast(tf.gather(belongs, slots, axis=1), tf.float32), matches) > 0
        return tf.reduce_all(has | ~tf.gather(asked.filtered, used, axis=1)[:, :, None], 1)

    def _in_range(self, items: tf.Tensor, asked: Narrowing) -> tf.Tensor:
        bounded = (asked.lowest > -np.inf) | (asked.highest < np.inf)
        used = _any_row(bounded)
        values = self._columns(self._numbers, used, items)
        bounded, lowest, highest = (
            tf.gather(side, used, axis=1)[:, :, None]
            for side in (bounded, asked.lowest, asked.highest)
        )
        return tf.reduce_all(~bounded | ((values >= lowest) & (values <= highest)), 1)

    def _columns(self, table: Table, columns: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
        """`[batch, columns, n]` the values of `items` `[batch, n]`."""
        return table.at(columns[:, None] * self._items + tf.maximum(items, 0)[:, None])


def _any_row(marks: tf.Tensor) -> tf.Tensor:
    """The columns that some row marks."""
    return tf.cast(tf.reshape(tf.where(tf.reduce_any(marks, 0)), [-1]), tf.int32)
