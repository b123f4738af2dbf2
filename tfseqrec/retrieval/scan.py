"""Running a recurrent cell along a packed stream, many stretches of it at a time."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

# The state before `[rows, state]`, the input's share of the gates `[rows, gates]` and the
# recurrent kernels give the state after.
Cell = Callable[[tf.Tensor, tf.Tensor, list[tf.Tensor]], tf.Tensor]


def states_along(
    cell: Cell,
    kernels: list[tf.Tensor],
    drives: tf.Tensor,
    position: tf.Tensor,
    width: int,
    longest: int,
) -> tf.Tensor:
    """`[steps, width]` the state after each step. Every sequence starts from zeros.

    The stream is dealt into lanes that advance together. Each lane begins early enough to have
    seen the start of the first sequence that it answers for, so the result is exact.

    Args:
        cell: One step.
        kernels: For the cell.
        drives: `[steps, gates]`.
        position: `[steps]` each step's place in its sequence.
        width: Of the state.
        longest: No sequence has more steps.
    """
    steps = drives.shape[0]
    lanes = -(-steps // (2 * longest))
    own, lead = -(-steps // lanes), longest - 1 if lanes > 1 else 0
    at = np.clip(np.arange(-lead, own)[:, None] + own * np.arange(lanes), 0, steps - 1)
    continues = tf.gather(position > 0, at)[:, :, None]
    states = _scanned(cell, kernels, tf.gather(drives, at), continues, width)
    return tf.reshape(tf.transpose(states[lead:], [1, 0, 2]), [-1, width])[:steps]


def _scanned(
    cell: Cell, kernels: list[tf.Tensor], drives: tf.Tensor, continues: tf.Tensor, width: int
) -> tf.Tensor:
    """`[time, lanes, gates]` drives give `[time, lanes, width]` states."""
    length, zeros = drives.shape[0], tf.zeros([drives.shape[1], width])

    # By hand, since autodiff of a loop adds up a whole `[time, ...]` array at every step.
    @tf.custom_gradient
    def scan(drives: tf.Tensor, *kernels: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        def forward(state: tf.Tensor, step: tuple[tf.Tensor, tf.Tensor]) -> tf.Tensor:
            return cell(tf.where(step[1], state, 0.0), step[0], list(kernels))

        states = tf.scan(forward, (drives, continues), zeros)

        def gradient(upstream: tf.Tensor) -> list[tf.Tensor]:
            def back(time: tf.Tensor, carried: tf.Tensor, of_drives: Any, sums: Any) -> Any:
                before = tf.gather(states, tf.maximum(time - 1, 0))
                drive, goes_on = tf.gather(drives, time), tf.gather(continues, time) & (time > 0)
                with tf.GradientTape() as tape:
                    tape.watch([before, drive, *kernels])
                    after = forward(before, (drive, goes_on))
                carried += tf.gather(upstream, time)
                carried, of_drive, *more = tape.gradient(after, [before, drive, *kernels], carried)
                sums = [total + part for total, part in zip(sums, more, strict=True)]
                return time - 1, carried, of_drives.write(time, of_drive), sums

            of_drives = tf.TensorArray(tf.float32, length, element_shape=drives.shape[1:])
            start = (length - 1, zeros, of_drives, [tf.zeros_like(kernel) for kernel in kernels])
            *_, of_drives, sums = tf.while_loop(lambda time, *_: time >= 0, back, start)
            return [of_drives.stack(), *sums]

        return states, gradient

    return scan(drives, *map(tf.convert_to_tensor, kernels))
