"""Results as text: the closing summary of a run, and what `evaluate` prints."""

from collections.abc import Mapping, Sequence
from typing import Any

from tfseqrec.evaluation.metrics import DECIDING_METRIC

_COLUMNS = ("hit_rate@20", "mrr@20", "ndcg@10")


def summary(metrics: Mapping[str, Any]) -> str:
    test, ranker = metrics["test"], metrics["ranker"]
    rows = {name.replace("_", " "): figures for name, figures in test["baselines"].items()}
    rows["tower"] = test["retrieval"]
    if ranker["ships"]:
        rows["tower + ranker"] = test["final"]
    seen = {"allow": "allowed", "exclude": "excluded"}[test["seen"]]
    lines = [
        f"Test: {test['cases']:,} cases ({test['split']}), whole catalogue, seen items {seen}; "
        f"{test['unknown_targets']:,} targets are new items and count as misses.",
        " " * 16 + "".join(f"{column:>13}" for column in _COLUMNS),
    ]
    for name, figures in rows.items():
        lines.append(f"{name:<16}" + "".join(f"{figures[column]:13.4f}" for column in _COLUMNS))
    if ranker["ships"]:
        lines.append(f"The ranker changes test {change(test['difference'])}.")
    elif ranker["reason"]:
        lines.append(f"The ranker is left out: {ranker['reason']}.")
    if weights := ranker["ships"] and ranker["validation"]["importance"]:
        ordered = sorted(weights.items(), key=lambda pair: -pair[1])
        listed = ", ".join(f"{group} {weight:.4f}" for group, weight in ordered)
        lines.append(f"Validation {DECIDING_METRIC} lost without each feature group: {listed}.")
    index = metrics["index"]
    lines.append(f"Index: {index['kind']}, recall@100 {index['recall@100']:.3f}.")
    return "\n".join(lines)


def scores_as_text(scores: Mapping[str, Any]) -> str:
    """`scores` come from `tfseqrec.score`."""
    sampled = scores["sampled_from"] > scores["cases"]
    heading = (
        f"Next {scores['goal']}: {scores['cases']:,} cases"
        + (f" (sampled from {scores['sampled_from']:,})" if sampled else "")
        + f" of {scores['sequences']:,} sequences, with 95% intervals."
    )
    return "\n".join([heading, *_with_intervals(scores, _COLUMNS)])


def _with_intervals(results: Mapping[str, Any], columns: Sequence[str]) -> list[str]:
    lines = [" " * 16 + "".join(f"{column:>26}" for column in columns)]
    for name, figures in (results["baselines"] | {"final": results["final"]}).items():
        cells = (
            "{:.4f} ({:.4f}-{:.4f})".format(figures[column], *results["intervals"][name][column])
            for column in columns
        )
        label = "model" if name == "final" else name.replace("_", " ")
        lines.append(f"{label:<16}" + "".join(f"{cell:>26}" for cell in cells))
    return lines


def change(differences: Mapping[str, Mapping[str, float]]) -> str:
    mean, low, high = (differences[DECIDING_METRIC][key] for key in ("mean", "low", "high"))
    return f"{DECIDING_METRIC} by {mean:+.4f} (95% interval {low:+.4f} to {high:+.4f})"
