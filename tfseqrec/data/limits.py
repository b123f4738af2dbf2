"""The largest logs that are read. Larger ones are refused before they can fill the memory."""

import os
from pathlib import Path

from tfseqrec.errors import DataError

# Events and items are numbered in 32 bits.
MOST_ROWS = 2_000_000_000
MOST_ITEMS = 100_000_000
MOST_ID_BYTES = 512
LONGEST_SEQUENCE = 1_000_000

# A floor: masks, indices and shuffles stay in memory even when the log itself is on disk.
_FEWEST_BYTES_A_ROW = 16
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def check_rows(label: str, rows: int) -> None:
    """`rows` is how many the table is known to have at least."""
    memory = _memory()
    most = min(MOST_ROWS, memory // _FEWEST_BYTES_A_ROW)
    if rows > most:
        why = "that can be read" if most == MOST_ROWS else f"for {memory / 2**30:.1f} GiB of memory"
        raise DataError(f"{label} has over {most:,} rows, the most {why}; give the newest ones.")


def check_items(items: int) -> None:
    if items > MOST_ITEMS:
        raise DataError(
            f"There are {items:,} item ids, and the most is {MOST_ITEMS:,}; check that the "
            "column holds items, or leave out the rare ones."
        )


def check_longest(sequence_id: str, events: int) -> None:
    if events > LONGEST_SEQUENCE:
        raise DataError(
            f"{sequence_id!r} has {events:,} events, and the most is {LONGEST_SEQUENCE:,}; list it "
            "in --placeholder_ids if it is not one person, or cut it with --session_gap_minutes."
        )


def _memory() -> int:
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    granted = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else ""
    return min(physical, int(granted)) if granted.isdecimal() else physical
