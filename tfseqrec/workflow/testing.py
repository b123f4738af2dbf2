"""Scoring the test cases, once."""

from typing import Any

import numpy as np
import pandas as pd

from tfseqrec.baselines.simple import item_counts
from tfseqrec.data.cases import NO_ITEM, Cases
from tfseqrec.evaluation.baskets import Baskets, basket_results
from tfseqrec.evaluation.comparison import differences
from tfseqrec.evaluation.lists import examples, qualities
from tfseqrec.evaluation.metrics import DECIDING_METRIC, HEADLINE_METRICS, gains, summarize
from tfseqrec.evaluation.ranks import answers, each_case, tower_ranks
from tfseqrec.evaluation.results import STAGES, compared
from tfseqrec.evaluation.slices import HISTORY_LENGTHS, ITEM_EVENTS, sliced
from tfseqrec.servable.scorer import DEFAULT_K, Scorer
from tfseqrec.workflow.baselines import Baselines
from tfseqrec.workflow.stage import Stage

_MOST_BASKETS = 10_000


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


def score_test(
    stage: Stage, scorer: Scorer, cases: Cases, baselines: Baselines, baskets: Baskets | None = None
) -> dict[str, Any]:
    """The `test` part of metrics.json."""
    item_ids, counts = stage.log.item_ids, item_counts(stage.log)
    retrieval, final, shown = ranks_by_stage(stage, scorer, cases)
    ranks = {"retrieval": retrieval, "final": final, **baselines.ranks(stage.log, cases)}
    figures = {name: summarize(own, len(item_ids)) for name, own in ranks.items()}
    headline = {name: {m: gains(own, m) for m in HEADLINE_METRICS} for name, own in ranks.items()}
    targets = each_case(cases, item_ids, lambda batch: batch.targets, width=0)
    target_events = np.where(targets == NO_ITEM, 0, counts[targets])
    popular = np.argsort(-counts, kind="stable")

    def vectors_of(lists: np.ndarray) -> np.ndarray:
        return stage.retriever.vectors.at(lists.astype(np.int32)).numpy()

    lists = {
        "final": qualities(shown, counts, vectors_of),
        "popularity": qualities(popular[None, :DEFAULT_K], counts, vectors_of),
    }
    test = {
        "cases": len(cases),
        "sequences": len(np.unique(cases.sequence)),
        "unknown_targets": int(np.sum(targets == NO_ITEM)),
        "seen": "exclude" if stage.retriever.excludes_seen else "allow",
        **compared(headline, cases.sequence, DECIDING_METRIC),
        **{name: figures.pop(name) for name in STAGES},
        "baselines": figures,
    }
    if baselines.options:
        test["baseline_options"] = baselines.options
    if scorer.second:
        test["difference"] = differences(retrieval, final, cases.sequence)
    if baskets:
        test["next_basket"] = _next_basket(stage, scorer, baskets, popular)
    lengths = cases.log.position[cases.at]
    return test | {
        "coverage@20": lists["final"]["coverage"],
        "lists": lists,
        "by_history_length": sliced(ranks, cases.sequence, lengths, HISTORY_LENGTHS),
        "by_item_events": sliced(ranks, cases.sequence, target_events, ITEM_EVENTS),
        "examples": examples(cases, shown, stage.catalogue),
    }


def _next_basket(
    stage: Stage, scorer: Scorer, baskets: Baskets, popular: np.ndarray
) -> dict[str, Any]:
    baskets = baskets.with_cases(baskets.cases.sample(_MOST_BASKETS, seed=0))
    item_ids = stage.log.item_ids
    # The last row is where `NO_ITEM` lands.
    in_log = np.append(pd.Index(baskets.cases.log.item_ids).get_indexer(item_ids), NO_ITEM)
    final = retrieval = answers(scorer, baskets.cases, item_ids)[1]
    if scorer.second:
        tower = stage.scorer(scorer.index)
        retrieval = answers(tower, baskets.cases, item_ids)[1]
    lists = {"retrieval": in_log[retrieval], "final": in_log[final]}
    return basket_results(baskets, lists, in_log[popular], stage.retriever.excludes_seen)
