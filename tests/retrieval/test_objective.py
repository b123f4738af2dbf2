"""What a tower's settings make of its loss and its training step."""

import numpy as np
import pytest
import tensorflow as tf
import tf_keras as keras

from tfseqrec.data.packing import Steps
from tfseqrec.retrieval.settings import TowerSettings
from tfseqrec.retrieval.tower import Tower

# Two sequences, 0 1 2 3 and 4 5, in a catalogue of 8.
STEPS = Steps(np.int32([0, 1, 2, 4]), np.int32([1, 2, 3, 5]), np.array([3, 1]))
BATCH = next(STEPS.epoch(16, np.random.default_rng(0)))
PLAIN = {"head": "dot", "dimensions": 4, "dropout": 0, "item_dropout": 0, "seen": "allow"}


@pytest.fixture(autouse=True)
def without_compiling():
    tf.config.run_functions_eagerly(True)
    yield
    tf.config.run_functions_eagerly(False)


def new_tower(**settings):
    tower = Tower(np.ones(8), TowerSettings(**PLAIN | settings).filled_in(STEPS))
    tower.items.own.table.assign(20 * tower.items.own.table)
    return tower


def batch():
    return {name: tf.constant(values) for name, values in BATCH.items()}


def bpr_by_hand(table, negatives_of):
    """The loss of POOL over one item, whose query is that item's vector."""
    losses = []
    for step in range(4):
        item, target = BATCH["items"][step], BATCH["targets"][step]
        scores, others = table @ table[item], sorted(negatives_of(step, item) - {target})
        losses.append(np.log1p(np.exp(scores[others] - scores[target])).mean())
    return np.mean(losses)


@pytest.mark.parametrize(
    ("settings", "negatives_of"),
    [
        ({}, lambda step, item: set(range(8))),
        (
            {"unseen_negatives": True},
            lambda step, item: {4, 5, 6, 7} if item < 4 else {0, 1, 2, 3, 6, 7},
        ),
        ({"negatives_per_event": 4}, lambda step, item: set(range(step % 2, 8, 2))),
    ],
)
def test_which_items_are_an_events_negatives(settings, negatives_of):
    tower = new_tower(encoder="pool", max_length=1, loss="bpr", **settings)
    expected = bpr_by_hand(tower.items.own.table.numpy(), negatives_of)
    assert float(tower.compute_loss(batch())) == pytest.approx(expected, rel=1e-5)


def test_the_elbo_adds_the_mean_kl_of_real_events():
    full, none = (new_tower(encoder="relavar", kl_weight=weight) for weight in (1, 0))
    views = tf.constant([[0, -1, -1], [1, 0, -1], [2, 1, 0], [4, -1, -1]])
    present = tf.cast(views >= 0, tf.float32)[:, :, None]
    states = full.network.encoder.newest(
        tf.gather(full.items.own.table, tf.maximum(views, 0)), present
    )
    mean, variance = states.numpy()[:, :4], np.exp(states.numpy()[:, 4:])
    expected = 0.5 * (mean**2 + variance - 1 - np.log(variance)).sum(1).mean()
    added = full.compute_loss(batch()) - none.compute_loss(batch())
    assert float(added) == pytest.approx(expected, rel=1e-4)


def test_only_training_draws_from_the_posterior():
    latent, plain = new_tower(encoder="relavar"), new_tower(encoder="gru")
    assert latent.compute_loss(batch(), training=True) != latent.compute_loss(batch())
    assert plain.compute_loss(batch(), training=True) == plain.compute_loss(batch())


def test_annealing_raises_the_kl_weight_to_its_setting():
    def loss_at(step, **settings):
        tower = new_tower(encoder="relavar", max_length=3, **settings)
        tower.compile(keras.optimizers.legacy.SGD(0.1))
        tower.optimizer.iterations.assign(step)
        return float(tower.train_step(batch())["loss"])

    for step, weight in ((25, 0.5), (400, 2)):
        annealed = loss_at(step, kl_weight=2, kl_annealing_steps=100)
        assert annealed == pytest.approx(loss_at(step, kl_weight=weight))


def test_l2_decays_the_networks_weights():
    towers = [new_tower(activation="relu", l2=l2) for l2 in (0, 0.5)]
    start = towers[0].network.get_weights()[0]
    for tower in towers:
        tower.compile(keras.optimizers.legacy.SGD(0.1))
        tower.train_step(batch())
    free, decayed = (tower.network.get_weights()[0] for tower in towers)
    np.testing.assert_allclose(free - decayed, 0.1 * 0.5 * start, atol=1e-6)


def test_glorot_normal_sets_the_spread_from_both_fans():
    settings = TowerSettings(encoder="gru", dimensions=100, initializer="glorot_normal")
    tower = Tower(np.ones(700), settings.filled_in(STEPS))
    for weights in (tower.items.own.table, tower.network.encoder.input_kernel):
        assert np.std(weights) == pytest.approx(np.sqrt(2 / sum(weights.shape)), rel=0.03)
    assert np.std(tower.network.output_kernel) == pytest.approx(0.1, rel=0.03)


def test_a_network_without_weights_still_trains_its_items():
    tower = new_tower(encoder="pool")
    tower.compile(keras.optimizers.legacy.SGD(0.001))
    before = tower.compute_loss(batch())
    tower.train_step(batch())
    assert tower.compute_loss(batch()) < before
    assert tower.optimizer.iterations == 1
