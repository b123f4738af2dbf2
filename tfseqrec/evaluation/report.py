"""Results as text: the closing summary of a run, and what `evaluate` prints."""

from collections.abc import Mapping, Sequence
from typing import Any

from tfseqrec.evaluation.metrics import DECIDING_METRIC

_COLUMNS = ("hit_rate@20", "mrr@20", "ndcg@10")
_BASKET_COLUMNS = ("recall@20", "hit_rate@20", "ndcg@20")


def summary(metrics: Mapping[str, Any]) -> str:
    test, ranker = metrics["test"], metrics["ranker"]
    stages = {"retrieval": "tower"} | ({"final": "tower + ranker"} if ranker["ships"] else {})
    seen = {"allow": "allowed", "exclude": "excluded"}[test["seen"]]
    lines = [
        f"Test: {test['cases']:,} cases ({test['split']}), whole catalogue, seen items {seen}; "
        f"{test['unknown_targets']:,} targets are new items and count as misses.",
        *_table(test, stages, _COLUMNS),
    ]
    if ranker["ships"]:
        lines.append(f"The ranker changes test {change(test['difference'])}.")
    elif ranker["reason"]:
        lines.append(f"The ranker is left out: {ranker['reason']}.")
    if weights := ranker["ships"] and ranker["validation"]["importance"]:
        ordered = sorted(weights.items(), key=lambda pair: -pair[1])
        listed = ", ".join(f"{group} {weight:.4f}" for group, weight in ordered)
        lines.append(f"Validation {DECIDING_METRIC} lost without each feature group: {listed}.")
    if baskets := test.get("next_basket"):
        lines += [_basket_heading(baskets), *_table(baskets, stages, _BASKET_COLUMNS)]
    lines.append(index_line(metrics["index"]))
    if (gate := metrics.get("gate")) and gate["live_version"] is not None:
        lines.append(f"Gate: {gate['verdict'].replace('_', ' ')}; {gate['reason']}.")
    return "\n".join(lines)


def index_line(index: Mapping[str, Any]) -> str:
    return f"Index: {index['kind']}, recall@100 {index['recall@100']:.3f}."


def scores_as_text(scores: Mapping[str, Any]) -> str:
    """`scores` come from `tfseqrec.score`."""
    sampled = scores["sampled_from"] > scores["cases"]
    heading = (
        f"Next {scores['goal']}: {scores['cases']:,} cases"
        + (f" (sampled from {scores['sampled_from']:,})" if sampled else "")
        + f" of {scores['sequences']:,} sequences, with 95% intervals."
    )
    stages = {"final": "model"}
    lines = [heading, *_table(scores, stages, _COLUMNS, intervals=True)]
    if baskets := scores.get("next_basket"):
        lines += [_basket_heading(baskets), *_table(baskets, stages, _BASKET_COLUMNS, True)]
    if old := scores["not_newer_than_model"]:
        lines.append(
            f"{old:,} of the cases are no newer than the model's training events. If it was "
            "trained on them, these figures are too good; score on later events."
        )
    return "\n".join(lines)


def _basket_heading(baskets: Mapping[str, Any]) -> str:
    shared = "day" if baskets["whole_days"] else "time"
    return (
        f"Next basket (events that share a {shared}): {baskets['baskets']:,} baskets of "
        f"{baskets['mean_size']:.1f} items on average, each from older events alone."
    )


def _table(
    results: Mapping[str, Any],
    stages: Mapping[str, str],
    columns: Sequence[str],
    intervals: bool = False,
) -> list[str]:
    """A row for each baseline, and for each of `stages` under the label that it gives."""
    rows = [["", *columns]]
    for name, figures in (results["baselines"] | {key: results[key] for key in stages}).items():
        rows.append([stages.get(name, name.replace("_", " "))])
        for column in columns:
            rows[-1].append(f"{figures[column]:.4f}")
            if intervals:
                rows[-1][-1] += " ({:.4f}-{:.4f})".format(*results["intervals"][name][column])
    width = 26 if intervals else 13
    return [f"{label:<16}" + "".join(cell.rjust(width) for cell in cells) for label, *cells in rows]


def change(differences: Mapping[str, Mapping[str, float]]) -> str:
    mean, low, high = (differences[DECIDING_METRIC][key] for key in ("mean", "low", "high"))
    return f"{DECIDING_METRIC} by {mean:+.4f} (95% interval {low:+.4f} to {high:+.4f})"
