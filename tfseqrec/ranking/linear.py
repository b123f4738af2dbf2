"""A linear item-to-item model (EASE, Steck 2019), for taste that is older than the tower reads."""

import numpy as np
import scipy.linalg
import scipy.sparse
import tensorflow as tf

from tfseqrec.data import arrays
from tfseqrec.data.cases import NO_ITEM
from tfseqrec.data.log import EventLog
from tfseqrec.ranking.covisits import newest_views
from tfseqrec.tensors import Table

# Fitting takes the cube of this many steps, and the weights its square in memory.
_MOST_ITEMS = 4096
_RIDGE = 500.0
# A sequence costs the square of its length, so a longer one is counted as several.
_LONGEST_SEQUENCE = 1000
_HALF_LIVES = np.array([np.inf, 20, 3])
_HISTORY = 200


class LinearModel(tf.Module):
    """Predicts whether a sequence of `log` has each popular item from the others that it has."""

    def __init__(self, log: EventLog) -> None:
        super().__init__()
        counted = newest_views(log)
        item, position = (arrays.selected(codes, counted) for codes in (log.item, log.position))
        opens = np.diff(arrays.selected(log.sequence, counted), prepend=-1) != 0
        sequence = np.cumsum(opens | (position % _LONGEST_SEQUENCE == 0))
        views = np.bincount(item, minlength=len(log.item_ids))
        popular = np.argsort(-views, kind="stable")[:_MOST_ITEMS]
        shape = sequence.max(initial=0) + 1, len(views)
        has = scipy.sparse.csc_array((np.ones(len(item), bool), (sequence, item)), shape)
        # Row and column 0 are for every other item.
        row = np.zeros(len(views), np.int32)
        row[popular] = np.arange(1, len(popular) + 1)
        weights = np.pad(_fitted(has[:, popular].astype(np.float32)), (1, 0))
        self._row, self._weights, self._size = Table(row), Table(weights.ravel()), len(weights)

    def scores(self, views: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
        """`[batch, n, 3]` for `items` `[batch, n]`, as `views` `[batch, any]` fade at 3 rates."""
        views = views[:, :_HISTORY]
        sources = tf.where(views == NO_ITEM, 0, self._row.at(views) * self._size)
        weights = self._weights.at(self._row.at(items)[:, :, None] + sources[:, None])
        fading = (0.5 ** (np.arange(_HISTORY)[:, None] / _HALF_LIVES)).astype(np.float32)
        fading = tf.constant(10 * fading)[None, : tf.shape(views)[1]]
        return tf.cast(weights, tf.float32) @ fading


def _fitted(has: scipy.sparse.csc_array) -> np.ndarray:
    """`[items, items]` ridge regressions of each column of `has` on the others."""
    together = (has.T @ has).toarray()
    together[np.diag_indices_from(together)] += _RIDGE
    weights = scipy.linalg.inv(together, overwrite_a=True)
    weights /= -np.diag(weights)
    np.fill_diagonal(weights, 0)
    return weights.astype(np.float16)
