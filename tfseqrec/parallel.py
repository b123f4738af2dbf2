"""Using every core: several pieces of work at once, each on few threads.

That is a quarter quicker than spreading each small op over all cores.
"""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
# How many parts of a training batch are worked on at once.
LANES = 2

_In = TypeVar("_In")
_Out = TypeVar("_Out")


def mapped(function: Callable[[_In], _Out], values: Iterable[_In]) -> Iterator[_Out]:
    """`map` on all cores, with only a few `values` in memory at a time."""
    waiting = iter(values)
    # The first call may trace a graph or fill a cache, which threads must not do at once.
    yield from map(function, itertools.islice(waiting, 1))
    with ThreadPoolExecutor(CORES) as pool:
        while some := list(itertools.islice(waiting, 8 * CORES)):
            yield from pool.map(function, some)
