"""Finding the items whose vectors score highest against a query: exactly, or with ScaNN."""

import bisect
import dataclasses
import functools
import importlib.util
import math
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import tensorflow as tf

from tfseqrec.data.cases import NO_ITEM
from tfseqrec.errors import ExportError, SettingsError
from tfseqrec.retrieval.retriever import Taste
from tfseqrec.servable.stock import Stock
from tfseqrec.tensors import Table, fitted

# How many items the second, wider search fetches for a row that its filters left short.
WIDE = 4096
_RECALL_AT = 100
_SCANN_FROM = 10_000
_TREE_FROM = 100_000
_QUANTIZED_FROM = 1_000
_RESCORED = (300, 500, 800, 1300, 2000, 3000, 4500, 7000)
_UNACCEPTABLE_RECALL = 0.95


class Index(tf.Module):
    """Both searches give `[batch, n]` items, best first, filled up with -1.

    Attributes:
        widest: The largest n for `search`.
        most_rows: The most queries that one call may bring.
        description: What was built, for the record.
        stock: The items that it holds and that may be given, if they are not all.
    """

    widest: int
    most_rows = 10_000
    description: dict[str, Any]
    stock: Stock | None = None

    def queries(self, taste: Taste) -> tf.Tensor:
        """What the searches are to be given for `taste`."""
        return taste.vector

    def search(self, queries: tf.Tensor, n: int | tf.Tensor) -> tf.Tensor:
        raise NotImplementedError

    def search_wide(self, queries: tf.Tensor) -> tf.Tensor:
        raise NotImplementedError


