"""Real exports behind the embedded server and in TensorFlow's C++ loader."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tfseqrec
from tests.building import log_of, only_signatures, padded, texts, untrained_model
from tests.server.calling import PREDICT, arrays, refused, serving
from tests.serving.cpp_loader import CppLoaderError, run_in_cpp_loader
from tfseqrec.data.cases import Cases
from tfseqrec.workflow.scoring import served_ranks

BATCHING = next((Path(__file__).parents[2] / "serving").rglob("batching*"))


@pytest.fixture(scope="module")
def calls(exact_export, tmp_path_factory):
    """A moved copy of the export, served with the batching that we ship."""
    base = tmp_path_factory.mktemp("moved")
    shutil.copytree(exact_export, base / "1")
    with serving(base, enable_batching=True, batching_parameters_file=BATCHING) as calls:
        yield calls


@pytest.fixture(scope="module")
def expected(shop_model, shop_histories):
    return [answer.item_ids for answer in shop_model.recommend(shop_histories)]


def test_grpc_and_both_rest_forms_give_the_python_lists(calls, shop_histories, expected):
    rows = padded(shop_histories)
    assert texts(arrays(calls.predict("", {"history": rows}))["item_ids"]) == expected
    as_json = [[item.decode() for item in row] for row in rows]
    _, by_rows = calls.rest(PREDICT, {"instances": as_json})
    assert [row["item_ids"] for row in by_rows["predictions"]] == expected
    _, by_columns = calls.rest(PREDICT, {"inputs": {"history": as_json}})
    assert by_columns["outputs"]["item_ids"] == expected


def test_clients_batched_with_strangers_each_get_their_own_answer(calls, shop_histories, expected):
    with tfseqrec.Client(calls.server.grpc_address) as client, ThreadPoolExecutor(16) as pool:
        answers = pool.map(lambda n: client.recommend(shop_histories[n], k=1 + n % 20), range(100))
        assert [a.item_ids for a in answers] == [
            ids[: 1 + n % 20] for n, ids in enumerate(expected)
        ]


def test_a_client_is_scored_as_the_model_is(calls, shop_model, shop_log):
    cases = Cases.among(shop_log, np.ones(len(shop_log), bool), "view").sample(200, seed=0)
    with tfseqrec.Client(calls.server.grpc_address) as client:
        ranks = served_ranks(client, cases)
    assert np.isfinite(ranks).any() and (ranks == served_ranks(shop_model, cases)).all()


@pytest.mark.parametrize(
    ("signature", "instance"),
    [
        ("recommend", {"history": ["i1", "i2"], "options": ["k=3", "price<=40", "deny=i3"]}),
        ("similar", {"item": "i1", "options": ["k=3"]}),
        ("rank", {"history": ["i1"], "items": ["i2", "i3", "i4"], "options": [""]}),
    ],
)
def test_options_work_from_plain_json(calls, shop_model, signature, instance):
    status, reply = calls.rest(PREDICT, {"signature_name": signature, "instances": [instance]})
    *arguments, terms = instance.values()
    answer = getattr(shop_model, signature)(*arguments, terms=terms)
    assert (status, len(answer.item_ids)) == (200, 3)
    assert reply["predictions"][0]["item_ids"] == answer.item_ids


def test_the_graph_refuses_wrong_shapes_and_options(calls):
    for history in (["i1"], [[["i1"]]]):
        with refused("INVALID_ARGUMENT", "history [batch, any]"):
            calls.predict("", {"history": history})
    instance = {"history": ["i1"], "options": ["k=0"]}
    status, reply = calls.rest(PREDICT, {"signature_name": "recommend", "instances": [instance]})
    assert status == 400
    assert "<k=0> needs a whole number" in reply["error"]


@only_signatures("serving_default")
def test_awkward_ids_return_unchanged_over_grpc(tmp_path):
    ids = ["007", "7", "NA", "é"]
    untrained_model(log_of([ids] * 3), seen="allow").export(tmp_path)
    with serving(tmp_path, enable_model_warmup=False) as calls:
        (found,) = texts(arrays(calls.predict("", {"history": [["é"]]}))["item_ids"])
    assert sorted(found) == ids


def test_the_exact_export_runs_in_the_cpp_loader_on_core_ops(
    exact_export, shop_histories, expected
):
    inputs = {"history": padded(shop_histories)}
    outputs = run_in_cpp_loader(exact_export, "serving_default", inputs, load_scann=False)
    assert texts(outputs["item_ids"]) == expected


def test_the_scann_export_runs_there_only_with_scanns_ops(scann_export, shop_model):
    options = ["k=5", "price<=3"]
    inputs = {"history": padded([["i1", "i2"]]), "options": padded([options])}
    with pytest.raises(CppLoaderError, match="Op type not registered 'Scann"):
        run_in_cpp_loader(scann_export, "recommend", inputs, load_scann=False)
    outputs = run_in_cpp_loader(scann_export, "recommend", inputs, load_scann=True)
    answer = shop_model.recommend(["i1", "i2"], terms=options)
    assert texts(outputs["item_ids"]) == [answer.item_ids]
    assert outputs["scores"][0] == pytest.approx(np.array(answer.scores), abs=1e-3)
