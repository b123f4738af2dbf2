"""One run suffers every mishap in turn, and still ends as `shop_model` did."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tfseqrec
from tests.building import files_of_at_most, only_signatures
from tfseqrec.data.catalogue import Catalogue
from tfseqrec.errors import RunError
from tfseqrec.progress import Progress
from tfseqrec.workflow import runs
from tfseqrec.workflow.journal import Journal

KILLED_IN_THE_SECOND_TOWER = """
import os, signal, sys, tfseqrec
from tfseqrec.workflow.journal import Journal

def keep_if_due(self, name, record):
    if name == "retrieval_for_test" and (step := record()["training"]["step"]) >= 70:
        self.keep(name, record()) if step == 70 else os.kill(os.getpid(), signal.SIGKILL)

Journal.keep_if_due = keep_if_due
events, items, run, export = sys.argv[1:]
log = tfseqrec.load(events, items)
tfseqrec.fit(log, epochs=3, dilations=(1, 2), run_dir=run, export_dir=export, quiet=True)
"""


@only_signatures("serving_default")
def test_a_run_resumes_to_the_same_model_and_publishes_once(
    shop_model, shop_files, shop_log, tmp_path, monkeypatch
):
    run, export, epochs = tmp_path / "run", tmp_path / "export", []

    def resumed():
        folders = {"run_dir": run, "export_dir": export}
        return tfseqrec.fit(shop_log, epochs=3, dilations=(1, 2), quiet=True, **folders)

    arguments = [sys.executable, "-c", KILLED_IN_THE_SECOND_TOWER, *shop_files, run, export]
    assert subprocess.run(arguments, cwd=Path(__file__).parents[2]).returncode == -signal.SIGKILL
    monkeypatch.setattr(
        Progress, "on_epoch_begin", lambda _, epoch, logs=None: epochs.append(epoch)
    )
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(runs, "finish", lambda *_: signal.default_int_handler(signal.SIGINT, None))
        resumed()
    tested, exported = (
        Journal(run).kept(step)["weights"] for step in ("ranker", "ranker_for_export")
    )
    model = resumed()

    assert epochs == [1, 2, *range(5), 0, 1, 2]
    assert not np.allclose(tested[0], exported[0], atol=0.01)
    for ranker in (model.ranker, shop_model.ranker):
        np.testing.assert_equal([weight.numpy() for weight in ranker.trainable_weights], exported)
    np.testing.assert_equal(model.tower.learnt(), shop_model.tower.learnt())
    metrics = json.loads((run / "metrics.json").read_text())
    assert metrics["test"] == json.loads(json.dumps(shop_model.metrics["test"]))
    assert metrics["export"] == str(export / "1") and not (export / "2").exists()
    assert metrics["gate"]["reason"] == "there is no live version"
    assert not (run / "checkpoints").exists()


def test_a_full_disk_is_a_clear_error_and_leaves_the_last_checkpoint(tmp_path):
    journal = Journal(tmp_path)
    journal.keep("step", {"values": np.arange(3)})
    with files_of_at_most(5000):
        with pytest.raises(RunError, match=r"Cannot write .*step.npz .*make room"):
            journal.keep("step", {"values": np.arange(9999)})
        with pytest.raises(RunError, match=r"Cannot write .*tensorboard .*make room"):
            journal.show(lambda board: board.embeddings(np.ones((1, 9999)), [0], Catalogue(["a"])))
        journal.close()
    again = Journal(tmp_path)
    assert (again.run_id, again.kept("step")["values"].tolist()) == (journal.run_id, [0, 1, 2])
    assert {path.name for path in (tmp_path / "checkpoints").iterdir()} == {"run.npz", "step.npz"}


def test_checkpoints_wait_for_their_time_and_a_damaged_one_is_redone(tmp_path):
    journal = Journal(tmp_path)
    journal.keep_if_due("step", lambda: {"number": 1})
    journal.keep_if_due("step", lambda: {"number": 2})
    assert journal.once("step", dict) == {"number": 1}
    (tmp_path / "checkpoints" / "step.npz").write_bytes(b"rot")
    assert journal.once("step", lambda: {"number": 3}) == {"number": 3}
