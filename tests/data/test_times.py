"""Times are exact, and no log is misordered in silence."""

import pandas as pd
import pytest

from tfseqrec.errors import DataError


def log_of(*times):
    return pd.DataFrame({"user": 1, "item": "A", "time": times}).to_csv(index=False)


@pytest.mark.parametrize(
    ("text", "time_format", "expected"),
    [
        ("1700000001", None, "2023-11-14 22:13:21"),
        ("1700000001.277", None, "2023-11-14 22:13:21.277"),
        ("1700000001,000000001", None, "2023-11-14 22:13:21.000000001"),
        ("1700000001277", None, "2023-11-14 22:13:21.277"),
        ("1700000001277001", None, "2023-11-14 22:13:21.277001"),
        ("1700000001277001001", None, "2023-11-14 22:13:21.277001001"),
        ("1700000001", "ms", "1970-01-20 16:13:20.001"),
        ("45244.75", None, "2023-11-14 18:00"),
        ("20231114", None, "2023-11-14"),
        ("20231114221321", None, "2023-11-14 22:13:21"),
        ("2023-11-14", None, "2023-11-14"),
        ("2023/11/14 8:05", None, "2023-11-14 08:05"),
        ("2023-11-14T22:13:21.123456789Z", None, "2023-11-14 22:13:21.123456789"),
        ("2023-11-14T22:13:21+02:00", None, "2023-11-14 20:13:21"),
        ("2023-11-14T22:13-05:00", None, "2023-11-15 03:13"),
        ("2023-11-14 22:13:21 UTC", None, "2023-11-14 22:13:21"),
        ("2023-11-14 10:13:21 PM", None, "2023-11-14 22:13:21"),
        ("11/14/2023 12:05 AM", None, "2023-11-14 00:05"),
        ("14.11.2023 22:13", None, "2023-11-14 22:13"),
        ("14-Nov-23", None, "2023-11-14"),
        ("November 14, 2023 1:05 pm", None, "2023-11-14 13:05"),
        ("Tue, 14 Nov 2023 22:13:21 +0100", None, "2023-11-14 21:13:21"),
        ("1/2/23 8:26", "month_first", "2023-01-02 08:26"),
        ("1/2/2023", "day_first", "2023-02-01"),
        ("1/2/2023 8:26", "%m/%d/%Y %H:%M", "2023-01-02 08:26"),
    ],
)
def test_times_are_exact(read_text, text, time_format, expected):
    log = read_text(log_of(text), time_format=time_format)
    assert log.timed
    assert log.clock.tolist() == [pd.Timestamp(expected).value]


def test_one_row_that_tells_day_from_month_decides_for_all(read_text):
    days = [f"1/2/2023 8:{n // 60:02}:{n % 60:02}" for n in range(500)]
    log = read_text(log_of(days[0], "13/2/2023 9:00", *days[1:]))
    assert pd.Timestamp(log.clock[0]) == pd.Timestamp("2023-02-01 08:00")


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["1/2/2023", "3/2/2023"], r"'1/2/2023'.*--time_format=day_first"),
        (["13/2/23", "14/2/23"], "--time_format=day_first"),
        (["13/2/2023", "2/13/2023"], "cannot be read as a time"),
        (["2023-11-14", "2023-11-31"], "'2023-11-31'"),
        (["1700000001", "1700000002", "soon"], "'soon'"),
        (["1700000001", "1700000002000"], "one unit"),
        (["9999-12-31"], "'9999-12-31'"),
    ],
)
def test_doubtful_times_are_refused(read_text, times, message):
    with pytest.raises(DataError, match=message):
        read_text(log_of(*times))


def test_near_times_stay_ordered_and_equal_ones_keep_file_order(read_text, histories):
    log = read_text(
        "user,item,time\n1,C,1700000003\n1,A,1700000001\n1,Z,1700000002\n1,B,1700000002\n1,X,\n"
    )
    assert histories(log) == {"1": ["A", "Z", "B", "C"]}
    assert log.dropped == {"no time": 1}


@pytest.mark.parametrize(
    ("header", "later", "earlier"),
    [
        ("date,time", "2023-11-14,1:00 PM", "2023-11-14,9:00 AM"),
        ("event_date,event_time", "2023-11-14,13:00", "2023-11-14,9:00"),
        ("date,time", "2023-11-14,1699966800", "2023-11-14,1699952400"),
        ("eventdate,timeframe", "2023-11-14,46800000", "2023-11-14,32400000"),
    ],
)
def test_a_date_and_a_second_column_make_one_time(read_text, histories, header, later, earlier):
    log = read_text(f"session,item,{header}\n1,B,{later}\n1,A,{earlier}\n")
    assert histories(log) == {"1": ["A", "B"]}
    assert [str(pd.Timestamp(t)) for t in log.clock] == [
        f"2023-11-14 {h:02}:00:00" for h in (9, 13)
    ]


def test_offsets_into_a_users_sessions_do_not_interleave_them(read_text, histories):
    rows = ["1,B,900", "2,C,0", "1,A,100", "2,D,500"]
    text = "user,date,session,item,timeframe\n" + "".join(f"7,2023-11-14,{r}\n" for r in rows)
    assert histories(read_text(text)) == {"7": ["A", "B", "C", "D"]}


@pytest.mark.parametrize("times", [("2023-11-15", "2023-11-14"), (1700000002, 1700000001)])
def test_times_under_an_unknown_name_are_not_ignored(read_text, histories, times):
    text = "user,item,seen\n1,B,{}\n1,A,{}\n".format(*times)
    with pytest.raises(DataError, match="--time_column='seen'"):
        read_text(text)
    assert histories(read_text(text, time_column="seen")) == {"1": ["A", "B"]}
    untimed = read_text(text, time_column="none")
    assert (histories(untimed), untimed.timed) == ({"1": ["B", "A"]}, False)


def test_finer_times_beside_bare_dates_are_not_ignored(read_text):
    with pytest.raises(DataError, match=r"only dates, and 'at' .*--time_offset_column"):
        read_text("user,item,date,at\n1,A,2023-11-14,09:00\n")


def test_offsets_with_thousands_marks_are_not_read_as_fractions(read_text):
    with pytest.raises(DataError, match=r"'1,200', whose mark may stand for decimals or thousands"):
        read_text("user;item;date;timeframe\n1;B;2023-11-14;1,200\n1;A;2023-11-14;900\n")
