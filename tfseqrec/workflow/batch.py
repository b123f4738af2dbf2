"""Recommending for every user of a log, into a file."""

import itertools
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv
import pyarrow.parquet
from tqdm import tqdm

from tfseqrec.data.arrays import places_in_runs
from tfseqrec.data.cases import alike_in_length
from tfseqrec.data.log import EventLog
from tfseqrec.errors import SettingsError
from tfseqrec.parallel import mapped
from tfseqrec.servable.calls import MAX_VALUES, Caller
from tfseqrec.workflow.matching import check_matches

_SCHEMA = pa.schema(
    [
        ("user_id", pa.string()),
        ("rank", pa.int32()),
        ("item_id", pa.string()),
        ("score", pa.float32()),
        ("source", pa.string()),
    ]
)
_WRITERS = {".parquet": pyarrow.parquet.ParquetWriter, ".csv": pyarrow.csv.CSVWriter}
_USERS_PER_WRITE = 16_384
# A signed whole number is an ordinary id, and harmless.
_FORMULA = r"^([=@\t\r]|[-+]\d*\D)"


def check_output(path: Path) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise SettingsError(f"Cannot tell the format of {path}; end --output in .parquet or .csv.")
    if path.exists():
        raise SettingsError(f"{path} exists; remove it or choose another --output.")


def recommend_for_log(
    model: Caller, log: EventLog, output: str | Path, quiet: bool = False, **options: Any
) -> int:
    """Writes a row for each user (or session) and rank, and returns how many users there were.

    The file appears only once it is complete. `options` are those of `recommend`.
    """
    path = Path(output).expanduser()
    check_output(path)
    check_matches(log, model)
    path.parent.mkdir(parents=True, exist_ok=True)
    starts = np.searchsorted(log.sequence, np.arange(len(log.sequence_ids) + 1))
    lengths = np.minimum(np.diff(starts), MAX_VALUES // 2)

    def answer(users: np.ndarray) -> pa.Table:
        events = [slice(starts[user + 1] - lengths[user], starts[user + 1]) for user in users]
        pairs = [(log.item_ids[log.item[own]], log.is_order[own]) for own in events]
        views = [ids[~is_order].tolist() for ids, is_order in pairs]
        orders = [ids[is_order].tolist() for ids, is_order in pairs] if log.order_events else None
        lists = model.recommend(views, orders=orders, **options)
        sizes = np.array([len(one.item_ids) for one in lists])
        columns = [
            np.repeat(users, sizes),
            places_in_runs(sizes) + 1,
            list(itertools.chain.from_iterable(one.item_ids for one in lists)),
            list(itertools.chain.from_iterable(one.scores for one in lists)),
            np.repeat([one.source for one in lists], sizes),
        ]
        return pa.table(columns, _SCHEMA.set(0, pa.field("user_id", pa.int64())))

    with (
        tempfile.TemporaryDirectory(prefix=".unfinished-", dir=path.parent) as scratch,
        tqdm(total=len(lengths), unit="user", disable=quiet or None) as bar,
    ):
        draft = Path(scratch) / path.name
        with _WRITERS[path.suffix.lower()](draft, _SCHEMA) as writer:
            for first in range(0, len(lengths), _USERS_PER_WRITE):
                users = np.arange(first, min(first + _USERS_PER_WRITE, len(lengths)))
                calls = [
                    users[rows] for rows in alike_in_length(lengths[users], model.rows_per_call)
                ]
                parts = []
                for part, asked in zip(mapped(answer, calls), calls, strict=True):
                    parts.append(part)
                    bar.update(len(asked))
                table = pa.concat_tables(parts).sort_by("user_id")
                ids = pa.array(log.sequence_ids[table["user_id"].to_numpy()], pa.string())
                table = table.set_column(0, "user_id", ids)
                writer.write_table(_inert(table) if path.suffix.lower() == ".csv" else table)
        draft.rename(path)
    return len(lengths)


def _inert(table: pa.Table) -> pa.Table:
    """Puts an apostrophe before ids that a spreadsheet would run as formulas."""
    for name in ("user_id", "item_id"):
        safe = pyarrow.compute.replace_substring_regex(table[name], _FORMULA, r"'\0")
        table = table.set_column(table.schema.get_field_index(name), name, safe)
    return table