class ExactIndex(Index):
    """A matmul and a top-k: core ops that every TF Serving image has, and a GPU runs."""

    def __init__(self, vectors: Table) -> None:
        super().__init__()
        self._vectors = vectors
        self.widest = WIDE // 2
        # Each query holds a score for every item.
        self.most_rows = int(np.clip(500_000_000 // vectors.shape[0], 128, self.most_rows))
        self.description = {"kind": "exact", f"recall@{_RECALL_AT}": 1.0}

    def scores(self, queries: tf.Tensor) -> tf.Tensor:
        return tf.matmul(queries, self._vectors.whole(), transpose_b=True)

    def search(self, queries: tf.Tensor, n: int | tf.Tensor) -> tf.Tensor:
        scores = self.scores(queries)
        return fitted(tf.math.top_k(scores, tf.minimum(n, self._vectors.shape[0])).indices, n)

    def search_wide(self, queries: tf.Tensor) -> tf.Tensor:
        return self.search(queries, WIDE)


class StockIndex(Index):
    """Numbers the finds of `inner`, which holds only the items of `stock`, as the model does."""

    stock: Stock

    def __init__(self, inner: Index, stock: Stock) -> None:
        super().__init__()
        self._inner, self.stock = inner, stock
        self.widest, self.most_rows = inner.widest, inner.most_rows
        self.description = inner.description

    def queries(self, taste: Taste) -> tf.Tensor:
        return self._inner.queries(taste)

    def search(self, queries: tf.Tensor, n: int | tf.Tensor) -> tf.Tensor:
        return self.stock.items_at(self._inner.search(queries, n))

    def search_wide(self, queries: tf.Tensor) -> tf.Tensor:
        return self.stock.items_at(self._inner.search_wide(queries))


@dataclasses.dataclass(frozen=True)
class _Effort:
    leaves_searched: int  # 0 where there is no tree
    rescored: int


class ScannIndex(Index):
    """Quantized scoring and exact rescoring, under a tree if the catalogue is large.

    Args:
        vectors: `[items, dimensions]`.
        queries: `[queries, dimensions]` real ones. Half choose the least effort that reaches
            `recall`, and the other half measure it.
        recall: The share of the exact top 100 to find.
    """

    def __init__(self, vectors: Table, queries: np.ndarray, recall: float) -> None:
        super().__init__()
        self._items = vectors.shape[0]
        self._leaves = round(math.sqrt(self._items)) if self._items >= _TREE_FROM else 0
        exact = ExactIndex(vectors)
        truth = np.concatenate([exact.search(part, _RECALL_AT) for part in _in_parts(queries)])
        # The margin keeps the other half, and real traffic, on the right side of the target.
        goal = recall + (1 - recall) / 4
        searcher = self._built(vectors.whole())

        def found(effort: _Effort, half: int) -> float:
            return _recall(searcher, effort, queries[half::2], truth[half::2])

        self._effort = self._least_effort(functools.cache(lambda effort: found(effort, 0) >= goal))
        measured = found(self._effort, 1)
        self._state = searcher.serialize_to_module()
        # Each has a copy of the vectors, and the searcher would keep its own for good.
        self._state.dataset = vectors.variable
        tf.raw_ops.DestroyResourceOp(resource=searcher.searcher_handle)
        if measured < min(recall, _UNACCEPTABLE_RECALL):
            raise ExportError(
                f"ScaNN finds only {measured:.1%} of the exact top {_RECALL_AT}; use --index=exact."
            )
        self.widest = min(self._effort.rescored, WIDE // 2)
        self.description = {
            "kind": "scann",
            f"recall@{_RECALL_AT}": measured,
            "leaves": self._leaves,
            **dataclasses.asdict(self._effort),
        }

    def search(self, queries: tf.Tensor, n: int | tf.Tensor) -> tf.Tensor:
        return _search(_scann().searcher_from_module(self._state), queries, n, self._effort)

    def search_wide(self, queries: tf.Tensor) -> tf.Tensor:
        effort = _Effort(4 * self._effort.leaves_searched, 2 * WIDE)
        return _search(_scann().searcher_from_module(self._state), queries, WIDE, effort)

    def _built(self, vectors: tf.Tensor) -> Any:
        builder = _scann().builder(vectors, _RECALL_AT, "dot_product")
        if self._items < _QUANTIZED_FROM:
            return builder.score_brute_force().build()
        if self._leaves:
            builder = builder.tree(self._leaves, 1, 100 * self._leaves, spherical=True)
        builder = builder.score_ah(
            2, anisotropic_quantization_threshold=0.2, training_sample_size=20_000
        )
        return builder.reorder(_RECALL_AT).build()

    def _least_effort(self, is_enough: Callable[[_Effort], bool]) -> _Effort:
        """For each number of rescored items, bisects for the fewest leaves. Takes the cheapest."""
        leaves = np.unique(np.ceil(np.geomspace(0.01, 1, 48) * self._leaves)).astype(int).tolist()
        best = _Effort(self._leaves, _RESCORED[-1])
        for rescored in _RESCORED:
            efforts = [_Effort(count, rescored) for count in leaves]
            cheaper = [effort for effort in efforts if self._cost(effort) < self._cost(best)]
            if cheaper and is_enough(cheaper[-1]):
                best = cheaper[bisect.bisect_left(cheaper, True, key=is_enough)]
        return best

    def _cost(self, effort: _Effort) -> float:
        scanned = effort.leaves_searched * self._items / max(self._leaves, 1)
        # Rescoring an item costs about as much as scanning 80 quantized ones.
        return scanned + 80 * effort.rescored


def _search(searcher: Any, queries: tf.Tensor, n: int | tf.Tensor, effort: _Effort) -> tf.Tensor:
    # ScaNN refuses an empty batch.
    rows = tf.shape(queries)[0]
    queries = tf.pad(queries, [[0, tf.maximum(1 - rows, 0)], [0, 0]])
    items, scores = searcher.search_batched(
        queries, n, effort.rescored, effort.leaves_searched or None
    )
    # It fills short rows with item 0 and a NaN score.
    items = tf.where(tf.math.is_nan(scores), NO_ITEM, items)[:rows]
    return fitted(tf.ensure_shape(items, [None, None]), n)


def _recall(searcher: Any, effort: _Effort, queries: np.ndarray, truth: np.ndarray) -> float:
    found = _search(searcher, tf.constant(queries), _RECALL_AT, effort).numpy()
    return float((found[:, None] == truth[:, :, None]).any(2)[truth != NO_ITEM].mean())


def index_kind(choice: str, item_count: int) -> Literal["scann", "exact"]:
    """What --index means for this catalogue on this machine."""
    installed = importlib.util.find_spec("scann") is not None
    if choice == "scann" and not installed:
        raise SettingsError(
            "--index=scann needs ScaNN, which is for Linux only; use --index=exact."
        )
    large = installed and item_count >= _SCANN_FROM
    return "scann" if choice == "scann" or (choice == "auto" and large) else "exact"


def _scann() -> Any:
    return importlib.import_module("scann.scann_ops.py.scann_ops")


def _in_parts(queries: np.ndarray) -> list[np.ndarray]:
    return np.array_split(queries, math.ceil(len(queries) / 32))
