"""Whether one model is really better than another on the same cases."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special


class Interval(NamedTuple):
    mean: float
    low: float
    high: float


def paired_interval(differences: np.ndarray, sequence: np.ndarray) -> Interval:
    """A 95% interval for the mean of `differences` `[cases]`, which lie between -1 and 1.

    Cases of one `sequence` `[cases]` resemble each other, so sequences are the independent units.
    """
    mean = float(differences.mean())
    residuals = np.bincount(pd.factorize(sequence)[0], differences - mean)
    if (units := len(residuals)) < 2:
        return Interval(mean, -1.0, 1.0)
    error = np.sqrt(np.sum(residuals**2) * units / (units - 1)) / len(differences)
    margin = float(special.stdtrit(units - 1, 0.975) * error)
    return Interval(mean, mean - margin, mean + margin)
