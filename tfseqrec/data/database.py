"""DuckDB, held to a fixed amount of memory."""

import contextlib
import tempfile
from collections.abc import Iterator

import duckdb
import numpy as np
import pyarrow as pa

from tfseqrec.data import arrays
from tfseqrec.errors import DataError, first_line
from tfseqrec.parallel import CORES

_MEMORY = "640MB"
# Each thread needs buffers of its own within that memory.
_MOST_THREADS = 4


@contextlib.contextmanager
def connect() -> Iterator[duckdb.DuckDBPyConnection]:
    """A silent database that spills to disk, and ignores the machine's time zone."""
    with tempfile.TemporaryDirectory() as spill:
        config: dict = {
            "autoinstall_known_extensions": False,
            "memory_limit": _MEMORY,
            "threads": min(CORES, _MOST_THREADS),
            "temp_directory": spill,
            "arrow_large_buffer_size": True,
        }
        with duckdb.connect(config=config) as database:
            database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            yield database


def sorted_rows(*keys: np.ndarray) -> np.ndarray:
    """`[rows]` int32 in order of the first of `keys`, then the second, and last the row itself."""
    length = len(keys[0])
    rows = arrays.computed(lambda block: np.arange(block.start, block.stop), length, np.int32)
    columns = {f"key{number}": key for number, key in enumerate([*keys, rows])}
    with connect() as database:
        ordered = database.from_arrow(pa.table(columns)).order(", ".join(columns))
        try:
            batches = ordered.project(f"key{len(keys)}").to_arrow_reader(arrays.BLOCK)
            return arrays.joined((batch[0].to_numpy() for batch in batches), length, np.int32)
        except (duckdb.Error, OSError) as error:
            raise DataError(
                f"The events cannot be sorted ({first_line(error)[:200]}); "
                "set TMPDIR to a folder with more free space."
            ) from None
