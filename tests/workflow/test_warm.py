import dataclasses
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import tfseqrec
from tests.building import log_of
from tfseqrec.data.terms import with_terms
from tfseqrec.errors import DataError, RunError, SettingsError
from tfseqrec.retrieval.optimizers import Trapezoid
from tfseqrec.workflow.api import planned
from tfseqrec.workflow.lessons import lesson_from
from tfseqrec.workflow.ranking import RankerVerdict
from tfseqrec.workflow.settings import FitSettings
from tfseqrec.workflow.warm import WarmStart, inherited


def branded(**brands):
    return pd.DataFrame({"item_id": list(brands), "brand": list(brands.values())})


def test_before_the_first_step_old_items_keep_their_vectors_though_terms_have_grown():
    old, settings = log_of(["abc", "cab"], branded(a="x", b="x", c="y")), FitSettings.of({})
    settings = dataclasses.replace(settings, tower=lesson_from(old, settings).filled_in())
    lesson = lesson_from(old, settings)
    before = lesson.stage(lesson.new_tower())
    grown = log_of(["dcb", "abc"], branded(a="x", b="x", c="y", d="y"))
    words = before.learnt().words_with(with_terms(grown)[1])
    after = lesson_from(grown, settings, words).new_tower(before.learnt())
    assert [word for word in after.words if "brand" in word] == ["brand=x", "brand=y"]
    np.testing.assert_allclose(after.item_vectors()[:0:-1], before.tower.item_vectors(), atol=1e-6)


@pytest.fixture(scope="module")
def next_day(shop_files, shop_log):
    """The shop's log without its oldest tenth, and with 300 visits from i1 to a new item."""
    events = pd.read_csv(shop_files[0], dtype=str)
    times = pd.to_datetime(events["timestamp"])
    visits = events[events["event_type"] == "view"].iloc[[0] * 600].reset_index(drop=True)
    for column in {"user_id", "session_id"} & set(visits):
        visits[column] = "new" + (visits.index // 2).astype(str)
    visits["item_id"] = ["i1", "fresh"] * 300
    visits["timestamp"] = times.max() + pd.to_timedelta(visits.index + 1, "min")
    kept = events.assign(timestamp=times)[times > times.quantile(0.1)]
    return tfseqrec.load(pd.concat([kept, visits]), shop_files[1])


def test_a_warm_start_learns_the_new_item_keeps_the_ranker_and_tests_on_new_events(
    shop_model, shop_run, shop_histories, next_day
):
    model = tfseqrec.fit(next_day, warm_start=shop_run / "run", dilations=[1, 2], quiet=True)
    assert "fresh" in model.recommend(["i1"], k=3).item_ids
    metrics = model.metrics
    assert metrics["warm_start"] == {
        "run_id": shop_model.metrics["run_id"],
        "new_events": 600,
        "in_a_row": 1,
    }
    assert (metrics["data"]["test"]["events"], metrics["test"]["cases"]) == (60, 30)
    assert [tower["continued"] for tower in metrics["towers"].values()] == [True, True]
    np.testing.assert_equal(
        *([w.numpy() for w in m.ranker.trainable_weights] for m in (model, shop_model))
    )
    known = ["i1", "i2", "i3"]
    assert np.sum(model.embed_items(known) * shop_model.embed_items(known), 1).min() > 0.6


def test_what_cannot_be_continued_is_refused(shop_model, shop_run, shop_log, next_day):
    def refused(error, message, log, test=None, warm_start=shop_run / "run", **settings):
        with pytest.raises(error, match=message):
            tfseqrec.fit(log, test, warm_start=warm_start, **settings)

    is_new = next_day.clock > shop_log.clock.max()
    refused(RunError, "There is no run", next_day, warm_start=shop_run / "nowhere")
    refused(SettingsError, "--encoder=gru contradicts .* --encoder=conv", next_day, encoder="gru")
    refused(DataError, "No event is new", shop_log, content=True)
    refused(DataError, "knows only 0 of these 600", next_day.where(is_new))
    refused(DataError, "none can be tested", next_day.where(~is_new | (next_day.position == 0)))
    refused(DataError, "differs in its item attributes", dataclasses.replace(next_day, items=None))
    refused(DataError, "differs in its time column", dataclasses.replace(next_day, timed=False))
    parts = shop_log.where(shop_log.age > 0.1), shop_log.where(shop_log.age <= 0.1)
    refused(DataError, "was trained on --test_events", *parts)
    cut = np.sort(shop_log.clock)[-100]
    parts = next_day.where(next_day.clock < cut), next_day.where(next_day.clock >= cut)
    refused(DataError, r"was trained on --test_events \(100 of 700\)", *parts)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, ("auto", 0.9)),
        ({"index": "scann"}, ("scann", 0.9)),
        ({"index": "exact"}, ("exact", 0.985)),
    ],
)
def test_the_index_flags_default_to_the_earlier_runs(given, expected):
    run = SimpleNamespace(settings=FitSettings.of({"index_recall": 0.9}))
    assert dataclasses.astuple(FitSettings.of(inherited(run, given)).index) == expected


