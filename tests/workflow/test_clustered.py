"""Training on clusters and answering with items, on stock that is rarely seen twice."""

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import tfseqrec
from tests.building import all_scores, only_signatures
from tfseqrec.data.packing import Steps
from tfseqrec.errors import SettingsError
from tfseqrec.retrieval.retriever import Retriever
from tfseqrec.retrieval.settings import TowerSettings
from tfseqrec.retrieval.tower import Tower
from tfseqrec.servable.clusters import ClusterRetriever, return_chance, shares_in_clusters

KINDS, EACH = 30, 20


@pytest.fixture(scope="module")
def log():
    """Item "k-n" is of kind k. A session goes from kind to kind, and never meets item 19."""
    rng = np.random.default_rng(0)
    rows = [
        (session, f"{(start + step) % KINDS}-{rng.integers(EACH - 1)}")
        for session, start in enumerate(rng.integers(KINDS, size=600))
        for step in range(4)
    ]
    items = [(f"{kind}-{n}", f"k{kind}") for kind in range(KINDS) for n in range(EACH)]
    return tfseqrec.load(
        pd.DataFrame(rows, columns=["session_id", "item_id"]),
        pd.DataFrame(items, columns=["item_id", "kind"]),
    )


@pytest.fixture(scope="module")
def model(log):
    ranker = {"force_ranker": True, "ranker_epochs": 1, "ranker_inputs": ("tower", "popularity")}
    test = pd.DataFrame({"session_id": "new", "item_id": ["3-19", "4-19", "5-0", "6-1"]})
    settings = {"cluster_by": "kind", "epochs": 6, "dimensions": 16, "dilations": (1,), **ranker}
    return tfseqrec.fit(log, tfseqrec.load(test), quiet=True, **settings)


@only_signatures("recommend_packed", "similar_packed")
def test_the_export_answers_with_the_items_of_the_next_cluster(model, tmp_path):
    assert model.tower.items.own.table.shape[0] == model.metrics["index"]["clusters"] == KINDS
    assert model.ranker is not None
    export = tfseqrec.Export(model.export(tmp_path))
    # Neither 7-19 nor 8-19 has an event.
    answer = export.recommend(["7-19"], k=3 * EACH)
    assert answer.source == "model"
    assert {item.partition("-")[0] for item in answer.item_ids[:10]} == {"8"}
    assert "8-19" in answer.item_ids
    assert export.recommend(["7-19", "8-0"], k=600, seen="exclude").item_ids.count("8-0") == 0
    assert set(export.similar("7-0", k=EACH - 1).item_ids) == {f"7-{n}" for n in range(1, EACH)}


def test_items_without_events_are_hits_in_evaluation(model):
    test = model.metrics["test"]
    assert (test["cases"], test["unknown_targets"], test["seen"]) == (3, 0, "exclude")
    assert test["retrieval"]["hit_rate@100"] == test["final"]["hit_rate@100"] == 1


def test_shares_follow_popularity_and_never_tie():
    of_item, popularity = np.array([0, 1, 0, 0, 1]), np.array([1.0, 3, 1, 8, 1])
    shares = shares_in_clusters(of_item, popularity)
    np.testing.assert_allclose(shares, [0.1, 0.75, 0.1, 0.8, 0.25], atol=0.003)
    assert shares[2] > shares[0]


@pytest.mark.parametrize("chance", [0.0, 0.4])
def test_the_chance_of_a_return_is_recovered(chance):
    rng = np.random.default_rng(0)
    items, others = rng.integers(5, size=(2, 20_000))
    targets = np.where(rng.random(len(items)) < chance, items, others)
    steps = Steps(items, targets, np.ones(len(items), int))
    found = return_chance(steps, np.zeros(5, int), np.full(5, 0.2))
    assert found == pytest.approx(chance, abs=0.015)


def test_the_items_of_a_cluster_divide_its_probability():
    of_item, popularity = np.arange(12, dtype=np.int32) % 3, np.arange(1.0, 13)
    steps = Steps(np.array([0, 0, 1, 1]), np.array([0, 0, 1, 4]), np.ones(4, int))
    tower = Tower(np.ones(3), TowerSettings(dimensions=8, seen="allow").filled_in(steps))
    retriever = ClusterRetriever(tower, popularity, of_item, steps)
    views = np.array([[0, 4, 3, 0], [5, -1, -1, -1]], np.int32)
    scores = all_scores(retriever, views)

    clusters = np.where(views < 0, -1, of_item[views])
    expected = all_scores(Retriever(tower, np.ones(3)), clusters)
    summed = np.log(np.exp(scores).reshape(2, 4, 3).sum(1))
    np.testing.assert_allclose(summed, expected, atol=1e-4)
    # Item 0 is the least popular of its cluster, but was just viewed.
    assert scores[0, 0] > scores[0, 9] and scores[1, 0] < scores[1, 9]
    every = tf.tile(tf.range(12)[None], [2, 1])
    np.testing.assert_allclose(retriever.scores(retriever.taste(views), every), scores, atol=1e-4)


@pytest.mark.parametrize("settings", [{"index": "scann"}, {"index_recall": 0.9}])
def test_an_approximate_index_is_refused(log, settings):
    with pytest.raises(SettingsError, match="exact search of its own"):
        tfseqrec.fit(log, cluster_by="kind", **settings)
