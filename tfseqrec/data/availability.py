"""Reads from an items file which items can still be had."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from tfseqrec.data import names
from tfseqrec.data.column import Column
from tfseqrec.data.ids import MISSING_WORDS
from tfseqrec.data.settings import ReadSettings
from tfseqrec.data.tables import Table
from tfseqrec.errors import DataError

_YES = "yes|y|true|t"
_NO = "no|n|false|f"
# These mean the same under any header. Product feeds write them as schema.org links.
_IN_STOCK = (
    "(https?schemaorg)?(instock|lowstock|available|limitedavailability|active|enabled|published"
    "|forsale|unsold|preorder|(on)?backorder)"
)
_GONE = (
    "(https?schemaorg)?(outofstock|notinstock|sold|soldout|unavailable|notavailable|inactive"
    "|disabled|discontinued|reserved|archived|deleted|draft)"
)


def availability_columns(table: Table, id_index: int, settings: ReadSettings) -> list[int]:
    """The column that the flag names, or else every one with a usual name."""
    if settings.items_available_column is not None:
        index = table.find("items_available_column", settings.items_available_column, ())
        return [] if index is None else [index]
    return [
        index
        for index, name in enumerate(map(names.plain, table.headers))
        if index != id_index and (names.AVAILABLE.fullmatch(name) or names.GONE.fullmatch(name))
    ]


def counts_sales(column: Column) -> bool:
    """Whether this is a `sold` column of units sold, which says nothing of what is left."""
    return names.plain(column.name) == "sold" and bool((_counts(column) > 1).any())


def available_in_all(columns: Iterable[Column]) -> np.ndarray:
    """`[rows]` bool. An item that is active but out of stock is not available."""
    return np.all([column.spread(_available(column)) for column in columns], axis=0)


def _available(column: Column) -> pd.Series:
    """`[values]` bool. An empty cell withdraws nothing."""
    words, counts = column.values.map(names.plain), _counts(column)
    yes = words.str.fullmatch(_YES) | (counts > 0)
    no = words.str.fullmatch(_NO) | (counts <= 0)
    if names.GONE.fullmatch(names.plain(column.name)):
        yes, no = no & ~(counts < 0), yes & ~(counts > 1)
    yes |= words.str.fullmatch(_IN_STOCK) | column.values.str.lower().isin(MISSING_WORDS)
    no |= words.str.fullmatch(_GONE)
    if not (yes | no).all():
        raise DataError(
            f"{column.example(~(yes | no))}, which does not say whether an item is available; "
            "write yes or no, or give another column or none as --items_available_column."
        )
    return yes


def _counts(column: Column) -> pd.Series:
    """`[values]` NaN for what is not a number. Only the size matters, so marks need no care."""
    digits = column.values.str.replace(r"[,.]00?$|[,. +]", "", regex=True)
    return digits.where(digits.str.fullmatch(r"-?\d+"), "nan").astype(float)
