import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.building import log_of, typed_log
from tfseqrec.data.cases import Cases
from tfseqrec.data.packing import Steps


def pairs(log, steps):
    return [
        a + b for a, b in zip(log.item_ids[steps.items], log.item_ids[steps.targets], strict=True)
    ]


def test_steps_skip_orders_and_never_cross_sequences():
    log = typed_log("abBc", "d", "ef")
    assert pairs(log, Steps.of(log)) == ["ab", "bc", "ef"]


def test_with_the_purchase_goal_views_before_an_order_learn_that_order():
    log = typed_log("abXcd", "eY")
    assert pairs(log, Steps.of(log, "purchase")) == ["ax", "bx", "cd", "ey"]


def test_repeat_rate_counts_only_earlier_views_of_the_same_sequence():
    assert Steps.of(log_of(["abab", "cac"])).repeat_rate() == 3 / 5


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.integers(2, 30), min_size=1, max_size=12), st.integers(1, 40))
def test_an_epoch_has_every_step_once_with_its_own_past(lengths, size):
    log = log_of(np.split(np.arange(sum(lengths)), np.cumsum(lengths)[:-1]))
    steps, seen = Steps.of(log), []
    for batch in steps.epoch(size, np.random.default_rng(0)):
        real = np.flatnonzero(batch["targets"] >= 0)
        items, position = batch["items"], batch["position"][real]
        assert (batch["targets"][real] == items[real] + 1).all()
        assert (position == np.minimum(log.position[items[real]], real)).all()
        assert (items[real - position] == items[real] - position).all()
        seen += items[real].tolist()
    assert sorted(seen) == steps.items.tolist()


def test_a_case_sees_only_earlier_known_items_newest_first():
    log = typed_log("abAzcC", "ba")
    cases = Cases.among(log, np.ones(len(log), bool), "view")
    (batch,) = cases.batches(np.array(list("abc"), object), 10)
    rows = np.argsort(batch.cases)
    assert batch.views[rows].tolist() == [[0, -1], [1, 0], [1, 0], [1, -1]]
    assert batch.orders[rows].tolist() == [[-1], [0], [0], [-1]]
    assert batch.targets[rows].tolist() == [1, -1, 2, 0]
