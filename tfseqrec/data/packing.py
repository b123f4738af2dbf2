"""Packing sequences end to end into batches that hold no padding between them."""

import dataclasses
from collections.abc import Iterator

import numpy as np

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
        views = np.flatnonzero(~log.is_order)
        # An index past the end stands for "none", in a sequence of its own.
        sequence = np.append(log.sequence, -1)
        target = np.append(views[1:], len(log))[: len(views)]
        if goal == "purchase":
            orders = np.append(np.flatnonzero(log.is_order), len(log))
            order = orders[np.searchsorted(orders, views)]
            near = np.searchsorted(views, order) - np.arange(len(views)) <= VIEWS_BEFORE_ORDER
            target = np.where(near & (sequence[order] == sequence[views]), order, target)
        has_target = sequence[target] == sequence[views]
        lengths = np.bincount(sequence[views[has_target]])
        return cls(log.item[views[has_target]], log.item[target[has_target]], lengths[lengths > 0])

    def __len__(self) -> int:
        return len(self.items)

    @property
    def position(self) -> np.ndarray:
        """`[steps]` how many steps of the same sequence come before each."""
        return places_in_runs(self.lengths)

    def repeat_rate(self) -> float:
        """The share of steps whose target was already viewed in the same sequence."""
        owner = np.repeat(np.arange(len(self.lengths), dtype=np.int64), self.lengths) << 32
        visited, first_visit = np.unique(owner | self.items, return_index=True)
        wanted = owner | self.targets
        found = np.searchsorted(visited, wanted).clip(max=len(visited) - 1)
        earlier = first_visit[found] <= np.arange(len(self))
        return float(np.mean((visited[found] == wanted) & earlier))

    def batch_count(self, size: int) -> int:
        return -(-len(self) // size)

    def epoch(self, size: int, rng: np.random.Generator) -> Iterator[dict[str, np.ndarray]]:
        """Every step once, in shuffled batches of `items`, `targets` and `position`, each `[size]`.

        A sequence that a batch boundary cuts starts again at position 0. One batch is filled up
        with steps whose target is `NO_ITEM`.
        """
        shuffled = rng.permutation(len(self.lengths))
        lengths = self.lengths[shuffled]
        position = places_in_runs(lengths)
        step = np.repeat((np.cumsum(self.lengths) - self.lengths)[shuffled], lengths) + position
        for start in rng.permutation(self.batch_count(size)) * size:
            steps, places = step[start : start + size], position[start : start + size]
            fill = (0, size - len(steps))
            yield {
                "items": np.pad(self.items[steps], fill),
                "targets": np.pad(self.targets[steps], fill, constant_values=NO_ITEM),
                "position": np.minimum(np.pad(places, fill), np.arange(size)).astype(np.int32),
            }


def places_in_runs(lengths: np.ndarray) -> np.ndarray:
    """Lengths 2, 3 give 0, 1, 0, 1, 2."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
