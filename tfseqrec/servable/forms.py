"""The two forms of a signature, plain and packed, and the limits that both enforce."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfseqrec.servable.calls import MAX_VALUES, SEPARATOR

Tensors = dict[str, tf.Tensor]
# A call's memory grows with its rows and cells, so they are checked before anything is allocated.
_MAX_CELLS = 16_000_000
_TOO_LARGE = f"A call's rows times its longest row may be at most {_MAX_CELLS}; send fewer rows."


def specs(inputs: tuple[str, ...]) -> list[tf.TensorSpec]:
    """Strings: `[batch]` for `item`, and `[batch, any]` for all others."""
    return [tf.TensorSpec([None] * (1 + (name != "item")), tf.string, name) for name in inputs]


def plain(function: Callable[..., Tensors], inputs: tuple[str, ...], most_rows: int) -> Any:
    """A `tf.function` in which one row's `error` fails the call with INVALID_ARGUMENT."""

    def call(*tensors: tf.Tensor) -> Tensors:
        outputs = dict(function(*_checked(tensors, specs(inputs), most_rows)))
        if (errors := outputs.pop("error", None)) is None:
            return outputs
        first = tf.gather(errors, tf.where(errors != "")[:1, 0])
        return _after_checking(tf.size(first) == 0, tf.strings.reduce_join(first), outputs)

    return tf.function(call, specs(inputs), autograph=False)


def packed(function: Callable[..., Tensors], inputs: tuple[str, ...], most_rows: int) -> Any:
    """One in which each list is a joined string, so no shape varies. Errors stay in their row."""
    joined_specs = [tf.TensorSpec([None], tf.string, name) for name in inputs]

    def call(*tensors: tf.Tensor) -> Tensors:
        arguments, too_long = [], False
        for name, joined in zip(inputs, _checked(tensors, joined_specs, most_rows), strict=True):
            bare = tf.strings.regex_replace(joined, SEPARATOR, "")
            too_long |= tf.strings.length(joined) - tf.strings.length(bare) >= MAX_VALUES
            arguments.append(joined if name == "item" else _split(tf.where(too_long, "", joined)))
        outputs = dict(function(*arguments))
        refusal = f"A list holds at most {MAX_VALUES} values; send the newest."
        outputs["error"] = tf.where(too_long, refusal, outputs.get("error", ""))
        if "item_ids" in outputs:
            present = (outputs["item_ids"] != "") & (outputs["error"] == "")[:, None]
            gaps = tf.where(tf.range(tf.shape(present)[1]) > 0, SEPARATOR, "")
            scores = tf.strings.as_string(outputs["scores"], precision=9, shortest=True)
            for name, texts in (("item_ids", outputs["item_ids"]), ("scores", scores)):
                outputs[name] = tf.strings.reduce_join(tf.where(present, gaps + texts, ""), 1)
        return outputs

    return tf.function(call, joined_specs, autograph=False)


def _split(joined: tf.Tensor) -> tf.Tensor:
    indices, values, shape = tf.raw_ops.StringSplitV2(input=joined, sep=SEPARATOR)
    shape = _after_checking(tf.reduce_prod(shape) <= _MAX_CELLS, _TOO_LARGE, shape)
    rows = tf.raw_ops.SparseToDense(
        sparse_indices=indices, output_shape=shape, sparse_values=values, default_value=""
    )
    return tf.ensure_shape(rows, [None, None])


def _checked(tensors: tuple[tf.Tensor, ...], declared: list[tf.TensorSpec], most_rows: int) -> Any:
    """TF Serving does not check shapes, so the graph has to."""
    # Hiding the declared shapes keeps the check from being folded to a constant.
    shapes = [tf.shape(tf.raw_ops.PlaceholderWithDefault(input=t, shape=None)) for t in tensors]
    rows = [tf.reduce_sum(shape[:1]) for shape in shapes]
    fits = [tf.size(shape) == spec.shape.rank for shape, spec in zip(shapes, declared, strict=True)]
    fits += [rows[0] <= most_rows, *(other == rows[0] for other in rows[1:])]
    wanted = ", ".join(f"{s.name} [batch{', any' * (s.shape.rank - 1)}]" for s in declared)
    message = f"The inputs must have the shapes {wanted}, and share at most {most_rows} rows."
    tensors = _after_checking(tf.reduce_all(fits), message, tensors)
    small = [tf.reduce_prod(shape) <= _MAX_CELLS for shape in shapes]
    return _after_checking(tf.reduce_all(small), _TOO_LARGE, tensors)


def _after_checking(holds: tf.Tensor, message: str | tf.Tensor, tensors: Any) -> Any:
    # `tf.Assert` would add a conditional, which costs more than the check.
    with tf.control_dependencies([tf.raw_ops.Assert(condition=holds, data=[message])]):
        return tf.nest.map_structure(tf.identity, tensors)
