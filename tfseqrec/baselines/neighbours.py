"""Nearest neighbours: of a history's items, or of the history as a whole."""

import math

import numpy as np
from implicit.nearest_neighbours import all_pairs_knn
from scipy import sparse

from tfseqrec.baselines.base import MEMORIES, Baseline, Options, interactions
from tfseqrec.data.arrays import ranges
from tfseqrec.data.log import EventLog

# Added to each item's count, so that two rare items that met once do not look alike.
SHRINKAGE = 10
_ITEM_NEIGHBOURS = 200
# An item leads to this many of the newest sequences that have it.
_SEQUENCES_PER_ITEM = 1000
# Further than this many times `spread` from the shared item, an event's weight is under 2%.
_REACH = 4


class ItemNeighbours(Baseline):
    """An item scores the weighted sum of its cosines with the history's items, over sequences."""

    choices = (("memory", MEMORIES),)

    def __init__(self, log: EventLog, seed: int) -> None:
        super().__init__(log, seed)
        met = interactions(log).astype(np.float64)
        met.data /= np.sqrt(np.bincount(met.indices) + SHRINKAGE)[met.indices]
        cosines = all_pairs_knn(met, _ITEM_NEIGHBOURS, show_progress=False)
        self._cosines = sparse.csr_array(cosines, dtype=np.float32)

    def scores(self, views: np.ndarray, options: Options) -> np.ndarray:
        return (self.faded(views, options["memory"]) @ self._cosines).toarray()


class Vstan(Baseline):
    """Sequence neighbours, after VSTAN (Ludewig, Mauro, Latifi and Jannach 2021).

    The `neighbours` sequences most like the history vote for their items. Likeness is a cosine
    in which older views fade with `memory` and older sequences with `ageing`. A vote fades with
    how far back the newest shared item lies in the history (`memory`), and with the distance
    from that item in the neighbour (`spread`). `idf` favours rare items.
    """

    choices = (
        ("memory", MEMORIES),
        ("spread", (2.0, 1.0, 4.0, 8.0)),
        ("ageing", (1.0, 0.0, 4.0)),
        ("idf", (0.0, 1.0)),
        ("neighbours", (500, 100, 1500)),
    )

    def __init__(self, log: EventLog, seed: int) -> None:
        super().__init__(log, seed)
        self._log = log
        lengths = np.bincount(log.sequence)
        self._ends = np.cumsum(lengths)
        self._starts = self._ends - lengths
        self._ages = log.age[self._ends - 1]

        # Of several visits to an item in one sequence, the last stands for all.
        pairs = log.sequence.astype(np.int64) << 32 | log.item
        visits = len(log) - 1 - np.unique(pairs[::-1], return_index=True)[1]
        self._is_last_visit = np.zeros(len(log), bool)
        self._is_last_visit[visits] = True
        self._sizes = np.bincount(log.sequence[visits])
        counts = np.bincount(log.item[visits], minlength=self.item_count)
        self._rarity = np.log(len(lengths) / np.maximum(counts, 1))
        self._visits = visits[np.lexsort((self._ages[log.sequence[visits]], log.item[visits]))]
        self._first_visit = np.cumsum(counts) - counts
        self._visit_counts = np.minimum(counts, _SEQUENCES_PER_ITEM)

    def scores(self, views: np.ndarray, options: Options) -> np.ndarray:
        histories = self.faded(views, options["memory"])
        scores = np.zeros(histories.shape, np.float32)
        for row, own in enumerate(map(slice, histories.indptr, histories.indptr[1:])):
            anchors, votes = self._neighbours(histories.indices[own], histories.data[own], options)
            np.add.at(scores[row], *self._spread(anchors, votes, options))
        return scores

    def _neighbours(
        self, items: np.ndarray, weights: np.ndarray, options: Options
    ) -> tuple[np.ndarray, np.ndarray]:
        """`[neighbours]` each one's event with the newest shared item, and its vote."""
        newest_first = np.argsort(-weights)
        items, weights = items[newest_first], weights[newest_first]
        counts = self._visit_counts[items]
        events = self._visits[ranges(self._first_visit[items], counts)]
        weights = np.repeat(weights, counts)
        sequences, newest, owner = np.unique(
            self._log.sequence[events], return_index=True, return_inverse=True
        )
        likeness = np.bincount(owner, weights) / np.sqrt(len(items) * self._sizes[sequences])
        likeness *= np.exp(-options["ageing"] * self._ages[sequences])
        nearest = np.argsort(-likeness)[: int(options["neighbours"])]
        return events[newest[nearest]], likeness[nearest] * weights[newest[nearest]]

    def _spread(
        self, anchors: np.ndarray, votes: np.ndarray, options: Options
    ) -> tuple[np.ndarray, np.ndarray]:
        """The items around the events `anchors`, and what each gets of the `votes`."""
        sequences, reach = self._log.sequence[anchors], math.ceil(_REACH * options["spread"])
        first = np.maximum(anchors - reach, self._starts[sequences])
        counts = np.minimum(anchors + reach + 1, self._ends[sequences]) - first
        events = ranges(first, counts)
        items = self._log.item[events]
        nearness = np.exp(-np.abs(events - np.repeat(anchors, counts)) / options["spread"])
        shares = np.repeat(votes, counts) * nearness * self._is_last_visit[events]
        return items, (shares * (1 + options["idf"] * self._rarity[items])).astype(np.float32)
