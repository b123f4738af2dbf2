"""Results by the length of the history, and by how popular the target is."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tfseqrec.evaluation.metrics import DECIDING_METRIC, gains
from tfseqrec.evaluation.results import compared

# Where each slice starts.
HISTORY_LENGTHS = (1, 2, 3, 5, 10, 20, 50, 200)
ITEM_EVENTS = (0, 1, 5, 20, 100, 500)
_METRICS = ("hit_rate@20", DECIDING_METRIC)


def sliced(
    ranks: Mapping[str, np.ndarray], sequence: np.ndarray, sizes: np.ndarray, starts: Sequence[int]
) -> list[dict[str, Any]]:
    """Results for each range of `sizes` `[cases]` that has cases. `ranks` are by recommender."""
    slices = []
    for start, end in zip(starts, [*starts[1:], None], strict=True):
        inside = (sizes >= start) & (sizes < (end or np.inf))
        if inside.any():
            own = {
                name: {metric: gains(found[inside], metric) for metric in _METRICS}
                for name, found in ranks.items()
            }
            span = {"from": start, "to": end and end - 1, "cases": int(inside.sum())}
            slices.append(span | compared(own, sequence[inside], DECIDING_METRIC))
    return slices
