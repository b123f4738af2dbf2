"""What the baselines that learn from a log have in common."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from scipy import sparse

from tfseqrec.data.cases import NO_ITEM
from tfseqrec.data.log import EventLog

# A view that lies `memory` views back weighs 1/e of the newest.
MEMORIES = (2.0, 0.5, 8.0, 32.0)
# Views that weigh less than this are not read.
_NEGLIGIBLE = 0.01

Options = Mapping[str, float]


class Baseline:
    """Learns from a log, and scores any history.

    Attributes:
        choices: The values that validation may pick for each option of `scores`. The first
            stands where there is no validation.
    """

    choices: ClassVar[tuple[tuple[str, tuple[float, ...]], ...]]

    def __init__(self, log: EventLog, seed: int) -> None:
        self.item_count = len(log.item_ids)

    def scores(self, views: np.ndarray, options: Options) -> np.ndarray:
        """`[batch, items]` for `views` `[batch, any]`, newest first and filled up with -1."""
        raise NotImplementedError

    def faded(self, views: np.ndarray, memory: float) -> sparse.csr_array:
        """`[batch, items]` each viewed item's weight, which its newest view decides."""
        weights = np.exp(-np.arange(views.shape[1]) / memory)
        rows, lags = np.nonzero((views != NO_ITEM) & (weights >= _NEGLIGIBLE))
        items = views[rows, lags]
        _, newest = np.unique(rows * self.item_count + items, return_index=True)
        cells = (weights[lags[newest]], (rows[newest], items[newest]))
        return sparse.csr_array(cells, shape=(len(views), self.item_count), dtype=np.float32)


def interactions(log: EventLog) -> sparse.csr_matrix:
    """`[sequences, items]` ones where a sequence has an item, as `implicit` takes them."""
    cells = (np.ones(len(log), np.float32), (log.sequence, log.item))
    return sparse.csr_matrix(cells, shape=(len(log.sequence_ids), len(log.item_ids))).sign()
