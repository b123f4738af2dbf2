"""Seeded starting values for kernels and item tables."""

import numpy as np
import tf_keras as keras


def initializer(
    scale: float, rng: np.random.Generator, glorot: bool = False
) -> keras.initializers.Initializer:
    """A kernel whose outputs are `scale` times as large as its inputs, or else Glorot normal."""
    seed = int(rng.integers(2**31))
    if glorot:
        return keras.initializers.GlorotNormal(seed)
    return keras.initializers.VarianceScaling(scale**2, "fan_in", "untruncated_normal", seed)


def item_table(items: int, width: int, rng: np.random.Generator, glorot: bool) -> np.ndarray:
    """`[items, width]`."""
    deviation = (2 / (items + width)) ** 0.5 if glorot else 0.05
    return deviation * rng.standard_normal((items, width), np.float32)
