"""Fitting a ranker on lists of candidates."""

import dataclasses
import weakref
from collections.abc import Iterator, Sequence

import numpy as np
import tensorflow as tf
import tf_keras as keras

from tfseqrec.data.cases import NO_ITEM
from tfseqrec.progress import Progress
from tfseqrec.ranking.features import RankerInputs
from tfseqrec.ranking.ranker import Ranker
from tfseqrec.ranking.settings import RankerSettings
from tfseqrec.retrieval.optimizers import Trapezoid
from tfseqrec.tensors import Table

_LISTS_PER_STEP = 64


@dataclasses.dataclass(frozen=True, eq=False)
class Examples:
    """`RankerInputs` as arrays, the groups of each feature, and each list's target `[lists]`."""

    inputs: RankerInputs
    feature_groups: Sequence[set[str]]
    targets: np.ndarray

    def batch(self, rows: np.ndarray) -> tuple[RankerInputs, np.ndarray]:
        """Some lists, and their labels `[rows, candidates]`."""
        inputs = RankerInputs(*(values[rows] for values in self.inputs))
        is_unranked = (inputs.items == NO_ITEM) | inputs.is_new
        labels = np.where(is_unranked, -1, inputs.items == self.targets[rows, None])
        return inputs, labels.astype(np.float32)

    def retrieved(self) -> np.ndarray:
        """`[lists]` whether the target is among the candidates that the ranker reorders."""
        is_target = (self.inputs.items == self.targets[:, None]) & ~self.inputs.is_new
        return is_target.any(1) & (self.targets != NO_ITEM)


def new_ranker(
    examples: Examples, rows: np.ndarray, content: Table, settings: RankerSettings, seed: int
) -> Ranker:
    """An untrained ranker that standardizes features as the lists `rows` need."""
    sample, _ = examples.batch(np.random.default_rng(seed).permutation(rows)[:2000])
    typical = sample.features[sample.items != NO_ITEM]
    return Ranker(settings, typical, examples.feature_groups, content, seed)


def fit_ranker(
    ranker: Ranker, examples: Examples, rows: np.ndarray, seed: int, progress: Progress
) -> None:
    """Trains on the lists `rows`, each of which holds its target."""
    rng, settings = np.random.default_rng(seed), ranker.settings
    size = min(_LISTS_PER_STEP, len(rows))
    steps = len(rows) // size
    # TensorFlow keeps a data set's generator until the process ends.
    examples = weakref.proxy(examples)

    def epoch() -> Iterator[tuple[RankerInputs, np.ndarray]]:
        return map(examples.batch, rng.permutation(rows)[: steps * size].reshape(steps, size))

    spec = tf.nest.map_structure(lambda part: tf.TensorSpec(part.shape, part.dtype), next(epoch()))
    batches = tf.data.Dataset.from_generator(epoch, output_signature=spec)
    batches = batches.apply(tf.data.experimental.assert_cardinality(steps))
    schedule = Trapezoid(settings.ranker_learning_rate, warm_up_steps=1)
    schedule.cool_down(0, steps * settings.ranker_epochs)
    ranker.compile(keras.optimizers.AdamW(schedule, settings.ranker_weight_decay), jit_compile=True)
    ranker.fit(batches, epochs=settings.ranker_epochs, verbose=0, callbacks=[progress])
