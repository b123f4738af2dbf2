"""Training events a second for each encoder and loss, beside the machine's matmul limit.

python benchmarks/throughput.py --events ../shared/data/yoochoose64/train.csv
"""

import argparse
import dataclasses
import itertools
import time

import numpy as np
from common import show

import tfseqrec
from tfseqrec.baselines.simple import item_counts
from tfseqrec.data.packing import Steps
from tfseqrec.progress import Progress
from tfseqrec.retrieval.losses import LOSSES
from tfseqrec.retrieval.settings import TowerSettings
from tfseqrec.retrieval.tower import Tower
from tfseqrec.retrieval.training import fit_tower

VARIANTS = [
    {},
    *({"encoder": name} for name in ("gru", "lstm", "relavar", "pool")),
    *({"loss": name} for name in LOSSES if name != "softmax"),
]
SPREAD = 200


class Clock(Progress):
    def __init__(self):
        super().__init__("", quiet=True)
        self.times = [time.perf_counter()]

    def on_train_batch_end(self, batch, logs=None):
        self.times.append(time.perf_counter())


def speed(steps, counts, **settings):
    chosen = TowerSettings(epochs=1, **settings).filled_in(steps)
    tower, clock = Tower(counts, chosen), Clock()
    fit_tower(tower, steps, clock)
    start, compiled, *_, end = clock.times
    events = (len(clock.times) - 2) * chosen.batch_size
    return {
        "compile_seconds": round(compiled - start, 1),
        "per_second": round(events / (end - compiled)),
    }


def matmul_gflops():
    square, seconds = np.ones((2048, 2048), np.float32), []
    for _ in itertools.repeat(None, 10):
        start = time.perf_counter()
        square @ square
        seconds.append(time.perf_counter() - start)
    return round(2 * len(square) ** 3 / min(seconds) / 1e9)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", required=True)
    log = tfseqrec.load(parser.parse_args().events)
    steps, counts = Steps.of(log), item_counts(log)
    show("float32 matmul", {"gflops": matmul_gflops()})
    for settings in VARIANTS:
        show(", ".join(settings.values()) or "default", speed(steps, counts, **settings))
    # The same sessions, with each item's events spread over many items.
    spread = np.random.default_rng(0).integers(SPREAD, size=len(steps), dtype=np.int32)
    wide = dataclasses.replace(
        steps, items=steps.items * SPREAD + spread, targets=steps.targets * SPREAD + spread
    )
    show(f"{SPREAD * len(counts):,} items", speed(wide, counts.repeat(SPREAD), seen="allow"))


if __name__ == "__main__":
    main()
