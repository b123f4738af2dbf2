import numpy as np
import pytest

from tests.server import toys
from tests.serving.cpp_loader import CppLoaderError, run_in_cpp_loader


def test_variables_and_tables_are_restored(tmp_path):
    toys.publish(tmp_path, 1, offset=10)
    words = np.array([[b"b", b"unknown"]], object)
    outputs = run_in_cpp_loader(tmp_path / "1", "words", {"words": words}, load_scann=False)
    assert outputs["ids"].tolist() == [[11, 9]]
    assert outputs["text"].tolist() == words.tolist()


def test_a_scann_index_answers_only_with_its_ops_loaded(tmp_path):
    toys.publish_scann(tmp_path, 1)
    inputs = {"queries": np.eye(8, dtype=np.float32)[[5, 2]]}
    outputs = run_in_cpp_loader(tmp_path / "1", "serving_default", inputs, load_scann=True)
    assert outputs["rows"].tolist() == [[5], [2]]
    with pytest.raises(CppLoaderError, match="Op type not registered 'Scann"):
        run_in_cpp_loader(tmp_path / "1", "serving_default", inputs, load_scann=False)
