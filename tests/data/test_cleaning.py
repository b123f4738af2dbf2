"""Duplicates, repeats, bots and pauses."""

import pandas as pd
import pytest

from tfseqrec.data.reading import read_log
from tfseqrec.data.settings import ReadSettings
from tfseqrec.errors import SettingsError

NOON = 1_699_963_207


def read(rows, **settings):
    frame = pd.DataFrame(rows, columns=["user", "item", "time", "event"][: len(rows[0])])
    return read_log(frame, settings=ReadSettings(**settings))


@pytest.mark.parametrize(
    ("choice", "items", "dropped"),
    [
        ("none", "ABAAABB", {}),
        ("duplicates", "ABAABB", {"duplicate": 1}),
        ("consecutive", "ABABB", {"duplicate": 1, "repeat": 1}),
    ],
)
def test_duplicates_and_repeats(histories, choice, items, dropped):
    kinds = ["view", "view", "view", "cart", "view", "view", "buy"]
    times = [NOON + seconds for seconds in (0, 0, 0, 0, 5, 9, 9)]
    rows = [*zip("1111111", "ABAAABB", times, kinds, strict=True), ("2", "B", NOON + 9, "view")]
    log = read(rows, drop_repeats=choice)
    assert (histories(log), log.dropped) == ({"1": list(items), "2": ["B"]}, dropped)


@pytest.mark.parametrize("time", ["2024-03-01", "2024-03-01T00:00+05:30", 3, None])
def test_equal_rows_without_a_time_of_day_are_repeats_and_stay(time):
    assert len(read([("1", "A", time)[: 3 if time else 2]] * 2)) == 2


def visitor(name, events, seconds_apart, basket=1):
    return [(name, f"{name}{n}", NOON + n // basket * seconds_apart) for n in range(events)]


PEOPLE = [row for name in "abcdefg" for row in visitor(name, 5, 90)]


def test_bots_go_and_heavy_people_stay():
    heavy = visitor("fan", 6000, 20) + visitor("wholesaler", 3000, 1, basket=500)
    rows = PEOPLE + heavy + visitor("burst", 1001, 3) + visitor("crawler", 5001, 15)
    log = read(rows)
    assert set(log.sequence_ids) == {*"abcdefg", "fan", "wholesaler"}
    assert (log.dropped, "burst0" in log.item_ids) == ({"bot": 6002}, False)
    assert read(rows, bot_hourly_events=1001).dropped == {"bot": 5001}
    assert read(rows, bot_hourly_events=0, bot_daily_events=0).dropped == {}


def test_row_numbers_dressed_as_times_make_nobody_a_bot():
    assert read(visitor("a", 5, 1) + visitor("b", 9, 1) + visitor("c", 2000, 1)).dropped == {}


def test_pauses_cut_sequences_only_when_asked(histories):
    rows = [("u", item, NOON + s) for item, s in zip("ABBC", (0, 1800, 3601, 3602), strict=True)]
    rows += [("v", "D", NOON + 3603)]
    assert histories(read(rows)) == {"u": list("ABBC"), "v": ["D"]}
    assert histories(read(rows, session_gap_minutes=30, drop_repeats="consecutive")) == {
        "u@2023-11-14T12:00:07": ["A", "B"],
        "u@2023-11-14T13:00:08": ["B", "C"],
        "v@2023-11-14T13:00:10": ["D"],
    }
    with pytest.raises(SettingsError, match="--session_gap_minutes needs times"):
        read([("u", "A")], session_gap_minutes=30)
