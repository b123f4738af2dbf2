"""ReLaVaR's seeded sampling and uncertainty, as an export with a ranker gives them."""

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import tfseqrec
from tests.building import only_signatures
from tfseqrec.errors import RequestError
from tfseqrec.retrieval.retriever import Retriever
from tfseqrec.retrieval.settings import TowerSettings
from tfseqrec.retrieval.tower import Tower

HISTORY, OTHER = ["3", "4"], ["20", "21", "22"]


@pytest.fixture(scope="module")
def model():
    walks = (np.random.default_rng(0).integers(40, size=(800, 1)) + np.arange(4)) % 40
    events = pd.DataFrame({"session_id": np.arange(walks.size) // 4, "item_id": walks.ravel()})
    log = tfseqrec.load(events[:-200])
    settings = {"encoder": "relavar", "dimensions": 16, "max_length": 4, "epochs": 5}
    test = tfseqrec.load(events[-200:])
    return tfseqrec.fit(log, test, force_ranker=True, quiet=True, **settings)


@pytest.fixture(scope="module")
def export(model, tmp_path_factory):
    with only_signatures("serving_default", "recommend_packed", "rank_packed", "similar_packed"):
        return tfseqrec.Export(model.export(tmp_path_factory.mktemp("export")))


def test_without_a_seed_the_mean_answers(export):
    assert export.description["ranker"]
    answer = export.recommend(HISTORY)
    assert answer.item_ids[0] == "5"
    default = export.predict("serving_default", {"history": np.array([[b"3", b"4"]], object)})
    np.testing.assert_allclose(answer.scores, default["scores"][0], atol=1e-4)


def test_a_seed_picks_a_draw_that_repeats(export):
    lists = [export.recommend(HISTORY, sample_seed=seed).item_ids for seed in (None, 0, 1, 2, 1)]
    assert lists[4] == lists[2]
    assert len(set(map(tuple, lists))) == 4


def test_a_draw_does_not_depend_on_the_rest_of_the_batch(export):
    together = export.recommend([OTHER, HISTORY], sample_seed=5)[1]
    alone = export.recommend(HISTORY, sample_seed=5)
    np.testing.assert_allclose(together.scores, alone.scores, atol=1e-4)


def test_ranking_takes_a_seed_too(export):
    mean, drawn = (export.rank(HISTORY, OTHER, sample_seed=seed) for seed in (None, 1))
    assert sorted(drawn.item_ids) == OTHER
    assert not np.allclose(drawn.scores, mean.scores)


def test_the_uncertainty_is_the_posteriors_variance(model, export):
    rows = [model.item_ids.tolist().index(item) for item in HISTORY]
    network, units = model.tower.network, tf.gather(model.tower.item_vectors(), rows)
    state = network.encoder.on_stream(4 * units, tf.range(2), None)[-1]
    known, unknown = export.recommend([HISTORY, ["never sold"]])
    assert known.uncertainty == pytest.approx(np.exp(state[16]), rel=1e-4)
    assert (unknown.source, unknown.uncertainty) == ("popular", 1.0)


@pytest.mark.parametrize("seeds", [["-1"], ["1.5"], ["x"], ["3000000000"], ["1", "2"]])
def test_a_bad_seed_is_refused(export, seeds):
    with pytest.raises(RequestError, match="needs a whole number from 0 to 2147483646, given once"):
        export.recommend(HISTORY, terms=[f"sample_seed={seed}" for seed in seeds])


def test_similar_items_take_no_seed(export):
    with pytest.raises(RequestError, match="Only a history can take a sample_seed"):
        export.similar("3", sample_seed=1)


def test_more_prediction_samples_come_nearer_the_mean():
    def query(samples):
        settings = TowerSettings(
            encoder="relavar",
            head="dot",
            variance="isotropic",
            max_length=4,
            negatives=9,
            prediction_samples=samples,
        )
        retriever = Retriever(Tower(np.ones(9), settings), np.ones(9))
        return retriever.taste(tf.range(9)[:, None]).vector

    # An untrained posterior has a variance near 1.
    mean = query(None)
    assert np.std(query(4) - mean) == pytest.approx(0.5, rel=0.15)
    assert np.std(query(100) - mean) == pytest.approx(0.1, rel=0.15)
