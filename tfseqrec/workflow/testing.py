"""Scoring the test cases, once."""

from typing import Any

import numpy as np

from tfseqrec.baselines.simple import item_counts, popularity, repeat_last
from tfseqrec.data.cases import NO_ITEM, Cases
from tfseqrec.evaluation.comparison import differences
from tfseqrec.evaluation.metrics import summarize
from tfseqrec.evaluation.ranks import answers, each_case, tower_ranks
from tfseqrec.servable.scorer import Scorer
from tfseqrec.workflow.stage import Stage


def score_test(stage: Stage, scorer: Scorer, cases: Cases) -> dict[str, Any]:
    """The `test` part of metrics.json."""
    item_ids = stage.log.item_ids
    retrieval = final = tower_ranks(stage.retriever, item_ids)(cases)
    in_lists, shown = answers(scorer, cases, item_ids)
    compared = {}
    if scorer.second:
        below = np.maximum(retrieval, scorer.second.settings.candidates + 1)
        final = np.where(np.isfinite(in_lists), in_lists, below)
        compared["difference"] = differences(retrieval, final, cases.sequence)

    by_count = popularity(item_counts(stage.log), stage.retriever.excludes_seen)
    *baselines, targets = each_case(
        cases, item_ids, lambda batch: (by_count(batch), repeat_last(batch), batch.targets)
    )
    return {
        "cases": len(cases),
        "unknown_targets": int(np.sum(targets == NO_ITEM)),
        "seen": stage.tower.settings.seen,
        "retrieval": summarize(retrieval, len(item_ids)),
        "final": summarize(final, len(item_ids)),
        **compared,
        "coverage@20": len(np.setdiff1d(shown, [NO_ITEM])) / len(item_ids),
        "baselines": {
            name: summarize(ranks, len(item_ids))
            for name, ranks in zip(("popularity", "repeat_last"), baselines, strict=True)
        },
    }
