"""The causal dilated convolutions that read a history (Kerschbaumer 2018, section 3.2.2)."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf
import tf_keras as keras

from tfseqrec.retrieval.initializers import initializer
from tfseqrec.retrieval.settings import KERNEL_WIDTH
from tfseqrec.retrieval.stream import Noise, earlier
from tfseqrec.tensors import product, silu


def rms_normalized(values: tf.Tensor) -> tf.Tensor:
    return values * tf.math.rsqrt(tf.reduce_mean(tf.square(values), -1, keepdims=True) + 1e-8)


class CausalConv1D(keras.layers.Conv1D):
    """A causal `Conv1D` that can also be applied to inputs gathered beforehand.

    That form is one matmul, which is quicker on a CPU and lets the caller decide what each tap
    may see. `Conv1D` itself has no way to respect padding or the start of a packed sequence.

    With `weight_norm`, `kernel` gives each filter's direction and `gain` its length (Salimans
    and Kingma 2016).
    """

    def __init__(
        self, filters: int, kernel_size: int, weight_norm: bool = False, **options: object
    ) -> None:
        super().__init__(filters, kernel_size, **{**options, "padding": "causal"})
        self.weight_norm = weight_norm

    def build(self, input_shape: Sequence[int | None]) -> None:
        super().build(input_shape)
        if self.weight_norm:
            self.gain = self.add_weight("gain", [self.filters])
            self.gain.assign(tf.norm(tf.reshape(self.kernel, [-1, self.filters]), axis=0))

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "weight_norm": self.weight_norm}

    def convolution_op(self, inputs: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
        return super().convolution_op(inputs, self._filters_of(kernel))

    @property
    def lags(self) -> list[int]:
        """How far back each tap looks, oldest first."""
        return [tap * self.dilation_rate[0] for tap in reversed(range(self.kernel_size[0]))]

    def on_taps(self, taps: tf.Tensor) -> tf.Tensor:
        """Inputs at `lags`, flattening to `[rows, taps * channels]`, give `[rows, filters]`."""
        kernel = tf.reshape(self._filters_of(self.kernel), [-1, self.filters])
        sums = product(tf.reshape(taps, [-1, kernel.shape[0]]), kernel, taps.dtype)
        return tf.nn.bias_add(sums, self.bias)

    def _filters_of(self, kernel: tf.Tensor) -> tf.Tensor:
        return self.gain * tf.nn.l2_normalize(kernel, [0, 1]) if self.weight_norm else kernel


class ConvEncoder(keras.layers.Layer):
    """Residual blocks of a causal dilated convolution.

    A "gated" block has an RMS norm before it and a SiLU gate after. A "relu" or "tanh" block is
    the thesis's: `x + f(convolution(x))`. With `mixing`, a matrix follows the activation.
    """

    def __init__(
        self,
        dimensions: int,
        dilations: Sequence[int],
        dropout: float,
        rng: np.random.Generator,
        kernel_width: int = KERNEL_WIDTH,
        activation: str = "gated",
        weight_norm: bool = False,
        glorot: bool = False,
        stream_dtype: str = "float32",
        mixing: bool = False,
    ) -> None:
        super().__init__()
        self.dimensions, self.dropout, self._stream_dtype = dimensions, dropout, stream_dtype
        # The thesis's equation 2.24, summed over the layers.
        self.receptive_field = 1 + (kernel_width - 1) * sum(dilations)
        self._is_gated = activation == "gated"
        self._activation = _gated if self._is_gated else keras.activations.get(activation)
        self.convolutions = [
            CausalConv1D(
                2 * dimensions if self._is_gated else dimensions,
                kernel_width,
                weight_norm,
                dilation_rate=rate,
                kernel_initializer=initializer(0.7, rng, glorot),
            )
            for rate in dilations
        ]
        for convolution in self.convolutions:
            convolution.build((None, None, dimensions))
        self._mixers = [
            self.add_weight(f"mixer_{block}", [dimensions] * 2, None, initializer(1.0, rng, glorot))
            for block in range(len(dilations) * mixing)
        ]

    def call(self, vectors: tf.Tensor) -> tf.Tensor:
        """Unpadded sequences `[batch, steps, dimensions]`, oldest first, give the same shape."""
        for block, convolution in enumerate(self.convolutions):
            vectors += self._change(block, convolution(self._normalized(vectors)))
        return vectors

    def on_stream(self, vectors: tf.Tensor, position: tf.Tensor, noise: Noise) -> tf.Tensor:
        """Every step of a packed stream: `[steps, dimensions]` in and out."""
        for block, convolution in enumerate(self.convolutions):
            normalized = tf.cast(self._normalized(vectors), self._stream_dtype)
            taps = tf.concat([earlier(normalized, position, lag) for lag in convolution.lags], 1)
            vectors += noise.drop(self._change(block, convolution.on_taps(taps)), self.dropout)
        return vectors

    def newest(self, vectors: tf.Tensor, present: tf.Tensor) -> tf.Tensor:
        """The newest step alone, computing only the steps that it depends on.

        Args:
            vectors: `[batch, receptive_field or more, dimensions]`, newest first.
            present: `[batch, the same, 1]` 1 for an item and 0 for padding.

        Returns:
            `[batch, dimensions]`.
        """
        needed = [np.zeros(1, int)]
        for convolution in reversed(self.convolutions[1:]):
            needed.insert(0, np.unique(needed[0][:, None] + convolution.lags))
        held = np.arange(vectors.shape[1])
        for block, (convolution, lags) in enumerate(zip(self.convolutions, needed, strict=True)):
            taps = np.searchsorted(held, lags[:, None] + convolution.lags)
            normalized = self._normalized(vectors) * tf.gather(present, held, axis=1)
            change = self._change(block, convolution.on_taps(tf.gather(normalized, taps, axis=1)))
            vectors = tf.gather(vectors, taps[:, -1], axis=1)
            vectors += tf.reshape(change, [-1, len(lags), self.dimensions])
            held = lags
        return tf.reshape(vectors, [-1, self.dimensions])

    def _change(self, block: int, convolved: tf.Tensor) -> tf.Tensor:
        activated = self._activation(convolved)
        return activated @ self._mixers[block] if self._mixers else activated

    def _normalized(self, vectors: tf.Tensor) -> tf.Tensor:
        return rms_normalized(vectors) if self._is_gated else vectors


def _gated(values: tf.Tensor) -> tf.Tensor:
    signal, gate = tf.split(values, 2, -1)
    return signal * silu(gate)
