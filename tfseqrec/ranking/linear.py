"""Linear item-to-item models, for taste that is older or broader than the tower reads."""

import functools
from collections.abc import Sequence

import numpy as np
import scipy.linalg
import scipy.sparse
import tensorflow as tf

from tfseqrec.data import arrays
from tfseqrec.data.cases import NO_ITEM
from tfseqrec.data.log import EventLog
from tfseqrec.ranking.behaviour import PRIOR_EVENTS
from tfseqrec.ranking.covisits import newest_views
from tfseqrec.tensors import Table

# Fitting takes the cube of this many steps, and the weights its square in memory.
_MOST_ITEMS = 4096
# A sequence costs the square of its length, so a longer one is counted as several.
_LONGEST_SEQUENCE = 1000
_SPELL, _SOON = 40, 5
_HISTORY = 200
# A large batch is read a few views at a time, to gather no more pairs of items than this at once.
_MOST_PAIRS = 4_000_000


class PopularViews:
    """The newest views of `log`, with each of the most viewed items numbered from 1.

    Attributes:
        number: `[items]` 0 for every other item.
    """

    def __init__(self, log: EventLog) -> None:
        counted = newest_views(log)
        item, self._sequence, self._position = (
            arrays.selected(codes, counted) for codes in (log.item, log.sequence, log.position)
        )
        views = np.bincount(item, minlength=len(log.item_ids))
        popular = np.argsort(-views, kind="stable")[:_MOST_ITEMS]
        self.number = np.zeros(len(views), np.int32)
        self.number[popular] = np.arange(1, len(popular) + 1)
        self._item, self._size = self.number[item], len(popular) + 1

    @property
    def share(self) -> float:
        """Of the views, those of numbered items."""
        return np.count_nonzero(self._item) / max(len(self._item), 1)

    @functools.cached_property
    def in_sequences(self) -> np.ndarray:
        return self.together(_LONGEST_SEQUENCE)

    def together(self, span: int) -> np.ndarray:
        """`[item, item]` how many runs of `span` views have both. Row 0 is item number 1."""
        opens = np.diff(self._sequence, prepend=-1) != 0
        piece = np.cumsum(opens | (self._position % span == 0))
        shape = piece.max(initial=0) + 1, self._size
        has = scipy.sparse.csc_array((np.ones(len(piece), bool), (piece, self._item)), shape)
        has = has[:, 1:].astype(np.float32)
        return (has.T @ has).toarray()

    def followers(self) -> np.ndarray:
        """`[from, to]` how often ten views of an item are soon followed by another, by 1 / gap."""
        sums = np.zeros((self._size, self._size), np.float32)
        for gap in range(1, _SOON + 1):
            earlier, later = self._item[:-gap], self._item[gap:]
            is_pair = (self._sequence[:-gap] == self._sequence[gap:]) & (earlier != later)
            np.add.at(sums, (earlier[is_pair], later[is_pair]), np.float32(10 / gap))
        sums /= np.bincount(self._item, minlength=self._size)[:, None] + PRIOR_EVENTS
        return np.pad(sums[1:, 1:].astype(np.float16), (1, 0))


def _regressions(together: np.ndarray, ridge: float) -> np.ndarray:
    """`[from, to]` predicts each item from the others that come with it: EASE (Steck 2019)."""
    together = np.copy(together)
    together[np.diag_indices_from(together)] += ridge
    weights = scipy.linalg.inv(together, overwrite_a=True)
    weights /= -np.diag(weights)
    np.fill_diagonal(weights, 0)
    return np.pad(weights.astype(np.float16), (1, 0))


class LinearModels(tf.Module):
    """Each of `weights` `[from, to]` summed over a history that fades with each of `half_lives`."""

    def __init__(
        self, views: PopularViews, weights: Sequence[np.ndarray], half_lives: Sequence[float]
    ) -> None:
        super().__init__()
        self._number, self._size = Table(views.number), len(weights[0])
        self._weights = Table(np.stack(weights, -1).reshape(-1, len(weights)))
        fading = 10 * 0.5 ** (np.arange(_HISTORY) / np.array(half_lives)[:, None])
        self._fading = fading.astype(np.float32)

    @classmethod
    def of_taste(cls, views: PopularViews) -> "LinearModels":
        return cls(views, [_regressions(views.in_sequences, 500)], (np.inf, 20, 3))

    @classmethod
    def of_spans(cls, views: PopularViews) -> "LinearModels":
        """What goes together broadly, within a spell of views, and soon after."""
        weights = [
            _regressions(views.in_sequences, 2000),
            _regressions(views.together(_SPELL), 200),
        ]
        return cls(views, [*weights, views.followers()], (np.inf, 20, 3, 0.5))

    def scores(self, views: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
        """`[batch, n, half-lives x models]` for `items` `[batch, n]`, after `views`."""
        views = views[:, :_HISTORY]
        batch, length, n = tf.shape(views)[0], tf.shape(views)[1], tf.shape(items)[1]
        rates, models = len(self._fading), self._weights.shape[1]
        sources = tf.where(views == NO_ITEM, 0, self._number.at(views) * self._size)
        targets, fading = self._number.at(items), tf.constant(self._fading)[None, :, :length]
        step = tf.maximum(_MOST_PAIRS // tf.maximum(batch * n, 1), 1)

        def add_views(start: tf.Tensor, sums: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            part = sources[:, start : start + step]
            weights = tf.cast(self._weights.at(part[:, :, None] + targets[:, None]), tf.float32)
            weights = tf.reshape(weights, [batch, tf.shape(part)[1], n * models])
            return start + step, sums + fading[:, :, start : start + step] @ weights

        begun = tf.constant(0), tf.zeros([batch, rates, n * models])
        _, sums = tf.while_loop(
            lambda start, _: start < length, add_views, begun, parallel_iterations=1
        )
        sums = tf.transpose(tf.reshape(sums, [batch, rates, n, models]), [0, 2, 1, 3])
        return tf.reshape(sums, [batch, n, rates * models])


def linear_models(log: EventLog, groups: Sequence[str]) -> dict[str, LinearModels]:
    """Those of the feature `groups` that are linear models."""
    makers = {"linear": LinearModels.of_taste, "spans": LinearModels.of_spans}
    if not (wanted := [group for group in makers if group in groups]):
        return {}
    views = PopularViews(log)
    return {group: makers[group](views) for group in wanted}
