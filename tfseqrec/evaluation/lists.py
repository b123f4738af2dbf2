"""What lists are like apart from their accuracy, and a few of them to read."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from tfseqrec.data.cases import NO_ITEM, Cases
from tfseqrec.data.catalogue import Catalogue

_LISTS_FOR_VARIETY = 1000
_EXAMPLES, _EXAMPLE_ITEMS = 6, 8


def qualities(
    lists: np.ndarray, counts: np.ndarray, vectors_of: Callable[[np.ndarray], np.ndarray]
) -> dict[str, float]:
    """Coverage, novelty, variety and overlap, as docs/evaluation.md defines them.

    Args:
        lists: `[lists, k]` items, filled up with `NO_ITEM`.
        counts: `[items]` training events.
        vectors_of: Gives `[lists, k, dimensions]` for some lists.
    """
    shown = np.bincount(lists[lists != NO_ITEM], minlength=len(counts)).astype(float)
    slots = max(shown.sum(), 1)
    # An item with no events is as surprising as one with a single event.
    surprise = -np.log2(np.maximum(counts, 1) / counts.sum())
    some = lists[:: -(-len(lists) // _LISTS_FOR_VARIETY)]
    others = len(lists) - 1
    return {
        "coverage": float(np.mean(shown > 0)),
        "novelty": float(shown @ surprise / slots),
        "variety": _variety(vectors_of(some) * (some != NO_ITEM)[..., None]),
        "overlap": float(shown @ (shown - 1) / slots / others) if others else 1.0,
    }


def _variety(vectors: np.ndarray) -> float:
    """One less the mean cosine between two items of a list. Zero vectors do not count."""
    norms = np.linalg.norm(vectors, axis=2, keepdims=True)
    sizes = (norms > 0).sum((1, 2))
    totals = (vectors / np.maximum(norms, 1e-12)).sum(1)
    pairs = np.sum(sizes * (sizes - 1))
    return float(1 - (np.sum(totals**2) - sizes.sum()) / pairs) if pairs else 0.0


def examples(cases: Cases, lists: np.ndarray, catalogue: Catalogue) -> list[dict[str, Any]]:
    """Cases of a few sequences drawn at random, with the top of their `lists` `[cases, k]`.

    `lists` hold rows of `catalogue`. No sequence id or time is given away.
    """
    log, known = cases.log, pd.Index(catalogue.item_ids)

    def named(ids: np.ndarray) -> list[dict[str, str]]:
        names = catalogue.names
        return [
            {"id": item, "name": "" if names is None or row < 0 else names[row]}
            for item, row in zip(ids, known.get_indexer(ids), strict=True)
        ]

    drawn = np.random.default_rng(0).permutation(len(cases))
    drawn = drawn[~pd.Index(cases.sequence[drawn]).duplicated()][:_EXAMPLES]
    found = []
    for at, items in zip(cases.at[drawn], lists[drawn], strict=True):
        length = int(log.position[at])
        history = log.item_ids[log.item[at - min(length, _EXAMPLE_ITEMS) : at]]
        offered = catalogue.item_ids[items[items != NO_ITEM]]
        target = log.item_ids[log.item[at : at + 1]]
        places = np.flatnonzero(offered == target[0])
        found.append(
            {
                "history_length": length,
                "history": named(history),
                "recommended": named(offered[:_EXAMPLE_ITEMS]),
                "next": named(target)[0],
                "rank": int(places[0]) + 1 if len(places) else None,
            }
        )
    return sorted(found, key=lambda example: example["history_length"])
