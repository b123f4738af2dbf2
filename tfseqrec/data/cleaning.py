"""What only a sorted log shows: events logged twice, repeats, bots and pauses."""

import dataclasses
from collections import Counter

import numpy as np
import pandas as pd

from tfseqrec.data import arrays
from tfseqrec.data.log import EventLog
from tfseqrec.data.settings import ReadSettings
from tfseqrec.errors import SettingsError

_MINUTE = 60 * 10**9


def cleaned(log: EventLog, kinds: np.ndarray, settings: ReadSettings) -> EventLog:
    """`log` without unwanted events and unused ids. `kinds` `[events]` codes the event types."""
    keep, dropped = np.ones(len(log), bool), Counter(log.dropped)

    def drop(reason: str, block: slice, marked: np.ndarray) -> None:
        dropped[reason] += int(np.count_nonzero(keep[block] & marked))
        keep[block] &= ~marked

    is_bot = _bots(log, settings)
    for block in log.blocks():
        drop("bot", block, is_bot[log.sequence[block]])
        if settings.drop_repeats != "none" and log.has_times_of_day:
            drop("duplicate", block, _duplicates(log, kinds, block))
    log = _cut_at_pauses(log, settings.session_gap_minutes)
    if settings.drop_repeats == "consecutive":
        for block in log.blocks():
            drop("repeat", block, _repeats(log, block, keep[block]))
    return dataclasses.replace(log.where(keep), dropped=dict(+dropped))


def _duplicates(log: EventLog, kinds: np.ndarray, block: slice) -> np.ndarray:
    """Marks events with the sequence, time, item and type of an earlier one."""
    opens = log.opens_moment(block)
    shares = ~(opens & np.append(opens[1:], True))
    keys = (np.cumsum(opens), log.item[block], kinds[block])
    marked = np.zeros(len(opens), bool)
    marked[shares] = pd.DataFrame(dict(enumerate(key[shares] for key in keys))).duplicated()
    return marked


def _repeats(log: EventLog, block: slice, keep: np.ndarray) -> np.ndarray:
    """Marks views of the item that the view before was of."""
    views = np.flatnonzero(keep & ~log.is_order[block])
    item, sequence = log.item[block][views], log.sequence[block][views]
    marked = np.zeros(len(keep), bool)
    marked[views[1:]] = (np.diff(item) == 0) & (np.diff(sequence) == 0)
    return marked


def _bots(log: EventLog, settings: ReadSettings) -> np.ndarray:
    """`[sequences]` marks those too busy in some hour or day. A basket counts as one event."""
    is_bot = np.zeros(len(log.sequence_ids), bool)
    hour = 60 * _MINUTE
    for most, span in ((settings.bot_hourly_events, hour), (settings.bot_daily_events, 24 * hour)):
        # Where most people are that fast, the times are made up and say nothing of bots.
        if 0 < most < log.lengths.max() and log.has_times_of_day and _pace(log) > span / most:
            for block in log.blocks():
                opens = log.opens_moment(block)
                sequence, clock = log.sequence[block][opens], log.clock[block][opens]
                fast = (sequence[most:] == sequence[:-most]) & (clock[most:] - clock[:-most] < span)
                is_bot[sequence[most:][fast]] = True
    return is_bot


def _pace(log: EventLog) -> float:
    """The mean time between events in the median sequence."""
    ends, lengths = (array[log.lengths > 1] for array in (np.cumsum(log.lengths), log.lengths))
    paces = (log.clock[ends - 1] - log.clock[ends - lengths]) / (lengths - 1)
    return float(np.median(paces[paces > 0])) if paces.any() else 0.0


def _cut_at_pauses(log: EventLog, minutes: float | None) -> EventLog:
    """Each piece is named by its start, so that two files agree on what to call it."""
    if minutes is None:
        return log
    if not log.timed:
        raise SettingsError("--session_gap_minutes needs times; drop it, or give --time_column.")
    firsts = []
    for block in log.blocks():
        paused = np.diff(log.clock[block], prepend=0) > minutes * _MINUTE
        firsts.append(block.start + np.flatnonzero(paused | (log.position[block] == 0)))
    first = np.concatenate(firsts)
    times = np.datetime_as_string(log.clock[first].view("M8[ns]"), "s")

    def sequence(block: slice) -> np.ndarray:
        return np.searchsorted(first, np.arange(block.start, block.stop), "right") - 1

    return dataclasses.replace(
        log,
        sequence=arrays.computed(sequence, len(log), np.int32),
        sequence_ids=log.sequence_ids[log.sequence[first]] + "@" + times.astype(object),
    )
