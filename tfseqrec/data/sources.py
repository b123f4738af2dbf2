"""Opens CSV, Parquet and JSON Lines files and DataFrames as DuckDB relations."""

import codecs
import dataclasses
import glob
import gzip
import itertools
import re
import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import IO, Any, Literal

import duckdb
import pandas as pd

from tfseqrec.data.layout import find_layout
from tfseqrec.data.settings import ReadSettings
from tfseqrec.errors import DataError

_LINES_FOR_LAYOUT = 200
_LONGEST_LINE_FOR_LAYOUT = 100_000
# Larger files are written by programs, not edited by people, and are read where they lie.
_MOST_BYTES_TO_TIDY = 50_000_000
# JSON has none of these types, and DuckDB would respell the strings that it takes for them.
_GUESSED_FROM_TEXT = re.compile(r"\b(UUID|DATE|TIME(STAMP)?( WITH TIME ZONE)?)(?=[,)[]|$)")


@dataclasses.dataclass(frozen=True)
class Part:
    """One file or DataFrame, not yet read. Columns without a header have the name "".

    `fewest_rows` is a low estimate that costs no reading.
    """

    label: str
    names: list[str]
    relation: duckdb.DuckDBPyRelation
    fewest_rows: int


def files_at(source: str | Path) -> list[Path]:
    """The file, the files under the folder, or those that match the pattern, in name order."""
    path = Path(source).expanduser()
    if path.is_file():
        return [path]
    if path.is_dir():
        names = {file: file.relative_to(path).parts for file in path.rglob("*")}
    else:
        names = {file: (file.name,) for file in map(Path, glob.glob(str(path)))}
    files = sorted(f for f in names if f.is_file() and all(n[0] not in "._" for n in names[f]))
    if not files or not str(source):
        raise DataError(f"There is no file at {str(source)!r}; check the path.")
    return files


def open_frame(database: duckdb.DuckDBPyConnection, frame: pd.DataFrame) -> Part:
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    if frame.empty:
        raise DataError("The DataFrame has no rows; give one that has.")
    names = [str(name) for name in frame.columns]
    frame = frame.set_axis([f"c{number}" for number in range(len(names))], axis="columns")
    for name in frame.select_dtypes("datetimetz"):  # DuckDB would round these to microseconds.
        frame[name] = frame[name].dt.tz_convert(None)
    # A sample could miss the one id with letters in a column of Python objects.
    database.execute(f"SET pandas_analyze_sample = {len(frame)}")
    return Part("The DataFrame", names, database.from_df(frame), len(frame))


def open_file(
    database: duckdb.DuckDBPyConnection,
    path: Path,
    expected: Collection[str],
    settings: ReadSettings,
    scratch: str,
) -> Part:
    """Tells the format by content. `expected` names mark a header; `scratch` is a folder."""
    label = str(path)
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"PAR1":
        relation = database.read_parquet(glob.escape(label))
        return Part(label, relation.columns, relation, len(relation))
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        raise DataError(f"{label} is a spreadsheet or a zip archive; save it as CSV or Parquet.")

    gzipped = magic.startswith(b"\x1f\x8b")
    opener: Any = gzip.open if gzipped else open
    with opener(path, "rt", encoding=settings.encoding) as text:
        head = itertools.islice(iter(text.readline, ""), _LINES_FOR_LAYOUT)
        lines = [line.strip("\ufeff\n")[:_LONGEST_LINE_FOR_LAYOUT] for line in head]
        is_utf8 = codecs.lookup(settings.encoding).name == "utf-8"
        if not is_utf8 or path.stat().st_size <= _MOST_BYTES_TO_TIDY:
            path, gzipped = _tidy_copy(text, scratch), False
    filled = [line.strip() for line in lines if line.strip()]
    if not filled:
        raise DataError(f"{label} is empty; give a file with rows in it.")
    first = next((line for line in filled if not line.startswith(("#", "//"))), filled[0])

    fewest_rows = path.stat().st_size // (2 * max(map(len, lines)) + 2)
    pattern = glob.escape(str(path))
    compression: Literal["gzip", "none"] = "gzip" if gzipped else "none"
    if first[0] in "{[" and first[1:].lstrip()[:1] in ("", '"', "{"):
        guess = database.read_json(pattern, compression=compression, sample_size=-1)
        kinds = (_GUESSED_FROM_TEXT.sub("VARCHAR", str(kind)) for kind in guess.types)
        columns = dict(zip(guess.columns, kinds, strict=True))
        relation = _flattened(database.read_json(pattern, compression=compression, columns=columns))
        return Part(label, relation.columns, relation, fewest_rows)
    layout = find_layout(lines, expected, settings.separator, settings.header)
    relation = database.read_csv(
        pattern,
        auto_detect=False,
        header=False,
        sep=layout.separator,
        skiprows=layout.skip,
        quotechar='"',
        escapechar='"',
        compression=compression,
        columns={f"c{number}": "VARCHAR" for number in range(len(layout.names))},
    )
    return Part(label, layout.names, relation, fewest_rows)


def quoted(name: str) -> str:
    """A column name as SQL."""
    return '"' + name.replace('"', '""') + '"'


def _tidy_copy(text: IO[str], scratch: str) -> Path:
    """In UTF-8, without the mixed line ends and lines of blanks that DuckDB refuses."""
    text.seek(0)
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=scratch, delete=False) as copy:
        while whole_lines := text.read(1 << 20) + text.readline():
            copy.write(re.sub(r"\n[ \t]+(?=\n|$)", "\n", "\n" + whole_lines)[1:])
    return Path(copy.name)


def _flattened(relation: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    """Gives each entry of a record's list of events a row of its own."""
    nested = [
        quoted(name)
        for name, kind in zip(relation.columns, map(str, relation.types), strict=True)
        if kind.startswith("STRUCT") and kind.endswith("[]")
    ]
    if len(nested) != 1:
        return relation
    return relation.project(f"* EXCLUDE ({nested[0]}), unnest({nested[0]}, recursive := true)")
