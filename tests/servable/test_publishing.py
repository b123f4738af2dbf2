import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

import tfseqrec
from tests.building import files_of_at_most
from tfseqrec.errors import ExportError
from tfseqrec.servable.publishing import publish


def publish_toy(folder, **description):
    spec = tf.TensorSpec([None, None], tf.string, "history")
    functions = {"serving_default": tf.function(lambda history: {"same": history}, [spec])}
    return publish(functions, {"index": {"kind": "exact"}, **description}, ["a"], folder)


def graph_of(export):
    return SavedModel.FromString((export / "saved_model.pb").read_bytes()).meta_graphs[0]


def test_versions_count_up_and_a_number_is_never_used_twice(tmp_path):
    assert [publish_toy(tmp_path).name for _ in range(2)] == ["1", "2"]
    shutil.rmtree(tmp_path / "2")
    assert publish_toy(tmp_path).name == "3"
    (tmp_path / "0010").mkdir()
    assert publish_toy(tmp_path).name == "11"


def test_an_export_killed_midway_leaves_no_numbered_folder(tmp_path_factory, tmp_path, monkeypatch):
    publish_toy(folder := tmp_path_factory.mktemp("export"))
    with monkeypatch.context() as patch:
        # A job killed just before the rename leaves the folder as it is at that moment.
        patch.setattr(
            Path, "rename", lambda *_: shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
        )
        publish_toy(folder)
    assert [path.name for path in tmp_path.iterdir() if not path.name.startswith(".")] == ["1"]
    assert tfseqrec.Export(tmp_path).path.name == "1"
    assert any(tmp_path.glob(".unfinished-*"))
    assert publish_toy(tmp_path).name == "3"
    assert not any(tmp_path.glob(".unfinished-*"))


def test_jobs_that_publish_at_once_each_get_a_whole_version(tmp_path):
    with ThreadPoolExecutor() as pool:
        versions = list(pool.map(publish_toy, [tmp_path] * 3))
    assert sorted(tfseqrec.Export(path).path.name for path in versions) == ["1", "2", "3"]


@pytest.mark.parametrize("room", [0, 200, 2_000, 50_000])
def test_a_full_disk_is_one_line_and_changes_nothing(tmp_path, room):
    """Each `room` stops another file: the variables, the graph or the description."""
    publish_toy(tmp_path)
    before = set(tmp_path.rglob("*"))
    refused = pytest.raises(ExportError, match=r"\(File too large\); free some space")
    with refused, files_of_at_most(room):
        publish_toy(tmp_path, note="x" * 60_000)
    assert set(tmp_path.rglob("*")) == before


def test_a_missing_damaged_or_newer_export_is_a_clear_error(tmp_path):
    with pytest.raises(ExportError, match="no export in"):
        tfseqrec.Export(tmp_path)
    version = publish_toy(tmp_path)
    (version / "saved_model.pb").write_text("cut short")
    with pytest.raises(ExportError, match="Cannot open"):
        tfseqrec.Export(tmp_path)
    (version / "assets.extra" / "tfseqrec.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(ExportError, match="newer tfseqrec"):
        tfseqrec.Export(tmp_path)


def test_exports_hold_no_xla_or_python_and_only_scann_holds_custom_ops(exact_export, scann_export):
    for export, has_scann in ((exact_export, False), (scann_export, True)):
        functions = graph_of(export).graph_def.library.function
        ops = {node.op for function in functions for node in function.node_def}
        assert any(">" in op for op in ops) == has_scann
        assert not any("PyFunc" in op or "Xla" in op for op in ops)
        assert not any(function.attr["_XlaMustCompile"].b for function in functions)


def test_every_tensor_has_a_batch_dimension_and_every_signature_a_warm_up(exact_export):
    signatures = dict(graph_of(exact_export).signature_def)
    del signatures["__saved_model_init_op"]
    for name, signature in signatures.items():
        assert not signature.defaults
        for tensor in [*signature.inputs.values(), *signature.outputs.values()]:
            first, *later = (dimension.size for dimension in tensor.tensor_shape.dim)
            assert first == -1
            assert tf.as_dtype(tensor.dtype) in (tf.string, tf.float32)
            assert not (name.endswith("_packed") and -1 in later)
    records = tf.data.TFRecordDataset(str(exact_export / "assets.extra/tf_serving_warmup_requests"))
    logs = [PredictionLog.FromString(record) for record in records.as_numpy_iterator()]
    assert {log.predict_log.request.model_spec.signature_name for log in logs} == set(signatures)
