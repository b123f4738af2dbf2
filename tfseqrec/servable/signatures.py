"""The export's signatures: raw ids and options in, raw ids out. See docs/signatures.md."""

from typing import Any

import tensorflow as tf

from tfseqrec.data.cases import NO_ITEM
from tfseqrec.data.log import EventLog
from tfseqrec.data.stock import withdrawn_strangers
from tfseqrec.servable.calls import MAX_K
from tfseqrec.servable.forms import Tensors, packed, plain, specs
from tfseqrec.servable.lookup import Lookup
from tfseqrec.servable.options import Asked, OptionReader
from tfseqrec.servable.rules import Rules
from tfseqrec.servable.scorer import DEFAULT_K, Answer, History, Scorer
from tfseqrec.tensors import (
    MASKED,
    ascending,
    count,
    fitted,
    newest_first,
    picked,
    place_in,
    standalone,
)

# The inputs of each signature that has a packed twin. `item` is `[batch]`; all others are
# `[batch, any]`.
_INPUTS = {
    "recommend": ("history", "options"),
    "rank": ("history", "items", "options"),
    "similar": ("item", "options"),
    "embed": ("history",),
}


class Signatures(tf.Module):
    """Wraps a `Scorer` that was trained on `log`."""

    def __init__(self, scorer: Scorer, log: EventLog) -> None:
        super().__init__()
        self.scorer = scorer
        self._items = Lookup(log.item_ids)
        strangers = withdrawn_strangers(log)
        self._withdrawn = Lookup(strangers) if len(strangers) else None
        self._options = OptionReader(
            self._items,
            scorer.attributes,
            log.view_events,
            log.order_events,
            scorer.retriever.network.is_latent,
        )

    def functions(self) -> dict[str, Any]:
        """A `tf.function` for each signature, by name."""
        rows = self.scorer.index.most_rows
        functions = {"serving_default": plain(self._serving_default, ("history",), rows)}
        for name, inputs in _INPUTS.items():
            # Twins share one graph, which a server then has to optimize only once.
            shared = standalone(getattr(self, f"_{name}"), specs(inputs))
            functions[name] = plain(shared, inputs, rows)
            functions[f"{name}_packed"] = packed(shared, inputs, rows)
        return functions

    def _serving_default(self, history: tf.Tensor) -> Tensors:
        views = newest_first(self._items(history))
        known = History(views, views[:, :0])
        best = self.scorer.recommend(known, self.scorer.default_rules(known)).best
        return {
            "item_ids": self._items.words_at(fitted(best.items, DEFAULT_K)),
            "scores": fitted(best.scores, DEFAULT_K, MASKED),
        }

    def _recommend(self, history: tf.Tensor, options: tf.Tensor) -> Tensors:
        asked = self._options(options, history)
        known = self._history(history, asked)
        rules = _rules(asked, tf.concat(known, 1), self.scorer.retriever.excludes_seen)
        return self._outputs(self.scorer.recommend(known, rules, asked.seeds), asked.error)

    def _similar(self, item: tf.Tensor, options: tf.Tensor) -> Tensors:
        asked = self._options(options, item[:, None])
        rules = _rules(asked, asked.orders, excludes_seen=False)
        error = asked.error
        if asked.seeds is not None:
            error = tf.where(asked.seeds >= 0, "Only a history can take a sample_seed.", error)
        return self._outputs(self.scorer.similar(self._items(item), rules), error)

    def _rank(self, history: tf.Tensor, items: tf.Tensor, options: tf.Tensor) -> Tensors:
        asked = self._options(options, history)
        known = self._history(history, asked)
        listed = count(items != "")
        error = tf.where(listed > MAX_K, f"Rank at most {MAX_K} items in a row.", asked.error)
        error = tf.where(asked.narrowing.has_allow_list, "The items are the allow list.", error)
        rules = _rules(asked, tf.concat(known, 1), excludes_seen=False)
        # One overlong row must not make the whole batch as wide as itself.
        listed, width = tf.where(listed > MAX_K, 0, listed), tf.minimum(tf.shape(items)[1], MAX_K)
        items = tf.where(listed[:, None] > 0, picked(items, _filled_first(items, width)), "")
        rows = self._items(items)
        narrowing = asked.narrowing._replace(has_allow_list=listed >= 0, allowed=rows)
        k = tf.where(asked.k > 0, tf.minimum(asked.k, listed), listed)
        answer = self.scorer.rank(known, rules._replace(k=k, narrowing=narrowing), asked.seeds)
        outputs = self._outputs(answer, error)

        # Items that the model lacks follow in the caller's order, unless an option bars them.
        unfiltered = ~narrowing.by_attributes()[:, None]
        seen = tf.where(asked.excludes_seen[:, None], tf.concat([history, asked.order_ids], 1), "")
        barred = tf.concat([asked.denied_ids, seen], 1)
        is_new = _is_first(tf.concat([barred, items], 1))[:, tf.shape(barred)[1] :]
        is_new &= (rows == NO_ITEM) & (items != "") & unfiltered
        if self._withdrawn is not None:
            is_new &= self._withdrawn(items) == NO_ITEM
        ids = tf.concat([outputs["item_ids"], tf.where(is_new, items, "")], 1)
        scores = tf.concat([outputs["scores"], tf.fill(tf.shape(items), MASKED)], 1)
        width = tf.shape(outputs["scores"])[1]
        order = _filled_first(ids, width)
        ids = tf.where(tf.range(width) < k[:, None], picked(ids, order), "")
        return outputs | {"item_ids": ids, "scores": picked(scores, order)}

    def _embed(self, history: tf.Tensor) -> Tensors:
        views = fitted(newest_first(self._items(history)), tf.shape(history)[1] + 1)
        retriever, known = self.scorer.retriever, views[:, :1] != NO_ITEM
        return {
            "history_embedding": tf.where(known, retriever.taste(views).vector, 0.0),
            "item_embedding": tf.where(known, retriever.vectors.at(views[:, 0]), 0.0),
        }

    def _history(self, history: tf.Tensor, asked: Asked) -> History:
        items = self._items(history)
        orders = tf.concat([asked.orders, tf.where(asked.is_order, items, NO_ITEM)], 1)
        return History(newest_first(tf.where(asked.is_order, NO_ITEM, items)), newest_first(orders))

    def _outputs(self, answer: Answer, error: tf.Tensor) -> Tensors:
        latent = {} if answer.uncertainty is None else {"uncertainty": answer.uncertainty}
        return latent | {
            "item_ids": self._items.words_at(answer.best.items),
            "scores": answer.best.scores,
            "source": tf.where(answer.is_cold, "popular", "model"),
            "error": error,
        }


def _rules(asked: Asked, seen: tf.Tensor, excludes_seen: bool) -> Rules:
    excludes = ~asked.allows_seen if excludes_seen else asked.excludes_seen
    excluded = tf.concat([asked.denied, tf.where(excludes[:, None], seen, NO_ITEM)], 1)
    return Rules(tf.where(asked.k > 0, asked.k, DEFAULT_K), excluded, asked.narrowing)


def _filled_first(strings: tf.Tensor, width: tf.Tensor) -> tf.Tensor:
    """`[batch, width]` each row's columns in order, those with an empty string last."""
    return tf.math.top_k(tf.cast(strings != "", tf.int32), width).indices


def _is_first(strings: tf.Tensor) -> tf.Tensor:
    """`[batch, n]` whether no string before it in its row is the same."""
    _, codes = tf.unique(tf.reshape(strings, [-1]))
    codes = tf.reshape(codes, tf.shape(strings))
    ordered, column = ascending(codes)
    return picked(column, place_in(ordered, codes)) == tf.range(tf.shape(strings)[1])
