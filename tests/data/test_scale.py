"""Blocks and files on disk change no result, and logs past the limits are refused."""

import mmap

import numpy as np
import pandas as pd
import pytest

from tfseqrec.data import arrays, limits, tables
from tfseqrec.data.attributes import catalogue_of
from tfseqrec.data.cases import Cases
from tfseqrec.data.packing import Steps
from tfseqrec.data.reading import read_log
from tfseqrec.data.settings import ReadSettings, SplitSettings
from tfseqrec.data.splits import Part, split_log
from tfseqrec.data.summary import summarise
from tfseqrec.errors import DataError


def everything_about(frame):
    log = read_log(frame, settings=ReadSettings(drop_repeats="consecutive", session_gap_minutes=2))
    splits = [split_log(log, SplitSettings(split=kind)) for kind in ("time", "last_item")]
    earlier, steps = splits[0].through(Part.TRAINING), Steps.of(log, "purchase")
    cases = Cases.among(log, splits[0].part > 0, "view")
    return {
        "log": [log.sequence_ids[log.sequence], log.item_ids[log.item], log.clock, log.is_order],
        "derived": [log.position, log.age, summarise(log), catalogue_of(earlier).numbers],
        "splits": [split.fingerprint() for split in splits],
        "steps": [vars(steps), steps.position, steps.repeat_rate()],
        "cases": [list(batch) for batch in cases.batches(earlier.item_ids, 20)],
    }


def test_small_blocks_in_mapped_files_give_the_same(monkeypatch):
    rng, rows = np.random.default_rng(0), 300
    frame = pd.DataFrame(
        {
            "user": rng.choice([*"abcdefghijk", "", "NA"], rows),
            "session": rng.choice([*"123", ""], rows),
            "item": rng.choice([*"ABCDEF", ""], rows),
            "time": 1_700_000_000 + 20 * rng.integers(0, 60, rows),
            "event": rng.choice(["view", "view", "view", "buy", "refund"], rows),
            "price": rng.choice([1.5, 2.5, 7, np.nan], rows),
        }
    )
    expected = everything_about(frame)
    monkeypatch.setattr(arrays, "BLOCK", 41)
    monkeypatch.setattr(arrays, "_MOST_BYTES_IN_MEMORY", 100)
    assert isinstance(arrays.empty(26, np.int32).base.obj, mmap.mmap)
    np.testing.assert_equal(everything_about(frame), expected)


@pytest.mark.parametrize(
    ("last", "outcome"), [("13/2/2023", None), ("3/2/2023", "no row tells"), ("x", "'x', which")]
)
def test_the_last_block_has_a_say_in_how_times_are_read(monkeypatch, last, outcome):
    monkeypatch.setattr(arrays, "BLOCK", 2)
    frame = pd.DataFrame({"user": 1, "item": "A", "time": ["1/1/2023", "1/2/2023", last]})
    if outcome:
        with pytest.raises(DataError, match=outcome):
            read_log(frame)
    else:
        assert pd.Timestamp(read_log(frame).clock[1]) == pd.Timestamp("2023-02-01")


@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [
        ("MOST_ROWS", 3, "over 3 rows, the most that can be read"),
        ("_memory", lambda: 48, "over 3 rows, the most for 0.0 GiB"),
        ("MOST_ITEMS", 3, "4 item ids, and the most is 3"),
        ("LONGEST_SEQUENCE", 2, "'ann' has 3 events, and the most is 2; .*--placeholder_ids"),
        ("MOST_ID_BYTES", 2, "'user' has 'ann'.*at most 2 bytes"),
    ],
)
def test_a_log_past_a_limit_is_refused(read_text, monkeypatch, limit, value, message):
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(DataError, match=message):
        read_text("user,item\nann,A\nbo,B\nann,C\nann,D\n")


def test_a_file_far_too_long_is_refused_unread(read_text, monkeypatch):
    monkeypatch.setattr(limits, "MOST_ROWS", 100)
    monkeypatch.delattr(tables, "_batches")
    with pytest.raises(DataError, match="over 100 rows"):
        read_text("user,item\n" + "1,A\n" * 1000)
