"""Ranks of targets, and the metrics that follow from them. A miss has rank infinity."""

import itertools
from collections.abc import Iterable

import numpy as np

from tfseqrec.data.cases import NO_ITEM
from tfseqrec.errors import TrainingError
from tfseqrec.tensors import MASKED

CUTOFFS = (1, 5, 10, 20, 100)
DECIDING_METRIC = "mrr@20"
HEADLINE_METRICS = ("hit_rate@10", "hit_rate@20", "mrr@20", "ndcg@10")


def ranks_of(
    scores: np.ndarray, columns: np.ndarray, others: Iterable[np.ndarray] = ()
) -> np.ndarray:
    """`[cases]` the rank of each row's target. Ties count against it.

    Args:
        scores: `[cases, items]`, with `MASKED` for items that cannot be offered.
        columns: `[cases]` the target's column, or -1 if it has none.
        others: `[cases, any]` the scores of more items, a part at a time.
    """
    own, ranks = np.take_along_axis(scores, columns[:, None], 1), np.zeros(len(scores), np.int32)
    for part in itertools.chain([scores], others):
        if np.isnan(part.max(initial=0)):
            raise TrainingError(
                "The model gives NaN scores; lower --learning_rate and train again."
            )
        ranks += np.bitwise_count(np.packbits(part >= own, axis=1)).sum(1, dtype=np.int32)
    return np.where((columns == NO_ITEM) | (own[:, 0] <= MASKED), np.inf, ranks)


def ranks_in_lists(items: np.ndarray, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """`[cases]` ranks of `targets` among scored `items` `[cases, n]`, which may lack them."""
    is_target = (items == targets[:, None]) & (items != NO_ITEM)
    return ranks_of(scores, np.where(is_target.any(1), is_target.argmax(1), NO_ITEM))


def places_in_lists(lists: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """`[cases]` ranks of `targets` in `lists` `[cases, k]`, which are best first."""
    return ranks_in_lists(lists, np.broadcast_to(-np.arange(lists.shape[1]), lists.shape), targets)


def gains(ranks: np.ndarray, metric: str) -> np.ndarray:
    """`[cases]` what each case adds to a metric such as "mrr@20"."""
    name, cutoff = metric.split("@")
    discount = {"hit_rate": 1, "mrr": ranks, "ndcg": np.log2(ranks + 1)}[name]
    return (ranks <= int(cutoff)) / discount


def all_gains(ranks: np.ndarray, k: int = CUTOFFS[-1]) -> dict[str, np.ndarray]:
    """`gains` for every metric with a cutoff up to `k`."""
    names = [f"{name}@{cutoff}" for name in ("hit_rate", "mrr", "ndcg") for cutoff in cutoffs(k)]
    return {name: gains(ranks, name) for name in names}


def cutoffs(k: int) -> list[int]:
    return [*(cutoff for cutoff in CUTOFFS if cutoff < k), k]


def summarize(ranks: np.ndarray, item_count: int) -> dict[str, float]:
    """Every metric. For the average rank, a miss ranks just below the whole catalogue."""
    metrics = {name: float(values.mean()) for name, values in all_gains(ranks).items()}
    return metrics | {"average_rank": float(np.minimum(ranks, item_count + 1).mean())}
