"""Events a second of the thesis's CNN: on packed batches, and in plain Keras on padded ones.

python benchmarks/padded_keras.py --events ../shared/data/yoochoose64/train.csv
"""

import argparse
import contextlib
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

# Before TensorFlow, which reads the variables that it sets.
import tfseqrec

# isort: split
import tf_keras as keras
from common import show
from plain_cnn import PADDINGS, fit_plain

from tfseqrec.baselines.simple import item_counts
from tfseqrec.data.packing import Steps
from tfseqrec.retrieval.settings import TowerSettings
from tfseqrec.retrieval.tower import Tower
from tfseqrec.retrieval.training import fit_tower
from tfseqrec.settings import read_flagfile
from tfseqrec.workflow.settings import FIT_SETTINGS

FLAGFILE = Path(__file__).parents[1] / "pipelines" / "thesis_cnn.flags"
WARM_UP_STEPS = 5
ENDLESS = 10_000


class TimeIsUp(Exception):
    pass


class Pace(keras.callbacks.Callback):
    """Counts the steps after a warm-up, and ends the fit after `seconds` of them."""

    def __init__(self, seconds):
        super().__init__()
        self._supports_tf_logs = True
        self._seconds, self._steps = seconds, -WARM_UP_STEPS

    def on_train_batch_end(self, batch, logs=None):
        self._steps += 1
        if self._steps == 0:
            self._start = time.perf_counter()
        elif self._steps > 0:
            elapsed = time.perf_counter() - self._start
            self.steps_a_second = self._steps / elapsed
            if elapsed > self._seconds:
                raise TimeIsUp


def events_a_second(events, seconds, padding):
    """Of our tower if `padding` is None."""
    log, pace = tfseqrec.load(events), Pace(seconds)
    steps = Steps.of(log)
    given = read_flagfile(FLAGFILE, *FIT_SETTINGS) | {"epochs": ENDLESS}
    settings = TowerSettings.picked_from(given).filled_in(steps)
    with contextlib.suppress(TimeIsUp):
        if padding is None:
            fit_tower(Tower(item_counts(log), settings), steps, pace)
        else:
            fit_plain(len(log.item_ids), settings, steps, padding, pace)
    return pace.steps_a_second * len(steps) / steps.batch_count(settings.batch_size)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", required=True)
    parser.add_argument("--seconds", type=float, default=10, help="of training, for each")
    arguments = parser.parse_args()
    # A process each, since TensorFlow's threads cannot be changed once it has started.
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:

        def pace(padding):
            return pool.submit(
                events_a_second, arguments.events, arguments.seconds, padding
            ).result()

        ours = pace(None)
        show("packed", {"events_a_second": round(ours)})
        for padding in PADDINGS:
            plain = pace(padding)
            figures = {"events_a_second": round(plain), "speed_up": round(ours / plain, 1)}
            show(f"padded {padding}", figures)


if __name__ == "__main__":
    main()
