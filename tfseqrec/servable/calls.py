"""Asking an export for answers in Python, whether it is in this process or behind a server."""

import abc
import dataclasses
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, overload

import numpy as np

from tfseqrec.errors import RequestError

# Joins the values of a row into the one string that the `*_packed` signatures take and give.
SEPARATOR = "\x1f"
MAX_K = 1000
MAX_VALUES = 100_000

Id = str | int
Ids = Sequence[Id]


@dataclasses.dataclass(frozen=True)
class Recommendations:
    """Items, best first. `source` is "popular" if no item asked about was known, else "model".

    `uncertainty` is ReLaVaR's posterior variance after the history. Other models give None.
    """

    item_ids: list[str]
    scores: list[float]
    source: str
    uncertainty: float | None = None


@dataclasses.dataclass(frozen=True)
class Options:
    """What to leave in and out of an answer.

    Attributes:
        k: How many items, up to `MAX_K`; 20 by default.
        seen: Whether the history's own items may come back; by default as in training.
        deny: Items never to give.
        allow: The only items to give.
        filters: By attribute: a value or several for a categorical one, and `(lowest, highest)`
            for a numeric one, with None for no bound.
        max_per: One categorical attribute, and the most items to give with one value of it.
        terms: Further options as the signatures take them, such as "price<=30".
        sample_seed: Explore: ReLaVaR answers from a draw from its posterior that this picks.
    """

    k: int | None = None
    seen: Literal["allow", "exclude"] | None = None
    deny: Ids = ()
    allow: Ids | None = None
    filters: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    max_per: Mapping[str, int] = dataclasses.field(default_factory=dict)
    terms: Sequence[str] = ()
    sample_seed: int | None = None

    def as_terms(self) -> list[str]:
        for name in ("filters", "max_per"):
            if not isinstance(getattr(self, name), Mapping):
                raise RequestError(f"{name} is a dict by attribute, not {getattr(self, name)!r}.")
        single = {"k": self.k, "seen": self.seen, "sample_seed": self.sample_seed}
        single |= {f"max_per_{name}": most for name, most in self.max_per.items()}
        terms = [f"{key}={value}" for key, value in single.items() if value is not None]
        terms += _terms("deny", self.deny)
        if self.allow is not None:
            terms += _terms("allow", self.allow) or ["allow="]
        for name, wanted in self.filters.items():
            if _is_range(wanted):
                bounds = zip((">=", "<="), wanted, strict=True)
                terms += [
                    f"{name}{sign}{bound}"
                    for sign, bound in bounds
                    if bound is not None and math.isfinite(bound)
                ]
            else:
                terms += _terms(name, wanted) or [f"{name}="]
        return [*terms, *_several(self.terms)]


