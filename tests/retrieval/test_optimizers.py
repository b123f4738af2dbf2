import numpy as np
import pytest
import tensorflow as tf

from tfseqrec.retrieval.items import ItemTable
from tfseqrec.retrieval.optimizers import Trapezoid
from tfseqrec.retrieval.settings import TowerSettings


def test_row_adagrad_sums_repeated_rows_and_leaves_the_others():
    items = ItemTable(np.zeros((3, 2), np.float32), TowerSettings())
    items.update(tf.constant([2, 2]), tf.constant([[1.0, 4], [2, 0]]), 0.5, seed=0)
    items.update(tf.constant([2]), tf.constant([[1.0, 0]]), 0.5, seed=1)
    moved = -0.5 * (np.array([3, 4]) / np.sqrt(12.5) + np.array([1, 0]) / np.sqrt(13))
    assert items.whole().numpy() == pytest.approx(np.array([[0, 0], [0, 0], moved]), 1e-5)


def test_the_rate_rises_holds_and_falls_when_told():
    schedule = Trapezoid(2.0, warm_up_steps=4)
    assert [float(schedule(step)) for step in (0, 3, 1000)] == [0.5, 2, 2]
    schedule.cool_down(10, 20)
    assert [float(schedule(step)) for step in (10, 15, 20)] == [2, 1, 0]
