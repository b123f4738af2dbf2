import gc
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf

from tests.server import toys
from tests.server.calling import arrays, eventually, held, request, serving
from tfseqrec.errors import ServerError
from tfseqrec.server.servable import WARMUP_FILE

COUNT = request("count", {"x": np.float32([0])})
BROKEN = {
    "no graph": {"edit": lambda folder: (folder / "saved_model.pb").unlink()},
    "corrupt graph": {"edit": lambda folder: (folder / "saved_model.pb").write_text("junk")},
    "no variables": {"edit": lambda folder: shutil.rmtree(folder / "variables")},
    "failing warm-up": {"warmup": [request("count", {})]},
    "too much warm-up": {"warmup": [COUNT] * 1001},
    "corrupt warm-up": {
        "warmup": [COUNT],
        "edit": lambda folder: (folder / WARMUP_FILE).write_text("junk" * 10),
    },
}


def live_graphs():
    return sum(type(thing) is tf.Graph for thing in gc.get_objects())


def test_swaps_and_broken_versions_fail_no_request_and_leave_no_graph(tmp_path):
    done, answers = threading.Event(), set()
    toys.publish(tmp_path, 1)
    with serving(tmp_path, max_num_load_retries=0) as calls, ThreadPoolExecutor() as pool:

        def ask_until_done():
            while not done.wait(0.002):
                answers.add(calls.add(0))

        def publish_and_wait(version, ending, **how):
            toys.publish(tmp_path, version, offset=10, **how)
            eventually(lambda: calls.states().get(ending) == "END")

        askers = [pool.submit(ask_until_done) for _ in range(2)]
        try:
            eventually(lambda: answers)
            gc.collect()
            graphs = live_graphs()
            for version, damage in enumerate(BROKEN.values(), start=2):
                publish_and_wait(version, ending=version, **damage)
                assert "Cannot load" in calls.statuses()[version].status.error_message
            assert answers == {0}
            publish_and_wait(20, ending=1)
            publish_and_wait(21, ending=20)
            assert live_graphs() <= graphs
        finally:
            done.set()
        for asker in askers:
            asker.result()
    assert answers == {0, 10}


def test_a_request_in_progress_finishes_on_its_old_version(tmp_path):
    with serving(toys.publish(tmp_path, 1)) as calls:
        with held(tmp_path, calls.hold) as slow:
            toys.publish(tmp_path, 2, offset=10)
            eventually(lambda: calls.states() == {2: "AVAILABLE", 1: "UNLOADING"})
            assert calls.add(0) == 10
        assert arrays(slow.result())["offset"] == [0]
        eventually(lambda: calls.states()[1] == "END")


def test_a_version_that_was_still_being_copied_is_tried_again(tmp_path):
    retries = {"load_retry_interval_micros": 0, "max_num_load_retries": 10**6}
    with serving(toys.publish(tmp_path, 1), **retries) as calls:
        (tmp_path / "2").mkdir()
        eventually(lambda: 2 in calls.statuses() and calls.statuses()[2].status.error_code)
        assert calls.states() == {2: "LOADING", 1: "AVAILABLE"}
        toys.publish(tmp_path, 2, offset=10)
        eventually(lambda: calls.add(0) == 10)


def test_only_numbered_folders_count_and_removing_them_rolls_back(tmp_path):
    toys.publish(toys.publish(toys.publish(tmp_path, 9), "0010", offset=10), "11.partial")
    with serving(tmp_path) as calls:
        assert calls.states() == {10: "AVAILABLE"}
        (tmp_path / "0010").rename(tmp_path / "withdrawn")
        eventually(lambda: calls.add(0) == 0)
        shutil.rmtree(tmp_path / "9")
        eventually(lambda: calls.states() == {10: "END", 9: "END"})


def test_a_base_path_that_goes_away_unloads_nothing(tmp_path, caplog):
    with serving(toys.publish(tmp_path / "base", 1)) as calls:
        (tmp_path / "base").rename(tmp_path / "away")
        eventually(lambda: "Cannot list" in caplog.text)
        assert calls.add(1) == 1


@pytest.mark.parametrize(("enabled", "first_count"), [(True, 3), (False, 1)])
def test_warm_up_runs_before_the_first_request(tmp_path, enabled, first_count):
    toys.publish(tmp_path, 1, warmup=[COUNT, COUNT])
    with serving(tmp_path, enable_model_warmup=enabled) as calls:
        assert arrays(calls.prediction.Predict(COUNT)) == {"calls": first_count}


def test_starting_needs_a_newest_version_that_loads(tmp_path):
    def start(text, base=tmp_path):
        with pytest.raises(ServerError, match=text), serving(base):
            pass

    start("Cannot list .*missing", tmp_path / "missing")
    start("holds no version")
    toys.publish(toys.publish(tmp_path, 1), 2, **BROKEN["no variables"])
    start("Cannot load .*2: .*Remove it")
