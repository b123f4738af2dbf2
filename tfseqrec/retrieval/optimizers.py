"""The item table's optimizer, and the learning-rate schedule."""

import tensorflow as tf
import tf_keras as keras


class RowAdagrad:
    """Adagrad with one accumulator a row, touching only the rows that a step has used."""

    def __init__(self, table: tf.Variable) -> None:
        self._table = table
        self._squares = tf.Variable(tf.zeros(table.shape[:1]), trainable=False)

    def apply(self, rows: tf.Tensor, gradients: tf.Tensor, rate: tf.Tensor) -> None:
        """Updates `rows` `[n]`, which may repeat, by their `gradients` `[n, dimensions]`."""
        touched, slot = tf.unique(rows)
        summed = tf.math.unsorted_segment_sum(gradients, slot, tf.size(touched))
        squares = tf.gather(self._squares, touched) + tf.reduce_mean(tf.square(summed), 1)
        self._squares.scatter_update(tf.IndexedSlices(squares, touched))
        step = summed * (rate * tf.math.rsqrt(squares + 1e-12))[:, None]
        self._table.scatter_sub(tf.IndexedSlices(step, touched))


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
