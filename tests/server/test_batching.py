import contextlib

import numpy as np
import pytest

from tests.server import toys
from tests.server.calling import arrays, eventually, held, refused, serving
from tfseqrec.errors import ServerError
from tfseqrec.server.batching import BatchingRules

# A batch runs only when full, so that which requests share one is certain.
WAIT_FOR_THREE_ROWS = "max_batch_size {value: 3} batch_timeout_micros {value: 60000000}"


@contextlib.contextmanager
def batching(folder, parameters):
    file = folder / "batching.config"
    file.write_text(parameters)
    toys.publish(folder, 1)
    with serving(folder, enable_batching=True, batching_parameters_file=file) as calls:
        yield calls


def scale(*x):
    return "scale", {"x": np.int64(x), "by": np.int64([2] * len(x))}


def short_beside_long(calls):
    rows = ([["a", "b"], ["c", "d"]], [["x", "y", "z"]])
    return [calls.start("words", {"words": words}) for words in rows]


def test_requests_share_a_run_and_get_their_own_rows(tmp_path):
    with batching(tmp_path, WAIT_FOR_THREE_ROWS) as calls:
        one, two = calls.start(*scale(1)), calls.start(*scale(5, 6))
        assert arrays(one.result()) == {"product": [2], "batch_size": [3]}
        assert arrays(two.result()) == {"product": [10, 12], "batch_size": [3, 3]}


def test_what_cannot_be_batched_is_refused(tmp_path):
    with batching(tmp_path, WAIT_FOR_THREE_ROWS) as calls:
        for by in (np.int64(2), np.int64([2])):
            with refused("INVALID_ARGUMENT", "first dimension"):
                calls.predict("scale", {"x": np.int64([1, 2]), "by": by})
        with refused("INVALID_ARGUMENT", "max_batch_size 3"):
            calls.predict(*scale(1, 2, 3, 4))
        with refused("FAILED_PRECONDITION", "Output 'calls'"):
            calls.predict("count", {"x": np.float32([1, 2, 3])})
        for future in short_beside_long(calls):
            with refused("FAILED_PRECONDITION", "differ in the shape of 'words'"):
                future.result()


def test_padding_repeats_the_requests_first_value(tmp_path):
    with batching(tmp_path, WAIT_FOR_THREE_ROWS + " pad_variable_length_inputs: true") as calls:
        short, _ = short_beside_long(calls)
        assert arrays(short.result())["text"] == [[b"a", b"b", b"a"], [b"c", b"d", b"a"]]


def test_large_requests_are_split_and_filled_to_allowed_sizes(tmp_path):
    parameters = """enable_large_batch_splitting {value: true} max_execution_batch_size {value: 3}
        allowed_batch_sizes: [2, 3]"""
    with batching(tmp_path, parameters) as calls:
        outputs = arrays(calls.predict(*scale(1, 2, 3, 4)))
        assert outputs == {"product": [2, 4, 6, 8], "batch_size": [3, 3, 3, 2]}
        assert arrays(calls.predict(*scale()))["product"] == []


def test_a_full_queue_is_unavailable(tmp_path):
    parameters = """max_batch_size {value: 1} num_batch_threads {value: 1}
        max_enqueued_batches {value: 1}"""
    with batching(tmp_path, parameters) as calls:
        with held(tmp_path, calls.hold):
            futures = [calls.start(*scale(1)) for _ in range(2)]
            eventually(lambda: any(future.done() for future in futures))
        assert sorted(future.code().name for future in futures) == ["OK", "UNAVAILABLE"]


def test_per_model_parameters_batch_only_versions_that_have_them(tmp_path):
    def add_parameters(folder):
        (folder / "batching_params.pbtxt").write_text("allowed_batch_sizes: 1000")

    per_model = {"enable_batching": True, "enable_per_model_batching_parameters": True}
    with serving(toys.publish(tmp_path, 1), **per_model) as calls:
        assert arrays(calls.predict("count", {"x": np.float32([1])})) == {"calls": 1}
        toys.publish(tmp_path, 2, edit=add_parameters)
        eventually(lambda: arrays(calls.predict(*scale(1)))["batch_size"] == [1000])


@pytest.mark.parametrize("text", ["size: 1", "max_batch_size {value: 0}", "allowed_batch_sizes: 7"])
def test_bad_parameters_name_their_file(tmp_path, text):
    (tmp_path / "bad").write_text(text)
    with pytest.raises(ServerError, match=str(tmp_path / "bad")):
        BatchingRules.read(tmp_path / "bad")
