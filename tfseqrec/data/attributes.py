"""Builds catalogues from attribute columns, of an items file or of the log itself."""

import dataclasses

import numpy as np
import pandas as pd

from tfseqrec.data import arrays
from tfseqrec.data.catalogue import Catalogue, Labels
from tfseqrec.data.log import EventLog

MOST_SLOTS = 32
DISPLAY_NAME = "display name"
AVAILABLE = "\x1favailable"


def catalogue_of(log: EventLog) -> Catalogue:
    """The attributes of `log.item_ids`, in that order, as known from this log's events alone.

    Where the items file and the log have a column of the same name, the items file's is used.
    """
    from_events = catalogue_from(log.item_ids, _newest_attributes(log))
    if log.items is None:
        return from_events
    rows = pd.Index(log.items.item_ids, object).get_indexer(pd.Index(log.item_ids, object))
    labels = {
        name: _renumbered(own.values, _take(own.codes, rows, -1))
        for name, own in log.items.labels.items()
    }
    numbers = {name: _take(own, rows, np.nan) for name, own in log.items.numbers.items()}
    return Catalogue(
        log.item_ids,
        from_events.labels | labels,
        from_events.numbers | numbers,
        from_events.names if log.items.names is None else _take(log.items.names, rows, ""),
        None if log.items.available is None else _take(log.items.available, rows, True),
    )


def catalogue_with_listed(log: EventLog) -> Catalogue:
    """`catalogue_of` the log's items and, after them, the others that its items file lists."""
    listed = log.item_ids if log.items is None else log.items.item_ids
    item_ids = np.asarray(pd.unique(np.concatenate([log.item_ids, listed])), object)
    return catalogue_of(dataclasses.replace(log, item_ids=item_ids))


def catalogue_from(item_ids: np.ndarray, attributes: pd.DataFrame) -> Catalogue:
    """`attributes` has a row for each of `item_ids`, in float or categorical columns."""
    labels, numbers, names, available = {}, {}, None, None
    for name, column in attributes.items():
        if name == DISPLAY_NAME:
            names = column.astype(object).fillna("").to_numpy(dtype=object)
        elif name == AVAILABLE:
            available = column.to_numpy(dtype=bool)
        elif isinstance(column.dtype, pd.CategoricalDtype):
            labels[str(name)] = _labels(column)
        else:
            numbers[str(name)] = column.to_numpy(dtype=np.float64)
    return Catalogue(item_ids, labels, numbers, names, available)


def _newest_attributes(log: EventLog) -> pd.DataFrame:
    if log.attributes is None:
        return pd.DataFrame()
    return pd.DataFrame(
        {
            name: column.array.take(_newest_known(log, column.notna().to_numpy()), allow_fill=True)
            for name, column in log.attributes.items()
        }
    )


def _newest_known(log: EventLog, known: np.ndarray) -> np.ndarray:
    """`[items]` each one's newest event among the `known` ones, or -1."""
    time, event = (np.full(len(log.item_ids), low) for low in (np.iinfo(np.int64).min, -1))
    for block in arrays.blocks(len(log)):
        at = block.start + np.flatnonzero(known[block])
        np.maximum.at(time, log.item[at], log.clock[at])
        at = at[log.clock[at] == time[log.item[at]]]
        np.maximum.at(event, log.item[at], at)
    return event


def _labels(column: pd.Series) -> Labels:
    """Splits values such as "a|b" into slots, keeping the first `MOST_SLOTS` of each item."""
    column = column.cat.remove_unused_categories()
    cells = pd.Series(column.cat.categories, dtype="str")
    parts = cells.str.split("|").explode().astype("str").str.strip().str.normalize("NFC")
    parts = parts[parts != ""].rename("value").reset_index()
    # "NIKE" and "Nike" are one brand; one of the spellings stands for all. Filters fold
    # case in the same way, so either spelling finds it.
    spellings = parts.groupby(parts["value"].str.lower())
    parts = parts.assign(value=spellings["value"].transform("first")).drop_duplicates()
    parts["slot"] = parts.groupby("index").cumcount()
    parts = parts[parts["slot"] < MOST_SLOTS]
    numbers, values = pd.factorize(parts["value"])
    codes = np.full((len(cells), parts["slot"].to_numpy().max(initial=0) + 1), -1, np.int32)
    codes[parts["index"], parts["slot"]] = numbers
    return _renumbered(values.to_numpy(dtype=object), _take(codes, column.cat.codes.to_numpy(), -1))


def _renumbered(values: np.ndarray, codes: np.ndarray) -> Labels:
    """Keeps only the values and slots in use, numbered by first use."""
    filled = codes >= 0
    renumbered = np.full(codes.shape, -1, np.int32)
    renumbered[filled], used = pd.factorize(codes[filled])
    return Labels(values[used], renumbered[:, : max(filled.any(axis=0).sum(), 1)])


def _take(array: np.ndarray, rows: np.ndarray, missing: object) -> np.ndarray:
    """`array[rows]`, where row -1 is all `missing`."""
    return np.concatenate([array, np.full((1, *array.shape[1:]), missing, array.dtype)])[rows]
