"""Cutting a log into training, validation and test events."""

import dataclasses
import enum
import functools
import hashlib
from typing import Any

import numpy as np
import pandas as pd

from tfseqrec.data import arrays
from tfseqrec.data.attributes import catalogue_of
from tfseqrec.data.event_types import check_sorted_alike
from tfseqrec.data.hashes import hashed
from tfseqrec.data.log import EventLog
from tfseqrec.data.settings import SplitSettings
from tfseqrec.errors import DataError

# One case each is too few for the ranker where a few thousand users have long histories.
_MOST_VALIDATED = 10


class Part(enum.IntEnum):
    TRAINING = 0
    VALIDATION = 1
    TEST = 2


@dataclasses.dataclass(frozen=True, eq=False)
class Split:
    """A log, and the `Part` of each event `[events]`, which never falls along a sequence."""

    log: EventLog
    part: np.ndarray

    def through(self, part: Part) -> EventLog:
        return self.log if part == Part.TEST else self.log.where(self.part <= part.value)

    def summary(self) -> dict[str, dict[str, int | str]]:
        """Each part's size and a hash of its events, to tell whether two runs were cut alike."""
        return {name: dict(own) for name, own in self._summary.items()}

    @functools.cached_property
    def _summary(self) -> dict[str, dict[str, int | str]]:
        log, digests = self.log, [hashlib.sha256() for _ in Part]
        items, sequences = hashed(log.item_ids), hashed(log.sequence_ids)
        for block in arrays.blocks(len(log)):
            events = items[log.item[block]] + 31 * sequences[log.sequence[block]]
            for part, digest in enumerate(digests):
                digest.update(events[self.part[block] == part].tobytes())
        sizes = arrays.counted(self.part, len(Part))
        return {
            part.name.lower(): {"events": int(sizes[part]), "hash": digests[part].hexdigest()[:16]}
            for part in Part
        }

    def fingerprint(self) -> dict[str, Any]:
        """`summary`, and a hash of all else that training reads: times, orders and attributes."""
        catalogues = [catalogue_of(self.log), *filter(None, [self.log.items])]
        details = [self.log.clock, self.log.is_order]
        for catalogue in catalogues:
            details += [catalogue.item_ids, *catalogue.numbers.values()]
            details += [] if catalogue.names is None else [catalogue.names]
            details += [
                part for own in catalogue.labels.values() for part in (own.values, own.codes)
            ]
        digest = hashlib.sha256()
        for array in details:
            for block in arrays.blocks(len(array)):
                digest.update(hashed(array[block].ravel()).tobytes())
        return {**self.summary(), "details": digest.hexdigest()[:16]}


def split_log(log: EventLog, settings: SplitSettings, test: EventLog | None = None) -> Split:
    """Cuts `log`. Given `test` events replace the test cut."""
    if settings.goal == "purchase" and not log.is_order.any():
        raise DataError(
            "--goal=purchase needs both views and orders, but no event is an order; "
            "name them with --event_column and --order_events."
        )
    if test is None:
        is_test = _newest(log, np.ones(len(log), bool), settings.test_share, settings)
    else:
        check_sorted_alike(test, log)
        log, is_test = _joined(log, test)
        _check_unseen(log, is_test, log.timed and test.timed)
    return _with_validation(log, is_test, settings)


def tested_among(log: EventLog, among: np.ndarray, settings: SplitSettings) -> np.ndarray:
    """`[events]` marks the test cut of the events that `among` marks."""
    is_test = _newest(log, among, settings.test_share, settings)
    if settings.split == "time" and not is_test.any():
        # The newest share a time, as a day's do in a log of dates, so take the last sequences.
        newest = np.flatnonzero(among & (log.clock == log.clock[among].max()))
        is_test[newest[-int(np.ceil(settings.test_share * among.sum())) :]] = True
    return is_test


def tested_after(split: Split, clock: int, settings: SplitSettings) -> Split:
    """`split`, with the test events up to `clock` given back to training and validation."""
    is_test = (split.part == Part.TEST) & (split.log.clock > clock)
    return _with_validation(split.log, is_test, settings)


def _with_validation(log: EventLog, is_test: np.ndarray, settings: SplitSettings) -> Split:
    is_validation = _newest(log, ~is_test, settings.validation_share, settings, _MOST_VALIDATED)
    part = np.full(len(log), Part.TRAINING, np.int8)
    part[is_validation], part[is_test] = Part.VALIDATION, Part.TEST
    return Split(log, part)


