"""Asking the scoring path about held-out cases."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from tfseqrec.data.cases import NO_ITEM, Batch, Cases
from tfseqrec.evaluation.metrics import ranks_in_lists, ranks_of
from tfseqrec.parallel import mapped
from tfseqrec.ranking.features import RankerInputs
from tfseqrec.ranking.training import Examples
from tfseqrec.retrieval.retriever import Retriever
from tfseqrec.servable.scorer import DEFAULT_K, History, Scorer
from tfseqrec.tensors import viewed

# Scores of a batch against the whole catalogue stay below this many.
_SCORES_PER_BATCH = 6_000_000
# A larger catalogue is scored in parts, since a matmul of few rows is several times as slow.
_ITEMS_AT_ONCE = 50_000
_ROWS = tf.TensorSpec([None, None], tf.int32)


def each_case(
    cases: Cases,
    item_ids: np.ndarray,
    ask: Callable[[Batch], Any],
    width: int | None = None,
    items_at_once: float = np.inf,
) -> Any:
    """Gathers the arrays `[batch, ...]` that `ask` gives into arrays `[cases, ...]`."""
    whole = None
    size = int(np.clip(_SCORES_PER_BATCH // min(len(item_ids), items_at_once), 16, 256))
    for rows, part in mapped(
        lambda batch: (batch.cases, tf.nest.map_structure(np.asarray, ask(batch))),
        cases.batches(item_ids, size, width),
    ):
        if whole is None:
            whole = tf.nest.map_structure(
                lambda some: np.empty((len(cases), *some.shape[1:]), some.dtype), part
            )
        for into, values in zip(tf.nest.flatten(whole), tf.nest.flatten(part), strict=True):
            into[rows] = values
    return whole


def tower_ranks(retriever: Retriever, item_ids: np.ndarray) -> Callable[[Cases], np.ndarray]:
    """A function that gives each target's rank `[cases]` in the whole catalogue."""
    taste_of = tf.function(retriever.taste, autograph=False).get_concrete_function(_ROWS)
    tastes = tf.nest.map_structure(
        lambda part: None if part is None else tf.TensorSpec(part.shape, part.dtype),
        taste_of.structured_outputs,
    )
    scores = tf.function(retriever.catalogue_scores, autograph=False).get_concrete_function(
        tastes, _ROWS, tf.TensorSpec([None], tf.int32)
    )
    width = None if retriever.excludes_seen else retriever.network.history_length

    def ask(batch: Batch) -> np.ndarray:
        # Targets are in the first part, so that the others have their scores to be compared with.
        is_first = np.arange(len(item_ids)) < _ITEMS_AT_ONCE
        is_first[batch.targets[batch.targets != NO_ITEM]] = True
        first, rest = (np.flatnonzero(marks).astype(np.int32) for marks in (is_first, ~is_first))
        others = (rest[at : at + _ITEMS_AT_ONCE] for at in range(0, len(rest), _ITEMS_AT_ONCE))
        taste, seen = taste_of(tf.constant(batch.views)), tf.concat([batch.views, batch.orders], 1)
        parts = (viewed(scores(taste, seen, tf.constant(items))) for items in (first, *others))
        columns = np.where(batch.targets == NO_ITEM, NO_ITEM, first.searchsorted(batch.targets))
        return ranks_of(next(parts), columns, parts)

    return lambda cases: each_case(cases, item_ids, ask, width, _ITEMS_AT_ONCE)


def answers(scorer: Scorer, cases: Cases, item_ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each target's rank `[cases]` among the candidates, and the items `[cases, 20]` on top."""
    k = scorer.second.settings.candidates if scorer.second else DEFAULT_K

    @tf.function(input_signature=[_ROWS, _ROWS], autograph=False)
    def best(views: tf.Tensor, orders: tf.Tensor) -> Any:
        history = History(views, orders)
        return scorer.recommend(history, scorer.default_rules(history, k)).best

    def ask(batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        items, scores = (part.numpy() for part in best(batch.views, batch.orders))
        return ranks_in_lists(items, scores, batch.targets), items[:, :DEFAULT_K]

    return each_case(cases, item_ids, ask)


def ranker_examples(scorer: Scorer, cases: Cases, item_ids: np.ndarray) -> Examples:
    """The lists that the ranker would be given for `cases`."""
    assert scorer.second is not None
    featurizer = scorer.second.featurizer
    groups: list[set[str]] = []

    @tf.function(input_signature=[_ROWS, _ROWS], autograph=False)
    def inputs(views: tf.Tensor, orders: tf.Tensor) -> RankerInputs:
        made, groups[:] = featurizer(scorer.lists(History(views, orders)))
        return made._replace(features=tf.cast(made.features, tf.float16))

    def ask(batch: Batch) -> tuple[RankerInputs, np.ndarray]:
        # A history with no known item gets popular items and never reaches the ranker.
        is_cold = (batch.views == NO_ITEM).all(1)
        return inputs(batch.views, batch.orders), np.where(is_cold, NO_ITEM, batch.targets)

    made, targets = each_case(cases, item_ids, ask)
    return Examples(made, groups, targets)
