"""Features of where a candidate stands in the history itself. Histories are newest first."""

import numpy as np
import tensorflow as tf

from tfseqrec.data.cases import NO_ITEM
from tfseqrec.tensors import ascending, count, occurrences, picked

_EXACT_LAGS = 4


def visits(items: tf.Tensor, past: tf.Tensor) -> list[tf.Tensor]:
    """How often and how lately each of `items` is in `past` `[batch, any]`, and how long it is."""
    ordered, lags = ascending(
        tf.pad(past, [[0, 0], [0, 1]], constant_values=np.iinfo(np.int32).max)
    )
    first, times = occurrences(items, ordered)
    times = tf.where(items == NO_ITEM, 0, times)
    lately = tf.where(times > 0, tf.math.rsqrt(1 + tf.cast(picked(lags, first), tf.float32)), 0.0)
    return [tf.math.log1p(tf.cast(times, tf.float32)), lately, tf.math.log1p(length(past))]


def habits(items: tf.Tensor, views: tf.Tensor) -> list[tf.Tensor]:
    """How this visitor returns to items, which a tower that sees only vectors can hardly tell.

    Args:
        items: `[batch, candidates]`.
        views: `[batch, window]`.

    Returns:
        `[batch, candidates, 7]` whether the candidate is each of the last four views, and how
        often it came right after the last item, right before it, and twice running.
        `[batch, 1, 6]` whether each of the last two views repeats the one before, and the last
        the one before that; how often the last item was viewed; and the shares of views that
        repeat the one before, and that are distinct.
    """
    window = views.shape[1]
    is_view = tf.cast(views != NO_ITEM, tf.float32)
    same = tf.cast(views[:, :, None] == views[:, None], tf.float32) * is_view[:, None]
    is_last = same[:, 0]
    twice = tf.reduce_sum(same * np.eye(window, k=1, dtype=np.float32), 2)
    after, before = (is_last @ np.eye(window, k=side, dtype=np.float32) for side in (-1, 1))
    at = tf.cast(items[:, :, None] == views[:, None], tf.float32)
    times = tf.math.log1p(tf.matmul(at, tf.stack([after, before, twice], 1), transpose_b=True))
    distinct = tf.math.divide_no_nan(is_view, tf.reduce_sum(same, 2))
    shares = tf.reduce_sum(tf.stack([twice, distinct], 1), 2) / tf.maximum(length(views), 1.0)
    last_times = tf.math.log1p(tf.reduce_sum(is_last, 1, keepdims=True))
    own = tf.concat([twice[:, :2], is_last[:, 2:3], last_times, shares], 1)
    return [tf.concat([at[:, :, :_EXACT_LAGS], times], 2), own[:, None]]


def length(past: tf.Tensor) -> tf.Tensor:
    """`[batch, 1]` how many items each row has."""
    return tf.cast(count(past != NO_ITEM), tf.float32)[:, None]
