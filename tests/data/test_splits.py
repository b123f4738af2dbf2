import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tfseqrec
from tests.building import log_of, typed_log
from tfseqrec.data.settings import SplitSettings
from tfseqrec.data.splits import Part, split_log
from tfseqrec.errors import DataError, SettingsError


def timed_log(rows):
    frame = pd.DataFrame(rows, columns=["user_id", "item_id", "timestamp"])
    return tfseqrec.load(frame.assign(timestamp=frame["timestamp"] + 1_700_000_000))


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.tuples(*[st.sampled_from("abcd")] * 2, st.integers(0, 12)), min_size=1))
def test_a_time_split_puts_each_part_strictly_after_the_one_before(rows):
    split = split_log(timed_log(rows), SplitSettings(test_share=0.3, validation_share=0.3))
    for part in (Part.TRAINING, Part.VALIDATION):
        earlier, later = split.log.clock[split.part <= part], split.log.clock[split.part > part]
        assert not len(later) or earlier.max() < later.min()


def test_a_time_split_has_the_shares_asked_for():
    split = split_log(log_of([range(10)] * 100), SplitSettings())
    assert np.bincount(split.part).tolist() == [765, 135, 100]


def test_last_item_holds_out_two_events_and_never_a_first_one():
    split = split_log(log_of(["abcd", "ab", "a"]), SplitSettings(split="last_item"))
    assert split.part.tolist() == [0, 0, 1, 2, 0, 2, 0]


def test_last_item_validates_on_a_tenth_of_a_long_sequence_up_to_ten_events():
    log = log_of([range(length) for length in (21, 22, 45, 500)])
    part = split_log(log, SplitSettings(split="last_item")).part
    assert np.bincount(log.sequence, part == Part.VALIDATION).tolist() == [1, 2, 4, 10]
    assert np.bincount(log.sequence, part == Part.TEST).tolist() == [1, 1, 1, 1]
    assert (np.diff(part)[log.position[1:] > 0] >= 0).all()


def test_last_item_with_the_purchase_goal_cuts_at_orders():
    split = split_log(typed_log("aAbBcCd"), SplitSettings(split="last_item", goal="purchase"))
    assert split.part.tolist() == [0, 0, 0, 1, 1, 2, 2]


def test_the_purchase_goal_needs_orders():
    with pytest.raises(DataError, match=r"no event is an order.*--order_events"):
        split_log(log_of(["ab"]), SplitSettings(goal="purchase"))


def test_given_test_events_continue_their_sequence_and_leave_no_trace_in_training():
    split = split_log(log_of(["ab", "cd"]), SplitSettings(), log_of(["xa"]))
    assert "".join(split.log.item_ids[split.log.item]) == "abxacd"
    assert (split.part == Part.TEST).tolist() == [False, False, True, True, False, False]
    assert split.through(Part.VALIDATION).item_ids.tolist() == list("abcd")


def test_given_test_events_cannot_precede_training_events_of_their_user():
    with pytest.raises(DataError, match="'u' from before its last event"):
        split_log(
            timed_log([("u", "a", 1), ("u", "b", 9)]), SplitSettings(), timed_log([("u", "c", 5)])
        )


def test_the_summary_hash_tells_which_part_changed():
    one, other = (
        split_log(log_of([items]), SplitSettings(split="last_item")).summary()
        for items in ("abcd", "abcx")
    )
    assert [one[part] == other[part] for part in one] == [True, True, False]


@pytest.mark.parametrize("last", [1, 3])
def test_test_events_that_were_left_in_the_log_are_refused(last):
    sessions = [[n, n + 1, n + 2] for n in range(12)]
    with pytest.raises(DataError, match="tested on what it was trained on"):
        split_log(log_of(sessions), SplitSettings(), log_of([s[-last:] for s in sessions]))


def test_whole_histories_in_the_test_file_are_refused_but_a_few_repeats_are_not():
    sessions = [[n, n + 1, n + 2] for n in range(12)]
    with pytest.raises(DataError, match="tested on what it was trained on"):
        split_log(log_of(sessions), SplitSettings(), log_of([[*own, 99] for own in sessions]))
    split = split_log(log_of(sessions), SplitSettings(), log_of([own[:2] for own in sessions]))
    assert np.sum(split.part == Part.TEST) == 24


def test_a_day_that_is_in_both_files_is_refused_but_one_that_they_share_out_is_not():
    def days(**items):
        dates = {"first": "2024-03-01", "second": "2024-03-02", "third": "2024-03-03"}
        rows = [(u, i, dates[day]) for u in range(12) for day in items for i in items[day]]
        return tfseqrec.load(pd.DataFrame(rows, columns=["user_id", "item_id", "date"]))

    log = days(first="ab", second="cd")
    with pytest.raises(DataError, match="tested on what it was trained on"):
        split_log(log, SplitSettings(), days(second="cd", third="ef"))
    split = split_log(log, SplitSettings(), days(second="ce", third="cd"))
    assert np.sum(split.part == Part.TEST) == 48


def test_a_test_file_of_orders_alone_is_read_like_the_training_log():
    log = typed_log("abA", "cd")
    orders = pd.DataFrame({"user_id": ["u1"], "item_id": ["d"], "event_type": ["purchase"]})
    split = split_log(log, SplitSettings(goal="purchase"), tfseqrec.load(orders, like=log))
    assert split.log.is_order[split.part == Part.TEST].tolist() == [True]
    with pytest.raises(DataError, match="'purchase' events are views in one log"):
        split_log(log, SplitSettings(), tfseqrec.load(orders))


def test_a_share_contradicts_the_last_item_split():
    with pytest.raises(SettingsError, match="--test_share contradicts"):
        SplitSettings(split="last_item", test_share=0.3)


def test_the_fingerprint_tells_other_orders_and_attributes_apart():
    brands = [pd.DataFrame({"item_id": list("ab"), "brand": list(names)}) for names in ("xy", "xx")]
    logs = [typed_log("abab"), typed_log("abAb"), *(log_of(["abab"], items) for items in brands)]
    prints = [str(split_log(log, SplitSettings()).fingerprint()) for log in [*logs, logs[-1]]]
    assert len(set(prints)) == 4


def test_a_last_day_that_exceeds_the_share_is_still_held_out(read_text):
    days = [1, 1, 1, 2, 2, 2, 3, 3, 3]
    log = read_text("user,item,date\n" + "".join(f"u,A,2024-01-0{day}\n" for day in days))
    assert split_log(log, SplitSettings()).part.tolist() == [day - 1 for day in days]
