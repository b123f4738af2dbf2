import numpy as np
import pytest
import tensorflow as tf
import tf_keras as keras

from tfseqrec.data.packing import Steps
from tfseqrec.retrieval.settings import TowerSettings
from tfseqrec.retrieval.tower import Tower

ITEMS = np.random.default_rng(0).integers(0, 30, (2, 600), np.int32)
STEPS = Steps(*ITEMS, np.full(150, 4))


def tower_of(**settings):
    plain = {"dropout": 0, "item_dropout": 0, "dimensions": 8, "dilations": (1,), "seen": "allow"}
    return Tower(np.ones(30), TowerSettings(**plain, **settings).filled_in(STEPS))


@pytest.mark.parametrize("size", [1023, 1400])
def test_lanes_add_up_to_the_whole_batch_even_if_one_is_all_padding(size):
    tower = tower_of(batch_size=size)
    tower.compile(keras.optimizers.legacy.SGD(1.0))
    (batch,) = tower.dataset(STEPS)
    weights = tower.network.trainable_weights
    with tf.GradientTape() as tape:
        loss = tower.compute_loss(batch)
    expected = [w - g for w, g in zip(weights, tape.gradient(loss, weights), strict=True)]
    assert float(tower.train_step(batch)["loss"]) == pytest.approx(float(loss), 1e-5)
    for weight, values in zip(weights, expected, strict=True):
        np.testing.assert_allclose(weight, values, atol=1e-4)


def test_mixed_precision_changes_the_loss_only_by_rounding():
    (batch,) = tower_of(batch_size=600).dataset(STEPS)
    exact, rounded = (tower_of(mixed_precision=on).compute_loss(batch) for on in (False, True))
    assert 0 < abs(rounded / exact - 1) < 0.01
