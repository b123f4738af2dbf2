"""Reading a request's options, strings such as "k=5" and "price<=30", inside the graph."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfseqrec.data.cases import NO_ITEM
from tfseqrec.retrieval.latent import UNSEEDED
from tfseqrec.servable.calls import MAX_K
from tfseqrec.servable.lookup import Lookup
from tfseqrec.servable.rules import Attributes, Narrowing
from tfseqrec.tensors import count, fitted, newest_first

_WORDS = ["", "k=", "seen=", "deny=", "allow=", "order=", "event_type="]
_BLANK, _K, _SEEN, _DENY, _ALLOW, _ORDER, _EVENT_TYPE = range(len(_WORDS))
_LARGEST_SEED = 2**31 - 2
_NUMBER = r"[-+]?(\d{1,30}\.?\d{0,30}|\.\d{1,30})([eE][-+]?\d{1,2})?"


class Asked(NamedTuple):
    """Each row's options. A row with an `error` holds harmless values."""

    k: tf.Tensor  # [batch], 0 if not given
    allows_seen: tf.Tensor  # [batch] bool; both are false if not given
    excludes_seen: tf.Tensor  # [batch] bool
    denied: tf.Tensor  # [batch, any] items
    orders: tf.Tensor  # [batch, any] items, oldest first
    denied_ids: tf.Tensor  # [batch, any] the same two as strings, unknown items among them
    order_ids: tf.Tensor  # [batch, any]
    is_order: tf.Tensor  # [batch, history] bool, from the event types
    narrowing: Narrowing
    error: tf.Tensor  # [batch] one line, or ""
    seeds: tf.Tensor | None = None  # [batch], -1 if not given; None if the model cannot sample


