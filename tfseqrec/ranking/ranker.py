"""The ranker: the tower's log-probability plus a feed-forward correction that starts at zero."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras as keras

from tfseqrec.data.cases import NO_ITEM
from tfseqrec.keras2 import tfrs
from tfseqrec.ranking.features import RankerInputs, mean_content
from tfseqrec.ranking.losses import LOSSES
from tfseqrec.ranking.settings import RankerSettings
from tfseqrec.retrieval.initializers import initializer
from tfseqrec.tensors import MASKED, Table, picked, silu, softmax


class Ranker(tfrs.Model):
    """Scores lists of candidates. `fit` it on `(RankerInputs, labels)`; see `ListwiseLoss`.

    Args:
        settings: Its layers, loss and inputs.
        sample: `[rows, features]` typical features, to standardize by.
        feature_groups: The groups of each feature.
        content: `[items, dimensions]` vectors of item attributes.
        seed: For the initial weights.

    Attributes:
        mean: `[features]` what is subtracted from each, before it is multiplied by its `scale`.
    """

    def __init__(
        self,
        settings: RankerSettings,
        sample: np.ndarray,
        feature_groups: Sequence[set[str]],
        content: Table,
        seed: int = 0,
    ) -> None:
        super().__init__()
        self.settings, self.content = settings, content
        self.feature_groups = [frozenset(groups) for groups in feature_groups]
        self.task = tfrs.tasks.Ranking(LOSSES[settings.ranker_loss]())
        spread = sample.std(0, np.float64)
        self.mean = sample.mean(0, np.float64).astype(np.float32)
        # A feature that never varied in training has weights that were never trained.
        self.scale = np.where(spread > 1e-6, 1 / (spread + 0.02), 0).astype(np.float32)
        self._mean_loss = keras.metrics.Mean("loss")

        rng = np.random.default_rng(seed)
        penalty = keras.regularizers.L2(settings.ranker_l2) if settings.ranker_l2 else None

        def dense(inputs: int, units: int, scale: float = 1.0, bias: bool = True) -> keras.Model:
            layer = keras.layers.Dense(
                units, None, bias, initializer(scale, rng), kernel_regularizer=penalty
            )
            layer.build((None, inputs))
            return layer

        widths = settings.ranker_layers
        self.first = dense(sample.shape[1], widths[0])
        self.hidden = [dense(a, b, math.sqrt(2)) for a, b in itertools.pairwise(widths)]
        self.last = dense(widths[-1], 1, 0.01, bias=False)
        self.last.kernel.assign(tf.zeros_like(self.last.kernel))
        # The first layer on the concatenated content of candidate, views and orders, in parts,
        # so that a history's share is worked out once a list.
        self.uses_content = "content" in settings.ranker_inputs and content.shape[1] > 0
        # At full scale these many weights learn the training lists by heart, and cost a ranker
        # that has better inputs about 6% of its MRR.
        self._content_scale = 0.03 if "tower" in settings.ranker_inputs else 1.0
        parts = 3 * self.uses_content
        self.content_parts = [dense(content.shape[1], widths[0], 0.1, False) for _ in range(parts)]
        # The second layer also sees means of the first over the list, and so the competition.
        sees_list = "list" in settings.ranker_inputs and len(widths) > 1
        self.of_list = dense(2 * widths[0], widths[1], 0.5, False) if sees_list else None

    def learnt(self) -> dict[str, Any]:
        """All but its `content`, as plain values and arrays."""
        return {
            "settings": vars(self.settings),
            "feature_groups": list(map(sorted, self.feature_groups)),
            "standardisation": [self.mean, self.scale],
            "weights": [weight.numpy() for weight in self.trainable_weights],
        }

    @classmethod
    def recalled(cls, learnt: Mapping[str, Any], content: Table) -> "Ranker":
        """The ranker that has `learnt`, for items whose `content` is on the same axes."""
        settings, groups = RankerSettings(**learnt["settings"]), learnt["feature_groups"]
        ranker = cls(settings, np.zeros((1, len(groups))), groups, content)
        ranker.mean, ranker.scale = learnt["standardisation"]
        for weight, values in zip(ranker.trainable_weights, learnt["weights"], strict=True):
            weight.assign(values)
        return ranker

    def call(self, inputs: RankerInputs, without: str | None = None) -> tf.Tensor:
        """`[batch, candidates]` scores, `MASKED` for padding. `without` blanks a feature group."""
        return _with_new_items_in_place(self._scores(inputs, without), inputs.is_new)

    def _scores(self, inputs: RankerInputs, without: str | None = None) -> tf.Tensor:
        groups = set(self.settings.ranker_inputs) - {without}
        scale = self.scale * [without not in needs for needs in self.feature_groups]
        shape, width = tf.shape(inputs.items), self.first.units
        if len(scale):
            features = (tf.cast(inputs.features, tf.float32) - self.mean) * scale
            hidden = self.first(tf.reshape(features, [-1, len(scale)]))
        else:  # oneDNN aborts the process on a matmul over no columns.
            hidden = tf.tile(self.first.bias[None], [tf.size(inputs.items), 1])
        if self.uses_content and "content" in groups:
            of_item, of_views, of_orders = self.content_parts
            own = of_item(tf.cast(self.content.at(tf.reshape(inputs.items, [-1])), tf.float32))
            _, views, orders = tf.unstack(
                mean_content(self.content, inputs.views, inputs.orders), axis=1
            )
            context = of_views(views) + of_orders(orders) if "orders" in groups else of_views(views)
            own = tf.reshape(own, [shape[0], shape[1], width]) + context[:, None]
            hidden += self._content_scale * tf.reshape(own, [-1, width])
        activation = tf.nn.relu if self.settings.ranker_activation == "relu" else silu
        for layer in self.hidden:
            active = activation(hidden)
            hidden = layer(active)
            if self.of_list is not None and layer is self.hidden[0] and "list" in groups:
                of_list = self.of_list(_list_means(active, inputs))[:, None]
                hidden = tf.reshape(hidden, [shape[0], shape[1], layer.units]) + of_list
                hidden = tf.reshape(hidden, [-1, layer.units])
        scores = tf.reshape(self.last(activation(hidden)), shape)
        if "tower" in groups:
            scores += inputs.prior
        return tf.where((inputs.items == NO_ITEM) | inputs.is_new, MASKED, scores)

    def compute_loss(
        self, inputs: tuple[RankerInputs, tf.Tensor], training: bool = False
    ) -> tf.Tensor:
        lists, labels = inputs
        loss = self.task(labels, self._scores(lists), compute_metrics=False)
        self._mean_loss.update_state(loss, tf.shape(labels)[0])
        return loss

    def train_step(self, inputs: tuple[RankerInputs, tf.Tensor]) -> dict[str, tf.Tensor]:
        super().train_step(inputs)
        return {"loss": self._mean_loss.result()}

    def test_step(self, inputs: tuple[RankerInputs, tf.Tensor]) -> dict[str, tf.Tensor]:
        self.compute_loss(inputs)
        return {"loss": self._mean_loss.result()}


def _list_means(values: tf.Tensor, inputs: RankerInputs) -> tf.Tensor:
    """`[batch, 2 * width]` means of `[batch * candidates, width]`, by a sharp and a flat prior."""
    shape, width = tf.shape(inputs.items), values.shape[1]
    prior = tf.where(inputs.items == NO_ITEM, MASKED, inputs.prior)
    weights = softmax(prior[:, None] * [[1.0], [0.3]])
    return tf.reshape(weights @ tf.reshape(values, [shape[0], shape[1], width]), [-1, 2 * width])


def _with_new_items_in_place(scores: tf.Tensor, is_new: tf.Tensor) -> tf.Tensor:
    """Scores each new item so that it stays in its column when a row is sorted.

    The ranker judges by behaviour, which a new item lacks, and would bury it. Columns are in
    the tower's order, and `scores` `[batch, candidates]` are `MASKED` for new items.
    """
    width = tf.shape(scores)[1]
    lowest = tf.reduce_min(tf.where(scores > MASKED, scores, 0.0), 1, keepdims=True)
    ordered = tf.maximum(tf.math.top_k(scores, width).values, lowest - 1)
    next_below = picked(ordered, tf.cumsum(tf.cast(~is_new, tf.int32), 1, exclusive=True))
    return tf.where(is_new, next_below + 1e-3 / tf.cast(tf.range(1, width + 1), tf.float32), scores)
