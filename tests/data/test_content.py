"""The sparse feature pipeline against a plain dense one."""

import numpy as np
import pytest

from tfseqrec.data.catalogue import Catalogue, Labels
from tfseqrec.data.content import content_vectors


def catalogue(labels=(), numbers=()):
    items = len([*labels, *numbers][0])
    return Catalogue(
        np.arange(items).astype(str),
        {f"l{n}": Labels(np.arange(c.max() + 1).astype(str), c) for n, c in enumerate(labels)},
        {f"n{n}": values for n, values in enumerate(numbers)},
    )


def dense_vectors(labels, numbers):
    columns = [(c == value).any(axis=1) * 1.0 for c in labels for value in range(c.max() + 1)]
    columns += [np.where(np.isnan(values), np.nanmean(values), values) for values in numbers]
    kept = [c for c in columns if np.unique(c, return_counts=True)[1].max() / len(c) <= 0.999]
    features = np.column_stack([(column - column.mean()) / column.std() for column in kept])
    left, singular, _ = np.linalg.svd(features, full_matrices=False)
    dimensions = np.argmax(np.cumsum(singular**2) >= 0.9 * np.sum(singular**2)) + 1
    return (left * singular)[:, :dimensions]


@pytest.mark.parametrize("seed", range(3))
def test_vectors_match_a_dense_calculation(seed):
    random, items = np.random.default_rng(seed), 9000
    brand = np.minimum(random.zipf(1.8, (items, 1)), 90) - 2
    tags = random.integers(-1, 8, (items, 3))
    price = np.where(random.random(items) < 0.2, np.nan, 1e6 + brand[:, 0] + random.random(items))
    labels, numbers = [brand, tags], [price, (np.arange(items) < 5) * 3.0]
    vectors, expected = content_vectors(catalogue(labels, numbers)), dense_vectors(labels, numbers)
    assert (vectors.dtype, vectors.shape) == (np.float16, expected.shape)
    signs = np.sign((vectors * expected).sum(axis=0))
    np.testing.assert_allclose(vectors * signs, expected, rtol=2e-3, atol=2e-3)


@pytest.mark.parametrize(("rare", "dimensions"), [(1, 0), (2, 1)])
def test_features_equal_in_over_999_of_1000_items_go(rare, dimensions):
    marked = np.arange(2000) < rare
    for own in (catalogue(labels=[marked[:, None] * 1]), catalogue(numbers=[marked * 1.0])):
        assert content_vectors(own).shape == (2000, dimensions)


def test_nothing_to_tell_items_apart_gives_no_dimensions():
    empty = catalogue([np.full((3, 1), -1)], [np.full(3, np.nan), np.array([1, np.nan, 1])])
    assert content_vectors(empty).shape == (3, 0)
    assert content_vectors(Catalogue(np.array(["A"]))).shape == (1, 0)
