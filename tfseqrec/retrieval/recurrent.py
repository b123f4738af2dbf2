"""GRU and LSTM encoders, made of core ops so that an export runs anywhere."""

import numpy as np
import tensorflow as tf
import tf_keras as keras

from tfseqrec.retrieval.initializers import initializer
from tfseqrec.retrieval.scan import states_along
from tfseqrec.retrieval.settings import TowerSettings
from tfseqrec.retrieval.stream import Noise
from tfseqrec.tensors import count, standalone


def gru_cell(state: tf.Tensor, drive: tf.Tensor, kernels: list[tf.Tensor]) -> tf.Tensor:
    """Equations 1 to 4 of Christodoulou (2017): the reset gate acts before the kernel."""
    gates, proposal = tf.split(drive, [2 * state.shape[1], state.shape[1]], 1)
    update, reset = tf.split(tf.sigmoid(gates + state @ kernels[0]), 2, 1)
    return state + update * (tf.tanh(proposal + (reset * state) @ kernels[1]) - state)


def lstm_cell(state: tf.Tensor, drive: tf.Tensor, kernels: list[tf.Tensor]) -> tf.Tensor:
    """The state is the output and the memory, side by side."""
    output, memory = tf.split(state, 2, 1)
    admit, keep, proposal, show = tf.split(drive + output @ kernels[0], 4, 1)
    memory = tf.sigmoid(keep) * memory + tf.sigmoid(admit) * tf.tanh(proposal)
    return tf.concat([tf.sigmoid(show) * tf.tanh(memory), memory], 1)


class RecurrentEncoder(keras.layers.Layer):
    """One recurrent layer. Its methods are those of `ConvEncoder`.

    Attributes:
        units: Width of the output. ReLaVaR's holds the mean and then the log variance.
        input_width: Of an item's vector. A one-hot item selects its share of the gates directly.
    """

    def __init__(self, settings: TowerSettings, rng: np.random.Generator) -> None:
        super().__init__()
        assert settings.max_length
        self.receptive_field = settings.max_length
        variances = {"isotropic": 1, "diagonal": settings.width, None: 0}[settings.variance]
        self.units = units = settings.width + variances
        is_lstm = settings.encoder == "lstm"
        self._cell, self._state_width = (lstm_cell, 2 * units) if is_lstm else (gru_cell, units)
        widths = [4 * units] if is_lstm else [2 * units, units]

        def kernel(name: str, *shape: int) -> tf.Variable:
            return self.add_weight(name, shape, None, initializer(0.7, rng, settings.is_glorot))

        self.kernels = [kernel(f"recurrent_{i}", units, width) for i, width in enumerate(widths)]
        self.bias = self.add_weight("bias", [sum(widths)], None, "zeros")
        self.input_width = sum(widths) if settings.one_hot else settings.width
        self.input_kernel = (
            None if settings.one_hot else kernel("input", self.input_width, sum(widths))
        )
        # A loop in the export's main graph would slow down every op there.
        specs = [tf.TensorSpec([None, None, width]) for width in (self.input_width, 1)]
        self.newest = standalone(self._newest, specs)

    def on_stream(self, vectors: tf.Tensor, position: tf.Tensor, noise: Noise) -> tf.Tensor:
        """`[steps, input_width]` give `[steps, units]`, for sequences within `receptive_field`."""
        drives, width = self._drives(vectors), self._state_width
        states = states_along(
            self._cell, list(self.kernels), drives, position, width, self.receptive_field
        )
        return states[:, : self.units]

    def _newest(self, vectors: tf.Tensor, present: tf.Tensor) -> tf.Tensor:
        """`[batch, any, input_width]`, newest first, and `[batch, any, 1]`: `[batch, units]`."""
        kernels = [tf.convert_to_tensor(kernel) for kernel in self.kernels]

        def step(lag: tf.Tensor, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            after = self._cell(state, self._drives(tf.gather(vectors, lag, axis=1)), kernels)
            return lag - 1, after * tf.gather(present, lag, axis=1)

        oldest = count(tf.reduce_any(present > 0, [0, 2])) - 1
        zeros = tf.zeros([tf.shape(vectors)[0], self._state_width])
        return tf.while_loop(lambda lag, _: lag >= 0, step, (oldest, zeros))[1][:, : self.units]

    def _drives(self, vectors: tf.Tensor) -> tf.Tensor:
        return (vectors if self.input_kernel is None else vectors @ self.input_kernel) + self.bias
