"""Giving back what a run's earlier steps have used, so that the steps' needs do not add up."""

import gc

import pyarrow as pa

from tfseqrec.data.log import EventLog

# A collection takes a fifth of a second, and a smaller catalogue's tables are not worth that.
_ITEMS_WORTH_IT = 100_000


def give_back(log: EventLog) -> None:
    """Graphs that are done with hold their tables in cycles, and `malloc` keeps what is freed."""
    if len(log.item_ids) > _ITEMS_WORTH_IT:
        gc.collect()
        pa.system_memory_pool().release_unused()
