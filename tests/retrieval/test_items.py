import numpy as np
import pytest
import tensorflow as tf
from scipy import sparse

from tfseqrec.data.terms import Terms
from tfseqrec.retrieval.items import ContentTable
from tfseqrec.retrieval.sampling import NegativeSampler
from tfseqrec.retrieval.settings import TowerSettings

HAS = np.array([[1, 1, 0], [0, 1, 0], [0, 0, 0], [1, 0, 1]], bool)


def table_of(has=HAS):
    terms = Terms(np.array(list("xyz"), object), sparse.csr_array(has))
    table = ContentTable(terms, TowerSettings(dimensions=2), np.random.default_rng(0))
    table.own.table.assign(np.ones((len(has), 2)))
    table.of_terms.table.assign([[1, 0], [0, 2], [3, 4]])
    return table


def test_a_vector_is_its_own_row_plus_its_terms_over_the_root_of_their_number():
    root = np.sqrt(2)
    expected = np.array([[1 / root, 2 / root], [0, 2], [0, 0], [4 / root, 4 / root]]) + 1
    np.testing.assert_allclose(table_of().whole(), expected, 1e-6)
    np.testing.assert_allclose(table_of().at(tf.constant([3, 2, 3])), expected[[3, 2, 3]], 1e-6)


def test_a_term_moves_by_the_gradients_of_its_items():
    table = table_of()
    table.update(tf.constant([0, 1, 0]), tf.constant([[1.0, 0], [0, 1], [1, 0]]), 1.0, seed=0)
    gradients = np.array([[2 / np.sqrt(2), 0], [2 / np.sqrt(2), 1]])
    steps = gradients / np.sqrt(np.mean(gradients**2, 1, keepdims=True))
    np.testing.assert_allclose(table.of_terms.table, [*([[1, 0], [0, 2]] - steps), [3, 4]], 1e-5)


def test_an_own_row_learns_exactly_when_it_is_shown_and_is_never_hidden_without_terms():
    has = np.tile(HAS[1:3], (500, 1))
    table, rows = table_of(has), tf.range(len(has))
    is_shown = table.at(rows, tf.constant(7)).numpy()[:, 0] == 1
    table.update(rows, tf.ones([len(has), 2]), 1.0, tf.constant(7))
    np.testing.assert_array_equal(table.own.table[:, 0] != 1, is_shown)
    assert is_shown[1::2].all()
    assert is_shown[::2].mean() == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize("count", [2, 10])
def test_an_item_without_weight_is_never_a_negative(count):
    sampler = NegativeSampler(np.array([0, 1.0, 0, 2, 1, 0]), count)
    drawn = [sampler.draw(tf.constant([seed, 0]))[0] for seed in range(40)]
    assert set(np.ravel(drawn)) == {1, 3, 4}
