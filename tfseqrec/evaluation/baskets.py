"""Baskets: events of one sequence that share a time, and so have no order to predict."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from tfseqrec.baselines.baskets import basket_lists
from tfseqrec.data.cases import Cases
from tfseqrec.data.log import EventLog
from tfseqrec.data.times import DAY
from tfseqrec.evaluation.metrics import cutoffs, places_in_lists
from tfseqrec.evaluation.ranks import each_case
from tfseqrec.evaluation.results import compared

DECIDING_METRIC = "ndcg@20"
# Clicks tie now and then. In a log of baskets most events do.
_LEAST_TIED = 0.5
# Sessions with dates for times tie as well, but only those that span midnight have a next basket.
_LEAST_RETURNING = 0.1
# If a split cuts through more baskets than this, those left whole are no fair sample.
_MOST_CUT = 0.1


def basket_of(log: EventLog, block: slice = slice(None)) -> np.ndarray:
    """For each event of `block`, the place in it of the first with the same sequence and time."""
    is_first = log.opens_moment(block)
    return np.flatnonzero(is_first)[np.cumsum(is_first) - 1]


def has_baskets(log: EventLog, goal: str) -> bool:
    tied = events = returning = 0
    for block in log.blocks() if log.timed else ():
        basket = basket_of(log, block)
        sizes = np.bincount(basket[_is_goal(log, goal, block)])
        tied, events = tied + sizes[sizes > 1].sum(), events + sizes.sum()
        returning += len(pd.unique(log.sequence[block][log.position[block][basket] > 0]))
    is_tied = tied >= _LEAST_TIED * max(events, 1)
    return bool(is_tied and returning >= _LEAST_RETURNING * len(log.sequence_ids))


@dataclasses.dataclass(frozen=True, eq=False)
class Baskets:
    """Each of `cases` is a basket's first event, so its history is all that is strictly older."""

    cases: Cases
    goal: str

    @classmethod
    def among(cls, log: EventLog, events: np.ndarray, goal: str) -> "Baskets | None":
        """Those that follow a view and lie wholly in the marked `events`, in a log of baskets."""
        if not has_baskets(log, goal):
            return None
        basket, is_goal = basket_of(log), _is_goal(log, goal)
        marked = pd.unique(basket[events & is_goal])
        whole = np.setdiff1d(marked, basket[~events & is_goal])
        # A basket's first event may be of either type.
        starts = np.zeros(len(log), bool)
        starts[whole] = True
        at = np.union1d(*(Cases.among(log, starts, kind).at for kind in ("view", "purchase")))
        if not len(at) or len(whole) < (1 - _MOST_CUT) * len(marked):
            return None
        return cls(Cases(log, at), goal)

    def with_cases(self, cases: Cases) -> "Baskets":
        return Baskets(cases, self.goal)

    def contents(self) -> tuple[np.ndarray, np.ndarray]:
        """For each distinct item of each basket: the row of `cases`, and the item."""
        log = self.cases.log
        row = pd.Index(self.cases.at).get_indexer(basket_of(log))
        inside = (row >= 0) & _is_goal(log, self.goal)
        pairs = np.unique(row[inside].astype(np.int64) * len(log.item_ids) + log.item[inside])
        return np.divmod(pairs, len(log.item_ids))


def basket_gains(ranks: np.ndarray, basket: np.ndarray, k: int) -> dict[str, np.ndarray]:
    """By metric, `[baskets]` gains, from the rank and the `basket` of each of their items."""
    size = np.bincount(basket)
    ideal = np.cumsum(1 / np.log2(np.arange(k) + 2))
    gains = {}
    for cutoff in cutoffs(k):
        hits = np.bincount(basket, ranks <= cutoff)
        dcg = np.bincount(basket, (ranks <= cutoff) / np.log2(ranks + 1))
        gains[f"recall@{cutoff}"] = hits / size
        gains[f"hit_rate@{cutoff}"] = (hits > 0).astype(float)
        gains[f"ndcg@{cutoff}"] = dcg / ideal[np.minimum(size, cutoff) - 1]
    return gains


def basket_results(
    baskets: Baskets, lists: Mapping[str, np.ndarray], popular: np.ndarray, exclude_seen: bool
) -> dict[str, Any]:
    """`next_basket` in metrics.json. Items are rows of the log's `item_ids`, else `NO_ITEM`.

    Args:
        baskets: What to predict.
        lists: `[baskets, k]` by stage.
        popular: `[any]` items for the baselines, most popular first.
        exclude_seen: Whether the popularity baseline skips a history's own items.
    """
    cases, k = baskets.cases, lists["final"].shape[1]
    baselines = each_case(
        cases, cases.log.item_ids, lambda batch: basket_lists(batch, popular, exclude_seen, k)
    )
    basket, item = baskets.contents()
    gains = {
        name: basket_gains(places_in_lists(own[basket], item), basket, k)
        for name, own in {**lists, **baselines}.items()
    }
    return {
        "baskets": len(cases),
        "mean_size": len(item) / len(cases),
        "whole_days": not np.any(cases.log.clock[cases.at] % DAY),
        **compared(gains, cases.sequence, DECIDING_METRIC),
    }


def _is_goal(log: EventLog, goal: str, block: slice = slice(None)) -> np.ndarray:
    return log.is_order[block] == (goal == "purchase")
