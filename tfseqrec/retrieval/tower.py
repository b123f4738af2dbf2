"""The tower: item vectors and the query network, trained at every step of packed sequences."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras as keras

from tfseqrec.data.cases import NO_ITEM
from tfseqrec.data.packing import Steps
from tfseqrec.data.terms import Terms
from tfseqrec.keras2 import tfrs
from tfseqrec.retrieval.initializers import item_table
from tfseqrec.retrieval.items import ContentTable, ItemTable
from tfseqrec.retrieval.losses import LOSSES, Negatives
from tfseqrec.retrieval.query import RECENT, Query, QueryNetwork, latest_visits
from tfseqrec.retrieval.sampling import NegativeSampler
from tfseqrec.retrieval.settings import TowerSettings
from tfseqrec.retrieval.stream import Noise, first_visits, trailing
from tfseqrec.retrieval.task import SampledRetrieval
from tfseqrec.retrieval.windows import StreamWindows
from tfseqrec.tensors import MASKED, fitted

Packed = dict[str, tf.Tensor]
_NEVER = np.iinfo(np.int16).max


class Tower(tfrs.Model):
    """Predicts the next item. `compile` it with any Keras optimizer and `fit` it on `dataset`.

    The optimizer trains the network. Item vectors get row-wise Adagrad on the same schedule, so
    a step costs the same whatever the size of the catalogue.

    Args:
        item_counts: `[items]` how often each item occurs, for drawing negatives.
        settings: With nothing left open; see `TowerSettings.filled_in`.
        terms: The items' attributes and title words, if it is to learn from them.
    """

    def __init__(
        self, item_counts: np.ndarray, settings: TowerSettings, terms: Terms | None = None
    ) -> None:
        super().__init__()
        self.settings, self.words = settings, None if terms is None else terms.words
        rng = np.random.default_rng(settings.seed)
        self.network = QueryNetwork(settings, rng)

        def table(width: int) -> ItemTable:
            return ItemTable(item_table(len(item_counts), width, rng, settings.is_glorot), settings)

        self.items = (
            table(settings.dimensions)
            if terms is None
            else ContentTable(item_counts, terms, settings, rng)
        )
        self.one_hot_inputs = table(self.network.encoder.input_width) if settings.one_hot else None
        self.task = SampledRetrieval(LOSSES[settings.loss])
        # The hinge has no correction for how negatives were drawn, so it needs them uniform.
        power = 0.0 if settings.loss == "adaptive_hinge" else 0.5
        # An item without events was perhaps not on offer, so it is no evidence against its terms.
        weights = np.where(item_counts > 0, item_counts**power + 0.5, 0)
        self._sampler = NegativeSampler(weights, settings.negatives)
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
        """`[items, dimensions]` as they are scored: unit vectors, unless the head is "dot"."""
        return self._scaled(self.items.whole())

    def learnt(self) -> dict[str, np.ndarray]:
        """Every weight by name, and the state of the tables' optimizer; none is an object array."""
        return {name: variable.numpy() for name, variable in self._by_name().items()}

    def take_over(
        self,
        learnt: Mapping[str, np.ndarray],
        item_rows: np.ndarray | None = None,
        term_rows: np.ndarray | None = None,
    ) -> None:
        """Starts from what a tower of the same shape has `learnt`, perhaps on other items.

        `item_rows` `[items]` and `term_rows` `[terms]` give the row that each had there, or -1
        for a new one. None means the same rows.
        """
        moved = {"items": item_rows, "inputs": item_rows, "terms": term_rows}
        for name, variable in self._by_name().items():
            values = learnt[name]
            if (rows := moved.get(name.partition("/")[0])) is not None:
                values, old = variable.numpy(), values
                values[rows >= 0] = old[rows[rows >= 0]]
            variable.assign(values)

    def call(self, views: tf.Tensor) -> Query:
        """`[batch, any]` items, newest first and filled up with -1, give each row's query."""
        views = fitted(views, self.network.history_length)
        units = self._scaled(self._tables()[0].at(tf.reshape(tf.maximum(views, 0), [-1])))
        units = tf.reshape(units, [-1, self.network.history_length, units.shape[-1]])
        return self.network(units, views != NO_ITEM)

    def compute_loss(self, inputs: Packed, training: bool = False) -> tf.Tensor:
        inputs, rows = self._with_negatives(inputs, tf.constant(0, tf.int64))
        noise = Noise(inputs["seed"] if training else None)
        return self._loss(self._gathered(rows), inputs, noise)

    def train_step(self, inputs: Packed) -> dict[str, tf.Tensor]:
        # Rows are gathered and updated outside XLA, which would copy the whole table.
        inputs, rows = self._with_negatives(inputs, self.optimizer.iterations)
        if annealing := self.settings.kl_annealing_steps:
            done = tf.cast(self.optimizer.iterations, tf.float32) / annealing
            inputs["kl_share"] = tf.minimum(done, 1.0)
        loss, row_gradients, gradients = self._gradients(
            self._gathered(rows, inputs["seed"]), inputs
        )
        rate = self.optimizer.learning_rate
        if isinstance(rate, keras.optimizers.schedules.LearningRateSchedule):
            rate = rate(self.optimizer.iterations)
        ratio = self.settings.item_learning_rate / self.settings.learning_rate
        for table, used, change in zip(self._tables(), rows, row_gradients, strict=True):
            table.update(used, change, ratio * rate, inputs["seed"])
        if weights := self.network.trainable_weights:
            self.optimizer.apply_gradients(zip(gradients, weights, strict=True))
        else:
            self.optimizer.iterations.assign_add(1)
        return self._tracked(loss, inputs)

    def test_step(self, inputs: Packed) -> dict[str, tf.Tensor]:
        return self._tracked(self.compute_loss(inputs), inputs)

    def _tracked(self, loss: tf.Tensor, inputs: Packed) -> dict[str, tf.Tensor]:
        self._mean_loss.update_state(loss, tf.math.count_nonzero(inputs["targets"] != NO_ITEM))
        return {"loss": self._mean_loss.result()}

    def _tables(self) -> list[ItemTable]:
        """The first is read from, and the last is scored against."""
        return [self.items] if self.one_hot_inputs is None else [self.one_hot_inputs, self.items]

    def _by_name(self) -> dict[str, tf.Variable]:
        parts = {"network": dict(enumerate(self.network.weights)), "items": self.items.own.state}
        if self.one_hot_inputs is not None:
            parts["inputs"] = self.one_hot_inputs.own.state
        if isinstance(self.items, ContentTable):
            parts["terms"] = self.items.of_terms.state
        return {f"{part}/{name}": v for part, own in parts.items() for name, v in own.items()}

    def _gathered(self, rows: list[tf.Tensor], seed: tf.Tensor | None = None) -> list[tf.Tensor]:
        return [table.at(used, seed) for table, used in zip(self._tables(), rows, strict=True)]

    def _scaled(self, vectors: tf.Tensor) -> tf.Tensor:
        return tf.nn.l2_normalize(vectors, -1) if self.network.is_cosine else tf.identity(vectors)

    def _with_negatives(self, inputs: Packed, step: tf.Tensor) -> tuple[Packed, list[tf.Tensor]]:
        """The batch with its negatives, and the rows that it uses of each table."""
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
        position, count = inputs["position"], self._sampler.count
        if self.settings.unseen_negatives:
            read, wanted = (
                first_visits(drawn[name], position, count)
                for name in ("item_column", "target_column")
            )
            drawn["interacted"] = tf.minimum(read, wanted) < _NEVER
        elif self.settings.seen == "exclude":
            drawn["first_visits"] = first_visits(drawn["item_column"], position, count)
        rows = [inputs["items"], tf.maximum(inputs["targets"], 0), negatives]
        if self.one_hot_inputs is None:
            return inputs | drawn, [tf.concat(rows, 0)]
        return inputs | drawn, [rows[0], tf.concat(rows[1:], 0)]

    @tf.function(jit_compile=True, autograph=False)
    def _gradients(self, vectors: list[tf.Tensor], inputs: Packed) -> tuple[Any, ...]:
        with tf.GradientTape() as tape:
            tape.watch(vectors)
            loss = self._loss(vectors, inputs, Noise(inputs["seed"]))
        weights = self.network.trainable_weights
        of_rows, gradients = tape.gradient(loss, [vectors, weights], unconnected_gradients="zero")
        if l2 := self.settings.l2:
            gradients = [g + l2 * weight for g, weight in zip(gradients, weights, strict=True)]
        return loss, list(map(tf.convert_to_tensor, of_rows)), gradients

    def _loss(self, vectors: list[tf.Tensor], inputs: Packed, noise: Noise) -> tf.Tensor:
        steps, count = inputs["items"].shape[0], self._sampler.count
        if self.one_hot_inputs is None:
            vectors = tf.split(self._scaled(vectors[0]), [steps, steps + count])
        units, candidates = vectors
        candidates = noise.drop(candidates, self.settings.item_dropout or 0.0)
        reading = self.network.read_stream(units, inputs["position"], noise)
        weight = tf.cast(inputs["targets"] != NO_ITEM, tf.float32)
        query = self.network.query(reading, noise)
        loss = self._ranking_loss(query, units, candidates, inputs, weight)
        if not self.network.is_latent:
            return loss
        divergence = tf.reduce_sum(self.network.posterior(reading).divergence() * weight)
        kl_weight = self.settings.kl_weight * inputs.get("kl_share", 1.0)
        return loss + kl_weight * divergence / tf.reduce_sum(weight)

    def _banned(self, inputs: Packed) -> tf.Tensor | None:
        """`[steps, negatives]` those that each step ignores, if they are many."""
        steps, count = inputs["items"].shape[0], self._sampler.count
        banned = inputs.get("interacted")
        if "first_visits" in inputs:
            banned = inputs["first_visits"] <= np.arange(steps, dtype=np.int16)[:, None]
        if (stride := count // (self.settings.negatives_per_event or count)) > 1:
            others = tf.range(steps)[:, None] % stride != tf.range(count) % stride
            banned = others if banned is None else banned | others
        return banned

    def _ranking_loss(
        self,
        query: Query,
        units: tf.Tensor,
        candidates: tf.Tensor,
        inputs: Packed,
        weight: tf.Tensor,
    ) -> tf.Tensor:
        items, targets, position = inputs["items"], inputs["targets"], inputs["position"]
        positives, negatives = tf.split(candidates, [items.shape[0], self._sampler.count])
        own = inputs["target_column"][:, None]
        rivals = Negatives(negatives, inputs["negative_weights"], own, self._banned(inputs))
        if self.settings.seen == "exclude" or not self.network.is_cosine:
            return self.task(query.vector, positives, rivals, weight)

        # Recent items are no negatives here: they are scored as repeats, with their bonus.
        banned = [rivals.banned_columns, trailing(inputs["item_column"], position, RECENT)]
        recent = latest_visits(trailing(items, position, RECENT))
        scores = StreamWindows(units).dots(query.vector) + query.bonus
        return self.task(
            query.vector,
            positives,
            rivals._replace(banned_columns=tf.concat(banned, 1)),
            weight,
            tf.where(recent != NO_ITEM, scores, MASKED),
            (recent == targets[:, None]) & (recent != NO_ITEM),
        )
