"""Events a second of the thesis's CNN: on packed batches, and in plain Keras on padded ones.

python benchmarks/padded_keras.py --events ../shared/data/yoochoose64/train.csv
"""

import argparse
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

# Before TensorFlow, which reads the variables that it sets.
import tfseqrec

# isort: split
import numpy as np
import tensorflow as tf
import tf_keras as keras
from common import show

from tfseqrec.baselines.simple import item_counts
from tfseqrec.data.packing import Steps
from tfseqrec.experiments.cells import _flags_in
from tfseqrec.parallel import CORES
from tfseqrec.retrieval.settings import TowerSettings
from tfseqrec.retrieval.tower import Tower
from tfseqrec.retrieval.training import fit_tower

FLAGFILE = Path(__file__).parents[1] / "pipelines" / "thesis_cnn.flags"
PADDINGS = ("to max_length", "to each batch's longest", "in batches of like length")
WARM_UP_STEPS = 5
ENDLESS = 10_000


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
            self.model.stop_training = elapsed > self._seconds


def plain_network(items, settings):
    """Reads (items, targets), each `[batch, steps]` and filled up with 0, and has its own loss."""
    read, targets = keras.Input([None], dtype="int32"), keras.Input([None], dtype="int32")
    table = keras.layers.Embedding(items + 1, settings.dimensions)
    states = table(read)
    for rate in settings.dilations:
        states += keras.layers.Conv1D(
            settings.dimensions,
            settings.kernel_width,
            padding="causal",
            dilation_rate=rate,
            activation=settings.activation,
            kernel_regularizer=keras.regularizers.L2(settings.l2 / 2),
        )(states)

    class AdaptiveHinge(keras.layers.Layer):
        def call(self, states, read, targets):
            # One draw for the whole batch is the cheapest way to give each event its negatives.
            negatives = tf.random.uniform([settings.negatives_per_event], 1, items + 1, tf.int32)
            own = tf.concat([read[:, :1], targets], 1)[:, :, None]
            penalty = 1e9 * tf.cast(tf.reduce_any(own == negatives, 1, True), tf.float32)
            scores = tf.einsum("bsd,nd->bsn", states, table(negatives)) - penalty
            lead = tf.reduce_sum(states * table(targets), -1) - tf.reduce_max(scores, -1)
            self.add_loss(tf.reduce_mean(tf.nn.relu(1 - lead)[targets > 0]))
            return states

    network = keras.Model([read, targets], AdaptiveHinge()(states, read, targets))
    network.compile(keras.optimizers.legacy.Adam(settings.learning_rate))
    return network


def padded_batches(steps, settings, padding):
    """One epoch, with as many events in a batch as ours have on average."""
    rng = np.random.default_rng(0)
    starts = np.flatnonzero(steps.position % settings.max_length == 0)
    pieces = np.split(np.stack([steps.items, steps.targets], 1) + 1, starts[1:])
    pieces = [pieces[index] for index in rng.permutation(len(pieces))]
    if padding == "in batches of like length":
        pieces.sort(key=len)
    batch_of = np.cumsum([len(piece) for piece in pieces]) // settings.batch_size
    width = settings.max_length if padding == "to max_length" else None
    for batch in rng.permutation(steps.batch_count(settings.batch_size)):
        own = [pieces[index] for index in np.flatnonzero(batch_of == batch)]
        padded = keras.utils.pad_sequences(own, width, padding="post")
        yield ((padded[..., 0], padded[..., 1]),)


def events_a_second(events, seconds, padding):
    """Of our tower if `padding` is None."""
    log, pace = tfseqrec.load(events), Pace(seconds)
    steps = Steps.of(log)
    settings = TowerSettings.picked_from(_flags_in(FLAGFILE) | {"epochs": ENDLESS}).filled_in(steps)
    if padding is None:
        fit_tower(Tower(item_counts(log), settings), steps, pace)
    else:
        # TensorFlow's own default, which importing tfseqrec has changed.
        tf.config.threading.set_intra_op_parallelism_threads(CORES)
        ready, spec = list(padded_batches(steps, settings, padding)), [None, None]
        batches = tf.data.Dataset.from_generator(
            lambda: ready, output_signature=((tf.TensorSpec(spec, tf.int32),) * 2,)
        )
        network = plain_network(len(log.item_ids), settings)
        network.fit(batches.prefetch(2), epochs=ENDLESS, verbose=0, callbacks=[pace])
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
