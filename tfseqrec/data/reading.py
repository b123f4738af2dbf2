"""Reads a log of any supported form into an `EventLog`."""

import dataclasses
from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa

from tfseqrec.data import arrays, limits
from tfseqrec.data.attribute_columns import attribute_frame, choose_in_log
from tfseqrec.data.catalogue import Catalogue
from tfseqrec.data.cleaning import cleaned
from tfseqrec.data.database import sorted_rows
from tfseqrec.data.event_types import HasEventTypes
from tfseqrec.data.items import read_items
from tfseqrec.data.log import EventLog
from tfseqrec.data.roles import choose_roles, expected_names, settle_times
from tfseqrec.data.rows import Rows, usable_rows
from tfseqrec.data.settings import ReadSettings
from tfseqrec.data.spool import Spool
from tfseqrec.data.tables import Source, open_table
from tfseqrec.data.times import DAY, holds_clock_times, parse_offsets, parse_times
from tfseqrec.errors import DataError


def read_log(
    events: Source,
    items: Source | None = None,
    settings: ReadSettings | None = None,
    like: HasEventTypes | None = None,
) -> EventLog:
    """Reads a log and, if given, the table that describes its items.

    Args:
        events: A CSV, Parquet or JSON Lines file, a folder or pattern of them, or a DataFrame.
        items: The same, with a row for each item.
        settings: Whatever cannot be recognised.
        like: For events to test or score on, the training log or its model. Its event types
            hold, and no attributes are read from the log.

    Raises:
        DataError: If anything is missing, malformed or ambiguous.
    """
    settings = settings or ReadSettings()
    if like is not None:
        settings = dataclasses.replace(
            settings, item_attributes=("none",), numeric_attributes=(), categorical_attributes=()
        )
    catalogue, in_items = (None, None) if items is None else read_items(items, settings)
    with open_table(events, expected_names(settings), settings) as table:
        roles = choose_roles(table, settings)
        kinds = choose_in_log(table, roles.values(), in_items, settings)
        roles = settle_times(table, roles, kinds, settings)
        spools = table.spool([*roles.values(), *kinds])
        by_role = {role: spools[index] for role, index in roles.items()}
        rows = usable_rows(by_role, settings, like)
        _check_any_left(bool(rows.keep.any()), table.label, rows.dropped)
        clock, has_offset = _clock(by_role, rows, settings)
        attributes = {index: spools[index].where(rows.keep).coded() for index in kinds}

    log, kind = _in_order(rows, clock, attribute_frame(attributes, kinds, settings))
    del rows, clock, attributes
    chosen = {role: spool.name for role, spool in by_role.items()}
    if not has_offset:
        chosen.pop("time_offset", None)
    log = dataclasses.replace(log, timed="time" in roles, items=catalogue, columns=chosen)
    log = cleaned(log, kind, settings)
    _check_any_left(len(log) > 0, table.label, log.dropped)
    limits.check_longest(log.sequence_ids[log.lengths.argmax()], log.lengths.max())
    if catalogue is not None:
        _check_overlap(log.item_ids, catalogue)
    pa.default_memory_pool().release_unused()
    return log


def _clock(spools: dict[str, Spool], rows: Rows, settings: ReadSettings) -> tuple[np.ndarray, bool]:
    """`[rows]` the time of each of `rows`, and whether an offset column went into it."""
    spools = {role: spool.where(rows.keep) for role, spool in spools.items()}
    if "time" not in spools:
        numbers = (b.start + np.flatnonzero(rows.keep[b]) for b in arrays.blocks(len(rows.keep)))
        return arrays.joined(numbers, len(spools["item"]), np.int64), False
    clock = parse_times(spools["time"], settings.time_format)
    if "time_offset" not in spools or (not settings.time_offset_column and (clock % DAY).any()):
        return clock, False
    offsets = parse_offsets(spools["time_offset"])
    if "session" in spools and not holds_clock_times(spools["time_offset"].sample()):
        # Offsets restart in each session, so a user's sessions of one day would interleave.
        # They are laid end to end instead, in the order of the file.
        keys = [rows.sequence.codes, clock, spools["session"].coded().codes]
        visits = pd.Series(offsets + 1).groupby(keys, sort=False)
        lengths = visits.max()
        starts = lengths.groupby(level=[0, 1], sort=False).cumsum() - lengths
        offsets += starts.to_numpy()[visits.ngroup().to_numpy()]
    clock += offsets
    return clock, True


def _in_order(
    rows: Rows, clock: np.ndarray, attributes: pd.DataFrame
) -> tuple[EventLog, np.ndarray]:
    """The sorted log, and `[events]` codes of its event types. Sequences go by first event."""
    codes, count = rows.sequence.codes, len(rows.sequence.values)
    first_time, first_row = np.full((2, count), np.iinfo(np.int64).max)
    for block in arrays.blocks(len(clock)):
        np.minimum.at(first_time, codes[block], clock[block])
    for block in arrays.blocks(len(clock)):
        at = block.start + np.flatnonzero(clock[block] == first_time[codes[block]])
        np.minimum.at(first_row, codes[at], at)
    by_start = np.lexsort((first_row, first_time))
    sequence = rows.sequence.spread(np.argsort(by_start).astype(np.int32))
    order = sorted_rows(sequence, clock)

    kind = arrays.gathered(rows.event.codes, order)
    log = EventLog(
        sequence=arrays.gathered(sequence, order),
        item=arrays.gathered(rows.item.codes, order),
        clock=arrays.gathered(clock, order),
        is_order=arrays.gathered(rows.event.values.isin(rows.types.orders).to_numpy(), kind),
        sequence_ids=rows.sequence.values.take(by_start).to_numpy(dtype=object),
        item_ids=rows.item.values.to_numpy(dtype=object),
        timed=True,
        view_events=rows.types.views,
        order_events=rows.types.orders,
        attributes=None if attributes.empty else attributes.take(order).reset_index(drop=True),
        dropped=rows.dropped,
    )
    return log, kind


def _check_any_left(any_left: bool, label: str, dropped: Mapping[str, int]) -> None:
    if not any_left:
        reasons = ", ".join(f"{reason}: {count:,}" for reason, count in dropped.items())
        raise DataError(f"Every row of {label} was dropped ({reasons}); check its columns.")


def _check_overlap(item_ids: np.ndarray, catalogue: Catalogue) -> None:
    if not pd.Index(item_ids, object).isin(catalogue.item_ids).any():
        raise DataError(
            f"The items file has none of the log's ids: it has {catalogue.item_ids[:3].tolist()}, "
            f"the log {item_ids[:3].tolist()}; check --items, --items_id_column and --item_column."
        )
