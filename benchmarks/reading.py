"""CPU seconds and peak memory of the data steps of a run, without any training.

python benchmarks/reading.py shop/events.csv shop/items.csv
"""

import contextlib
import resource
import sys
import time
from collections.abc import Iterator

from tfseqrec.baselines.simple import recent_popularity
from tfseqrec.data.attributes import catalogue_of
from tfseqrec.data.cases import Cases
from tfseqrec.data.content import content_vectors
from tfseqrec.data.packing import Steps
from tfseqrec.data.reading import read_log
from tfseqrec.data.settings import SplitSettings
from tfseqrec.data.splits import Part, Split, split_log
from tfseqrec.ranking.covisits import count_covisits
from tfseqrec.retrieval.settings import TowerSettings


@contextlib.contextmanager
def timed(name: str) -> Iterator[None]:
    start = time.process_time()
    yield
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{name:<24}{time.process_time() - start:6.1f} s  peak {peak:.2f} GiB", flush=True)


def stage(split: Split, part: Part, cases: Cases) -> None:
    """What each of a run's three towers asks of the data."""
    with timed(f"through {part.name.lower()}"):
        log = split.through(part)
    with timed("  steps"):
        steps = Steps.of(log)
        if part == Part.TRAINING:
            TowerSettings().filled_in(steps)
        del steps
    with timed("  popularity"):
        for half_life in (0.15, 0.1, 0.04, 0.01):
            recent_popularity(log, half_life)
    with timed("  content"):
        content_vectors(catalogue_of(log))
    with timed("  co-visits"):
        count_covisits(log)
    with timed("  100,000 histories"):
        for _ in cases.sample(100_000, 0).batches(log.item_ids, 256):
            pass


def main(events: str, items: str) -> None:
    with timed("read"):
        log = read_log(events, items)
    with timed("split"):
        split = split_log(log, SplitSettings())
        cases = Cases.among(log, split.part == Part.VALIDATION, "view")
    with timed("fingerprint"):
        split.fingerprint()
    for part in Part:
        stage(split, part, cases)


if __name__ == "__main__":
    with timed("all"):
        main(*sys.argv[1:])
