"""What every encoder must do, in its default form and in its paper's."""

import types

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import tfseqrec
from tests.building import all_scores
from tfseqrec.baselines.simple import item_counts
from tfseqrec.data.arrays import places_in_runs
from tfseqrec.data.cases import NO_ITEM, Cases
from tfseqrec.data.packing import Steps
from tfseqrec.evaluation.ranks import tower_ranks
from tfseqrec.progress import Progress
from tfseqrec.retrieval.settings import TowerSettings
from tfseqrec.retrieval.stream import Noise
from tfseqrec.retrieval.tower import Tower
from tfseqrec.retrieval.training import fit_tower
from tfseqrec.servable.publishing import publish
from tfseqrec.servable.scorer import Scorer
from tfseqrec.servable.settings import IndexSettings
from tfseqrec.servable.signatures import Signatures
from tfseqrec.workflow.stage import Stage

FORMS = {
    "conv": {},
    "gru": {"encoder": "gru", "dropout": 0.5},
    "lstm": {"encoder": "lstm", "loss": "bpr"},
    "pool": {"encoder": "pool"},
    "relavar": {"encoder": "relavar"},
    "thesis_cnn": {
        "head": "dot",
        "activation": "tanh",
        "kernel_width": 4,
        "weight_norm": True,
        "loss": "adaptive_hinge",
        "negatives_per_event": 20,
        "l2": 1e-6,
    },
    "slides_relavar": {
        "encoder": "relavar",
        "head": "dot",
        "one_hot": True,
        "variance": "diagonal",
        "loss": "sigmoid_softmax",
        "optimizer": "adagrad",
        "momentum": 0.5,
        "learning_rate": 0.05,
        "initializer": "glorot_normal",
        "kl_annealing_steps": 50,
        "prediction_samples": 10,
    },
}
SHARED = {"dimensions": 24, "epochs": 8, "batch_size": 256, "max_length": 6, "seen": "allow"}
ITEMS, LENGTH = 40, 4


def sessions(count, kinds, seed):
    """Sessions of kind "cycle" walk round their items, and those of kind "noise" pick at random."""
    rng = np.random.default_rng(seed)
    numbers = {
        "cycle": (rng.integers(ITEMS, size=(count, 1)) + np.arange(LENGTH)) % ITEMS,
        "noise": rng.integers(ITEMS, size=(count, LENGTH)),
    }
    rows = [
        (f"{kind}-{session}", f"{kind}-{number}")
        for kind in kinds
        for session, walk in enumerate(numbers[kind])
        for number in walk
    ]
    return tfseqrec.load(pd.DataFrame(rows, columns=["session_id", "item_id"]))


@pytest.fixture(scope="module", params=FORMS)
def trained(request):
    log = sessions(1000, ["cycle", "noise"], seed=0)
    steps = Steps.of(log)
    settings = TowerSettings(**SHARED | {"dropout": 0.1} | FORMS[request.param]).filled_in(steps)
    tower = Tower(item_counts(log), settings)
    fit_tower(tower, steps, Progress("tower", quiet=True))
    stage = Stage(log, tower)
    ranks = tower_ranks(stage.retriever, log.item_ids)

    def hit_rate(kind, k):
        fresh = sessions(1000, [kind], seed=1)
        return np.mean(ranks(Cases.among(fresh, np.ones(len(fresh), bool), "view")) <= k)

    return types.SimpleNamespace(tower=tower, stage=stage, hit_rate=hit_rate)


def on_stream(tower, items, lengths):
    table = tower.one_hot_inputs.whole() if tower.one_hot_inputs else tower.item_vectors()
    position = tf.constant(places_in_runs(np.array(lengths)), tf.int32)
    return np.hstack(tower.network.on_stream(tf.gather(table, items), position, Noise()))


def padded(histories, width):
    rows = [[*row, *[NO_ITEM] * (width - len(row))] for row in histories]
    return tf.constant(rows, tf.int32)


