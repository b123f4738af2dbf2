"""Adagrad for the item table and for the network, and the learning-rate schedule."""

from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras as keras


class RowAdagrad(tf.Module):
    """A table under Adagrad with one accumulator a row, touching only the rows that a step used.

    Nesterov `momentum` and the `l2` penalty likewise act on a row only when it is used.
    """

    def __init__(self, start: np.ndarray, momentum: float = 0.0, l2: float = 0.0) -> None:
        super().__init__()
        self._momentum, self._l2 = momentum, l2
        self.table = tf.Variable(start)
        self._squares = tf.Variable(tf.zeros(len(start)), trainable=False)
        self.state = {"vectors": self.table, "squares": self._squares}
        if momentum:
            self.state["velocity"] = tf.Variable(tf.zeros_like(start), trainable=False)

    def apply(self, rows: tf.Tensor, gradients: tf.Tensor, rate: tf.Tensor) -> None:
        """Moves the distinct `rows` `[n]` against their `gradients` `[n, dimensions]`."""
        if self._l2:
            gradients += self._l2 * tf.gather(self.table, rows)
        squares = tf.gather(self._squares, rows) + tf.reduce_mean(tf.square(gradients), 1)
        self._squares.scatter_update(tf.IndexedSlices(squares, rows))
        step = gradients * (rate * tf.math.rsqrt(squares + 1e-12))[:, None]
        if self._momentum:
            stored = self.state["velocity"]
            step, velocity = _nesterov(step, tf.gather(stored, rows), self._momentum)
            stored.scatter_update(tf.IndexedSlices(velocity, rows))
        self.table.scatter_sub(tf.IndexedSlices(step, rows))


class NesterovAdagrad(keras.optimizers.legacy.Optimizer):
    """Adagrad whose steps gather Nesterov momentum. Keras's own has none."""

    def __init__(self, learning_rate: Any, momentum: float = 0.0, name: str = "Adagrad") -> None:
        super().__init__(name)
        self._set_hyper("learning_rate", learning_rate)
        self._momentum = momentum

    def get_config(self) -> dict[str, Any]:
        rate = self._serialize_hyperparameter("learning_rate")
        return {**super().get_config(), "learning_rate": rate, "momentum": self._momentum}

    def _create_slots(self, var_list: list[tf.Variable]) -> None:
        for name in ("squares", "velocity"):
            for variable in var_list:
                self.add_slot(variable, name)

    def _resource_apply_dense(self, grad: tf.Tensor, handle: tf.Variable) -> tf.Operation:
        squares = self.get_slot(handle, "squares").assign_add(tf.square(grad))
        # Without the constant, a first step would move every weight by the whole rate.
        step = self._decayed_lr(tf.float32) * grad * tf.math.rsqrt(squares + 1e-6)
        if self._momentum:
            slot = self.get_slot(handle, "velocity")
            step, velocity = _nesterov(step, slot, self._momentum)
            slot.assign(velocity)
        return handle.assign_sub(step, read_value=False)


def _nesterov(step: tf.Tensor, velocity: tf.Tensor, momentum: float) -> tuple[tf.Tensor, tf.Tensor]:
    """The step with its look ahead, and the new velocity."""
    velocity = momentum * velocity + step
    return step + momentum * velocity, velocity


class Trapezoid(keras.optimizers.schedules.LearningRateSchedule):
    """Rises to `peak`, holds, and falls to zero once `cool_down` has said when."""

    def __init__(self, peak: float, warm_up_steps: int) -> None:
        self._peak, self._warm_up_steps = peak, max(warm_up_steps, 1)
        self._end = tf.Variable(1e30, trainable=False)
        self._length = tf.Variable(1.0, trainable=False)

    def cool_down(self, first_step: int, last_step: int) -> None:
        self._end.assign(last_step)
        self._length.assign(max(last_step - first_step, 1))

    def __call__(self, step: tf.Tensor) -> tf.Tensor:
        step = tf.cast(step, tf.float32)
        ramps = tf.minimum((step + 1) / self._warm_up_steps, (self._end - step) / self._length)
        return self._peak * tf.clip_by_value(ramps, 0.0, 1.0)