def test_past_its_budget_a_run_makes_one_pass_and_its_later_towers_continue():
    walks = (np.arange(600)[:, None] * 7 + np.arange(5)) % 40
    items = pd.DataFrame({"item_id": range(40), "brand": [f"b{i // 2}" for i in range(40)]})
    cheap = {"encoder": "pool", "ranker": "none", "cluster_by": "brand", "quiet": True}
    metrics = tfseqrec.fit(log_of(walks, items), event_budget=1000, **cheap).metrics
    first, *later = metrics["towers"].values()
    assert first == {"continued": False, "epochs": 1, "events": 1836}
    assert [(own["continued"], own["events"] < 1836) for own in later] == [(True, True)] * 2
    assert metrics["test"]["final"]["hit_rate@10"] > 0.6


def test_a_few_last_items_are_learnt_in_one_gentle_pass_over_everything(monkeypatch):
    peaks, begin = [], Trapezoid.__init__
    monkeypatch.setattr(Trapezoid, "__init__", lambda *a: peaks.append(a[1]) or begin(*a))
    log = log_of((np.arange(10)[:, None] * 7 + np.arange(201)) % 40)
    cheap = {"encoder": "pool", "ranker": "none", "learning_rate": 0.01, "quiet": True}
    towers = tfseqrec.fit(log, split="last_item", event_budget=20_000, **cheap).metrics["towers"]
    # A sequence has 200 steps, and the last is for the test.
    assert [(own["epochs"], own["events"]) for own in towers.values()][1:] == [(1, 1990), (1, 2000)]
    assert peaks == pytest.approx([0.01, 0.003, 0.003])


def test_a_forgotten_items_file_is_refused_without_a_ranker_too():
    old = log_of(["abc"], branded(a="x", b="x"))
    run = SimpleNamespace(log=old, learnt=None, verdict=RankerVerdict.left_out(""), folder="run")
    settings, cut = planned(log_of(["abc", "cab"]), None, {})
    with pytest.raises(DataError, match="differs in its items file"):
        WarmStart(run, cut, settings, test_is_given=False)


def warm_start(old, events, test):
    run = SimpleNamespace(log=old, learnt=None, verdict=RankerVerdict.left_out(""), folder="run")
    run.metrics = {}
    settings, cut = planned(events, test, {})
    return WarmStart(run, cut, settings, test_is_given=True)


def test_with_dates_alone_test_events_that_were_trained_on_are_told_by_their_number():
    def sessions(*numbers):
        rows = [(session, item, "2024-05-01") for session in numbers for item in "ab"]
        return tfseqrec.load(pd.DataFrame(rows, columns=["session_id", "item_id", "date"]))

    old = sessions(1, 2, 3)
    with pytest.raises(DataError, match=r"was trained on --test_events \(2 of 2\)"):
        warm_start(old, sessions(1, 2), sessions(3))
    # The check of the test events comes before this one.
    with pytest.raises(DataError, match="No event is new"):
        warm_start(old, sessions(1, 2, 3), sessions(4))


def test_without_times_a_repeat_of_what_left_the_window_is_no_leak():
    old = log_of(["zabcd"])
    assert warm_start(old, log_of(["bcde"]), log_of(["afg"])).report["new_events"] == 1
    with pytest.raises(DataError, match=r"was trained on --test_events \(1 of 3\)"):
        warm_start(old, log_of(["zabce"]), log_of(["dfg"]))
