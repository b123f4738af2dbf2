"""Hashes that are the same in every process and release, since run folders keep them."""

import numpy as np
import pandas as pd


def hashed(values: np.ndarray) -> np.ndarray:
    """`[values]` uint64. Hashes stay as they are, so a saved log's sequence ids match raw ones."""
    return values if values.dtype == np.uint64 else pd.util.hash_array(values, categorize=False)
