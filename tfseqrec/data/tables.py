"""A table of any format, read as columns of text so that no id is ever retyped."""

import contextlib
import functools
import re
import tempfile
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tfseqrec.data import arrays, limits
from tfseqrec.data.column import Column
from tfseqrec.data.database import connect
from tfseqrec.data.names import plain
from tfseqrec.data.settings import ReadSettings
from tfseqrec.data.sources import Part, files_at, open_file, open_frame, quoted
from tfseqrec.data.spool import SCHEMA, Spool
from tfseqrec.errors import DataError, first_line

Source: TypeAlias = str | Path | pd.DataFrame


class Table:
    """One or more files with the same columns, or a DataFrame. Columns go by index."""

    def __init__(self, parts: list[Part], scratch: str) -> None:
        self._parts, self._scratch = parts, scratch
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
        limits.check_rows(self.label, sum(part.fewest_rows for part in parts))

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
        return {index: spool.coded() for index, spool in self.spool(indices, most_rows).items()}

    def spool(self, indices: Iterable[int], most_rows: int | None = None) -> dict[int, Spool]:
        """As `read`, but the columns stay on disk, and last while the table is open."""
        folder, rows = Path(tempfile.mkdtemp(dir=self._scratch)), 0
        paths = {index: folder / str(index) for index in indices}
        with contextlib.ExitStack() as stack:
            writers = [stack.enter_context(pa.ipc.new_stream(to, SCHEMA)) for to in paths.values()]
            for part in self._parts:
                with _explained(part.label):
                    for batch in _batches(part.relation, paths, most_rows):
                        rows += len(batch)
                        limits.check_rows(self.label, rows)
                        for writer, texts in zip(writers, batch.columns, strict=True):
                            writer.write(pa.record_batch([texts.dictionary_encode()], SCHEMA))
        if not rows:
            raise DataError(f"{self.label} has no rows of data; give a file that has.")
        every = np.broadcast_to(True, rows)
        return {index: Spool(self.names[index], path, every) for index, path in paths.items()}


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
        yield Table(parts, scratch)


def _batches(
    relation: duckdb.DuckDBPyRelation, indices: Collection[int], most_rows: int | None
) -> Iterator[pa.RecordBatch]:
    texts = relation.project(", ".join(f"{_as_text(relation, n)} AS t{n}" for n in indices))
    texts = texts if most_rows is None else texts.limit(most_rows)
    for batch in texts.to_arrow_reader(arrays.BLOCK):
        trimmed = list(map(_trimmed, batch.columns))
        filled = functools.reduce(pc.or_, (pc.not_equal(column, "") for column in trimmed))
        batch = pa.record_batch(trimmed, batch.schema.names)
        yield batch.filter(filled) if filled.false_count else batch


def _trimmed(texts: pa.Array) -> pa.Array:
    if pc.starts_with(texts, "  ").true_count:  # DuckDB takes quotes after two blanks for text.
        texts = pc.replace_substring_regex(texts, r'^ {2,}"(.*)" *$', r"\1")
    return pc.utf8_trim_whitespace(texts)


def _as_text(relation: duckdb.DuckDBPyRelation, index: int) -> str:
    value, kind = quoted(relation.columns[index]), str(relation.types[index])
    if kind.endswith("]"):
        value = f"array_to_string({value}, '|')"
    elif kind == "JSON":
        value = f"({value} ->> '$')"
    return f"coalesce({value}::VARCHAR, '')"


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
        elif "Malformed JSON" in text:
            near = re.search(r" in (line|record/value) (\d+)", text)
            cause = "is not valid JSON" + (f" near line {near[2]}" if near else "")
            cause += "; remove any comment, and mend any record that is cut short"
        elif "No space left" in text:
            cause = "does not fit in the temporary folder; set TMPDIR to one with more space"
        elif "state machine" in text:
            cause = "has a stray quote or mixes Windows and Unix line ends; export it again"
        else:
            cause = f"cannot be read ({first_line(error)[:200]}); export it again"
        raise DataError(f"{label} {cause}.") from error
