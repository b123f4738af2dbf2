"""Attribute values and title words as terms, which the tower learns vectors for."""

import dataclasses
import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from tfseqrec.data.attributes import catalogue_with_listed
from tfseqrec.data.catalogue import Catalogue
from tfseqrec.data.log import EventLog

MOST_TITLE_WORDS = 32
TITLE_WORD = "title word:"
_MOST_DIGITS = 4
# A number is rounded to the fewest digits at which no value has more than this share of items.
_COMMONEST_SHARE = 0.3
# Where this share of the items with events have just one, an own row cannot learn how popular
# its item is, so terms say it. An item with no event is then most likely just another rare one.
_SINGLE_SHARE = 0.25
_COUNT = "event count:"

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
    catalogue = catalogue_with_listed(log)
    item_ids = catalogue.item_ids
    words, blocks = [], []
    counts, any_term = np.bincount(log.item, minlength=len(item_ids)), known is not None
    is_sparse = np.sum(counts == 1) >= _SINGLE_SHARE * np.count_nonzero(counts)
    of_counts = _count_terms(counts) if is_sparse or any_term else ()
    for own, items, terms in itertools.chain(_all_terms(catalogue, any_term), of_counts):
        words.append(own)
        cells = (np.ones(len(items), bool), (items.astype(np.int32), terms.astype(np.int32)))
        blocks.append(sparse.csr_array(cells, shape=(len(item_ids), len(own))))
    none = sparse.csr_array((len(item_ids), 1), dtype=bool)
    # Two values can read alike once they are rounded or in lower case, and are then one term.
    same, found = pd.factorize(np.concatenate([*words, np.array([""], object)]))
    merging = sparse.eye_array(len(found), dtype=bool, format="csr")[same]
    of_items = sparse.hstack([*blocks, none], format="csr") @ merging
    if known is None:
        has_events = counts > 0
        holders = of_items[has_events].count_nonzero(axis=0)
        known = found[(holders >= 2) & (holders < has_events.sum())]
    describes = np.array([not word.startswith(_COUNT) for word in known], bool)
    if not describes.any():
        return log, None
    # A term that this catalogue lacks gets the last column, which is empty.
    of_items = of_items[:, pd.Index(found, object).get_indexer(pd.Index(known, object))]
    kept = (np.arange(len(item_ids)) < len(log.item_ids)) | (of_items @ describes)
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


def _count_terms(counts: np.ndarray) -> Iterator[_Found]:
    """Each item's number of events, in bins of three widths. None counts as one."""
    half_octaves = (2 * np.log2(counts.clip(1) + 0.5)).astype(int)
    for width in (1, 2, 3):
        bins = half_octaves // width
        names = [str(number) for number in range(bins.max() + 1)]
        yield _named(f"{_COUNT}{width}=", names), np.arange(len(counts)), bins


def _named(prefix: str, values: np.ndarray | list[str]) -> np.ndarray:
    return np.array([(prefix + value).lower() for value in values], object)


def _rounded(numbers: np.ndarray, digits: int) -> np.ndarray:
    """To significant digits, which unlike quantiles do not move as the catalogue changes."""
    unit = 10.0 ** (np.floor(np.log10(np.maximum(np.abs(numbers), 1e-30))) + 1 - digits)
    return np.round(numbers / unit) * unit
