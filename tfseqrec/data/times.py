"""Times of any usual spelling as exact int64 nanoseconds since 1970, UTC."""

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa

from tfseqrec.data.database import connect
from tfseqrec.data.spool import Spool
from tfseqrec.errors import DataError, SettingsError, first_line

DAY = 86_400 * 10**9

_UNREAD = np.iinfo(np.int64).min
_UNITS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_NUMBER = r"-?\d+([.,]\d+)?([eE][-+]?\d+)?"
# Spreadsheets keep six digits of a long number.
_ROUNDED = r"\d([.,]\d{1,5})?[eE]\+\d+"
_CLOCK = r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)?( ?[AaPp][Mm])?"
_DATE = r"\d{1,4}[-/.]\d\d?[-/.]\d{2,4}|\d\d?[- ][A-Za-z]{3,9}[- ]\d{2,4}|(19|20)\d\d[01]\d[0-3]\d"
_COMPACT_DATES = {
    r"(19|20)\d\d[01]\d[0-3]\d": "%Y%m%d",
    r"(19|20)\d\d[01]\d[0-3]\d[0-2]\d[0-5]\d": "%Y%m%d%H%M",
    r"(19|20)\d\d[01]\d[0-3]\d[0-2]\d([0-5]\d){2}": "%Y%m%d%H%M%S",
}
# Every reading of a date is tried, so that one is chosen only if the file rules out the rest.
_NAMED_MONTHS = ["%d %b %y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%a %d %b %Y"]
_DATE_READINGS = {
    "day_first": ["%d %m %y", "%d %m %Y"],
    "month_first": ["%m %d %y", "%m %d %Y"],
    "year_first": ["%y %m %d"],
    "plain": ["%Y %m %d", *_NAMED_MONTHS],
}
_MACROS = r"""
CREATE MACRO nanoseconds(moment) AS try_cast(epoch_us(moment)::HUGEINT * 1000 AS BIGINT);
CREATE MACRO iso(t) AS nanoseconds(try_cast(t AS TIMESTAMPTZ))
    + rpad(regexp_extract(t, ':\d\d\.\d{6}(\d{1,3})', 1), 3, '0')::BIGINT;
CREATE MACRO clock_of(t) AS
    regexp_replace(replace(upper(regexp_extract(t, '\d{1,2}:\d\d.*')), ',', '.'), ' ([-+])', '\1');
CREATE MACRO on_24_hours(t) AS coalesce(
    try_strptime(replace(t, ' ', ''), ['%I:%M%p', '%I:%M:%S%p', '%I:%M:%S.%f%p'])::TIME::VARCHAR,
    regexp_replace(t, '^(\d+:\d\d)( ?[-+A-Z]|$)', '\1:00\2'));
CREATE MACRO date_of(t) AS
    trim(regexp_replace(regexp_replace(t, 'T?\d{1,2}:\d\d.*', ''), '[-/., ]+', ' ', 'g'));
CREATE MACRO on_day(day, t) AS
    iso(strftime(day, '%Y-%m-%d ') || coalesce(nullif(on_24_hours(clock_of(t)), ''), '00:00:00'));
"""


def parse_times(column: Spool, time_format: str | None) -> np.ndarray:
    """`[rows]` nanoseconds. Times without a zone are taken as UTC.

    A sample suggests the spelling, and every row must then fit it.
    """
    values = column.sample()
    if _mostly(values, _ROUNDED) > 0.5:
        raise DataError(
            f"Column {column.name!r} has {values[values.str.fullmatch(_ROUNDED)].iloc[0]!r}, a "
            "time that was rounded as a number; export the column as text."
        )
    if time_format is None and values.str.len().max() in (8, 12, 14):
        compact = (form for shape, form in _COMPACT_DATES.items() if _mostly(values, shape) == 1)
        time_format = next(compact, None)
    if time_format in _UNITS:
        return _complete(column, _scaled(column, _UNITS[time_format]))
    if time_format in _DATE_READINGS:
        return _written_dates(column, [_DATE_READINGS[time_format], _DATE_READINGS["plain"]])
    if time_format is not None:
        if "%" not in time_format:
            raise SettingsError(
                f"--time_format is {time_format!r}; give day_first, month_first, s, ms, us, ns "
                "or a format such as '%d/%m/%Y %H:%M'."
            )
        return _complete(column, _read(column, "nanoseconds(try_strptime(t, ?))", time_format))
    if _mostly(values, _NUMBER) > 0.5:
        return _complete(column, _epochs(column))
    if _mostly(values, r"\d{4}[-/].*") == 1:
        times = _read(column, "iso(t)")
        if times.min() != _UNREAD:
            return times
    return _written_dates(column, list(_DATE_READINGS.values()))


