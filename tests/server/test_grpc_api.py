import numpy as np
import pytest
import tensorflow as tf
from tensorflow_serving.apis.classification_pb2 import ClassificationRequest
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataRequest, SignatureDefMap

from tests.server import toys
from tests.server.calling import arrays, refused, request, serving

X = {"x": np.float32([1])}


def test_predict_names_what_it_resolved_and_fills_typed_fields(calls):
    response = calls.predict("", {"x": np.float32([1, 2])})
    spec = response.model_spec
    assert (spec.name, spec.version.value, spec.signature_name) == ("default", 7, "serving_default")
    assert response.outputs["y"].float_val == [11, 12]


def test_output_filter_chooses_outputs(calls):
    assert arrays(calls.predict("words", {"words": [["b"]]}, ["ids"])) == {"ids": [[11]]}


def test_an_omitted_input_takes_its_default(calls):
    assert arrays(calls.predict("scale", {"x": np.int64([4])}))["product"] == [8]


def test_messages_above_4_mib_pass(calls):
    text = b"x" * (5 << 20)
    assert arrays(calls.predict("words", {"words": np.array([[text]], object)}))["text"] == [[text]]


@pytest.mark.parametrize(
    ("bad", "code", "text"),
    [
        (request("", X, name=""), "INVALID_ARGUMENT", "names no model"),
        (request("", X, version_label="no"), "INVALID_ARGUMENT", "label: no"),
        (request("", X, name="m"), "NOT_FOUND", "Servable not found for request: Latest(m)"),
        (request("", X, version={"value": 0}), "NOT_FOUND", "Specific(default, 0)"),
        (request("no", X), "FAILED_PRECONDITION", "there are count, half"),
        (request("", {}), "INVALID_ARGUMENT", "'x' is missing"),
        (request("", {**X, "z": 1}), "INVALID_ARGUMENT", "no input 'z'"),
        (request("", X, ["no"]), "INVALID_ARGUMENT", "output_filter"),
        (request("", X, ["y", "y"]), "INVALID_ARGUMENT", "output_filter"),
        (request("", {"x": [1]}), "INVALID_ARGUMENT", "type float32"),
        (request("scale", dict.fromkeys(["x", "by"], np.int64([0]))), "INVALID_ARGUMENT", "by is"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_requests_get_tf_servings_codes(calls, bad, code, text):
    with refused(code, text):
        calls.prediction.Predict(bad)


def test_unparsable_tensors_and_messages_are_invalid(calls):
    bad = request("", X)
    bad.inputs["x"].tensor_shape.dim[0].size = -1
    with refused("INVALID_ARGUMENT", "'x' cannot be parsed"):
        calls.prediction.Predict(bad)
    with refused("INVALID_ARGUMENT", "not a PredictRequest"):
        calls.channel.unary_unary("/tensorflow.serving.PredictionService/Predict")(b"\xff")


def test_classify_is_unimplemented(calls):
    with refused("UNIMPLEMENTED"):
        calls.prediction.Classify(ClassificationRequest())


def test_metadata_holds_every_signature(calls):
    asked = GetModelMetadataRequest(model_spec={"name": "default"})
    with refused("INVALID_ARGUMENT", "signature_def"):
        calls.prediction.GetModelMetadata(asked)
    asked.metadata_field.append("signature_def")
    response, signatures = calls.prediction.GetModelMetadata(asked), SignatureDefMap()
    assert response.metadata["signature_def"].Unpack(signatures)
    assert {"words", "__saved_model_init_op"} < set(signatures.signature_def)
    assert response.model_spec.version.value == 7


def test_status_knows_only_its_own_models_and_versions(calls):
    assert calls.states() == calls.states(version={"value": 7}) == {7: "AVAILABLE"}
    for spec in ({"name": "m"}, {"version": {"value": 8}}):
        with refused("NOT_FOUND"):
            calls.states(**spec)


@pytest.mark.parametrize("lean", [False, True])
def test_a_scann_index_is_served_by_either_executor(tmp_path, lean):
    with serving(toys.publish_scann(tmp_path, 1), single_threaded_executor=lean) as calls:
        queries = np.eye(8, dtype=np.float32)[[3]]
        assert arrays(calls.predict("", {"queries": queries})) == {"rows": [[3]]}


def test_a_tf1_export_is_served(tmp_path):
    v1 = tf.compat.v1
    with v1.Session(graph=tf.Graph()) as session:
        x = v1.placeholder(tf.float32)
        y = x + v1.Variable(5.0, use_resource=False)
        session.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(session, str(tmp_path / "1"), {"x": x}, {"y": y, "again": y})
    with serving(tmp_path) as calls:
        assert arrays(calls.predict("", X)) == {"y": [6], "again": [6]}
