"""Packing sequences end to end into batches that hold no padding between them."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from tfseqrec.data import arrays
from tfseqrec.data.cases import NO_ITEM
from tfseqrec.data.log import EventLog

# With --goal=purchase, this many views before an order learn that order. Earlier ones learn
# the next view, since orders alone are too few to give every item a vector.
VIEWS_BEFORE_ORDER = 10


@dataclasses.dataclass(frozen=True, eq=False)
class Steps:
    """Each view that has something to predict, sequence after sequence.

    Attributes:
        items: `[steps]` the item viewed.
        targets: `[steps]` the item to predict from it and the views before it.
        lengths: `[sequences]` how many steps each sequence has.
    """

    items: np.ndarray
    targets: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(cls, log: EventLog, goal: str = "view") -> "Steps":
        source, target = (arrays.empty(len(log), np.int32) for _ in range(2))
        lengths, end = [np.zeros(0, np.int64)], 0
        for block in log.blocks():
            sequence, item = log.sequence[block], log.item[block]
            views, targets = _steps(sequence, log.is_order[block], goal)
            own, end = slice(end, end + len(views)), end + len(views)
            source[own], target[own] = item[views], item[targets]
            counts = np.bincount(sequence[views] - sequence[0])
            lengths.append(counts[counts > 0])
        return cls(source[:end], target[:end], np.concatenate(lengths))

    def __len__(self) -> int:
        return len(self.items)

    @property
    def position(self) -> np.ndarray:
        """`[steps]` how many steps of the same sequence come before each."""
        return arrays.places_in_runs(self.lengths)

    def repeat_rate(self) -> float:
        """The share of steps whose target was already viewed in the same sequence."""
        repeats = 0
        for runs, block in arrays.blocks_of_runs(self.lengths):
            owner = np.repeat(np.arange(runs.start, runs.stop) << 32, self.lengths[runs])
            visited, first_visit = np.unique(owner | self.items[block], return_index=True)
            wanted = owner | self.targets[block]
            found = np.searchsorted(visited, wanted).clip(max=len(visited) - 1)
            earlier = first_visit[found] <= np.arange(len(owner))
            repeats += int(np.count_nonzero((visited[found] == wanted) & earlier))
        return repeats / max(len(self), 1)

    def take(self, at: np.ndarray, lengths: np.ndarray) -> "Steps":
        """The steps `at` `[steps]`, as sequences of `lengths`."""
        return Steps(self.items[at], self.targets[at], lengths)

    def batch_count(self, size: int) -> int:
        return -(-len(self) // size)

    def epoch(
        self, size: int, rng: np.random.Generator, skip: int = 0
    ) -> Iterator[dict[str, np.ndarray]]:
        """Every step once, in shuffled batches of `items`, `targets` and `position`, each `[size]`.

        A sequence that a batch boundary cuts starts again at position 0. One batch is filled up
        with steps whose target is `NO_ITEM`. The first `skip` batches are left out.
        """
        shuffled = rng.permutation(len(self.lengths))
        lengths = self.lengths[shuffled]
        position = arrays.places_in_runs(lengths)
        step = np.repeat((np.cumsum(self.lengths) - self.lengths)[shuffled], lengths) + position
        for start in rng.permutation(self.batch_count(size))[skip:] * size:
            steps, places = step[start : start + size], position[start : start + size]
            fill = (0, size - len(steps))
            yield {
                "items": np.pad(self.items[steps], fill),
                "targets": np.pad(self.targets[steps], fill, constant_values=NO_ITEM),
                "position": np.minimum(np.pad(places, fill), np.arange(size)).astype(np.int32),
            }


def _steps(sequence: np.ndarray, is_order: np.ndarray, goal: str) -> tuple[np.ndarray, np.ndarray]:
    """`[steps]` the indices of the views that have a target, and of their targets."""
    views, none = np.flatnonzero(~is_order), len(sequence)
    # An index past the end stands for "none", in a sequence of its own.
    sequence = np.append(sequence, -1)
    target = np.append(views[1:], none)[: len(views)]
    if goal == "purchase":
        orders = np.append(np.flatnonzero(is_order), none)
        order = orders[np.searchsorted(orders, views)]
        near = np.searchsorted(views, order) - np.arange(len(views)) <= VIEWS_BEFORE_ORDER
        target = np.where(near & (sequence[order] == sequence[views]), order, target)
    has_target = sequence[target] == sequence[views]
    return views[has_target], target[has_target]
