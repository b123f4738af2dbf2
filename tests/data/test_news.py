import numpy as np
import pandas as pd

import tfseqrec
from tests.building import log_of
from tfseqrec.data.news import after_the_last, found_in
from tfseqrec.data.packing import Steps
from tfseqrec.data.replay import Replay, new_steps
from tfseqrec.data.settings import SplitSettings
from tfseqrec.data.splits import tested_among as cut_among


def dated(*rows):
    cells = [(user, item, f"2026-03-{day}") for user, item, day in map(str.split, rows)]
    return tfseqrec.load(pd.DataFrame(cells, columns=["user_id", "item_id", "timestamp"]))


def new_items(log, earlier):
    return "".join(log.item_ids[log.item[after_the_last(log, found_in(log, earlier))]])


def test_new_events_are_found_in_a_sliding_window_and_despite_a_stray_date():
    earlier = dated("u a 11", "u b 12", "v c 13", "w z 30")
    assert new_items(dated("u b 12", "u d 13", "v c 13", "v a 14", "x e 12"), earlier) == "dea"


def test_without_times_a_sequence_is_new_from_where_it_has_grown():
    earlier = log_of(["abc", "de", "fg"])
    assert new_items(log_of(["abca", "e", "fg", "ab"]), earlier) == "aab"


def test_new_events_of_one_day_still_have_a_test_cut():
    log = dated("u a 11", "u b 12", "v a 12", "v b 12", "w a 12")
    is_test = cut_among(log, log.clock == log.clock.max(), SplitSettings(test_share=0.25))
    assert is_test.tolist() == [False] * 4 + [True]


def test_a_replay_has_each_new_step_with_its_history_and_a_changing_sample_of_the_rest():
    log = log_of([range(10), *np.arange(10, 100).reshape(-1, 3)])
    is_new = np.isin(log.item, [8, 9])
    replay = Replay(Steps.of(log), new_steps(log, is_new, "view"), context=3, old_per_new=2.5)
    samples = []
    for seed in range(2):
        (batch,) = replay.epoch(16, np.random.default_rng(seed))
        places = dict(zip(batch["targets"], batch["position"], strict=True))
        assert [places[target] for target in range(5, 10)] == [0, 1, 2, 3, 4]
        samples.append(places.keys() - {-1})
    assert len(samples[0]) == len(samples[1]) == len(replay) == 10
    assert samples[0] != samples[1]


def test_a_budget_shrinks_history_and_sample_but_keeps_every_new_step():
    numbers = np.arange(10_000, dtype=np.int32)
    steps, is_new = Steps(numbers, numbers, np.full(100, 100)), numbers % 100 >= 90
    assert len(Replay(steps, is_new, 80, 0.5)) == 9500
    replay = Replay(steps, is_new, 80, 0.5, most=4200)
    (batch,) = replay.epoch(5000, np.random.default_rng(0))
    targets = batch["targets"][batch["targets"] >= 0]
    assert len(targets) == len(replay) == 1000 + 1600 + 500
    assert set(numbers[numbers % 100 >= 74]) < set(targets)