class Caller(abc.ABC):
    """Each method takes one history or a list of them, and answers in kind."""

    # Few enough that rows of `MAX_VALUES` stay within the limit on a call.
    rows_per_call = 128
    # The event types of the training log, where they are known.
    view_events: tuple[str, ...] = ()
    order_events: tuple[str, ...] = ()

    @abc.abstractmethod
    def predict(self, signature: str, inputs: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Runs a signature. Strings are object arrays of bytes."""

    @overload
    def recommend(self, history: Ids, **options: Any) -> Recommendations: ...
    @overload
    def recommend(self, history: Sequence[Ids], **options: Any) -> list[Recommendations]: ...
    def recommend(self, history: Any, **options: Any) -> Any:
        """What to show next.

        Args:
            history: Item ids, oldest first.
            **options: Those of `Options`, which hold for every history; and `orders` (item ids,
                oldest first) or `event_types` (one for each item), in the shape of `history`.
        """
        columns, is_batch = _history_columns(history, options)
        return self._lists("recommend", columns, is_batch)

    def rank(self, history: Any, items: Any, **options: Any) -> Any:
        """`items`, in the shape of `history`, best first. Those the model lacks come last."""
        columns, is_batch = _history_columns(history, options)
        columns["items"] = _beside(items, columns["history"], is_batch, "items")
        return self._lists("rank", columns, is_batch)

    def similar(self, item: Id | Ids, **options: Any) -> Any:
        """The nearest items to one item, or to each of several. See `Options`."""
        items = _several(item)
        terms = [_option_terms(options)] * len(items)
        columns = {"item": [[one] for one in items], "options": terms}
        return self._lists("similar", columns, is_batch=_is_many(item))

    def embed(self, history: Any) -> np.ndarray:
        """`[dimensions]` or `[histories, dimensions]`: the vector that searches the catalogue."""
        return self._embedding("history", *_rows(history))

    def embed_items(self, item: Id | Ids) -> np.ndarray:
        """`[dimensions]` or `[items, dimensions]` vectors as scored; zero if unknown."""
        return self._embedding("item", [[one] for one in _several(item)], _is_many(item))

    def _embedding(self, kind: str, rows: list[list[Any]], is_batch: bool) -> np.ndarray:
        parts = [part[f"{kind}_embedding"] for part in self._calls("embed", {"history": rows})]
        vectors = np.concatenate(parts) if parts else np.zeros((0, 0), np.float32)
        return vectors if is_batch else vectors[0]

    def _lists(self, signature: str, columns: Mapping[str, list[list[Any]]], is_batch: bool) -> Any:
        answers = []
        for part in self._calls(signature, columns):
            rows = zip(part["item_ids"], part["scores"], part["source"], strict=True)
            for row, (ids, scores, source) in enumerate(rows):
                item_ids = ids.decode().split(SEPARATOR) if ids else []
                numbers = list(map(float, scores.split(SEPARATOR.encode()))) if ids else []
                uncertainty = float(part["uncertainty"][row]) if "uncertainty" in part else None
                answers.append(Recommendations(item_ids, numbers, source.decode(), uncertainty))
        return answers if is_batch else answers[0]

    def _calls(
        self, signature: str, columns: Mapping[str, list[list[Any]]]
    ) -> Iterator[dict[str, np.ndarray]]:
        packed = {
            name: np.array(list(map(_joined, rows)), object) for name, rows in columns.items()
        }
        for start in range(0, len(next(iter(packed.values()))), self.rows_per_call):
            rows = slice(start, start + self.rows_per_call)
            part = self.predict(
                f"{signature}_packed", {name: v[rows] for name, v in packed.items()}
            )
            for error in filter(None, part["error"]):
                raise RequestError(error.decode())
            yield part


def _history_columns(history: Any, options: dict[str, Any]) -> tuple[dict[str, Any], bool]:
    histories, is_batch = _rows(history)
    own = {"order": options.pop("orders", None), "event_type": options.pop("event_types", None)}
    terms = [_option_terms(options)] * len(histories)
    for key, values in own.items():
        if values is not None:
            rows = _beside(values, histories, is_batch, f"{key}s")
            terms = [shared + _terms(key, row) for shared, row in zip(terms, rows, strict=True)]
    return {"history": histories, "options": terms}, is_batch


def _option_terms(options: dict[str, Any]) -> list[str]:
    known = Options.__dataclass_fields__
    for name in options.keys() - known.keys():
        raise RequestError(f"There is no option {name!r}; choose from {', '.join(known)}.")
    return Options(**{name: v for name, v in options.items() if v is not None}).as_terms()


def _rows(history: Any) -> tuple[list[list[Any]], bool]:
    values = _several(history)
    is_batch = any(map(_is_many, values[:1]))
    return [_several(row) for row in values] if is_batch else [values], is_batch


def _beside(values: Any, histories: list[Any], is_batch: bool, name: str) -> list[list[Any]]:
    rows = [_several(row) for row in (values if is_batch else [values])]
    if len(rows) != len(histories) or (is_batch and not all(map(_is_many, values))):
        raise RequestError(f"Give a list of {name} for each of the {len(histories)} histories.")
    return rows


def _is_many(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _is_range(value: Any) -> bool:
    return (
        isinstance(value, tuple) and len(value) == 2 and not any(isinstance(v, str) for v in value)
    )


def _several(value: Any) -> list[Any]:
    return list(value) if _is_many(value) else [value]


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, int | np.integer):
        return str(value)
    raise RequestError(f"Ids and values are strings or whole numbers, not {value!r}.")


def _terms(key: str, values: Any) -> list[str]:
    return [f"{key}={_text(value)}" for value in _several(values)]


def _joined(row: list[Any]) -> bytes:
    text = SEPARATOR.join(map(_text, row))
    if text.count(SEPARATOR) > max(len(row) - 1, 0):
        raise RequestError("Ids and options cannot hold the control character U+001F; remove it.")
    return text.encode()
