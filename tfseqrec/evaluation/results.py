"""Several recommenders' results on the same cases, in the form that metrics.json has."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tfseqrec.evaluation.intervals import paired_interval

STAGES = ("retrieval", "final")

# By metric, what each case adds to it `[cases]`.
Gains = Mapping[str, np.ndarray]


def compared(gains: Mapping[str, Gains], sequence: np.ndarray, deciding: str) -> dict[str, Any]:
    """Means, their 95% intervals, and the lead of "final" over the best baseline.

    Args:
        gains: By recommender. Those that are not `STAGES` are baselines.
        sequence: `[cases]` the sequence of each case.
        deciding: The metric by which one baseline is the best.
    """
    means = {
        name: {metric: float(values.mean()) for metric, values in own.items()}
        for name, own in gains.items()
    }
    baselines = {name: own for name, own in means.items() if name not in STAGES}
    results: dict[str, Any] = {name: means[name] for name in STAGES if name in means}
    results["baselines"] = baselines
    results["intervals"] = {
        name: {metric: _bounds(values, sequence) for metric, values in own.items()}
        for name, own in gains.items()
    }
    if baselines:
        best = max(baselines, key=lambda name: baselines[name][deciding])
        lead = paired_interval(gains["final"][deciding] - gains[best][deciding], sequence)
        results["lead"] = {"over": best, "metric": deciding, **lead._asdict()}
    return results


def _bounds(values: np.ndarray, sequence: np.ndarray) -> list[float]:
    _, low, high = paired_interval(values, sequence)
    return [max(low, 0.0), min(high, 1.0)]
