"""The ranker against the tower, on the same cases."""

from typing import Any

import numpy as np
import tensorflow as tf

from tfseqrec.data.cases import NO_ITEM
from tfseqrec.evaluation.intervals import paired_interval
from tfseqrec.evaluation.metrics import DECIDING_METRIC, HEADLINE_METRICS, gains, ranks_in_lists
from tfseqrec.ranking.features import RankerInputs
from tfseqrec.ranking.ranker import Ranker
from tfseqrec.ranking.training import Examples


def differences(
    before: np.ndarray, after: np.ndarray, sequence: np.ndarray
) -> dict[str, dict[str, float]]:
    """For each metric, the change from ranks `before` to ranks `after`, with a 95% interval."""
    return {
        metric: paired_interval(gains(after, metric) - gains(before, metric), sequence)._asdict()
        for metric in HEADLINE_METRICS
    }


def compare_stages(
    ranker: Ranker, examples: Examples, rows: np.ndarray, sequence: np.ndarray, before: np.ndarray
) -> dict[str, Any]:
    """Both stages on the lists `rows`, and how much each feature group matters.

    `before` `[rows]` are the tower's ranks in the whole catalogue, and `sequence` `[rows]` their
    sequences. A group's importance is the fall in the deciding metric when the ranker is denied it.
    """

    specs = RankerInputs(*(tf.TensorSpec([None, *a.shape[1:]], a.dtype) for a in examples.inputs))

    def ranks_without(group: str | None) -> np.ndarray:
        traced = tf.function(lambda inputs: ranker(inputs, without=group), autograph=False)
        score, found = traced.get_concrete_function(specs), []
        for part in np.array_split(rows, -(-len(rows) // 256)):
            inputs, _ = examples.batch(part)
            found.append(
                ranks_in_lists(inputs.items, score(inputs).numpy(), examples.targets[part])
            )
        # These cases never reach the ranker.
        return np.where(examples.targets[rows] == NO_ITEM, before, np.concatenate(found))

    after = ranks_without(None)
    present = frozenset().union(*ranker.feature_groups, ["content"] * ranker.uses_content)
    if "orders" in ranker.settings.ranker_inputs and ranker.uses_content:
        present |= {"orders"}
    best = gains(after, DECIDING_METRIC).mean()
    return {
        "cases": len(rows),
        "retrieval": {metric: float(gains(before, metric).mean()) for metric in HEADLINE_METRICS},
        "ranked": {metric: float(gains(after, metric).mean()) for metric in HEADLINE_METRICS},
        "difference": differences(before, after, sequence),
        "importance": {
            group: float(best - gains(ranks_without(group), DECIDING_METRIC).mean())
            for group in sorted(present)
        },
    }
