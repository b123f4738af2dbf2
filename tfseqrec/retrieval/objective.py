"""What the tower minimizes on a packed stream."""

import numpy as np
import tensorflow as tf

from tfseqrec.data.cases import NO_ITEM
from tfseqrec.retrieval.losses import Negatives
from tfseqrec.retrieval.query import Query, QueryNetwork, latest_visits
from tfseqrec.retrieval.sampling import NegativeSampler
from tfseqrec.retrieval.settings import RECENT, TowerSettings
from tfseqrec.retrieval.stream import Noise, first_visits, trailing
from tfseqrec.retrieval.task import SampledRetrieval
from tfseqrec.retrieval.windows import StreamWindows
from tfseqrec.tensors import MASKED

Packed = dict[str, tf.Tensor]
_NEVER = np.iinfo(np.int16).max


class Objective:
    """Draws negatives for a stream, and gives the stream's loss against them.

    Args:
        settings: Filled in.
        task: Sets targets against negatives.
        item_counts: `[items]` how often each item occurs.
    """

    def __init__(
        self, settings: TowerSettings, task: SampledRetrieval, item_counts: np.ndarray
    ) -> None:
        self._task, self._settings = task, settings
        # The hinge has no correction for how negatives were drawn, so it needs them uniform.
        power = 0.0 if self._settings.loss == "adaptive_hinge" else 0.5
        # An item without events was perhaps not on offer, so it is no evidence against its terms.
        weights = np.where(item_counts > 0, item_counts**power + 0.5, 0)
        assert settings.negatives
        self.sampler = NegativeSampler(weights, settings.negatives)

    def with_negatives(self, inputs: Packed, seed: tf.Tensor) -> tuple[Packed, list[tf.Tensor]]:
        """The stream with its negatives, and the rows that it uses of each table."""
        negatives, weights = self.sampler.draw(tf.stack([seed, 0]))
        position, count = inputs["position"], self.sampler.count

        def column(items: tf.Tensor) -> tf.Tensor:
            found = tf.minimum(tf.searchsorted(negatives, items), count - 1)
            return tf.where(tf.gather(negatives, found) == items, found, -1)

        drawn = {
            "negative_weights": weights,
            "item_column": column(inputs["items"]),
            "target_column": column(inputs["targets"]),
            "seed": seed,
        }
        if self._settings.unseen_negatives:
            read, wanted = (
                first_visits(drawn[name], position, count)
                for name in ("item_column", "target_column")
            )
            drawn["interacted"] = tf.minimum(read, wanted) < _NEVER
        elif self._settings.seen == "exclude":
            drawn["first_visits"] = first_visits(drawn["item_column"], position, count)
        rows = [inputs["items"], tf.maximum(inputs["targets"], 0), negatives]
        if self._settings.one_hot:
            return inputs | drawn, [rows[0], tf.concat(rows[1:], 0)]
        return inputs | drawn, [tf.concat(rows, 0)]

    def loss(
        self, network: QueryNetwork, vectors: list[tf.Tensor], inputs: Packed, noise: Noise
    ) -> tf.Tensor:
        """The mean over steps. `inputs` and the rows of `vectors` are from `with_negatives`."""
        steps = inputs["items"].shape[0]
        if not self._settings.one_hot:
            vectors = tf.split(network.scaled(vectors[0]), [steps, steps + self.sampler.count])
        units, candidates = vectors
        candidates = noise.drop(candidates, self._settings.item_dropout or 0.0)
        reading = network.read_stream(units, inputs["position"], noise)
        weight = tf.cast(inputs["targets"] != NO_ITEM, tf.float32)
        loss = self._ranking_loss(network.query(reading, noise), units, candidates, inputs, weight)
        if not network.is_latent:
            return loss
        divergence = tf.reduce_sum(network.posterior(reading).divergence() * weight)
        kl_weight = self._settings.kl_weight * inputs.get("kl_share", 1.0)
        return loss + kl_weight * tf.math.divide_no_nan(divergence, tf.reduce_sum(weight))

    def _banned(self, inputs: Packed) -> tf.Tensor | None:
        """`[steps, negatives]` those that each step ignores, if they are many."""
        steps, count = inputs["items"].shape[0], self.sampler.count
        banned = inputs.get("interacted")
        if "first_visits" in inputs:
            banned = inputs["first_visits"] <= np.arange(steps, dtype=np.int16)[:, None]
        if (stride := count // (self._settings.negatives_per_event or count)) > 1:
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
        positives, negatives = tf.split(candidates, [items.shape[0], self.sampler.count])
        rivals = Negatives(
            tf.cast(negatives, self._settings.matmul_dtype),
            inputs["negative_weights"],
            inputs["target_column"][:, None],
            self._banned(inputs),
        )
        if self._settings.seen == "exclude" or self._settings.head == "dot":
            return self._task(query.vector, positives, rivals, weight)

        # Recent items are no negatives here: they are scored as repeats, with their bonus.
        banned = [rivals.banned_columns, trailing(inputs["item_column"], position, RECENT)]
        recent = latest_visits(trailing(items, position, RECENT))
        scores = StreamWindows(units).dots(query.vector) + query.bonus
        return self._task(
            query.vector,
            positives,
            rivals._replace(banned_columns=tf.concat(banned, 1)),
            weight,
            tf.where(recent != NO_ITEM, scores, MASKED),
            (recent == targets[:, None]) & (recent != NO_ITEM),
        )
