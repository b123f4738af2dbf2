"""Reads a log of any supported form into an `EventLog`."""

import dataclasses
from collections import Counter

import numpy as np
import pandas as pd

from tfseqrec.data.attribute_columns import attribute_frame, choose_in_log
from tfseqrec.data.catalogue import Catalogue
from tfseqrec.data.column import Column
from tfseqrec.data.event_types import RETURN, EventTypes, HasEventTypes, sort_event_types, sort_like
from tfseqrec.data.ids import MISSING_WORDS, as_item_ids, sequences_of, without_float_ending
from tfseqrec.data.items import read_catalogue, read_items
from tfseqrec.data.log import EventLog
from tfseqrec.data.roles import choose_roles, expected_names, settle_times
from tfseqrec.data.settings import ReadSettings
from tfseqrec.data.tables import Source, open_table
from tfseqrec.data.times import DAY, holds_clock_times, parse_offsets, parse_times
from tfseqrec.errors import DataError

__all__ = ["read_catalogue", "read_log"]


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
        read = table.read([*roles.values(), *kinds])
    columns = {role: read.pop(index) for role, index in roles.items()}
    chosen = {role: column.name for role, column in columns.items()}

    columns["item"] = as_item_ids(columns["item"])
    columns["sequence"] = sequences_of(
        columns.pop("user", None), columns.get("session"), settings.placeholder_ids
    )
    if "event" in columns:
        event = without_float_ending(columns["event"])
        columns["event"] = event.rewritten(event.values.str.lower())
    rows, types, dropped = _usable_rows(columns, settings, like)
    if not len(rows):
        reasons = ", ".join(f"{reason}: {count:,}" for reason, count in dropped.items())
        raise DataError(f"Every row of {table.label} was dropped ({reasons}); check its columns.")

    clock, has_offset = _clock(columns, rows, settings)
    if not has_offset:
        chosen.pop("time_offset", None)
    order = np.argsort(clock, kind="stable")
    by_first_event = pd.factorize(columns["sequence"].codes[rows[order]])[0]
    order = order[np.argsort(by_first_event, kind="stable")]
    rows, clock = rows[order], clock[order]

    sequence, item = columns["sequence"].take(rows), columns["item"].take(rows)
    is_order = np.zeros(len(rows), bool)
    if types.orders:
        is_order = columns["event"].spread(columns["event"].values.isin(types.orders))[rows]
    if catalogue is not None:
        _check_overlap(item.values, catalogue)
    attributes = attribute_frame({n: read[n].take(rows) for n in kinds}, kinds, settings)
    return EventLog(
        sequence=sequence.codes,
        item=item.codes,
        clock=clock,
        is_order=is_order,
        sequence_ids=sequence.values.to_numpy(dtype=object),
        item_ids=item.values.to_numpy(dtype=object),
        timed="time" in columns,
        view_events=types.views,
        order_events=types.orders,
        items=catalogue,
        attributes=attributes if kinds else None,
        dropped=dropped,
        columns=chosen,
    )


def _usable_rows(
    columns: dict[str, Column], settings: ReadSettings, like: HasEventTypes | None
) -> tuple[np.ndarray, EventTypes, dict[str, int]]:
    """The rows to keep, the event types, and how many rows went for each reason."""
    keep = np.ones(len(columns["item"].codes), bool)
    dropped: Counter[str] = Counter()

    def drop(reason: str, column: Column, marked: pd.Series) -> None:
        going = keep & column.spread(marked)
        dropped[reason] += int(going.sum())
        keep[going] = False

    item, sequence, event = columns["item"], columns["sequence"], columns.get("event")
    drop("repeated header", item, item.values == item.name)
    present = [] if event is None else event.take(keep).values.tolist()
    types = (
        sort_like(present, like)
        if like and like.view_events
        else sort_event_types(present, settings)
    )
    drop("no item", item, item.values == "")
    drop("no user or session", sequence, sequence.values == "")
    if time := columns.get("time"):
        drop("no time", time, time.values.str.lower().isin(MISSING_WORDS))
    if quantity := columns.get("quantity"):
        drop(RETURN, quantity, quantity.values.str.match("[-(\u2212][0.,]*[1-9]|[\\d.,]+-$"))
    for kind, reason in types.dropped.items():
        drop(reason, columns["event"], columns["event"].values == kind)
    return np.flatnonzero(keep), types, dict(+dropped)


def _clock(
    columns: dict[str, Column], rows: np.ndarray, settings: ReadSettings
) -> tuple[np.ndarray, bool]:
    """`[rows]` the time of each of `rows`, and whether an offset column went into it."""
    if "time" not in columns:
        return rows.astype(np.int64), False
    clock = parse_times(columns["time"].take(rows), settings.time_format)
    if "time_offset" not in columns or (not settings.time_offset_column and (clock % DAY).any()):
        return clock, False
    column = columns["time_offset"].take(rows)
    offsets = parse_offsets(column)
    if "session" in columns and not holds_clock_times(column):
        # Offsets restart in each session, so a user's sessions of one day would interleave.
        # They are laid end to end instead, in the order of the file.
        keys = [columns["sequence"].codes[rows], clock, columns["session"].codes[rows]]
        visits = pd.Series(offsets + 1).groupby(keys, sort=False)
        lengths = visits.max()
        starts = lengths.groupby(level=[0, 1], sort=False).cumsum() - lengths
        offsets = offsets + starts.to_numpy()[visits.ngroup().to_numpy()]
    return clock + offsets, True


def _check_overlap(item_ids: pd.Series, catalogue: Catalogue) -> None:
    if not item_ids.isin(catalogue.item_ids).any():
        raise DataError(
            f"The items file has none of the log's ids: it has {catalogue.item_ids[:3].tolist()}, "
            f"the log {item_ids[:3].tolist()}; check --items, --items_id_column and --item_column."
        )
