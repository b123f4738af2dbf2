"""The export's signatures: raw ids and options in, raw ids out. See docs/signatures.md."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfseqrec.data.cases import NO_ITEM
from tfseqrec.data.log import EventLog
from tfseqrec.servable.calls import MAX_K, SEPARATOR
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

Tensors = dict[str, tf.Tensor]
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
        self._options = OptionReader(
            self._items,
            scorer.attributes,
            log.view_events,
            log.order_events,
            scorer.retriever.network.is_latent,
        )

    def functions(self) -> dict[str, Any]:
        """A `tf.function` for each signature, by name."""
        functions = {"serving_default": _signature(self._serving_default, ("history",), _strict)}
        for name, inputs in _INPUTS.items():
            shared = standalone(getattr(self, f"_{name}"), _specs(inputs, packed=False))
            functions[name] = _signature(shared, inputs, _strict)
            functions[f"{name}_packed"] = _signature(shared, inputs, _packed)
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
        rows = self._items(items)
        narrowing = asked.narrowing._replace(has_allow_list=listed >= 0, allowed=rows)
        k = tf.where(asked.k > 0, tf.minimum(asked.k, listed), listed)
        answer = self.scorer.rank(known, rules._replace(k=k, narrowing=narrowing), asked.seeds)
        outputs = self._outputs(answer, error)

        # Items that the model lacks follow in the caller's order, unless an option bars them.
        bounded = tf.math.is_finite(narrowing.lowest) | tf.math.is_finite(narrowing.highest)
        unfiltered = ~tf.reduce_any(tf.concat([narrowing.filtered, bounded], 1), 1, keepdims=True)
        seen = tf.where(asked.excludes_seen[:, None], history, "")
        barred = tf.concat([options, "deny=" + seen], 1)
        is_new = _is_first(tf.concat([barred, "deny=" + items], 1))[:, tf.shape(barred)[1] :]
        is_new &= (rows == NO_ITEM) & (items != "") & unfiltered
        ids = tf.concat([outputs["item_ids"], tf.where(is_new, items, "")], 1)
        scores = tf.concat([outputs["scores"], tf.fill(tf.shape(items), MASKED)], 1)
        width = tf.shape(outputs["scores"])[1]
        order = tf.math.top_k(tf.cast(ids != "", tf.int32), width).indices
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


def _is_first(strings: tf.Tensor) -> tf.Tensor:
    """`[batch, n]` whether no string before it in its row is the same."""
    _, codes = tf.unique(tf.reshape(strings, [-1]))
    codes = tf.reshape(codes, tf.shape(strings))
    ordered, column = ascending(codes)
    return picked(column, place_in(ordered, codes)) == tf.range(tf.shape(strings)[1])


def _specs(inputs: tuple[str, ...], packed: bool) -> list[tf.TensorSpec]:
    return [
        tf.TensorSpec([None] if packed or name == "item" else [None, None], tf.string, name)
        for name in inputs
    ]


def _signature(function: Callable[..., Tensors], inputs: tuple[str, ...], form: Callable) -> Any:
    specs = _specs(inputs, packed=form is _packed)

    def call(*tensors: tf.Tensor) -> Tensors:
        return form(function, dict(zip(inputs, _checked(tensors, specs), strict=True)))

    return tf.function(call, specs, autograph=False)


def _checked(tensors: tuple[tf.Tensor, ...], specs: list[tf.TensorSpec]) -> list[tf.Tensor]:
    """TF Serving does not check shapes, so the graph has to."""
    shapes = [tf.raw_ops.Shape(input=_of_any_shape(tensor)) for tensor in tensors]
    fits = [tf.size(shape) == spec.shape.rank for shape, spec in zip(shapes, specs, strict=True)]
    rows = [tf.reduce_sum(shape[:1]) for shape in shapes]
    wanted = ", ".join(f"{s.name} [batch{', any' * (s.shape.rank - 1)}]" for s in specs)
    check = _assert(
        tf.reduce_all([*fits, *(other == rows[0] for other in rows)]),
        f"The inputs must have the shapes {wanted}, with one batch size.",
    )
    with tf.control_dependencies([check]):
        return [tf.identity(tensor) for tensor in tensors]


def _of_any_shape(tensor: tf.Tensor) -> tf.Tensor:
    """Hides the declared shape, from which the check would be folded to a constant."""
    return tf.raw_ops.PlaceholderWithDefault(input=tensor, shape=None)


def _assert(holds: tf.Tensor, message: str | tf.Tensor) -> tf.Operation:
    # `tf.Assert` would add a conditional, which costs more than the check.
    return tf.raw_ops.Assert(condition=holds, data=[message])


def _strict(function: Callable[..., Tensors], inputs: Tensors) -> Tensors:
    """One bad row fails the call with INVALID_ARGUMENT."""
    outputs = dict(function(*inputs.values()))
    if (errors := outputs.pop("error", None)) is None:
        return outputs
    errors = tf.gather(errors, tf.where(errors != "")[:1, 0])
    with tf.control_dependencies([_assert(tf.size(errors) == 0, tf.strings.reduce_join(errors))]):
        return {name: tf.identity(tensor) for name, tensor in outputs.items()}


def _packed(function: Callable[..., Tensors], inputs: Tensors) -> Tensors:
    """Each list is one joined string, so no shape varies. An error stays in its own row."""
    outputs = dict(
        function(*(joined if name == "item" else _split(joined) for name, joined in inputs.items()))
    )
    if "error" in outputs:
        present = (outputs["item_ids"] != "") & (outputs["error"] == "")[:, None]
        gaps = tf.where(tf.range(tf.shape(present)[1]) > 0, SEPARATOR, "")
        scores = tf.strings.as_string(outputs["scores"], precision=9, shortest=True)
        for name, texts in (("item_ids", outputs["item_ids"]), ("scores", scores)):
            outputs[name] = tf.strings.reduce_join(tf.where(present, gaps + texts, ""), 1)
    return outputs


def _split(joined: tf.Tensor) -> tf.Tensor:
    indices, values, shape = tf.raw_ops.StringSplitV2(input=joined, sep=SEPARATOR)
    rows = tf.raw_ops.SparseToDense(
        sparse_indices=indices, output_shape=shape, sparse_values=values, default_value=""
    )
    return tf.ensure_shape(rows, [None, None])
