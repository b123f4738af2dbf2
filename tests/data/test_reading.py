"""Ids, sequences, event types and dropped rows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tfseqrec.data.reading import read_log
from tfseqrec.data.settings import ReadSettings
from tfseqrec.errors import DataError


def test_item_ids_stay_text(read_text):
    ids = ["007", "7", "7.0", "NA", "null", "é", "1e5", "12345678901234567890123", 'a,"b"']
    text = pd.DataFrame({"user": 1, "item": ids}).to_csv(index=False)
    assert read_text(text).item_ids.tolist() == ids


def test_whole_number_ids_that_became_floats_are_whole_again(read_text, histories):
    frame = pd.DataFrame({"user": [17850, np.nan], "item": [1, 2]})
    for log in (read_log(frame), read_text(frame.to_csv())):
        assert histories(log) == {"17850": ["1"]}
        assert log.dropped == {"no user or session": 1}


@pytest.mark.parametrize(
    ("item", "message"),
    [
        ("a\x1eb", "U\\+001E"),
        ("a\x1fb", "U\\+001F"),
        ("é" * 257, "at most 512 bytes"),
        ("2.10381E+18", "rounded"),
        (2103807459595387724.0, "rounded"),
    ],
)
def test_unusable_item_ids_are_refused(item, message):
    with pytest.raises(DataError, match=message):
        read_log(pd.DataFrame({"user": [1], "item": [item]}))


@pytest.mark.parametrize("nobody", ["", "NA", "null", "Guest", "-1"])
def test_rows_without_a_user_fall_back_to_their_session(read_text, histories, nobody):
    log = read_text(f"user,session,item\n1,9,A\n{nobody},1,B\n{nobody},2,C\n{nobody},,D\n1,8,E\n")
    assert histories(log) == {"1": ["A", "E"], "session:1": ["B"], "session:2": ["C"]}
    assert log.dropped == {"no user or session": 1}


def test_a_visit_joins_the_one_user_who_logs_in_during_it(read_text, histories):
    log = read_text("user,session,item\n,s,A\nann,s,B\n,t,C\nann,t,D\nbo,t,E\n,,F\nbo,,G\n")
    assert histories(log) == {"ann": ["A", "B", "D"], "session:t": ["C"], "bo": ["E", "G"]}


def test_a_user_named_like_a_session_stays_apart(read_text, histories):
    log = read_text("user,session,item\nsession:1,9,A\n,1,B\n")
    assert list(histories(log).values()) == [["A"], ["B"]]


@pytest.mark.parametrize(
    ("zeros", "others", "options", "is_a_user"),
    [
        (60, 12, {}, False),
        (4, 12, {}, True),
        (60, 2, {}, True),
        (60, 12, {"placeholder_ids": "NA"}, True),
        (4, 12, {"placeholder_ids": "0"}, False),
    ],
)
def test_zero_is_nobody_only_when_it_is_a_crowd(read_text, zeros, others, options, is_a_user):
    users = [0] * zeros + [*range(1, others + 1)] * 2
    log = read_text(pd.DataFrame({"user": users, "item": "A"}).to_csv(), **options)
    assert ("0" in log.sequence_ids) == is_a_user


def test_naming_only_the_session_column_makes_sessions_the_sequences(read_text, histories):
    log = read_text("user,session,item\n1,s,A\n1,t,B\n", session_column="session")
    assert histories(log) == {"s": ["A"], "t": ["B"]}


TYPED = "user,item,event,qty\n1,A,View,1\n1,B,cart,1\n1,C,remove_from_cart,1\n1,D,Purchase,1\n"


def test_orders_are_marked_and_returns_and_removals_dropped(read_text, histories):
    log = read_text(TYPED + "1,E,purchase,-2\n1,F,refund,1\n")
    assert histories(log) == {"1": ["A", "B", "D"]}
    assert log.is_order.tolist() == [False, False, True]
    assert (log.view_events, log.order_events) == (("cart", "view"), ("purchase",))
    assert log.dropped == {"return": 2, "cart removal": 1}


def test_named_event_types_overrule_the_usual_ones(read_text, histories):
    log = read_text(TYPED, view_events="view", order_events="CART")
    assert histories(log) == {"1": ["A", "B"]}
    assert log.is_order.tolist() == [False, True]
    assert log.dropped == {"cart removal": 1, "event type not in --view_events": 1}


def test_a_log_of_orders_alone_is_the_sequence(read_text):
    log = read_text("user,item,event\n1,A,buy\n1,B,buy\n")
    assert (log.is_order.any(), log.view_events, log.order_events) == (False, ("buy",), ())


def test_an_event_type_that_is_not_there_is_refused(read_text):
    with pytest.raises(DataError, match=r"'2', which is not in the log; choose from cart, purch"):
        read_text(TYPED, order_events=2)
    with pytest.raises(DataError, match="--event_column"):
        read_text("user,item\n1,A\n", view_events="click")


ROWS = st.tuples(
    st.sampled_from(["1", "2", "01", ""]),
    st.sampled_from(["1", "2", ""]),
    st.sampled_from(["A", "7", "007", "NA"]),
    st.integers(1_700_000_000, 1_700_000_004),
)


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(rows=st.lists(ROWS, max_size=25))
def test_any_log_reads_as_a_plain_stable_sort_does(histories, rows):
    rows = [("1", "1", "A", 1_700_000_002), *rows]
    expected = {}
    for user, session, item, _ in sorted(rows, key=lambda row: row[3]):
        logins = {row[0] for row in rows if row[0] and session and row[1] == session}
        user = user or (logins.pop() if len(logins) == 1 else "")
        if user or session:
            expected.setdefault(user or f"session:{session}", []).append(item)
    frame = pd.DataFrame(rows, columns=["user", "session", "item", "time"])
    log = read_log(frame, settings=ReadSettings(drop_repeats="none"))
    assert list(histories(log).items()) == list(expected.items())
    assert len(log) + sum(log.dropped.values()) == len(rows)
    assert (np.diff(log.sequence) >= 0).all()
