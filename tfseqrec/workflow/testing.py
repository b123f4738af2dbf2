"""Scoring the test cases, once."""

from typing import Any

import numpy as np

from tfseqrec.data.cases import NO_ITEM, Cases
from tfseqrec.evaluation.comparison import differences
from tfseqrec.evaluation.metrics import summarize
from tfseqrec.evaluation.ranks import answers, each_case, tower_ranks
from tfseqrec.servable.scorer import Scorer
from tfseqrec.workflow.baselines import Baselines
from tfseqrec.workflow.stage import Stage


def ranks_by_stage(
    stage: Stage, scorer: Scorer, cases: Cases
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Ranks `[cases]` under the tower and in the end, and the items `[cases, 20]` on top."""
    retrieval = final = tower_ranks(stage.retriever, stage.log.item_ids)(cases)
    in_lists, shown = answers(scorer, cases, stage.log.item_ids)
    if scorer.second:
        below = np.maximum(retrieval, scorer.second.settings.candidates + 1)
        final = np.where(np.isfinite(in_lists), in_lists, below)
    return retrieval, final, shown


def score_test(stage: Stage, scorer: Scorer, cases: Cases, baselines: Baselines) -> dict[str, Any]:
    """The `test` part of metrics.json."""
    item_ids = stage.log.item_ids
    retrieval, final, shown = ranks_by_stage(stage, scorer, cases)
    compared = (
        {"difference": differences(retrieval, final, cases.sequence)} if scorer.second else {}
    )
    targets = each_case(cases, item_ids, lambda batch: batch.targets, width=0)
    return {
        "cases": len(cases),
        "unknown_targets": int(np.sum(targets == NO_ITEM)),
        "seen": "exclude" if stage.retriever.excludes_seen else "allow",
        "retrieval": summarize(retrieval, len(item_ids)),
        "final": summarize(final, len(item_ids)),
        **compared,
        "coverage@20": len(np.setdiff1d(shown, [NO_ITEM])) / len(item_ids),
        **baselines.tested(stage.log, cases),
    }
