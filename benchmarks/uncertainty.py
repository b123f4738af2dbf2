"""Asks whether a ReLaVaR export's uncertainty predicts its misses.

python benchmarks/uncertainty.py --export_dir saved_models --test_events test.csv

Each AUC is the chance that a miss has a higher value than a hit; .5 is no better than a guess.
"""

import argparse

import numpy as np
import pandas as pd
from common import next_click_cases, sequences, show
from scipy.stats import mannwhitneyu

import tfseqrec


def auc(values, missed):
    wins = mannwhitneyu(values[missed], values[~missed]).statistic
    return round(float(wins / missed.sum() / (~missed).sum()), 3)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--export_dir", required=True)
    parser.add_argument("--test_events", required=True, help="session and item, in time order")
    arguments = parser.parse_args()
    histories, targets = next_click_cases(sequences(pd.read_csv(arguments.test_events, dtype=str)))
    answers = tfseqrec.Export(arguments.export_dir).recommend(histories)
    if answers[0].uncertainty is None:
        parser.error("this export gives no uncertainty; train with --encoder=relavar")
    # A history with no known item gets the prior's variance, and would flatter the result.
    cases = pd.DataFrame(
        {
            "missed": target not in answer.item_ids,
            "uncertainty": answer.uncertainty,
            "low_top_score": -answer.scores[0],
            "length": len(history),
        }
        for answer, history, target in zip(answers, histories, targets, strict=True)
        if answer.source == "model"
    )
    for name, some in (("all", cases), ("one_item_histories", cases[cases.length == 1])):
        missed, quarter = some.missed.to_numpy(), pd.qcut(some.uncertainty.rank(method="first"), 4)
        signals = ("uncertainty", "low_top_score", "length")
        figures = {
            "cases": len(some),
            "auc": {signal: auc(some[signal].to_numpy(), missed) for signal in signals},
            "variance_5_50_95": np.percentile(some.uncertainty, [5, 50, 95]).round(3).tolist(),
            "hit_rate@20_by_quarter": (1 - some.missed.groupby(quarter).mean()).round(3).tolist(),
        }
        show(name, figures)


if __name__ == "__main__":
    main()