def parse_offsets(column: Spool) -> np.ndarray:
    """`[rows]` nanoseconds to add to a date, from times of day or from milliseconds."""
    values = column.sample()
    if holds_clock_times(values):
        return _complete(column, _read(column, "on_day(DATE '1970-01-01', t)"))
    marked = values[values.str.contains("[.,]")]
    if _mostly(marked, r"[1-9]\d{0,2}([.,]\d{3})+") == 1:
        raise DataError(
            f"Column {column.name!r} has {marked.iloc[0]!r}, whose mark may stand for decimals or "
            "thousands; write whole milliseconds without marks."
        )
    return _complete(column, _scaled(column, _UNITS["ms"]))


def holds_clock_times(values: pd.Series) -> bool:
    return _mostly(values, _CLOCK + ".*") > 0.5


def holds_bare_dates(values: pd.Series) -> bool:
    return _mostly(values, f"({_DATE})([ T]00:00(:00)?)?") > 0.9


def holds_exact_times(values: pd.Series) -> bool:
    """Whether these are times of day, with or without dates, or epochs from 1995 to 2033."""
    epoch = r"([89]\d{8}|1\d{9})(\d{3}){0,3}([.,]\d+)?|(19|20)\d{10}(\d\d)?"
    return _mostly(values, f"{epoch}|.*{_CLOCK}.*") > 0.9 and not holds_bare_dates(values)


def _mostly(values: pd.Series, shape: str) -> float:
    """The share of the filled values that have this shape."""
    return float(values.str.fullmatch(shape).sum() / max((values != "").sum(), 1))


def _evaluate(values: pd.Series, expression: str, *parameters: object) -> pa.ChunkedArray:
    with connect() as database:
        database.execute(_MACROS).register("texts", pa.table({"t": pa.array(values)}))
        try:
            result = database.sql(f"SELECT {expression} FROM texts", params=list(parameters))
            return result.to_arrow_table().column(0)
        except duckdb.Error as error:
            cause = first_line(error)
            raise DataError(f"The times cannot be read ({cause}); check --time_format.") from None


def _read(column: Spool, expression: str, *parameters: object) -> np.ndarray:
    """`[rows]` int64 results of an expression of the text `t`, `_UNREAD` where it has none."""
    return column.each(
        lambda values: _evaluate(values, expression, *parameters).fill_null(_UNREAD), np.int64
    )


def _scaled(column: Spool, unit: int) -> np.ndarray:
    """Decimal arithmetic, because a float64 cannot tell nanoseconds apart."""
    whole = f"try_cast(try_cast(t AS BIGINT)::HUGEINT * {unit} AS BIGINT)"
    number = "try_cast(replace(t, ',', '.') AS DECIMAL(28, 9))"
    other = f"try_cast({number} * {unit}::DECIMAL(10, 0) AS BIGINT)"
    return _read(column, f"CASE WHEN regexp_full_match(t, '[0-9]+') THEN {whole} ELSE {other} END")


def _epochs(column: Spool) -> np.ndarray:
    number = "try_cast(replace(t, ',', '.') AS DOUBLE)"
    numbers = column.each(lambda values: _evaluate(values, number), np.float64)
    usable = np.isfinite(numbers) & (numbers > 0)
    low, high = numbers.min(initial=np.inf, where=usable), numbers.max(initial=0, where=usable)
    if low > 1e8 and high > 100 * low:
        raise DataError(
            f"{column.example(numbers == low)} beside times {high / low:,.0f} times as large; "
            "write them all in one unit."
        )
    if 30_000 < numbers.min() <= high < 60_000:  # Spreadsheets count days from the end of 1899.
        return _read(column, f"try_cast(({number} - 25569) * 86400000 AS BIGINT) * 1000000")
    return _scaled(column, next((unit for unit in _UNITS.values() if high * unit < 2**63), 1))


def _written_dates(column: Spool, candidates: list[list[str]]) -> np.ndarray:
    expression = "on_day(try_strptime(date_of(t), ?::VARCHAR[]), t)"
    sample = column.sample()
    sample = sample.iloc[:: max(len(sample) // 100, 1)]
    failures = [_evaluate(sample, expression, forms).null_count for forms in candidates]
    readings = [
        _read(column, expression, forms)
        for forms, failed in zip(candidates, failures, strict=True)
        if failed == min(failures)
    ]
    best = _complete(column, min(readings, key=lambda times: np.count_nonzero(times == _UNREAD)))
    for times in readings:
        if times.min() != _UNREAD and (times != best).any():
            raise DataError(
                f"{column.example(times != best)}, and no row tells day from month; "
                "give --time_format=day_first or --time_format=month_first."
            )
    return best


def _complete(column: Spool, times: np.ndarray) -> np.ndarray:
    if times.min() == _UNREAD:
        raise DataError(
            f"{column.example(times == _UNREAD)}, which cannot be read as a time; "
            "mend it, or give the right --time_format or --time_column."
        )
    return times
