import functools
import json

import numpy as np
import pandas as pd
import pytest

import tfseqrec
from tests.building import basket_log, log_of, typed_log
from tfseqrec import evaluate
from tfseqrec.data.cases import Cases
from tfseqrec.errors import DataError, SettingsError
from tfseqrec.evaluation.report import scores_as_text
from tfseqrec.servable.calls import Caller, Recommendations
from tfseqrec.workflow import models
from tfseqrec.workflow.scoring import score, served_lists, served_ranks


class Alphabet(Caller):
    """Offers the two letters after the last one, with an item that no log has between them."""

    def __init__(self, **settings):
        self.description, self.asked = {"settings": settings}, []

    def predict(self, signature, inputs):
        raise NotImplementedError

    def recommend(self, history, orders=None, k=20):
        if not history:
            return Recommendations(["c", "a"], [], "popular")
        self.asked += zip(history, orders or [None] * len(history), strict=True)
        after = [[chr(ord(row[-1]) + 1), "?", chr(ord(row[-1]) + 2)] for row in history]
        return [Recommendations(items[:k], [], "model") for items in after]


def every_case(log):
    return Cases.among(log, np.ones(len(log), bool), "view")


def test_ranks_are_places_in_the_answers_by_raw_id():
    cases = every_case(log_of(["abd", "ca"]))
    assert served_ranks(Alphabet(), cases).tolist() == [1, 3, np.inf]
    assert served_ranks(Alphabet(), cases, k=2).tolist() == [1, np.inf, np.inf]
    assert served_ranks(Alphabet(), cases.take(np.arange(0))).shape == (0,)


def test_scores_match_those_worked_by_hand():
    log = log_of(["abd", "ca", "cc"])
    scores = score(Alphabet(), log)
    assert (scores["cases"], scores["final"]["hit_rate@20"]) == (4, 0.5)
    assert scores["final"]["mrr@20"] == pytest.approx((1 + 1 / 3) / 4)
    assert scores["baselines"]["popularity"]["mrr@20"] == (1 / 2 + 1) / 4
    assert scores["baselines"]["repeat_last"]["mrr@20"] == 1 / 4
    assert scores["lead"]["over"] == "popularity"
    assert scores["lead"]["mean"] == pytest.approx(1 / 3 - 3 / 8)
    assert score(Alphabet(seen="exclude"), log)["baselines"]["popularity"]["mrr@20"] == 1 / 4
    assert score(Alphabet(), log, split="last_item")["final"]["mrr@20"] == pytest.approx(1 / 9)


def test_test_events_continue_the_histories():
    model = Alphabet()
    assert score(model, log_of(["ab", "xy"]), log_of(["c"]))["final"]["hit_rate@1"] == 1
    assert model.asked == [(["a", "b"], None)]


def test_the_goal_of_the_model_picks_the_cases():
    model = Alphabet(goal="purchase")
    assert score(model, typed_log("aBcE"))["final"]["mrr@20"] == pytest.approx((1 + 1 / 3) / 2)
    assert sorted(model.asked) == [(["a"], []), (["a", "c"], ["b"])]


def test_a_log_of_baskets_is_also_scored_on_those():
    log, model = basket_log("ab cdx e", "xy zq"), Alphabet()
    scores = score(model, log, split="last_item")
    assert scores["next_basket"]["final"]["recall@20"] == (0 + 1 / 2) / 2
    assert sorted(history for history, _ in model.asked[2:]) == [list("abcdx"), list("xy")]
    assert "Next basket (events that share a time): 2 baskets" in scores_as_text(scores)
    assert score(model, log)["next_basket"]["final"]["recall@20"] == pytest.approx(7 / 18)


def test_cases_that_the_model_may_have_been_trained_on_are_counted():
    log, model = basket_log("a b c d"), Alphabet()
    assert score(model, log)["not_newer_than_model"] is None
    model.description["trained_on"] = {"timed": True, "last": log.clock[2]}
    assert score(model, log)["not_newer_than_model"] == 2


@pytest.mark.parametrize(
    ("logs", "settings", "error", "message"),
    [
        ([["a", "b"]], {}, DataError, "No view to score follows a view"),
        ([["ab"], ["c"]], {"split": "last_item"}, SettingsError, "contradicts --test_events"),
        ([["ab"]], {"cases": 5}, SettingsError, "no setting 'cases'"),
    ],
)
def test_bad_input_names_cause_and_remedy(logs, settings, error, message):
    with pytest.raises(error, match=message):
        score(Alphabet(), *map(log_of, logs), **settings)


@pytest.fixture(scope="module")
def events(shop_files):
    return pd.read_csv(shop_files[0], dtype=str, nrows=600).drop_duplicates("timestamp").dropna()


def test_lists_do_not_depend_on_other_users_or_on_row_order(shop_model, events):
    def lists(frame):
        cases = every_case(log := tfseqrec.load(frame, like=shop_model))
        keys = zip(log.sequence_ids[cases.sequence], log.position[cases.at], strict=True)
        names = np.append(log.item_ids, "")[served_lists(shop_model, cases)]
        return dict(zip(keys, np.where(np.isin(names, fewer["item_id"]), names, ""), strict=True))

    gone = events["user_id"].value_counts().index[0]
    fewer = events[events["user_id"] != gone].sample(frac=1, random_state=0)
    before, after = lists(events), lists(fewer)
    assert 0 < len(after) < len(before)
    assert all((before[key] == row).all() for key, row in after.items())


def test_the_command_samples_and_agrees_with_the_model_on_shuffled_rows(
    shop_model, exact_export, events, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr(models, "Export", functools.cache(models.Export))  # Opening takes seconds.
    events.sample(frac=1, random_state=0).to_csv(tmp_path / "log.csv", index=False)
    flags = {"export_dir": str(exact_export), "events": str(tmp_path / "log.csv"), "max_cases": 99}
    evaluate.main(flags | {"json": True})
    printed = json.loads(capsys.readouterr().out)
    expected = tfseqrec.score(shop_model, tfseqrec.load(events, like=shop_model), max_cases=99)
    assert printed["cases"] == 99 < printed["sampled_from"]
    assert printed["final"] == pytest.approx(expected["final"])
    low, high = printed["intervals"]["final"]["mrr@20"]
    evaluate.main(flags)
    table = capsys.readouterr().out
    assert f"{expected['final']['mrr@20']:.4f} ({low:.4f}-{high:.4f})" in table
    assert "99 of the cases are no newer than the model's training events" in table
