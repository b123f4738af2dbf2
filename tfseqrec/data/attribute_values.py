"""Reads one attribute column as numbers or as categories."""

import numpy as np
import pandas as pd

from tfseqrec.data import names
from tfseqrec.data.column import Column
from tfseqrec.data.ids import MISSING_WORDS, without_float_ending
from tfseqrec.data.settings import ReadSettings
from tfseqrec.errors import DataError, NotANumberError

_CURRENCY = r"^(?:[A-Z]{3} |[A-Z]{0,2}[$€£¥₹])|(?:[$€£¥₹%]| [A-Z]{3}| ?kr\.?)$"
_BLANKS = "[ '\u00a0\u202f\u2019]"
_NUMBER = {
    "point": r"[-+]?((\d+|[1-9]\d{0,2}(,\d\d)*(,\d{3})+)(\.\d*)?|\.\d+)([eE][-+]?\d+)?",
    "comma": r"[-+]?(\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?([eE][-+]?\d+)?",
}


def attribute_of(column: Column, kind: str | None, settings: ReadSettings) -> pd.Series:
    """`[rows]` float64 or categorical, NaN where missing. Several values stay joined by "|".

    `kind` is "numeric", "categorical", "name", or None to decide from the header and values.
    """
    missing = column.values.str.lower().isin(MISSING_WORDS if kind != "name" else [""])
    column = column.rewritten(column.values.mask(missing, ""))
    name = names.plain(column.name)
    if kind is None and names.CODE.fullmatch(name):
        kind = "categorical"
    if kind in (None, "numeric"):
        numbers = _numbers(column, settings.decimal_mark)
        filled = (column.values != "").to_numpy()
        unread = np.isnan(numbers) & filled
        is_amount = names.AMOUNT.fullmatch(name) and 2 * unread.sum() < filled.sum()
        if unread.any() and (kind == "numeric" or is_amount):
            raise NotANumberError(f"{column.example(unread)}, which is not a number")
        is_measure = names.MEASURE.fullmatch(name) or names.declared_type(column.name) == "float"
        if not unread.any() and (kind or is_amount or is_measure or (numbers % 1 > 0).any()):
            return pd.Series(column.spread(numbers))

    column = without_float_ending(column)
    if kind == "name":
        column = column.rewritten(column.values.str.normalize("NFC"))
    elif names.declared_type(column.name) == "tokenseq":
        column = column.rewritten(column.values.str.replace(" ", "|"))
    categories = pd.Categorical(column.values.mask(column.values == ""))
    return pd.Series(categories.take(column.codes))


def _numbers(column: Column, mark: str) -> np.ndarray:
    """`[values]` float64, NaN for what is not a number."""
    text = column.values.str.replace(_CURRENCY, "", regex=True).str.replace(_BLANKS, "", regex=True)
    fits = {mark: text.str.fullmatch(shape) for mark, shape in _NUMBER.items()}
    if mark == "auto":
        mark = "comma" if fits["comma"].sum() > fits["point"].sum() else "point"
        has_comma = text.str.contains(",")
        if has_comma.any() and all((fit | (text == "")).all() for fit in fits.values()):
            raise DataError(
                f"{column.example(has_comma)}, whose comma may mark decimals or thousands; "
                "give --decimal_mark=comma or --decimal_mark=point."
            )
    text = text.where(fits[mark], "nan").str.replace("." if mark == "comma" else ",", "")
    numbers = text.str.replace(",", ".").to_numpy(dtype=object).astype(np.float64)
    return np.where(np.isfinite(numbers), numbers, np.nan)
