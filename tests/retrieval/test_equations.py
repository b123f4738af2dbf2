"""The papers' equations, worked out again in NumPy."""

import numpy as np
import pytest
import tensorflow as tf
from scipy import integrate, stats
from scipy.special import expit

from tfseqrec.data.arrays import places_in_runs
from tfseqrec.retrieval.encoders import ConvEncoder
from tfseqrec.retrieval.latent import Posterior, seeded_normal
from tfseqrec.retrieval.losses import LOSSES, Negatives
from tfseqrec.retrieval.optimizers import NesterovAdagrad, RowAdagrad
from tfseqrec.retrieval.pooling import PoolEncoder
from tfseqrec.retrieval.recurrent import RecurrentEncoder, gru_cell
from tfseqrec.retrieval.scan import states_along
from tfseqrec.retrieval.settings import TowerSettings
from tfseqrec.retrieval.stream import Noise
from tfseqrec.tensors import MASKED

# One event's loss from its target's score `t`, its rivals' scores `s` and their weights `w`.
FORMULAS = {
    "softmax": lambda t, s, w: -np.log(np.exp(t) / (np.exp(t) + w @ np.exp(s))),
    "sigmoid_softmax": lambda t, s, w: -np.log(expit(t) / (expit(t) + w @ expit(s))),
    "adaptive_hinge": lambda t, s, w: max(1 - (t - s.max()), 0),
    "bpr": lambda t, s, w: -np.log(expit(t - s)).mean(),
    "top1": lambda t, s, w: (expit(s - t) + expit(s**2)).mean(),
}


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def positions(*lengths):
    return tf.constant(places_in_runs(np.array(lengths)), tf.int32)


def randomized(layer):
    layer.set_weights([0.5 * normal(*weight.shape) for weight in layer.weights])
    return layer


@pytest.mark.parametrize("name", LOSSES)
def test_each_loss_follows_its_formula(name):
    queries, vectors = normal(2, 3), normal(4, 3)
    target, weights = np.float32([0.3, -0.7]), np.float32([2, 0, 1, 5])
    negatives = Negatives(tf.constant(vectors), tf.constant(weights), tf.constant([[2], [-1]]))
    rivals = tf.constant([[0.9, MASKED], [MASKED, MASKED]])
    losses = LOSSES[name](tf.constant(queries), tf.constant(target), negatives, rivals)

    # Negative 1 is a second copy, and the first event ignores negative 2 but has a rival.
    scores = queries @ vectors.T
    expected = [
        FORMULAS[name](0.3, np.append(scores[0, [0, 3]], 0.9), np.array([2, 5, 1])),
        FORMULAS[name](-0.7, scores[1, [0, 2, 3]], np.array([2, 1, 5])),
    ]
    np.testing.assert_allclose(losses, expected, rtol=1e-5)


@pytest.mark.parametrize("log_variances", [[-0.6], [-0.6, 0.2, 0.9]])
def test_the_kl_term_is_the_integral_that_defines_it(log_variances):
    means = [0.5, -0.8, 0.0]

    def divergence(mean, log_variance):
        q = stats.norm(mean, np.exp(log_variance / 2))
        grid = np.linspace(-15, 15, 3001)
        return integrate.trapezoid(q.pdf(grid) * (q.logpdf(grid) - stats.norm.logpdf(grid)), grid)

    posterior = Posterior.of(tf.constant([means + log_variances]), 3)
    expected = sum(map(divergence, means, np.broadcast_to(log_variances, 3)))
    assert float(posterior.divergence()[0]) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("source", ["training", "request"])
def test_draws_follow_the_posterior(source):
    rows = 5000
    if source == "training":
        noise = Noise(tf.constant(3, tf.int64)).normal(tf.zeros([rows, 2]))
    else:
        noise = seeded_normal(tf.fill([rows, 2], 7), tf.range(rows), 1, 2)[0]
    draws = Posterior.of(tf.constant([[0.5, -0.2, np.log(4)]], tf.float32), 2).sample(noise).numpy()
    for column, mean in zip(draws.T, [0.5, -0.2], strict=True):
        assert stats.kstest(column, stats.norm(mean, 2).cdf).statistic < 0.03
    assert abs(np.corrcoef(draws.T)[0, 1]) < 0.05


@pytest.mark.parametrize(
    ("kind", "variance", "units"), [("gru", None, 3), ("relavar", "isotropic", 4)]
)
def test_the_gru_follows_the_slides(kind, variance, units):
    settings = TowerSettings(encoder=kind, variance=variance, dimensions=3, max_length=5)
    encoder = randomized(RecurrentEncoder(settings, np.random.default_rng(0)))
    vectors = normal(5, 3)
    (u_z, u_r), u = np.hsplit(encoder.kernels[0].numpy(), 2), encoder.kernels[1].numpy()
    h = np.zeros(units)
    for x in vectors:
        x_z, x_r, x_h = np.split(x @ encoder.input_kernel.numpy() + encoder.bias.numpy(), 3)
        z, r = expit(x_z + h @ u_z), expit(x_r + h @ u_r)
        h = (1 - z) * h + z * np.tanh(x_h + (r * h) @ u)
    np.testing.assert_allclose(encoder.on_stream(vectors, positions(5), Noise())[-1], h, atol=1e-5)


