"""Operations on a packed stream, where `position` `[steps]` says where each sequence starts."""

import math

import tensorflow as tf


def earlier(values: tf.Tensor, position: tf.Tensor, lag: int) -> tf.Tensor:
    """`values` `[steps, width]` as they were `lag` steps before; zero before a sequence's start."""
    if lag == 0:
        return values
    if lag >= values.shape[0]:
        return tf.zeros_like(values)
    shifted = tf.pad(values[:-lag], [[lag, 0], [0, 0]])
    return tf.where(position[:, None] >= lag, shifted, tf.zeros([], values.dtype))


def trailing(codes: tf.Tensor, position: tf.Tensor, count: int) -> tf.Tensor:
    """`[steps, count]` each step's code and those before it; -1 before a sequence's start."""
    lags = tf.range(count)
    steps = tf.maximum(tf.range(codes.shape[0])[:, None] - lags, 0)
    return tf.where(position[:, None] >= lags, tf.gather(codes, steps), -1)


def first_visits(column: tf.Tensor, position: tf.Tensor, columns: int) -> tf.Tensor:
    """`[steps, columns]` the step at which each step's sequence first meets each column.

    `column` `[steps]` is the column that each step meets, or -1. "Never" is a very late step.
    """
    sequence = tf.cumsum(tf.cast(position == 0, tf.int32)) - 1
    cell = tf.where(column >= 0, sequence * columns + column, -1)
    steps = tf.cast(tf.range(tf.size(column)), tf.int16)
    first = tf.math.unsorted_segment_min(steps, cell, (sequence[-1] + 1) * columns)
    return tf.gather(tf.reshape(first, [-1, columns]), sequence)


class Noise:
    """Random numbers for one training step, from an integer hash that XLA fuses away.

    On a CPU, TensorFlow's generators cost more than the convolutions. Without a seed, as at
    inference, nothing is dropped or added.
    """

    def __init__(self, seed: tf.Tensor | None = None) -> None:
        self._seed = seed
        self._masks = 0

    def drop(self, values: tf.Tensor, rate: float) -> tf.Tensor:
        if self._seed is None or not rate:
            return values
        keep = self._bits(values) >= tf.constant(int(rate * 2**32), tf.uint32)
        return tf.where(keep, values / (1 - rate), 0.0)

    def normal(self, like: tf.Tensor) -> tf.Tensor:
        """Standard normal values in the shape of `like`."""
        return tf.zeros_like(like) if self._seed is None else normal_from(self._bits(like))

    def _bits(self, like: tf.Tensor) -> tf.Tensor:
        self._masks += 1
        key = scrambled(scrambled(tf.cast(self._seed, tf.uint32)) + self._masks)
        cells = tf.reshape(tf.cast(tf.range(tf.size(like)), tf.uint32), tf.shape(like))
        return scrambled(cells + key)


def normal_from(bits: tf.Tensor) -> tf.Tensor:
    """Standard normal values from uniform uint32 ones, by the Box-Muller transform."""
    radius, angle = (
        (tf.cast(tf.bitwise.right_shift(part, 9), tf.float32) + 0.5) / 2**23
        for part in (bits, scrambled(bits))
    )
    return tf.sqrt(-2 * tf.math.log(radius)) * tf.cos(2 * math.pi * angle)


def scrambled(bits: tf.Tensor) -> tf.Tensor:
    """A hash of each uint32."""
    for odd in (0x9E3779B1, 0x85EBCA6B):
        bits = tf.bitwise.bitwise_xor(bits, tf.bitwise.right_shift(bits, 16))
        bits *= tf.constant(odd, tf.uint32)
    return bits
