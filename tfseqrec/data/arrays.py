"""Arrays with an entry for each event. They are made a block at a time, and huge ones on disk.

A plain NumPy expression over a whole log makes several temporaries of 8 bytes an event, which
together outweigh the log.
"""

import itertools
import mmap
import tempfile
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import numpy.typing as npt

BLOCK = 1 << 20
_MOST_BYTES_IN_MEMORY = 256 << 20


def blocks(length: int) -> Iterator[slice]:
    return (slice(start, min(start + BLOCK, length)) for start in range(0, length, BLOCK))


def blocks_of_runs(lengths: np.ndarray) -> Iterator[tuple[slice, slice]]:
    """Blocks that cut no run of these `lengths`, each as a slice of runs and one of entries."""
    edges = np.append(0, np.cumsum(lengths))
    cuts = np.unique([*np.searchsorted(edges, range(0, edges[-1], BLOCK)), len(lengths)])
    for first, last in itertools.pairwise(cuts):
        yield slice(first, last), slice(edges[first], edges[last])


def empty(length: int, dtype: npt.DTypeLike) -> np.ndarray:
    """Like `np.empty`, but a huge array is mapped from a temporary file that goes with it."""
    size = length * np.dtype(dtype).itemsize
    if size <= _MOST_BYTES_IN_MEMORY:
        return np.empty(length, dtype)
    with tempfile.TemporaryFile() as file:
        # Written out, since a full disk under a sparse file would kill the process later.
        for block in blocks(size):
            file.write(bytes(block.stop - block.start))
        file.flush()
        return np.frombuffer(mmap.mmap(file.fileno(), size), dtype)


def joined(parts: Iterable[np.ndarray], most: int, dtype: npt.DTypeLike) -> np.ndarray:
    """`parts` end to end. Together they have at most `most` entries."""
    whole, end = empty(most, dtype), 0
    for part in parts:
        whole[end : end + len(part)] = part
        end += len(part)
    return whole[:end]


def computed(part: Callable[[slice], np.ndarray], length: int, dtype: npt.DTypeLike) -> np.ndarray:
    """`[length]` from a function that gives any block of it."""
    return joined(map(part, blocks(length)), length, dtype)


def gathered(array: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`array[rows]`."""
    return computed(lambda block: array.take(rows[block]), len(rows), array.dtype)


def selected(array: np.ndarray, keep: np.ndarray) -> np.ndarray:
    """`array[keep]`."""
    parts = (array[block][keep[block]] for block in blocks(len(array)))
    return joined(parts, int(np.count_nonzero(keep)), array.dtype)


def counted(codes: np.ndarray, count: int, weights: np.ndarray | None = None) -> np.ndarray:
    """`[count]` as `np.bincount` gives."""
    totals = np.zeros(count, np.int64 if weights is None else np.float64)
    for block in blocks(len(codes)):
        np.add.at(totals, codes[block], 1 if weights is None else weights[block].astype(float))
    return totals


def by_first_use(codes: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Renumbers `codes`, which are below `count`. Also gives each new number's old one."""
    first = np.full(count, len(codes))
    for block in blocks(len(codes)):
        np.minimum.at(first, codes[block], np.arange(block.start, block.stop))
    used = np.argsort(first)[: np.count_nonzero(first < len(codes))]
    numbers = np.empty(count, np.int32)
    numbers[used] = np.arange(len(used))
    return gathered(numbers, codes), used


def places_in_runs(lengths: np.ndarray) -> np.ndarray:
    """Lengths 2, 3 give 0, 1, 0, 1, 2, as int32."""

    def places(runs: np.ndarray) -> np.ndarray:
        return np.arange(runs.sum()) - np.repeat(np.cumsum(runs) - runs, runs)

    parts = (places(lengths[runs]) for runs, _ in blocks_of_runs(lengths))
    return joined(parts, lengths.sum(), np.int32)


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Starts 5, 9 and lengths 2, 1 give 5, 6, 9."""
    return np.repeat(starts, lengths) + places_in_runs(lengths)
