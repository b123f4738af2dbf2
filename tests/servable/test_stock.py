"""Unavailable items, on untrained towers in a market where nine items of ten are sold."""

import dataclasses

import numpy as np
import pandas as pd
import pytest

import tfseqrec
from tests.building import log_of, padded, random_tower, texts, untrained_model
from tfseqrec.baselines.simple import item_counts
from tfseqrec.data.packing import Steps
from tfseqrec.errors import DataError
from tfseqrec.retrieval.settings import TowerSettings
from tfseqrec.retrieval.tower import Tower
from tfseqrec.servable.clusters import ClusterIndex, ClusterRetriever
from tfseqrec.servable.index import StockIndex
from tfseqrec.servable.settings import IndexSettings
from tfseqrec.servable.stock import Stock
from tfseqrec.workflow.stage import Stage

IDS = np.array([f"i{number}" for number in range(600)], object)
LEFT = IDS[::10]
ITEMS = pd.DataFrame({"item_id": [*IDS, "sold unseen", "unseen"], "sold": "yes"})
ITEMS.loc[ITEMS["item_id"].isin([*LEFT, "unseen"]), "sold"] = "no"
SOLD = ["i1", "i2", "i3"]


@pytest.fixture(scope="module")
def log():
    return log_of([*IDS.reshape(-1, 10), *[SOLD] * 30], ITEMS)


@pytest.fixture(scope="module")
def model(log):
    return untrained_model(log, seen="allow", dimensions=8, dilations=(1,))


def test_a_sold_history_gets_the_best_of_what_is_left(model):
    best = LEFT[np.argsort(-model.embed_items(LEFT) @ model.embed(SOLD))].tolist()
    answer = model.recommend(SOLD, k=100)
    assert (answer.item_ids, answer.source) == (best, "model")
    assert model.recommend(SOLD, allow=["i1", "i10"]).item_ids == ["i10"]
    assert model.recommend(SOLD, deny=best[:-1]).item_ids == best[-1:]
    assert set(model.recommend([], k=100).item_ids) == set(LEFT)
    served = model.with_index("scann").predict("serving_default", {"history": padded([SOLD, []])})
    known, cold = texts(served["item_ids"])
    assert known == best[:20]
    assert len(set(cold) & set(LEFT)) == 20


def test_similar_and_rank_leave_out_what_is_sold(model):
    similar = model.similar("i1", k=100)
    assert (set(similar.item_ids), similar.source) == (set(LEFT), "model")
    ranked = model.rank(SOLD, ["sold unseen", "unseen", "i1", "i10", "unlisted"])
    assert ranked.item_ids == ["i10", "unseen", "unlisted"]


def test_held_out_events_are_searched_among_every_item(log):
    stage = Stage(log, random_tower(log, dimensions=8))
    assert stage.index(IndexSettings(), for_export=False).stock is None
    assert stage.index(IndexSettings(), for_export=True).stock.count == len(LEFT)


def test_clusters_search_only_the_stock(log):
    of_item, available = np.arange(600, dtype=np.int32) % 7, np.isin(log.item_ids, LEFT)
    settings = TowerSettings(dimensions=8, seen="allow").filled_in(Steps.of(log))
    retriever = ClusterRetriever(Tower(np.ones(7), settings), item_counts(log) + 1.0, of_item, None)
    stock, taste = Stock(retriever, available), retriever.taste(np.array([[1, 2]], np.int32))
    index = StockIndex(ClusterIndex(retriever, stock), stock)
    order = np.argsort(
        -retriever.cluster_scores(taste, retriever._of_item.whole(), retriever._log_shares.whole())[
            0
        ].numpy(),
        kind="stable",
    )
    assert index.search(index.queries(taste), 61)[0].numpy().tolist() == [
        *order[available[order]],
        -1,
    ]


@pytest.mark.parametrize("left", [[], ["unseen"]])
def test_nothing_to_recommend_is_refused_before_training(log, left, tmp_path):
    items = dataclasses.replace(log.items, available=np.isin(log.items.item_ids, left))
    with pytest.raises(DataError, match="No item that the model could recommend is available"):
        tfseqrec.fit(dataclasses.replace(log, items=items), run_dir=tmp_path / "run")
    assert not (tmp_path / "run").exists()
