"""A table of any format, read as columns of text so that no id is ever retyped."""

import contextlib
import re
import tempfile
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

import duckdb
import pandas as pd
import pyarrow as pa

from tfseqrec.data.column import Column
from tfseqrec.data.names import plain
from tfseqrec.data.settings import ReadSettings
from tfseqrec.data.sources import Part, files_at, open_file, open_frame, quoted
from tfseqrec.errors import DataError

Source: TypeAlias = str | Path | pd.DataFrame

_BATCH_ROWS = 1_000_000


class Table:
    """One or more files with the same columns, or a DataFrame. Columns go by index."""

    def __init__(self, parts: list[Part]) -> None:
        self._parts = parts
        self.label = parts[0].label
        self.has_header = any(parts[0].names)
        self.headers = parts[0].names
        self.names = [name or f"column {n}" for n, name in enumerate(self.headers, 1)]
        for part in parts:
            if list(map(plain, part.names)) != list(map(plain, self.headers)):
                raise DataError(
                    f"{part.label} and {self.label} have different columns; "
                    "give a file, or a pattern such as 'events-*.csv' that matches one kind."
                )

    def index_of(self, name: str) -> int | None:
        """The column with this name, in any spelling, or at this position from 1."""
        if name.isdecimal():
            return int(name) - 1 if 1 <= int(name) <= len(self.names) else None
        if self.names.count(name) == 1:
            return self.names.index(name)
        matches = [n for n, own in enumerate(self.names) if plain(own) == plain(name)]
        if len(matches) > 1:
            raise DataError(
                f"{self.label} has {len(matches)} columns called {name!r}; "
                f"name the one you mean by its position, such as {matches[0] + 1}."
            )
        return matches[0] if matches else None

    def find(self, flag: str, given: str | None, usual: Sequence[str]) -> int | None:
        """The column that `--flag` names or, if it was not `given`, the first `usual` one."""
        if given is None:
            return next((n for n in map(self.index_of, usual) if n is not None), None)
        index = self.index_of(given)
        if index is None and given.lower() not in ("", "none"):
            raise DataError(f"--{flag} is {given!r}, but {self.listing()}; choose one of them.")
        return index

    def listing(self) -> str:
        """Says which columns there are, for an error message."""
        if self.has_header:
            return f"{self.label} has the columns {', '.join(self.names)[:400]}"
        return f"{self.label} has no header and the columns 1 to {len(self.names)}"

    def read(self, indices: Iterable[int], most_rows: int | None = None) -> dict[int, Column]:
        """Reads the columns at `indices`, leaving out rows that are empty in all of them."""
        chunks: dict[int, list[pa.Array]] = {index: [] for index in indices}
        for part in self._parts:
            relation = part.relation.project(
                ", ".join(f"{_as_text(part.relation, index)} AS t{index}" for index in chunks)
            ).filter(" OR ".join(f"t{index} <> ''" for index in chunks))
            with _explained(part.label):
                relation = relation if most_rows is None else relation.limit(most_rows)
                for batch in relation.to_arrow_reader(_BATCH_ROWS):
                    for arrays, array in zip(chunks.values(), batch.columns, strict=True):
                        arrays.append(array.dictionary_encode())
        if not any(chunks.values()):
            raise DataError(f"{self.label} has no rows of data; give a file that has.")
        return {index: _joined(self.names[index], chunks.pop(index)) for index in list(chunks)}


@contextlib.contextmanager
def open_table(
    source: Source, expected: Collection[str], settings: ReadSettings
) -> Iterator[Table]:
    """Opens a file, folder, pattern or DataFrame. `expected` column names mark the header."""
    with tempfile.TemporaryDirectory() as scratch, connect() as database:
        parts = []
        if isinstance(source, pd.DataFrame):
            with _explained("The DataFrame"):
                parts.append(open_frame(database, source))
        else:
            for path in files_at(source):
                with _explained(str(path)):
                    parts.append(open_file(database, path, expected, settings, scratch))
        yield Table(parts)


def connect() -> duckdb.DuckDBPyConnection:
    """A silent in-memory database whose results do not depend on the machine's time zone."""
    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return database


def _as_text(relation: duckdb.DuckDBPyRelation, index: int) -> str:
    value, kind = quoted(relation.columns[index]), str(relation.types[index])
    if kind.endswith("]"):
        value = f"array_to_string({value}, '|')"
    elif kind == "JSON":
        value = f"({value} ->> '$')"
    return f"coalesce(trim({value}::VARCHAR), '')"


def _joined(name: str, arrays: list[pa.Array]) -> Column:
    whole = pa.chunked_array(arrays).unify_dictionaries().combine_chunks()
    return Column(name, whole.indices.to_numpy(), whole.dictionary.to_pandas())


@contextlib.contextmanager
def _explained(label: str) -> Iterator[None]:
    """Turns the parsers' errors, which run to many lines, into one."""
    try:
        yield
    except (duckdb.Error, pa.ArrowException, OSError, EOFError, UnicodeError, zlib.error) as error:
        text = str(error)
        line = re.search(r"CSV Error on Line: (\d+)", text)
        widths = re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", text)
        if isinstance(error, UnicodeError) or "Invalid unicode" in text:
            cause = "is not in the expected encoding; name it, as in --encoding=latin-1 or utf-16"
            cause += " (--items_encoding for the items file alone)"
        elif line and widths:
            amount = "more" if int(widths[2]) > int(widths[1]) else "fewer"
            cause = (
                f"has {amount} than {widths[1]} values on line {line[1]}; "
                "mend that line, or give the right --separator"
            )
        elif line and "quote" in text.split("Possible")[0]:
            cause = f"has an unclosed or stray quote on line {line[1]}; mend that line"
        elif "state machine" in text:
            cause = "has a stray quote or mixes Windows and Unix line ends; export it again"
        else:
            cause = f"cannot be read ({text.partition(chr(10))[0][:200]}); export it again"
        raise DataError(f"{label} {cause}.") from error