def test_the_lstm_agrees_with_keras():
    settings = TowerSettings(encoder="lstm", dimensions=3, max_length=5)
    encoder = randomized(RecurrentEncoder(settings, np.random.default_rng(0)))
    stock, vectors = tf.keras.layers.LSTM(3, return_sequences=True), normal(5, 3)
    stock.build((1, 5, 3))
    stock.set_weights([w.numpy() for w in (encoder.input_kernel, *encoder.kernels, encoder.bias)])
    ours = encoder.on_stream(vectors, positions(5), Noise())
    np.testing.assert_allclose(ours, stock(vectors[None])[0], atol=1e-5)


def test_the_scan_has_the_gradients_of_a_plain_loop():
    position = positions(3, 1, 3, 2, 3, 3, 2)
    drives, *kernels = map(tf.constant, (normal(17, 6), normal(2, 4), normal(2, 2)))
    with tf.GradientTape(persistent=True) as tape:
        tape.watch([drives, *kernels])
        scanned = states_along(gru_cell, kernels, drives, position, 2, longest=3)
        states = []
        for step, place in enumerate(position):
            before = states[-1] if place else tf.zeros([1, 2])
            states.append(gru_cell(before, drives[step : step + 1], kernels))
        looped = tf.concat(states, 0)
    ours, plain = (
        tape.gradient(result, [drives, *kernels], tf.constant(normal(17, 2)))
        for result in (scanned, looped)
    )
    for one, other in zip(ours, plain, strict=True):
        np.testing.assert_allclose(tf.convert_to_tensor(one), other, atol=1e-5)


def test_pool_is_the_running_mean():
    vectors = normal(8, 2)
    expected = [vectors[start : step + 1].mean(0) for step, start in enumerate([0] * 5 + [5] * 3)]
    pooled = PoolEncoder(5).on_stream(tf.constant(vectors), positions(5, 3), Noise())
    np.testing.assert_allclose(pooled, expected, atol=1e-6)


@pytest.mark.parametrize(("activation", "weight_norm"), [("relu", False), ("tanh", True)])
def test_the_thesis_block_is_a_plain_residual_convolution(activation, weight_norm):
    rng = np.random.default_rng(0)
    encoder = randomized(ConvEncoder(3, [2], 0.0, rng, 2, activation, weight_norm))
    convolution, x = encoder.convolutions[0], normal(6, 3)
    kernel = convolution.kernel.numpy()
    if weight_norm:
        kernel *= convolution.gain.numpy() / np.sqrt((kernel**2).sum((0, 1)))
    summed = np.vstack([np.zeros((2, 3)), x[:-2]]) @ kernel[0] + x @ kernel[1]
    summed += convolution.bias.numpy()
    expected = x + (np.tanh(summed) if activation == "tanh" else summed.clip(0))
    np.testing.assert_allclose(encoder(x[None])[0], expected, atol=1e-5)
    streamed = encoder.on_stream(tf.constant(x), positions(6), Noise())
    np.testing.assert_allclose(streamed, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("width", "dilations", "field"), [(2, [1, 2, 4, 8], 16), (5, [1, 1, 1], 13), (1, [1, 2], 1)]
)
def test_the_receptive_field_is_how_far_back_an_item_matters(width, dilations, field):
    encoder = ConvEncoder(3, dilations, 0.0, np.random.default_rng(0), width, "tanh")
    vectors = tf.constant(normal(1, 20, 3))
    with tf.GradientTape() as tape:
        tape.watch(vectors)
        last = encoder(vectors)[0, -1]
    matters = tape.gradient(last, vectors).numpy()[0].any(1)
    assert encoder.receptive_field == matters.sum() == field


def test_both_adagrads_take_nesterov_steps():
    weight, table = tf.Variable([1.0]), np.ones((2, 1), np.float32)
    dense, by_rows = NesterovAdagrad(0.1, momentum=0.5), RowAdagrad(table, momentum=0.5)
    for gradient in (3.0, 4.0):
        dense.apply_gradients([(tf.constant([gradient]), weight)])
        by_rows.apply(tf.constant([0]), tf.constant([[gradient]]), 0.1)
    # Adagrad's steps are .1 and .08, so velocities are .1 and .13, and moves .15 and .145.
    assert weight.numpy() == pytest.approx([0.705])
    assert by_rows.table.numpy()[:, 0] == pytest.approx([0.705, 1.0])


def test_l2_shrinks_only_the_rows_in_use():
    rows = RowAdagrad(np.float32([[3, -3], [1, 1]]), l2=0.1)
    rows.apply(tf.constant([0]), tf.zeros([1, 2]), 0.5)
    np.testing.assert_allclose(rows.table, [[2.5, -2.5], [1.0, 1.0]], rtol=1e-5)
