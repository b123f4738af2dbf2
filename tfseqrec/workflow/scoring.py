"""Scoring a finished model on a log, by the answers that its callers get."""

from typing import Any

import numpy as np
import pandas as pd

from tfseqrec.baselines.simple import popularity, repeat_last
from tfseqrec.data.cases import NO_ITEM, Batch, Cases
from tfseqrec.data.event_types import check_sorted_alike
from tfseqrec.data.hashes import hashed
from tfseqrec.data.log import EventLog
from tfseqrec.data.settings import SplitSettings
from tfseqrec.data.splits import Part, split_log
from tfseqrec.errors import DataError, SettingsError
from tfseqrec.evaluation.baskets import Baskets, basket_of, basket_results
from tfseqrec.evaluation.metrics import DECIDING_METRIC, all_gains, places_in_lists
from tfseqrec.evaluation.ranks import each_case
from tfseqrec.evaluation.results import compared
from tfseqrec.evaluation.settings import ScoreSettings
from tfseqrec.parallel import mapped
from tfseqrec.servable.calls import MAX_K, MAX_VALUES, Caller
from tfseqrec.settings import refuse_unknown
from tfseqrec.workflow.matching import check_matches


def served_lists(model: Caller, cases: Cases, k: int = 20) -> np.ndarray:
    """`[cases, k]` the model's answers as rows of the log's `item_ids`, else `NO_ITEM`."""
    log = cases.log
    check_sorted_alike(log, model)
    row_of = {item: row for row, item in enumerate(log.item_ids)}
    lists = np.full((len(cases), k), NO_ITEM, np.int32)

    def oldest_first(rows: np.ndarray) -> list[list[str]]:
        return [log.item_ids[row[row != NO_ITEM][::-1]].tolist() for row in rows]

    def ask(batch: Batch) -> None:
        orders = oldest_first(batch.orders) if log.order_events else None
        answers = model.recommend(oldest_first(batch.views), orders=orders, k=k)
        for case, answer in zip(batch.cases, answers, strict=True):
            lists[case, : len(answer.item_ids)] = [row_of.get(i, NO_ITEM) for i in answer.item_ids]

    batches = cases.batches(log.item_ids, model.rows_per_call, MAX_VALUES // 2)
    list(mapped(ask, batches))
    return lists


def served_ranks(model: Caller, cases: Cases, k: int = 20) -> np.ndarray:
    """`[cases]` each target's rank among the model's `k` answers, or infinity for a miss."""
    return places_in_lists(served_lists(model, cases, k), cases.log.item[cases.at])


def score(
    model: Caller, log: EventLog, test: EventLog | None = None, **settings: Any
) -> dict[str, Any]:
    """How well `model` predicts the events of `log`, with 95% intervals and two baselines.

    Args:
        model: A `Model`, an `Export` or a `Client`.
        log: From `load(..., like=model)`. Events that the model was trained on flatter it.
        test: Events to score instead, which continue the histories of `log`.
        **settings: The other flags of `tfseqrec.evaluate`, such as `split="last_item"`.
    """
    refuse_unknown(settings, ScoreSettings)
    # A server does not tell how its model was trained.
    description = getattr(model, "description", {})
    own, trained = ScoreSettings(**settings), description.get("settings", {})
    goal = own.goal or trained.get("goal", "view")
    log, is_scored = _scored_events(log, test, own.split, goal)
    every = Cases.among(log, is_scored, goal)
    if not len(every):
        raise DataError(
            f"No {goal} to score follows a view; give whole sequences, and check the user, "
            "session and time columns."
        )
    check_matches(log, model)
    cases = _sampled(every, own)
    popular = np.array(model.recommend([], k=MAX_K).item_ids, object)
    exclude_seen = trained.get("seen") == "exclude"
    by_popularity = popularity(np.arange(len(popular), 0, -1), exclude_seen)
    ranks = {
        "final": served_ranks(model, cases, own.k),
        "popularity": each_case(cases, popular, by_popularity),
        "repeat_last": each_case(cases, log.item_ids, repeat_last),
    }
    gains = {name: all_gains(found, own.k) for name, found in ranks.items()}
    scores = {
        "goal": goal,
        "cases": len(cases),
        "sampled_from": len(every),
        "not_newer_than_model": _not_newer(cases, description.get("trained_on") or {}),
        "sequences": len(np.unique(cases.sequence)),
        **compared(gains, cases.sequence, DECIDING_METRIC),
    }
    if own.split == "last_item":  # A last event stands for its whole basket.
        is_scored = np.isin(basket_of(log), basket_of(log)[is_scored])
    if baskets := Baskets.among(log, is_scored, goal):
        baskets = baskets.with_cases(_sampled(baskets.cases, own))
        lists = {"final": served_lists(model, baskets.cases, own.k)}
        in_log = pd.Index(log.item_ids).get_indexer(popular)
        scores["next_basket"] = basket_results(baskets, lists, in_log, exclude_seen)
    return scores


def _not_newer(cases: Cases, trained_on: dict[str, Any]) -> int | None:
    """How many cases are no newer than the model's newest training event, if times can tell."""
    if not (cases.log.timed and trained_on.get("timed")):
        return None
    return int(np.sum(cases.log.clock[cases.at] <= trained_on["last"]))


def _scored_events(
    log: EventLog, test: EventLog | None, split: Any, goal: Any
) -> tuple[EventLog, np.ndarray]:
    """The log with `test` in it, and `[events]` which events to score."""
    if not isinstance(log, EventLog) or not isinstance(test, EventLog | None):
        raise SettingsError("score takes logs from tfseqrec.load; pass the file or frame to that.")
    if test is not None and split != "all":
        raise SettingsError(f"--split={split} contradicts --test_events; drop one.")
    if test is None and split == "all":
        return log, np.ones(len(log), bool)
    cut = split_log(log, SplitSettings("time" if split == "all" else split, goal=goal), test)
    return cut.log, cut.part == Part.TEST


def _sampled(cases: Cases, settings: ScoreSettings) -> Cases:
    """At most `max_cases`. They are drawn by id, so that the order of the file has no say."""
    log = cases.log
    keys = hashed(log.sequence_ids)[cases.sequence] + np.uint64(settings.seed)
    keys = pd.util.hash_array(pd.util.hash_array(keys) + log.position[cases.at].astype(np.uint64))
    return cases.take(np.sort(np.argsort(keys)[: settings.max_cases]))
