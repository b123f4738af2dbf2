"""Attribute values and title words as terms, which the tower learns vectors for."""

import dataclasses
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from tfseqrec.data.attributes import catalogue_of
from tfseqrec.data.catalogue import Catalogue
from tfseqrec.data.log import EventLog

MOST_TITLE_WORDS = 32
TITLE_WORD = "title word:"
_MOST_DIGITS = 4
# A number is rounded to the fewest digits at which no value has more than this share of items.
_COMMONEST_SHARE = 0.3

# The terms of one attribute, and pairs of an item `[pairs]` and one of those terms `[pairs]`.
_Found = tuple[np.ndarray, np.ndarray, np.ndarray]


@dataclasses.dataclass(frozen=True, eq=False)
class Terms:
    """Terms are text, such as "brand=acme", so they mean the same in any day's catalogue.

    Attributes:
        words: `[terms]` Python strings.
        of_items: `[items, terms]` bool, which terms each item has.
    """

    words: np.ndarray
    of_items: sparse.csr_array


def with_terms(log: EventLog, known: np.ndarray | None = None) -> tuple[EventLog, Terms | None]:
    """Adds to `log.item_ids` the listed items that have no event but do have a term.

    Args:
        log: The events, and the items file.
        known: The `Terms.words` of a trained tower. By default, terms are those that two items
            with events share, since one item's own term would only repeat its id.
    """
    listed = log.item_ids if log.items is None else log.items.item_ids
    item_ids = np.asarray(pd.unique(np.concatenate([log.item_ids, listed])), object)
    catalogue = catalogue_of(dataclasses.replace(log, item_ids=item_ids))
    words, blocks = [], []
    for own, items, terms in _all_terms(catalogue, every_rounding=known is not None):
        words.append(own)
        cells = (np.ones(len(items), bool), (items.astype(np.int32), terms.astype(np.int32)))
        blocks.append(sparse.csr_array(cells, shape=(len(item_ids), len(own))))
    none = sparse.csr_array((len(item_ids), 1), dtype=bool)
    # Two values can read alike once they are rounded or in lower case, and are then one term.
    same, found = pd.factorize(np.concatenate([*words, np.array([""], object)]))
    merging = sparse.eye_array(len(found), dtype=bool, format="csr")[same]
    of_items = sparse.hstack([*blocks, none], format="csr") @ merging
    if known is None:
        has_events = np.bincount(log.item, minlength=len(item_ids)) > 0
        holders = of_items[has_events].count_nonzero(axis=0)
        known = found[(holders >= 2) & (holders < has_events.sum())]
    if not len(known):
        return log, None
    # A term that this catalogue lacks gets the last column, which is empty.
    of_items = of_items[:, pd.Index(found, object).get_indexer(pd.Index(known, object))]
    kept = (np.arange(len(item_ids)) < len(log.item_ids)) | (np.diff(of_items.indptr) > 0)
    log = dataclasses.replace(log, item_ids=item_ids[kept])
    return log, Terms(np.asarray(known, object), of_items[kept].sorted_indices())


def _all_terms(catalogue: Catalogue, every_rounding: bool) -> Iterator[_Found]:
    for name, labels in catalogue.labels.items():
        items, slots = np.nonzero(labels.codes >= 0)
        yield _named(f"{name}=", labels.values), items, labels.codes[items, slots]
    for name, numbers in catalogue.numbers.items():
        items = np.flatnonzero(np.isfinite(numbers))
        for digits in range(1, _MOST_DIGITS + 1):
            terms, values = pd.factorize(_rounded(numbers[items], digits))
            is_even = np.bincount(terms, minlength=1).max() <= _COMMONEST_SHARE * len(items)
            if every_rounding or is_even or digits == _MOST_DIGITS:
                yield _named(f"{name}~{digits}=", [f"{v:.{digits}g}" for v in values]), items, terms
                if not every_rounding:
                    break
    if catalogue.names is not None:
        titles = pc.utf8_lower(pa.array(catalogue.names, pa.large_string()))
        lists = pc.list_slice(pc.split_pattern_regex(titles, r"[^\pL\pM\pN]+"), 0, MOST_TITLE_WORDS)
        is_word = pc.not_equal(pc.list_flatten(lists), "")
        coded = pc.list_flatten(lists).filter(is_word).dictionary_encode()
        items = pc.list_parent_indices(lists).filter(is_word).to_numpy()
        yield _named(TITLE_WORD, coded.dictionary.to_pylist()), items, coded.indices.to_numpy()


def _named(prefix: str, values: np.ndarray | list[str]) -> np.ndarray:
    return np.array([(prefix + value).lower() for value in values], object)


def _rounded(numbers: np.ndarray, digits: int) -> np.ndarray:
    """To significant digits, which unlike quantiles do not move as the catalogue changes."""
    unit = 10.0 ** (np.floor(np.log10(np.maximum(np.abs(numbers), 1e-30))) + 1 - digits)
    return np.round(numbers / unit) * unit
