import numpy as np
import pytest
import tensorflow as tf

from tfseqrec.retrieval.optimizers import RowAdagrad, Trapezoid


def test_row_adagrad_sums_repeated_rows_and_leaves_the_others():
    table = tf.Variable(tf.zeros([3, 2]))
    optimizer = RowAdagrad(table)
    optimizer.apply(tf.constant([2, 2]), tf.constant([[1.0, 4], [2, 0]]), 0.5)
    optimizer.apply(tf.constant([2]), tf.constant([[1.0, 0]]), 0.5)
    moved = -0.5 * (np.array([3, 4]) / np.sqrt(12.5) + np.array([1, 0]) / np.sqrt(13))
    assert table.numpy() == pytest.approx(np.array([[0, 0], [0, 0], moved]), 1e-5)


def test_the_rate_rises_holds_and_falls_when_told():
    schedule = Trapezoid(2.0, warm_up_steps=4)
    assert [float(schedule(step)) for step in (0, 3, 1000)] == [0.5, 2, 2]
    schedule.cool_down(10, 20)
    assert [float(schedule(step)) for step in (10, 15, 20)] == [2, 1, 0]
