"""Working out the gradients of part of a batch, here or on another device.

Item tables live in one place. A replica gets only the rows that its part uses, and sends back
only their gradients, so neither its memory nor the traffic grows with the catalogue.
"""

import contextlib
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfseqrec.retrieval.objective import Objective, Packed
from tfseqrec.retrieval.query import QueryNetwork
from tfseqrec.retrieval.stream import Noise


class Gradients(NamedTuple):
    """Scaled by the part's `share` of the batch, so that the parts add up to the batch's mean."""

    of_rows: list[tf.Tensor]  # for each table, [rows, width]
    of_network: list[tf.Tensor]
    loss: tf.Tensor


def training_devices() -> list[str]:
    """Every GPU of this machine and of its cluster, or else every machine's CPU."""
    devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    return sorted(device.name for device in devices)


class Replica:
    """`network` itself or, on a `device`, a copy that `catch_up` keeps equal to it."""

    def __init__(self, network: QueryNetwork, objective: Objective, device: str | None) -> None:
        self._original, self._network, self._objective = network, network, objective
        self._device = device
        if device is not None:
            with self._placed():
                self._network = QueryNetwork(network.settings, np.random.default_rng(0))
        self._compiled = tf.function(self._gradients, jit_compile=True, autograph=False)

    def catch_up(self) -> None:
        if self._network is not self._original:
            for own, original in zip(self._network.weights, self._original.weights, strict=True):
                own.assign(original)

    def gradients(self, vectors: list[tf.Tensor], inputs: Packed) -> Gradients:
        """`vectors` and `inputs` are those of `Objective.loss`."""
        with self._placed():
            return self._compiled(vectors, inputs)

    def _placed(self) -> Any:
        return tf.device(self._device) if self._device else contextlib.nullcontext()

    def _gradients(self, vectors: list[tf.Tensor], inputs: Packed) -> Gradients:
        network, share = self._network, inputs["share"]
        with tf.GradientTape() as tape:
            tape.watch(vectors)
            loss = share * self._objective.loss(network, vectors, inputs, Noise(inputs["seed"]))
        weights = network.trainable_weights
        of_rows, gradients = tape.gradient(loss, [vectors, weights], unconnected_gradients="zero")
        if l2 := network.settings.l2:
            gradients = [g + l2 * share * w for g, w in zip(gradients, weights, strict=True)]
        return Gradients(list(map(tf.convert_to_tensor, of_rows)), gradients, loss)
