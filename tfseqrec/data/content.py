"""Item attributes as dense vectors, by the pipeline of the thesis's section 4.1.1."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import sparse

from tfseqrec.data.catalogue import Catalogue

_MOST_ALIKE = 0.999
_VARIANCE_KEPT = 0.9
# The decomposition is cubic in the features. Only attributes with many tags an item get here.
_MOST_FEATURES = 3000
_CHUNK_ITEMS = 8192


# Gives `[items, features]` for one attribute of any catalogue.
_Encoder = Callable[[Catalogue], sparse.csr_array]


def content_vectors(catalogue: Catalogue, fitted_on: Catalogue | None = None) -> np.ndarray:
    """`[items, dimensions]` float16 principal components of the attributes, the largest first.

    Categories are one-hot encoded and numbers scaled to [0, 1]. Features that are equal in over
    99.9% of the items are dropped, the rest get unit variance, and the fewest components that
    hold 90% of that variance are kept. With no features left, `dimensions` is 0.

    All of that is decided on `fitted_on`, if given, so that a grown catalogue keeps the axes
    that a model has learnt.
    """
    reference = fitted_on or catalogue
    encoders = [_one_hot(reference, name) for name in reference.labels]
    encoders += [_scaled(reference, name) for name in reference.numbers]

    def encoded(items: Catalogue) -> sparse.csr_array:
        none = sparse.csr_array((len(items.item_ids), 0))
        return sparse.hstack([none, *(encode(items) for encode in encoders)], format="csr")

    features, items = encoded(reference), len(catalogue.item_ids)
    if not all(features.shape):
        return np.zeros((items, 0), np.float16)
    kept = np.sort(np.argsort(-features.count_nonzero(axis=0), kind="stable")[:_MOST_FEATURES])
    features = features[:, kept]

    # Centring would fill the sparse matrix, so means are taken off the products instead.
    mean = features.mean(axis=0)
    covariance = (features.T @ features).toarray() / features.shape[0] - np.outer(mean, mean)
    deviation = np.sqrt(np.diag(covariance))
    projection = _principal_axes(covariance / np.outer(deviation, deviation)) / deviation[:, None]
    centre = mean @ projection
    if reference is not catalogue:
        features = encoded(catalogue)[:, kept]
    vectors = np.empty((items, projection.shape[1]), np.float16)
    for start in range(0, items, _CHUNK_ITEMS):
        chunk = slice(start, start + _CHUNK_ITEMS)
        vectors[chunk] = features[chunk] @ projection - centre
    return vectors


def _one_hot(reference: Catalogue, name: str) -> _Encoder:
    """An item whose value is missing, or rare in `reference`, has all zeros."""

    def hot(catalogue: Catalogue, values: np.ndarray) -> sparse.csr_array:
        labels = catalogue.labels[name]
        # Which of "NIKE" and "Nike" stands for both can change from one file to the next.
        wanted, own = (pd.Index(v, dtype="str").str.lower() for v in (values, labels.values))
        columns = np.append(wanted.get_indexer(own), -1)[labels.codes]
        rows, slots = np.nonzero(columns >= 0)
        cells = (np.ones(len(rows)), (rows, columns[rows, slots]))
        return sparse.csr_array(cells, shape=(len(columns), len(values))).sign()

    items, values = len(reference.item_ids), reference.labels[name].values
    ones = hot(reference, values).sum(axis=0)
    varying = values[np.maximum(ones, items - ones) <= _MOST_ALIKE * items]
    return lambda catalogue: hot(catalogue, varying)


def _scaled(reference: Catalogue, name: str) -> _Encoder:
    """A missing number becomes the mean, which moves no component."""
    known = reference.numbers[name][np.isfinite(reference.numbers[name])]

    def filled(catalogue: Catalogue) -> np.ndarray:
        return np.where(np.isfinite(catalogue.numbers[name]), catalogue.numbers[name], known.mean())

    most_alike = _MOST_ALIKE * len(reference.item_ids)
    if (
        not len(known)
        or not np.ptp(known)
        or np.unique_counts(filled(reference)).counts.max() > most_alike
    ):
        return lambda catalogue: sparse.csr_array((len(catalogue.item_ids), 0))
    return lambda catalogue: sparse.csr_array(
        ((filled(catalogue) - known.min()) / np.ptp(known)).clip(0, 1)[:, None]
    )


def _principal_axes(correlation: np.ndarray) -> np.ndarray:
    """`[features, dimensions]`, each signed so that its largest entry is positive."""
    variances, axes = np.linalg.eigh(correlation)
    held = np.cumsum(variances[::-1]) / variances.sum()
    axes = axes[:, ::-1][:, : np.searchsorted(held, _VARIANCE_KEPT) + 1]
    return axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