class OptionReader(tf.Module):
    """Knows which keys, attribute values and event types there are."""

    def __init__(
        self,
        items: Lookup,
        attributes: Attributes,
        view_events: Sequence[str],
        order_events: Sequence[str],
        takes_seed: bool = False,
    ) -> None:
        super().__init__()
        self._items, self._labels = items, Lookup(attributes.terms, any_case=True)
        self._types, self._view_types = (
            Lookup([*view_events, *order_events], any_case=True),
            len(view_events),
        )
        self._type_names = ", ".join([*view_events, *order_events]) or "none"
        keys, self._first = list(_WORDS), {}
        for form, names in (
            ("{}=", attributes.categorical),
            ("max_per_{}=", attributes.categorical),
            ("{}>=", attributes.numeric),
            ("{}<=", attributes.numeric),
        ):
            self._first[form] = (len(keys), len(names))
            keys += [form.format(name) for name in names]
        self._seed_kind = len(keys) if takes_seed else None
        keys += ["sample_seed="] * takes_seed
        self._keys, self._key_names = Lookup(keys, any_case=True), " ".join(keys[1:])

    def __call__(self, terms: tf.Tensor, history: tf.Tensor) -> Asked:
        """`terms` and the `history` that they go with are `[batch, any]` strings."""
        terms = tf.pad(terms, [[0, 0], [0, 1]], constant_values="")
        key = tf.strings.regex_replace(terms, "(?s)=.*", "=")
        length = tf.strings.length(key)
        value = tf.strings.substr(terms, length, tf.strings.length(terms) - length)
        kind, item = self._keys(key), self._items(value)
        is_number = tf.strings.regex_full_match(value, _NUMBER)
        number = tf.strings.to_number(tf.where(is_number, value, "0"), tf.float64)
        is_count = (number == tf.round(number)) & (number >= 1) & (number <= MAX_K)
        whole = tf.cast(tf.where(is_count, number, 0), tf.int32)

        labelled, capped, at_least, at_most = (
            kind[:, :, None] == np.arange(first, first + size, dtype=np.int32)
            for first, size in self._first.values()
        )
        is_k, is_seen, is_allow = kind == _K, kind == _SEEN, kind == _ALLOW
        is_cap, is_bound = tf.reduce_any(capped, 2), tf.reduce_any(at_least | at_most, 2)
        allows, excludes = is_seen & (value == "allow"), is_seen & (value == "exclude")
        narrowing = Narrowing(
            has_allow_list=tf.reduce_any(is_allow, 1),
            allowed=tf.where(is_allow, item, NO_ITEM),
            filtered=tf.reduce_any(labelled, 1),
            labels=self._labels(terms),
            lowest=tf.reduce_max(tf.where(at_least, number[:, :, None], -np.inf), 1),
            highest=tf.reduce_min(tf.where(at_most, number[:, :, None], np.inf), 1),
            cap=tf.reduce_max(tf.where(is_cap, whole, 0), 1),
            capped=tf.reduce_max(tf.where(is_cap, kind - self._first["max_per_{}="][0], 0), 1),
        )
        is_type = kind == _EVENT_TYPE
        event_type = tf.where(is_type, self._types(value), NO_ITEM)
        miscounted = count(is_type) != count(history != "")
        once = tf.stack([is_k, is_seen, is_cap], 1)
        faults = {
            f"has no known key; use {self._key_names}": kind == NO_ITEM,
            f"needs a whole number from 1 to {MAX_K}": (is_k | is_cap) & ~is_count,
            "needs a number": is_bound & ~is_number,
            "must be seen=allow or seen=exclude": is_seen & ~allows & ~excludes,
            f"names no event type of the log ({self._type_names})": is_type & (event_type < 0),
            "must be given once for each item of the history": is_type & miscounted[:, None],
            "clashes with another; give one k, one seen and one cap": tf.reduce_any(
                once & (count(once) > 1)[:, :, None], 1
            ),
        }
        seeds = None
        if self._seed_kind is not None:
            seeds, fault = _seeds(kind == self._seed_kind, is_number, number)
            faults[f"needs a whole number from 0 to {_LARGEST_SEED}, given once"] = fault
        return Asked(
            k=tf.reduce_max(tf.where(is_k, whole, 0), 1),
            allows_seen=tf.reduce_any(allows, 1),
            excludes_seen=tf.reduce_any(excludes, 1),
            denied=tf.where(kind == _DENY, item, NO_ITEM),
            orders=tf.where(kind == _ORDER, item, NO_ITEM),
            denied_ids=tf.where(kind == _DENY, value, ""),
            order_ids=tf.where(kind == _ORDER, value, ""),
            is_order=_aligned(event_type, history != "") >= self._view_types,
            narrowing=narrowing,
            error=_first_fault(terms, faults),
            seeds=seeds,
        )


def _seeds(
    is_seed: tf.Tensor, is_number: tf.Tensor, number: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Each row's seed `[batch]`, and which terms `[batch, any]` are faulty seeds."""
    fits = is_number & (number == tf.round(number)) & (number >= 0) & (number <= _LARGEST_SEED)
    fits &= (count(is_seed) == 1)[:, None]
    seeds = tf.cast(tf.where(is_seed & fits, number, UNSEEDED), tf.int32)
    return tf.reduce_max(seeds, 1), is_seed & ~fits


def _aligned(values: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    """Deals each row's `values` other than -1 out to the `places` that it marks, in order."""
    newer = tf.cumsum(tf.cast(places, tf.int32), 1, exclusive=True, reverse=True)
    return tf.gather(fitted(newest_first(values), tf.shape(places)[1] + 1), newer, batch_dims=1)


def _first_fault(terms: tf.Tensor, faults: dict[str, tf.Tensor]) -> tf.Tensor:
    marks = tf.concat(list(faults.values()), 1)
    first, width = tf.argmax(marks, 1, tf.int32), tf.shape(terms)[1]
    term = tf.strings.substr(tf.gather(terms, first % width, batch_dims=1), 0, 80)
    # A status message has to be valid UTF-8.
    term = tf.strings.unicode_transcode(term, "UTF-8", "UTF-8")
    message = tf.strings.join(["The option <", term, "> ", tf.gather(list(faults), first // width)])
    return tf.where(tf.reduce_any(marks, 1), message + ".", "")
