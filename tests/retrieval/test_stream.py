import numpy as np
import pytest
import tensorflow as tf

from tfseqrec.retrieval.sampling import NegativeSampler
from tfseqrec.retrieval.stream import Noise, first_visits, trailing

POSITION = tf.constant([0, 1, 2, 0, 1])


def test_trailing_codes_stop_at_the_start_of_their_sequence():
    codes = trailing(tf.constant([5, 6, 7, 8, 0]), POSITION, 3).numpy().tolist()
    assert codes == [[5, -1, -1], [6, 5, -1], [7, 6, 5], [8, -1, -1], [0, 8, -1]]


def test_a_column_is_seen_from_its_first_visit_to_the_end_of_that_sequence():
    seen = first_visits(tf.constant([-1, 1, 0, 0, -1]), POSITION, 2) <= np.int16(range(5))[:, None]
    assert seen.numpy().astype(int).tolist() == [[0, 0], [0, 1], [1, 1], [1, 0], [1, 0]]


def test_dropout_drops_at_its_rate_with_independent_masks():
    ones, noise = tf.ones([500, 64]), Noise(tf.constant(7))
    masks = [noise.drop(ones, 0.2), noise.drop(ones, 0.2), Noise(tf.constant(8)).drop(ones, 0.2)]
    masks = np.reshape(masks, (3, -1))
    assert np.unique(masks).tolist() == [0, 1.25]
    assert (masks == 0).mean(1) == pytest.approx([0.2] * 3, abs=0.01)
    assert np.corrcoef([*masks, np.roll(masks[0], 1)]) == pytest.approx(np.eye(4), abs=0.02)


def test_rate_zero_and_inference_drop_nothing():
    ones = tf.ones([4, 4])
    assert np.all(Noise(tf.constant(1)).drop(ones, 0.0) == 1)
    assert np.all(Noise().drop(ones, 0.5) == 1)


def test_each_items_sampled_weight_averages_one():
    sampler, total = NegativeSampler(np.array([40.0, 1, 2, 9, 3, 1, 4, 2]), 6), np.zeros(8)
    draw = tf.function(sampler.draw)
    for step in range(3000):
        items, weights = draw(tf.constant([0, step]))
        np.add.at(total, items.numpy(), weights.numpy())
    assert total / 3000 == pytest.approx(np.ones(8), abs=0.15)