def _newest(
    log: EventLog, among: np.ndarray, share: float, settings: SplitSettings, most_each: int = 1
) -> np.ndarray:
    """`[events]` marks the newest of the events that `among` marks.

    Cutting by last items takes one case of a sequence, or a tenth of them up to `most_each`.
    """
    if settings.split == "time":
        # Cutting at a value of the clock keeps events that share a time on one side.
        clock = arrays.selected(log.clock, among)
        cut = np.quantile(clock, 1 - share, method="lower", overwrite_input=True)
        if clock.min() < cut == clock.max():  # The last day or basket alone exceeds the share.
            cut -= 1
        return among & (log.clock > cut)
    newest = np.zeros(len(log), bool)
    last = np.full(len(log.sequence_ids), len(log))
    for block in log.blocks():
        is_goal = log.is_order[block] == (settings.goal == "purchase")
        at = block.start + np.flatnonzero(among[block] & is_goal & (log.position[block] > 0))
        sequences, cases = np.unique(log.sequence[at], return_counts=True)
        last[sequences] = at[np.cumsum(cases) - np.clip(cases // 10, 1, most_each)]
        newest[block] = np.arange(block.start, block.stop) >= last[log.sequence[block]]
    return among & newest


def _joined(log: EventLog, test: EventLog) -> tuple[EventLog, np.ndarray]:
    """One log in which test events continue the sequences of the same id, and which they are."""

    def both(field: str) -> np.ndarray:
        return np.concatenate([getattr(log, field), getattr(test, field)])

    def recoded(field: str) -> tuple[np.ndarray, np.ndarray]:
        known = len(getattr(log, f"{field}_ids"))
        codes, ids = pd.factorize(both(f"{field}_ids"))
        rows = np.concatenate([getattr(log, field), getattr(test, field) + known])
        return codes[rows].astype(np.int32), np.asarray(ids, object)

    (sequence, sequence_ids), (item, item_ids) = recoded("sequence"), recoded("item")
    order = np.argsort(sequence, kind="stable")
    # Rows of test events get no attributes: nothing is ever trained on them.
    attributes = log.attributes
    joined = dataclasses.replace(
        log,
        sequence=sequence[order],
        item=item[order],
        clock=both("clock")[order],
        is_order=both("is_order")[order],
        sequence_ids=sequence_ids,
        item_ids=item_ids,
        attributes=None if attributes is None else attributes.reset_index(drop=True).reindex(order),
    )
    return joined, order >= len(log)


def _check_unseen(log: EventLog, is_test: np.ndarray, timed: bool) -> None:
    """Refuses test events that precede their sequence's training events, or are copies of them."""
    at = np.flatnonzero(is_test)
    shift = np.bincount(log.sequence[at])[log.sequence[at]]
    same = (log.position[at] >= shift) & (log.item[at] == log.item[at - shift])
    if timed:
        same &= log.clock[at] == log.clock[at - shift]
    # Without times, a few people may really have done the same again.
    is_left_in = same.mean() > 0.9 and (timed or len(at) >= 10)
    begins_again = _begins_again(log, is_test, timed)
    if is_left_in or (len(begins_again) >= 10 and begins_again.mean() > 0.9):
        raise DataError(
            "--test_events repeats the newest events of the same sequences in --events, so the "
            "model would be tested on what it was trained on; keep each event in one file alone."
        )
    earlier = (np.diff(log.clock) < 0) & (log.position[1:] > 0)
    if timed and earlier.any():
        raise DataError(
            f"--test_events holds events of {log.sequence_ids[log.sequence[earlier.argmax()]]!r} "
            "from before its last event in --events; test only on later events."
        )


def _begins_again(log: EventLog, is_test: np.ndarray, timed: bool) -> np.ndarray:
    """For each sequence whose two parts may overlap, whether its test events open with a copy.

    With times, the overlap is a moment that both parts have. Without, it is the whole history.
    """
    first = 1 + np.flatnonzero(is_test[1:] & ~is_test[:-1] & (log.position[1:] > 0))
    first_test = np.full(len(log.sequence_ids), -1)
    first_test[log.sequence[first]] = first
    tail = np.flatnonzero(~is_test & (first_test >= 0)[log.sequence])
    if timed:
        tail = tail[log.clock[tail] == log.clock[first_test[log.sequence[tail]]]]
    _, owner, sizes = np.unique(log.sequence[tail], return_inverse=True, return_counts=True)
    copy = (tail + sizes[owner]) % len(log)
    same = (log.sequence[copy] == log.sequence[tail]) & (log.item[copy] == log.item[tail])
    return np.bincount(owner, same & is_test[copy], len(sizes)) == sizes
