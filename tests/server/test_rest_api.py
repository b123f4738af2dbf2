import gzip
import json

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.server import toys
from tests.server.calling import PREDICT, arrays, serving


def test_rows_columns_and_grpc_agree(calls):
    words = [["a", "é"], ["b", ""]]
    over_grpc = arrays(calls.predict("words", {"words": words}))
    _, columns = calls.rest(PREDICT, {"signature_name": "words", "inputs": {"words": words}})
    _, rows = calls.rest(PREDICT, {"signature_name": "words", "instances": words})
    assert columns["outputs"]["ids"] == over_grpc["ids"] == [[10, 9], [11, 9]]
    assert columns["outputs"]["text"] == words
    for name, column in columns["outputs"].items():
        assert [row[name] for row in rows["predictions"]] == column


@pytest.mark.parametrize(
    ("body", "reply"),
    [
        ('{"instances": [1, {"x": 0.1}]}', '{"predictions": [11.0, 10.1]}'),
        ('{"inputs": [NaN, -Infinity]}', '{"outputs": [NaN, -Infinity]}'),
        ('{"inputs": {"x": [1], "ignored": 2}}', '{"outputs": [11.0]}'),
        ('{"signature_name": "", "inputs": []}', '{"outputs": []}'),
    ],
)
def test_a_lone_output_loses_its_name(calls, body, reply):
    assert calls.http("/v1/models/default/versions/7:predict", body) == (200, reply)


def test_base64_goes_in_anywhere_and_comes_out_of_bytes_outputs(calls):
    _, reply = calls.rest(PREDICT, {"signature_name": "words", "inputs": [[{"b64": "Yg=="}]]})
    assert reply["outputs"] == {"ids": [[11]], "text": [["b"]], "raw_bytes": [[{"b64": "Yg=="}]]}


def test_gzipped_bodies_are_read(calls):
    gzipped = {"Content-Encoding": "gzip"}
    assert calls.http(PREDICT, gzip.compress(b'{"inputs": [1]}'), gzipped)[1].endswith("[11.0]}")
    assert calls.http(PREDICT, b"not gzip at all", gzipped)[0] == 400


@pytest.mark.parametrize(
    ("signature", "body", "status", "text"),
    [
        ("", {}, 400, "either"),
        ("", {"inputs": [1], "instances": [1]}, 400, "either"),
        (3, {"inputs": [1]}, 400, "must be a string"),
        ("no", {"inputs": [1]}, 400, '"no" not found'),
        ("", {"instances": []}, 400, "at least one row"),
        ("", {"instances": [{"x": 1, "z": 1}]}, 400, "Instance 0 has"),
        ("", {"inputs": ["1"]}, 400, "takes float32"),
        ("", {"inputs": [True]}, 400, "takes float32"),
        ("", {"inputs": [1e300]}, 400, "cannot be read"),
        ("scale", {"inputs": {"x": [1]}}, 400, "'by' is missing"),
        ("scale", {"inputs": [1]}, 400, "name them"),
        ("scale", {"inputs": {"x": [1.0], "by": [1]}}, 400, "takes int64"),
        ("scale", {"inputs": {"x": [2**63], "by": [1]}}, 400, "cannot be read"),
        ("scale", {"inputs": {"x": [1], "by": [0]}}, 400, "by is <= 0"),
        ("words", {"inputs": [["a"], []]}, 400, "differ in length"),
        ("words", {"inputs": [[7]]}, 400, "takes string"),
        ("words", {"inputs": [[{"b64": "?"}]]}, 400, "cannot be read"),
        ("count", {"instances": [1]}, 400, "one value for each row"),
        ("half", {"inputs": [1]}, 501, "float16"),
        ("__saved_model_init_op", {"inputs": {}}, 400, "no inputs"),
    ],
)
def test_bad_bodies_get_a_json_error(calls, signature, body, status, text):
    got, reply = calls.rest(PREDICT, {"signature_name": signature, **body})
    assert (got, list(reply)) == (status, ["error"])
    assert text in reply["error"]


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        (PREDICT, "{", 400),
        (PREDICT, "[" * 100_000, 400),
        (PREDICT, None, 400),
        ("/v1/models", None, 400),
        ("/v1/models/m", None, 404),
        ("/v1/models/m:predict", "{}", 404),
        ("/v1/models/default/versions/8:predict", "{}", 404),
        ("/v1/models/default/labels/no:predict", "{}", 400),
        ("/v1/models/default:classify", "{}", 501),
        ("/monitoring/prometheus/metrics", None, 404),
    ],
    ids=lambda value: str(value)[:40],
)
def test_bad_calls_get_a_json_error(calls, path, body, status):
    got, text = calls.http(path, body)
    assert (got, list(json.loads(text))) == (status, ["error"])


def test_status_and_metadata_have_tf_servings_shapes(calls):
    [status] = calls.rest("/v1/models/default")[1]["model_version_status"]
    no_error = {"error_code": "OK", "error_message": ""}
    assert status == {"version": "7", "state": "AVAILABLE", "status": no_error}
    _, reply = calls.rest("/v1/models/default/metadata")
    assert reply["model_spec"] == {"name": "default", "signature_name": "", "version": "7"}
    x = reply["metadata"]["signature_def"]["signature_def"]["serving_default"]["inputs"]["x"]
    assert x["dtype"] == "DT_FLOAT"
    assert x["tensor_shape"] == {"dim": [{"size": "-1", "name": ""}], "unknown_rank": False}


def test_metrics_have_tf_servings_names(tmp_path):
    config = tmp_path / "monitoring.config"
    config.write_text("prometheus_config { enable: true }")
    with serving(toys.publish(tmp_path, 1), monitoring_config_file=config) as calls:
        calls.add(1)
        calls.rest(PREDICT, {"inputs": [1]})
        calls.rest(PREDICT, {"inputs": ["bad"]})
        calls.rest("/v1/models/stranger:predict", {})
        _, text = calls.http("/monitoring/prometheus/metrics")
    samples = [s for family in text_string_to_metric_families(text) for s in family.samples]

    def value(name, **labels):
        key = (":tensorflow:serving:" + name, {"model_name": "default", **labels})
        return next(sample.value for sample in samples if (sample.name, sample.labels) == key)

    assert value("request_count", status="OK") == 2
    assert value("request_count", status="INVALID_ARGUMENT") == 1
    assert value("request_latency_count", API="Predict", entrypoint="GRPC") == 1
    assert value("request_latency_count", API="predict", entrypoint="REST") == 1
    assert "stranger" not in text