def test_learns_a_planted_pattern(trained):
    assert trained.hit_rate("cycle", 1) > 0.95


def test_stays_at_chance_on_noise(trained):
    assert trained.hit_rate("noise", 10) == pytest.approx(10 / ITEMS, abs=0.03)


def test_an_item_moves_only_later_steps_of_its_own_sequence(trained):
    lengths, items = [3, 5, 6, 2, 6, 4], np.arange(26)
    before = on_stream(trained.tower, items, lengths)
    # Step 10 is the third of the sequence at 8 to 13, which spans two recurrent lanes.
    items[10] = 50
    moved = (on_stream(trained.tower, items, lengths) != before).any(1)
    assert np.flatnonzero(moved).tolist() == [10, 11, 12, 13]


def test_training_and_answering_read_a_history_alike(trained):
    lengths = [1, 6, 4, 6, 15, 2, 5]
    items = np.random.default_rng(0).integers(2 * ITEMS, size=sum(lengths))
    places = places_in_runs(np.array(lengths)) % SHARED["max_length"]
    histories = [items[step - place : step + 1][::-1] for step, place in enumerate(places)]
    answered = np.hstack(trained.tower(padded(histories, 6)))
    np.testing.assert_allclose(on_stream(trained.tower, items, lengths), answered, atol=1e-4)


def test_a_batch_scores_as_its_rows_do_alone(trained):
    def scores(histories, width):
        views = padded(histories, width)
        return all_scores(trained.stage.retriever, views)

    histories = [[3, 1], [], list(range(40)), [7]]
    alone = np.vstack([scores([history], len(history)) for history in histories])
    assert np.isfinite(alone).all()
    np.testing.assert_allclose(scores(histories, 50), alone, atol=1e-4)


def test_reads_no_further_back_than_max_length(trained):
    six, seven, other_sixth = trained.tower(
        padded([[0, 1, 2, 3, 4, 5], [0, 1, 2, 3, 4, 5, 6], [0, 1, 2, 3, 4, 50]], 7)
    ).vector.numpy()
    np.testing.assert_allclose(seven, six, atol=1e-5)
    assert np.abs(other_sixth - six).max() > 1e-4


def test_keras_weights_load_into_a_new_tower(trained, tmp_path):
    tower, views = trained.tower, padded([[3, 1, 4]], 3)
    tower.save_weights(tmp_path / "weights")
    fresh = Tower(item_counts(trained.stage.log), tower.settings)
    assert not np.allclose(fresh(views).vector, tower(views).vector)
    fresh.load_weights(tmp_path / "weights").expect_partial()
    np.testing.assert_array_equal(np.hstack(fresh(views)), np.hstack(tower(views)))
    np.testing.assert_array_equal(fresh.item_vectors(), tower.item_vectors())


def test_an_export_answers_as_the_tower_does(trained, tmp_path):
    stage = trained.stage
    index = stage.index(IndexSettings(), for_export=True)
    functions = Signatures(Scorer(stage.retriever, index, stage.attributes), stage.log).functions()
    function, ids = functions["serving_default"], stage.log.item_ids
    version = publish({"serving_default": function}, {"index": index.description}, ids, tmp_path)
    history = np.array([[id.encode() for id in ids[[4, 1, 3]]]], object)
    answer = tfseqrec.Export(version).predict("serving_default", {"history": history})

    views = padded([[3, 1, 4]], 3)
    scores = all_scores(stage.retriever, views)[0]
    best = np.argsort(-scores)[:20]
    assert [id.decode() for id in answer["item_ids"][0]] == ids[best].tolist()
    np.testing.assert_allclose(answer["scores"][0], scores[best], atol=1e-4)
    main_graph = {op.type for op in function.get_concrete_function().graph.get_operations()}
    assert not main_graph & {"While", "StatelessWhile", "If", "StatelessIf"}
