import numpy as np
import pytest

from tests.building import basket_log, log_of, untrained_model
from tfseqrec.baselines.baskets import basket_lists
from tfseqrec.data.cases import Batch, Cases
from tfseqrec.data.settings import SplitSettings
from tfseqrec.data.splits import Part, split_log
from tfseqrec.evaluation.baskets import Baskets, basket_gains, basket_results, has_baskets
from tfseqrec.workflow.baselines import Baselines
from tfseqrec.workflow.scoring import score
from tfseqrec.workflow.settings import FitSettings
from tfseqrec.workflow.testing import score_test


def every_basket(log, goal="view"):
    return Baskets.among(log, np.ones(len(log), bool), goal)


def test_metrics_match_those_worked_by_hand():
    # One basket of three items, offered first, third and never; and one of a single item, seventh.
    gains = basket_gains(np.array([1, 3, np.inf, 7]), np.array([0, 0, 0, 1]), k=20)
    assert gains["recall@1"] == pytest.approx([1 / 3, 0])
    assert gains["recall@10"] == pytest.approx([2 / 3, 1])
    assert gains["hit_rate@5"].tolist() == [1, 0]
    assert gains["ndcg@1"].tolist() == [1, 0]
    assert gains["ndcg@10"] == pytest.approx([1.5 / (1 + 0.63093 + 0.5), 1 / 3], abs=1e-5)


@pytest.mark.parametrize(
    ("sequences", "expected"),
    [
        (["abc de f", "ab cd"], True),
        (["a b c de f g", "a b c"], False),  # Clicks with a tie.
        (["abc"] * 20 + ["ab cd"], False),  # Sessions with dates, one of which spans midnight.
    ],
)
def test_only_logs_of_baskets_count(sequences, expected):
    assert has_baskets(basket_log(*sequences), "view") == expected
    assert not has_baskets(log_of(sequences), "view")


def test_a_history_is_strictly_older_and_a_repeated_item_counts_once():
    baskets = every_basket(log := basket_log("ab cdc e", "ef"))
    (batch,) = baskets.cases.batches(log.item_ids, 10)
    histories = ["".join(log.item_ids[row[row >= 0]]) for row in batch.views]
    assert sorted(histories) == ["ba", "cdcba"]
    basket, item = baskets.contents()
    assert (basket.tolist(), "".join(log.item_ids[item])) == ([0, 0, 1], "cde")


def test_with_the_purchase_goal_a_basket_is_the_orders_of_one_time():
    log = basket_log("a b c xBC d e")
    assert every_basket(log) is None
    baskets = every_basket(log, "purchase")
    assert baskets.cases.at.tolist() == [3]
    assert "".join(log.item_ids[baskets.contents()[1]]) == "bc"


def test_baskets_that_training_has_seen_a_part_of_are_not_scored():
    split = split_log(basket_log("ab cd", "ab ef", "ab c"), SplitSettings("last_item"))
    assert Baskets.among(split.log, split.part == Part.TEST, "view") is None


def test_baseline_lists():
    batch = Batch(np.arange(1), np.array([[4, 5, 6, 5, -1]]), np.zeros((1, 0), int), np.zeros(1))
    lists = basket_lists(batch, np.array([5, 0, 1]), exclude_seen=False, k=4)
    assert {name: rows[0].tolist() for name, rows in lists.items()} == {
        "popularity": [5, 0, 1, -1],
        "repeat_last": [4, 5, 6, -1],
        "own_frequent": [5, 4, 6, 0],
    }
    assert basket_lists(batch, np.array([5, 0, 1]), True, 2)["popularity"].tolist() == [[0, 1]]


@pytest.mark.parametrize("gap", ["1h", "1D"])
def test_results_average_over_baskets(gap):
    baskets = every_basket(basket_log("ab ac", "cd abce", gap=gap))
    lists = {"final": np.pad([[2, 0], [3, 4]], [(0, 0), (0, 18)], constant_values=-1)}
    results = basket_results(baskets, lists, np.array([1]), exclude_seen=False)
    assert (results["mean_size"], results["whole_days"]) == (3, gap == "1D")
    assert results["final"]["recall@20"] == (1 + 1 / 4) / 2
    assert results["baselines"]["own_frequent"]["recall@20"] == (1 / 2 + 2 / 4) / 2


def test_a_run_reports_the_baskets_that_its_model_answers():
    rng = np.random.default_rng(0)
    letters = [chr(0x4E00 + n) for n in range(60)]
    log = basket_log(*(" ".join(map("".join, rng.choice(letters, (8, 3)))) for _ in range(8)))
    split = split_log(log, SplitSettings(test_share=0.125))
    model = untrained_model(split.through(Part.VALIDATION), seen="allow")
    cases = Cases.among(log, split.part == Part.TEST, "view")
    baselines = Baselines(FitSettings.of({}), split, cases)
    baskets = Baskets.among(log, split.part == Part.TEST, "view")
    tested = score_test(model._stage, model._scorer, cases, baselines, baskets)["next_basket"]
    assert tested["baskets"] == 8 and tested["final"]["recall@20"] > 0
    assert tested["final"] == score(model, log, split="last_item")["next_basket"]["final"]
