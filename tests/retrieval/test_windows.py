import numpy as np
import pytest
import tensorflow as tf

from tfseqrec.retrieval.settings import RECENT
from tfseqrec.retrieval.windows import StreamWindows


@pytest.mark.parametrize("steps", [1, 11, 16, 17, 70])
def test_the_band_equals_each_window_written_out(steps):
    rng = np.random.default_rng(steps)
    vectors, queries = rng.normal(size=(2, steps, 5)).astype(np.float32)
    weights = rng.normal(size=(steps, RECENT)).astype(np.float32)
    padded = np.vstack([np.zeros((RECENT - 1, 5)), vectors])
    each = np.array([padded[step : step + RECENT][::-1] for step in range(steps)])
    windows = StreamWindows(tf.constant(vectors))
    dots, mixed = windows.dots(tf.constant(queries)), windows.mixed(tf.constant(weights))
    np.testing.assert_allclose(dots, np.einsum("slw,sw->sl", each, queries), atol=1e-5)
    np.testing.assert_allclose(mixed, np.einsum("slw,sl->sw", each, weights), atol=1e-5)
