"""The tower: item vectors and the query network, trained at every step of packed sequences."""

from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras as keras

from tfseqrec.data.cases import NO_ITEM
from tfseqrec.data.packing import Steps
from tfseqrec.keras2 import tfrs
from tfseqrec.retrieval.losses import LOSSES, Negatives
from tfseqrec.retrieval.optimizers import RowAdagrad
from tfseqrec.retrieval.query import RECENT, Query, QueryNetwork, latest_visits
from tfseqrec.retrieval.sampling import NegativeSampler
from tfseqrec.retrieval.settings import TowerSettings
from tfseqrec.retrieval.stream import Noise, earlier, first_visits, trailing
from tfseqrec.retrieval.task import SampledRetrieval
from tfseqrec.tensors import MASKED, fitted

Packed = dict[str, tf.Tensor]


class Tower(tfrs.Model):
    """Predicts the next item. `compile` it with any Keras optimizer and `fit` it on `dataset`.

    The optimizer trains the network. Item vectors get row-wise Adagrad on the same schedule, so
    a step costs the same whatever the size of the catalogue.

    Args:
        item_counts: `[items]` how often each item occurs, for drawing negatives.
        settings: With nothing left open; see `TowerSettings.filled_in`.
    """

    def __init__(self, item_counts: np.ndarray, settings: TowerSettings) -> None:
        super().__init__()
        self.settings = settings
        rng = np.random.default_rng(settings.seed)
        self.network = QueryNetwork(settings, rng)
        vectors = rng.standard_normal((len(item_counts), settings.dimensions), np.float32)
        self.table = tf.Variable(0.05 * vectors, name="items")
        self.task = SampledRetrieval(LOSSES[settings.loss])
        # The hinge has no correction for how negatives were drawn, so it needs them uniform.
        power = 0.5 if settings.loss == "softmax" else 0.0
        self._sampler = NegativeSampler(item_counts**power + 0.5, settings.negatives)
        self._table_optimizer = RowAdagrad(self.table)
        self._mean_loss = keras.metrics.Mean("loss")

    def dataset(self, steps: Steps) -> tf.data.Dataset:
        """Packed batches, shuffled anew each time the data set is iterated."""
        size, rng = self.settings.batch_size, np.random.default_rng(self.settings.seed)
        assert size is not None
        spec = dict.fromkeys(["items", "targets", "position"], tf.TensorSpec([size], tf.int32))
        batches = tf.data.Dataset.from_generator(
            lambda: steps.epoch(size, rng), output_signature=spec
        )
        return batches.apply(tf.data.experimental.assert_cardinality(steps.batch_count(size)))

    def item_vectors(self) -> tf.Tensor:
        """`[items, dimensions]` unit vectors."""
        return tf.nn.l2_normalize(self.table, -1)

    def call(self, views: tf.Tensor) -> Query:
        """`[batch, any]` items, newest first and filled up with -1, give each row's query."""
        views = fitted(views, self.network.history_length)
        units = tf.nn.l2_normalize(tf.gather(self.table, tf.maximum(views, 0)), -1)
        return self.network(units, views != NO_ITEM)

    def compute_loss(self, inputs: Packed, training: bool = False) -> tf.Tensor:
        inputs, rows = self._with_negatives(inputs, tf.constant(0, tf.int64))
        noise = Noise(inputs["seed"] if training else None)
        return self._loss(tf.gather(self.table, rows), inputs, noise)

    def train_step(self, inputs: Packed) -> dict[str, tf.Tensor]:
        # Rows are gathered and updated outside XLA, which would copy the whole table.
        inputs, rows = self._with_negatives(inputs, self.optimizer.iterations)
        loss, row_gradients, gradients = self._gradients(tf.gather(self.table, rows), inputs)
        rate = self.optimizer.learning_rate
        if isinstance(rate, keras.optimizers.schedules.LearningRateSchedule):
            rate = rate(self.optimizer.iterations)
        ratio = self.settings.item_learning_rate / self.settings.learning_rate
        self._table_optimizer.apply(rows, row_gradients, ratio * rate)
        self.optimizer.apply_gradients(zip(gradients, self.network.trainable_weights, strict=True))
        return self._tracked(loss, inputs)

    def test_step(self, inputs: Packed) -> dict[str, tf.Tensor]:
        return self._tracked(self.compute_loss(inputs), inputs)

    def _tracked(self, loss: tf.Tensor, inputs: Packed) -> dict[str, tf.Tensor]:
        self._mean_loss.update_state(loss, tf.math.count_nonzero(inputs["targets"] != NO_ITEM))
        return {"loss": self._mean_loss.result()}

    def _with_negatives(self, inputs: Packed, step: tf.Tensor) -> tuple[Packed, tf.Tensor]:
        """The batch with its negatives, and the table rows that it uses."""
        seed = tf.stack([tf.constant(self.settings.seed, tf.int64), step])
        negatives, weights = self._sampler.draw(seed)

        def column(items: tf.Tensor) -> tf.Tensor:
            found = tf.minimum(tf.searchsorted(negatives, items), self._sampler.count - 1)
            return tf.where(tf.gather(negatives, found) == items, found, -1)

        drawn = {
            "negative_weights": weights,
            "item_column": column(inputs["items"]),
            "target_column": column(inputs["targets"]),
            "seed": (seed[0] * 1_000_003 + step) % 2**32,
        }
        if self.settings.seen == "exclude":
            count = self._sampler.count
            drawn["first_visits"] = first_visits(drawn["item_column"], inputs["position"], count)
        rows = tf.concat([inputs["items"], tf.maximum(inputs["targets"], 0), negatives], 0)
        return inputs | drawn, rows

    @tf.function(jit_compile=True, autograph=False)
    def _gradients(self, vectors: tf.Tensor, inputs: Packed) -> tuple[Any, ...]:
        with tf.GradientTape() as tape:
            tape.watch(vectors)
            loss = self._loss(vectors, inputs, Noise(inputs["seed"]))
        sources = [vectors, self.network.trainable_weights]
        return loss, *tape.gradient(loss, sources, unconnected_gradients="zero")

    def _loss(self, vectors: tf.Tensor, inputs: Packed, noise: Noise) -> tf.Tensor:
        items, targets, position = inputs["items"], inputs["targets"], inputs["position"]
        steps, count = items.shape[0], self._sampler.count
        units, candidates = tf.split(tf.nn.l2_normalize(vectors, -1), [steps, steps + count])
        candidates = noise.drop(candidates, self.settings.item_dropout or 0.0)
        positives, negatives = tf.split(candidates, [steps, count])
        query = self.network.on_stream(units, position, noise)

        # Seen items are no negatives: they are either never offered, or scored as repeats.
        rivals = Negatives(negatives, inputs["negative_weights"], inputs["target_column"][:, None])
        weight = tf.cast(targets != NO_ITEM, tf.float32)
        if self.settings.seen == "exclude":
            seen = inputs["first_visits"] <= np.arange(steps, dtype=np.int16)[:, None]
            return self.task(query.vector, positives, rivals._replace(banned=seen), weight)

        banned = [rivals.banned_columns, trailing(inputs["item_column"], position, RECENT)]
        recent = latest_visits(trailing(items, position, RECENT))
        recent_units = tf.stack([earlier(units, position, lag) for lag in range(RECENT)], 1)
        scores = tf.reduce_sum(recent_units * query.vector[:, None], -1) + query.bonus
        return self.task(
            query.vector,
            positives,
            rivals._replace(banned_columns=tf.concat(banned, 1)),
            weight,
            tf.where(recent != NO_ITEM, scores, MASKED),
            (recent == targets[:, None]) & (recent != NO_ITEM),
        )
