"""Small operations on rows of item numbers, where -1 is padding."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from tfseqrec.data.cases import NO_ITEM

MASKED = -1e9


class Table(tf.Module):
    """An array that a SavedModel keeps among its variables and not in its graph."""

    def __init__(self, values: np.ndarray | tf.Tensor) -> None:
        super().__init__()
        self.variable = tf.Variable(values, trainable=False)
        self.shape = tuple(self.variable.shape)

    def assign(self, values: tf.Tensor) -> None:
        self.variable.assign(values)

    def whole(self) -> tf.Tensor:
        return tf.convert_to_tensor(self.variable)

    def at(self, rows: tf.Tensor) -> tf.Tensor:
        """The given rows, with row 0 standing in for padding."""
        # Gathering from the variable itself would make every later `whole` copy all of it.
        return tf.gather(self.whole(), tf.maximum(rows, 0))


def viewed(values: tf.Tensor) -> np.ndarray:
    """A read-only array of `values`, without the copy that `numpy()` makes."""
    return np.asarray(memoryview(values))


def standalone(function: Callable[..., Any], input_signature: Any = None) -> Any:
    """A `tf.function` that TensorFlow runs as a graph of its own instead of inlining it."""
    return tf.function(
        function, input_signature, autograph=False, experimental_attributes={"_noinline": True}
    )


def fitted(values: tf.Tensor, width: int | tf.Tensor, fill: object = NO_ITEM) -> tf.Tensor:
    """`[batch, any]` values cut, or filled up, to `[batch, width]`."""
    result = tf.pad(values, [[0, 0], [0, width]], constant_values=fill)[:, :width]
    result.set_shape([None, width if isinstance(width, int) else None])
    return result


def product(a: tf.Tensor, b: tf.Tensor, dtype: tf.DType, **transposes: bool) -> tf.Tensor:
    """A float32 matmul whose arithmetic is done in `dtype`."""
    return tf.cast(tf.matmul(tf.cast(a, dtype), tf.cast(b, dtype), **transposes), tf.float32)


def softmax(logits: tf.Tensor) -> tf.Tensor:
    """Grappler logs an error for every Softmax op whose batch size it does not know."""
    return tf.exp(tf.nn.log_softmax(logits))


def silu(values: tf.Tensor) -> tf.Tensor:
    """`tf.nn.silu` has a custom gradient, which an export would have to carry."""
    return values * tf.sigmoid(values)


def count(marks: tf.Tensor) -> tf.Tensor:
    """How many are true along the last axis."""
    return tf.reduce_sum(tf.cast(marks, tf.int32), -1)


def picked(values: tf.Tensor, columns: tf.Tensor) -> tf.Tensor:
    """Each row's own `columns`: `[batch, any]` and `[batch, n]` give `[batch, n]`."""
    return tf.gather(values, columns, batch_dims=1)


def cells(columns: tf.Tensor) -> tf.Tensor:
    """`[batch, n, 2]` indices for each row's own `columns`. Column 0 stands in for padding."""
    rows = tf.broadcast_to(tf.range(tf.shape(columns)[0])[:, None], tf.shape(columns))
    return tf.stack([rows, tf.maximum(columns, 0)], -1)


def added(scores: tf.Tensor, columns: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    """`scores` with `values` `[batch, n]` added at `columns` `[batch, n]`, padding aside."""
    values = tf.where(columns == NO_ITEM, 0.0, values)
    return tf.tensor_scatter_nd_add(scores, cells(columns), values)


def newest_first(items: tf.Tensor) -> tf.Tensor:
    """`[batch, any]` items, oldest first with padding anywhere, reversed with padding last."""
    width = tf.shape(items)[1]
    places = tf.where(items == NO_ITEM, -1, tf.range(width))
    return picked(items, tf.math.top_k(places, width).indices)


def ascending(items: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Each row sorted, and the columns that its values came from. Equal values keep their order."""
    top = tf.math.top_k(-items, tf.shape(items)[1])
    return -top.values, top.indices


def place_in(ordered: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
    """`tf.searchsorted` by rows, without the ten ops that it spends on reshaping."""
    return tf.raw_ops.LowerBound(sorted_inputs=ordered, values=items)


def occurrences(items: tf.Tensor, ordered: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Where each of `items` `[batch, n]` starts in its row of `ordered`, and how many there are."""
    first = place_in(ordered, items)
    return first, tf.raw_ops.UpperBound(sorted_inputs=ordered, values=items) - first


def is_among(items: tf.Tensor, others: tf.Tensor) -> tf.Tensor:
    """Whether each of `items` `[batch, n]` is in its row of `others` `[batch, any]`."""
    return (occurrences(items, ascending(others)[0])[1] > 0) & (items != NO_ITEM)
