import json
import os
import socket
import subprocess
import sys

import numpy as np
import pytest

import tfseqrec
from tests.building import frame_of
from tfseqrec import tune
from tfseqrec.cluster import join_cluster
from tfseqrec.errors import SettingsError
from tfseqrec.experiments import __main__ as experiments


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


def test_two_workers_train_the_tower_that_one_would_and_export_it_once(tmp_path):
    starts = np.random.default_rng(0).integers(0, 20, 501)
    frame_of((starts[:, None] + np.arange(3)) % 20).to_csv(tmp_path / "events.csv", index=False)
    # One worker would cut such a batch into the same two lanes.
    settings = {"epochs": 4, "batch_size": 600, "dimensions": 8, "dilations": 1, "ranker": "none"}
    command = [sys.executable, "-m", "tfseqrec.train", "--events=events.csv", "--run_dir=run"]
    command += [f"--{name}={value}" for name, value in settings.items()]
    cluster, workers = {"worker": [free_address(), free_address()]}, []
    for index in (1, 0):
        config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
        workers.append(
            subprocess.Popen(command, cwd=tmp_path, env=os.environ | {"TF_CONFIG": config})
        )
    try:
        alone = tfseqrec.fit(tfseqrec.load(tmp_path / "events.csv"), quiet=True, **settings)
        assert [worker.wait(300) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()
    assert [path.name for path in (tmp_path / "saved_models").glob("[0-9]*")] == ["1"]
    assert json.loads((tmp_path / "run/metrics.json").read_text())["devices"] == [
        f"/job:worker/replica:0/task:{index}/device:CPU:0" for index in (0, 1)
    ]
    together, items = tfseqrec.Export(tmp_path / "saved_models"), list(alone.item_ids)
    np.testing.assert_allclose(together.embed_items(items), alone.tower.item_vectors(), atol=1e-4)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("{worker", "Cannot use TF_CONFIG"),
        ('{"cluster": {"worker": ["127.0.0.1:1", "127.0.0.1:2"]}}', "Cannot use TF_CONFIG"),
        (
            '{"cluster": {"worker": ["127.0.0.1:1"], "ps": ["127.0.0.1:2"]},'
            '"task": {"type": "ps", "index": 0}}',
            "has 'ps' tasks",
        ),
    ],
)
def test_a_bad_cluster_is_named(monkeypatch, config, cause):
    monkeypatch.setenv("TF_CONFIG", config)
    with pytest.raises(SettingsError, match=cause):
        join_cluster()


@pytest.mark.parametrize("command", [tune, experiments])
@pytest.mark.parametrize("config", ["", '{"cluster": {}}'])
def test_commands_that_use_no_cluster_say_so(monkeypatch, capsys, command, config):
    monkeypatch.setenv("TF_CONFIG", config)
    with pytest.raises(SettingsError, match="is missing"):
        command.main({})
    assert ("ignores TF_CONFIG" in capsys.readouterr().err) == bool(config)
