"""The tower: item vectors and the query network, trained at every step of packed sequences."""

from collections.abc import Mapping

import numpy as np
import tensorflow as tf
import tf_keras as keras

from tfseqrec.data.cases import NO_ITEM
from tfseqrec.data.packing import Steps
from tfseqrec.data.terms import Terms
from tfseqrec.keras2 import tfrs
from tfseqrec.parallel import LANES
from tfseqrec.retrieval.initializers import item_table
from tfseqrec.retrieval.items import ContentTable, ItemTable
from tfseqrec.retrieval.losses import LOSSES
from tfseqrec.retrieval.objective import Objective, Packed
from tfseqrec.retrieval.query import Query, QueryNetwork
from tfseqrec.retrieval.replicas import Gradients, Replica, training_devices
from tfseqrec.retrieval.settings import TowerSettings
from tfseqrec.retrieval.stream import Noise
from tfseqrec.retrieval.task import SampledRetrieval
from tfseqrec.tensors import fitted

_FEWEST_FOR_LANES = 512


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

        self.items = table(settings.width) if terms is None else ContentTable(terms, settings, rng)
        self.one_hot_inputs = table(self.network.encoder.input_width) if settings.one_hot else None
        self.task = SampledRetrieval(LOSSES[settings.loss])
        self.objective = Objective(settings, self.task, item_counts)
        devices = [None, *training_devices()[1:]]
        self.replicas = [Replica(self.network, self.objective, device) for device in devices]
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
        return self.network.scaled(self.items.whole())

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
        units = self.network.scaled(self._tables()[0].at(tf.reshape(tf.maximum(views, 0), [-1])))
        units = tf.reshape(units, [-1, self.network.history_length, units.shape[-1]])
        return self.network(units, views != NO_ITEM)

    def compute_loss(self, inputs: Packed, training: bool = False) -> tf.Tensor:
        seed = self._seed(tf.constant(0, tf.int64))
        inputs, rows = self.objective.with_negatives(inputs, seed)
        noise = Noise(seed if training else None)
        return self.objective.loss(self.network, self._gathered(rows), inputs, noise)

    def train_step(self, inputs: Packed) -> dict[str, tf.Tensor]:
        # Rows are gathered and updated outside XLA, which would copy the whole table.
        for replica in self.replicas:
            replica.catch_up()
        size = inputs["items"].shape[0] // len(self.replicas)
        lanes = len(self.replicas) * (LANES if size >= _FEWEST_FOR_LANES else 1)
        parts = [self._lane(inputs, lane, lanes) for lane in range(lanes)]
        used, change = tf.nest.map_structure(lambda *each: tf.stack(each), *parts)
        rate = self.optimizer.learning_rate
        if isinstance(rate, keras.optimizers.schedules.LearningRateSchedule):
            rate = rate(self.optimizer.iterations)
        rate = self.settings.item_learning_rate / self.settings.learning_rate * rate
        seed = self._seed(self.optimizer.iterations)
        for table, rows, gradients in zip(self._tables(), used, change.of_rows, strict=True):
            gradients = tf.reshape(gradients, [-1, gradients.shape[2]])
            table.update(tf.reshape(rows, [-1]), gradients, rate, seed)
        if weights := self.network.trainable_weights:
            sums = [tf.reduce_sum(gradients, 0) for gradients in change.of_network]
            self.optimizer.apply_gradients(zip(sums, weights, strict=True))
        else:
            self.optimizer.iterations.assign_add(1)
        return self._tracked(tf.reduce_sum(change.loss), inputs)

    def test_step(self, inputs: Packed) -> dict[str, tf.Tensor]:
        return self._tracked(self.compute_loss(inputs), inputs)

    def _tracked(self, loss: tf.Tensor, inputs: Packed) -> dict[str, tf.Tensor]:
        self._mean_loss.update_state(loss, _count(inputs))
        return {"loss": self._mean_loss.result()}

    def _tables(self) -> list[ItemTable]:
        """The first is read from, and the last is scored against."""
        return [self.items] if self.one_hot_inputs is None else [self.one_hot_inputs, self.items]

    def _by_name(self) -> dict[str, tf.Variable]:
        network = {str(number): weight for number, weight in enumerate(self.network.weights)}
        parts = {"network": network, "items": self.items.own.state}
        if self.one_hot_inputs is not None:
            parts["inputs"] = self.one_hot_inputs.own.state
        if isinstance(self.items, ContentTable):
            parts["terms"] = self.items.of_terms.state
        return {f"{part}/{name}": v for part, own in parts.items() for name, v in own.items()}

    def _gathered(self, rows: list[tf.Tensor], seed: tf.Tensor | None = None) -> list[tf.Tensor]:
        return [table.at(used, seed) for table, used in zip(self._tables(), rows, strict=True)]

    def _seed(self, step: tf.Tensor) -> tf.Tensor:
        return (self.settings.seed * 1_000_003 + step) % 2**32

    def _lane(self, inputs: Packed, lane: int, lanes: int) -> tuple[list[tf.Tensor], Gradients]:
        """The rows and gradients of one of a batch's `lanes`, each with negatives of its own."""
        step, size = self.optimizer.iterations, -(-inputs["items"].shape[0] // lanes)
        fills = {"items": 0, "targets": NO_ITEM, "position": 0}
        own = {
            name: tf.pad(inputs[name], [[0, lanes]], constant_values=fill)[lane * size :][:size]
            for name, fill in fills.items()
        }
        own["position"] = tf.minimum(own["position"], tf.range(size))
        own["share"] = _count(own) / _count(inputs)
        if annealing := self.settings.kl_annealing_steps:
            own["kl_share"] = tf.minimum(tf.cast(step, tf.float32) / annealing, 1.0)
        own, rows = self.objective.with_negatives(own, self._seed(step * lanes + lane))
        replica = self.replicas[lane % len(self.replicas)]
        return rows, replica.gradients(self._gathered(rows, self._seed(step)), own)


def _count(inputs: Packed) -> tf.Tensor:
    return tf.math.count_nonzero(inputs["targets"] != NO_ITEM, dtype=tf.float32)
