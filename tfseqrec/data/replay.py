"""Training steps for bringing a tower up to date: the new ones, and a sample of the old."""

import dataclasses
import math
from collections.abc import Iterator

import numpy as np

from tfseqrec.data.arrays import ranges
from tfseqrec.data.log import EventLog
from tfseqrec.data.packing import Steps

_LEAST_CONTEXT = 12


def new_steps(log: EventLog, is_new: np.ndarray, goal: str) -> np.ndarray:
    """`[steps]` marks the steps whose target `is_new` `[events]` marks."""
    return Steps.of(dataclasses.replace(log, item=is_new.astype(np.int32)), goal).targets > 0


class Replay:
    """Stands in for `Steps`. Each epoch has every new step, and another sample of the rest.

    Args:
        steps: Old and new.
        is_new: `[steps]` bool.
        context: How many steps before a sequence's first new one stay with it.
        old_per_new: The size of the sample, for each new step. None takes every old one.
        most: Context and sample shrink to keep an epoch to about this many steps.
    """

    def __init__(
        self,
        steps: Steps,
        is_new: np.ndarray,
        context: int,
        old_per_new: float | None,
        most: float = math.inf,
    ) -> None:
        self._steps, ends = steps, np.cumsum(steps.lengths)
        self._starts = ends - steps.lengths
        new = np.flatnonzero(is_new)
        grown, first = np.unique(np.searchsorted(ends, new, "right"), return_index=True)
        room = (most - len(new)) / 2
        if np.minimum(new[first] - self._starts[grown], context).sum() > room:
            context = min(context, max(int(room / max(len(grown), 1)), _LEAST_CONTEXT))
        self._tail_starts = np.maximum(new[first] - context, self._starts[grown])
        self._tails = ends[grown] - self._tail_starts
        self._heads = steps.lengths.copy()
        self._heads[grown] -= self._tails
        room = max(most - self._tails.sum(), 0)
        wanted = math.inf if old_per_new is None else old_per_new * len(new)
        self._sampled = int(min(wanted, self._heads.sum(), room))

    def __len__(self) -> int:
        return int(self._tails.sum()) + self._sampled

    def batch_count(self, size: int) -> int:
        return -(-len(self) // size)

    def epoch(
        self, size: int, rng: np.random.Generator, skip: int = 0
    ) -> Iterator[dict[str, np.ndarray]]:
        """As `Steps.epoch`."""
        drawn = rng.permutation(len(self._heads))
        heads = np.diff(np.minimum(np.cumsum(self._heads[drawn]), self._sampled), prepend=0)
        starts = np.concatenate([self._tail_starts, self._starts[drawn[heads > 0]]])
        lengths = np.concatenate([self._tails, heads[heads > 0]])
        return self._steps.take(ranges(starts, lengths), lengths).epoch(size, rng, skip)
