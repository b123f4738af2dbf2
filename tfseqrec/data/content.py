"""Item attributes as dense vectors, by the pipeline of the thesis's section 4.1.1."""

import numpy as np
from scipy import sparse

from tfseqrec.data.catalogue import Catalogue, Labels

_MOST_ALIKE = 0.999
_VARIANCE_KEPT = 0.9
# The decomposition is cubic in the features. Only attributes with many tags an item get here.
_MOST_FEATURES = 3000
_CHUNK_ITEMS = 8192


def content_vectors(catalogue: Catalogue) -> np.ndarray:
    """`[items, dimensions]` float16 principal components of the attributes, the largest first.

    Categories are one-hot encoded and numbers scaled to [0, 1]. Features that are equal in over
    99.9% of the items are dropped, the rest get unit variance, and the fewest components that
    hold 90% of that variance are kept. With no features left, `dimensions` is 0.
    """
    items = len(catalogue.item_ids)
    blocks = [_one_hot(labels) for labels in catalogue.labels.values()]
    blocks += [_scaled(numbers) for numbers in catalogue.numbers.values()]
    features = sparse.hstack([sparse.csr_array((items, 0)), *blocks], format="csr")
    if not items or not features.shape[1]:
        return np.zeros((items, 0), np.float16)
    if features.shape[1] > _MOST_FEATURES:
        commonest = np.argsort(-features.count_nonzero(axis=0), kind="stable")[:_MOST_FEATURES]
        features = features[:, np.sort(commonest)]

    # Centring would fill the sparse matrix, so means are taken off the products instead.
    mean = features.sum(axis=0) / items
    covariance = (features.T @ features).toarray() / items - np.outer(mean, mean)
    deviation = np.sqrt(np.diag(covariance))
    projection = _principal_axes(covariance / np.outer(deviation, deviation)) / deviation[:, None]
    centre = mean @ projection
    vectors = np.empty((items, projection.shape[1]), np.float16)
    for start in range(0, items, _CHUNK_ITEMS):
        chunk = slice(start, start + _CHUNK_ITEMS)
        vectors[chunk] = features[chunk] @ projection - centre
    return vectors


def _one_hot(labels: Labels) -> sparse.csr_array:
    """`[items, features]`; an item whose value is missing has all zeros."""
    items = len(labels.codes)
    rows, slots = np.nonzero(labels.codes >= 0)
    hot = sparse.csr_array(
        (np.ones(len(rows)), (rows, labels.codes[rows, slots])), shape=(items, len(labels.values))
    ).sign()
    ones = hot.sum(axis=0)
    return hot[:, np.flatnonzero(np.maximum(ones, items - ones) <= _MOST_ALIKE * items)]


def _scaled(numbers: np.ndarray) -> sparse.csr_array:
    """`[items, 0 or 1]`; a missing number becomes the mean, which moves no component."""
    known = np.isfinite(numbers)
    if not known.any() or np.ptp(numbers[known]) == 0:
        return sparse.csr_array((len(numbers), 0))
    scaled = (numbers - numbers[known].min()) / np.ptp(numbers[known])
    scaled[~known] = scaled[known].mean()
    varies = np.unique_counts(scaled).counts.max() <= _MOST_ALIKE * len(scaled)
    return sparse.csr_array(scaled[:, None][:, : int(varies)])


def _principal_axes(correlation: np.ndarray) -> np.ndarray:
    """`[features, dimensions]`, each signed so that its largest entry is positive."""
    variances, axes = np.linalg.eigh(correlation)
    held = np.cumsum(variances[::-1]) / variances.sum()
    axes = axes[:, ::-1][:, : np.searchsorted(held, _VARIANCE_KEPT) + 1]
    return axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
