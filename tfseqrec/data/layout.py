"""Where the table in a delimited file starts, and what separates its columns.

DuckDB can guess these too, but it takes a malformed row near the top for the end of a preamble
and skips all rows before it without a word. Told the layout, it reports that row.
"""

import contextlib
import csv
import dataclasses
import re
from collections import Counter
from collections.abc import Collection

from tfseqrec.data.names import plain

_SEPARATORS = ("::", "\t", ";", ",", "|", " ")
_MOST_TITLE_LINES = 30


@dataclasses.dataclass(frozen=True)
class Layout:
    """`skip` counts the rows before the first row of data; without a header, names are ""."""

    separator: str
    skip: int
    names: list[str]


def find_layout(
    lines: list[str], expected: Collection[str], separator: str | None, header: str
) -> Layout:
    """Works out the layout from a file's first `lines`.

    Args:
        lines: Not all blank.
        expected: Column names, as `plain` gives them, that mark a row as the header.
        separator: The user's choice. One flag serves the log and the items file, so it applies
            only to a file that contains it.
        header: "yes", "no" or "auto".
    """
    separator = {"tab": "\t", "\\t": "\t"}.get(separator or "", separator)
    given = separator and any(separator in line for line in lines)
    tables = {
        candidate: _rows(lines, candidate)
        for candidate in ([separator] if separator and given else _SEPARATORS)
    }
    separator = max(tables, key=lambda candidate: _regularity(candidate, tables[candidate]))
    rows = tables[separator]

    first = next((number for number, row in enumerate(rows) if any(row)), 0)
    if header != "no":
        known = [sum(plain(cell) in expected for cell in row) for row in rows[:_MOST_TITLE_LINES]]
        width = _usual_width(rows)[0]
        full = (n for n, row in enumerate(rows) if len(row) == width and sum(map(bool, row)) > 1)
        for number in (known.index(max(known)), next(full, first)):
            row = rows[number]
            if known[number : number + 1] > [1] or _heads(row, rows[number + 1 :], expected):
                return Layout(separator, number + 1, row)
    if header == "yes":
        return Layout(separator, first + 1, rows[first])
    # A title and a broken row look alike here. At the full width, either is reported by its line.
    return Layout(separator, first, [""] * max(len(rows[first]), _usual_width(rows)[0]))


def _rows(lines: list[str], separator: str) -> list[list[str]]:
    """The cells of each row. A quoted one may span lines."""
    # The csv module takes separators of one character only.
    marked = (line.replace(separator, "\x1f") for line in lines)
    rows = []
    with contextlib.suppress(csv.Error):  # An unclosed quote has outgrown the longest cell.
        for row in csv.reader(marked, delimiter="\x1f", skipinitialspace=True):
            rows.append([cell.replace("\x1f", separator).strip() for cell in row])
    return rows or [[]]


def _usual_width(rows: list[list[str]]) -> tuple[int, float]:
    """The commonest number of cells, and the share of rows that have it."""
    widths = Counter(len(row) for row in reversed(rows) if any(row))
    if not widths:
        return 1, 0.0
    width, count = widths.most_common(1)[0]
    return width, count / widths.total()


def _regularity(separator: str, rows: list[list[str]]) -> tuple[bool, bool, float]:
    width, share = _usual_width(rows)
    # Times and titles hold spaces, so a space separates only when nothing else does.
    return width > 1, separator != " ", share


def _heads(row: list[str], below: list[list[str]], expected: Collection[str]) -> bool:
    """Whether `row` holds names: no numbers, and a known name or a word above numbers."""
    if len(row) < 2 or any(re.fullmatch(r"[-+]?\d[\d\W]*", cell) for cell in row):
        return False
    columns = zip(*(cells for cells in below if len(cells) == len(row)), strict=True)
    word_above_numbers = any(
        name and not _has_digit(name) and 2 * sum(map(_has_digit, column)) > len(column)
        for name, column in zip(row, columns, strict=False)
    )
    return any(plain(cell) in expected for cell in row) or (
        word_above_numbers and not any(len(re.findall(r"\d", cell)) > 2 for cell in row)
    )


def _has_digit(cell: str) -> bool:
    return any(character.isdigit() for character in cell)
