"""Limits, listening and the command itself."""

import gzip
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from signal import SIGTERM
from types import SimpleNamespace

import grpc
import numpy as np
import pytest

from tests.server import toys
from tests.server.calling import PREDICT, Calls, arrays, eventually, held, refused, serving
from tfseqrec.errors import ServerError, SettingsError
from tfseqrec.server.running import Server

SERVE = [sys.executable, "-m", "tfseqrec.serve"]


def hold_over_rest(pool, calls):
    return lambda path: pool.submit(
        calls.rest, PREDICT, {"signature_name": "hold", "inputs": [path]}
    )


def test_large_requests_are_refused(tmp_path):
    with serving(toys.publish(tmp_path, 1), max_request_bytes=1000) as calls:
        with refused("RESOURCE_EXHAUSTED"):
            calls.predict("", {"x": np.ones(1000, np.float32)})
        body = b'{"inputs": [1]}' + b" " * 1000
        assert calls.http(PREDICT, body)[0] == 429
        assert calls.http(PREDICT, gzip.compress(body), {"Content-Encoding": "gzip"})[0] == 429
        assert calls.add(1) == 1


def test_a_full_server_refuses_without_waiting(tmp_path):
    room_for_one = {"grpc_max_threads": 1, "rest_api_num_threads": 1, "max_queued_requests": 0}
    with serving(toys.publish(tmp_path, 1), **room_for_one) as calls, ThreadPoolExecutor() as pool:
        with held(tmp_path, calls.hold), refused("RESOURCE_EXHAUSTED"):
            calls.add(1)
        with held(tmp_path, hold_over_rest(pool, calls)) as slow:
            assert calls.rest(PREDICT, {"inputs": [1]})[0] == 429
            assert calls.rest("/v1/models/default")[0] == 200
        assert slow.result()[0] == calls.rest(PREDICT, {"inputs": [1]})[0] == 200


def test_a_rest_request_has_a_deadline(tmp_path):
    with (
        serving(toys.publish(tmp_path, 1), rest_api_timeout_in_ms=500) as calls,
        ThreadPoolExecutor() as pool,
        held(tmp_path, hold_over_rest(pool, calls)) as slow,
    ):
        assert slow.result()[0] == 504


@pytest.mark.parametrize(("flag", "address"), [("port", "grpc"), ("rest_api_port", "rest")])
def test_a_busy_port_is_an_error(calls, tmp_path, flag, address):
    port = getattr(calls.server, f"{address}_address").split(":")[1]
    with pytest.raises(ServerError, match=f"{port}, which may be in use; choose another --{flag}"):
        Server(**{"model_base_path": toys.publish(tmp_path, 1), "port": 0, flag: port})


def test_grpc_is_also_served_on_a_unix_socket(tmp_path):
    with (
        tempfile.TemporaryDirectory() as short_path,
        serving(toys.publish(tmp_path, 1), grpc_socket_path=f"{short_path}/socket"),
        Calls(SimpleNamespace(grpc_address=f"unix:{short_path}/socket")) as calls,
    ):
        assert calls.add(1) == 1


@pytest.mark.parametrize(
    "settings",
    [
        {"batching_parameters_file": "file"},
        {"monitoring_config_file": "file"},
        {"grpc_channel_arguments": "no_value"},
        {"no_such_flag": 1},
    ],
)
def test_contradictory_settings_are_named(settings):
    with pytest.raises(SettingsError):
        Server(**settings)


def test_the_command_serves_saved_models_and_finishes_its_requests_on_sigterm(tmp_path):
    toys.publish(tmp_path / "saved_models", 1)
    command = [*SERVE, "--port=0", "--rest_api_port=-1"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as process:
        try:
            lines = process.stdout.readline() + process.stdout.readline()
            ready = r"Serving gRPC on (127\.0\.0\.1:\d+)\nServing REST on (127\.0\.0\.1:\d+)\n"
            found = re.fullmatch(ready, lines)
            addresses = SimpleNamespace(grpc_address=found[1], rest_address=found[2])
            with Calls(addresses) as calls, ThreadPoolExecutor() as pool:
                with (
                    held(tmp_path, calls.hold) as over_grpc,
                    held(tmp_path, hold_over_rest(pool, calls)) as over_rest,
                ):
                    # Linux hands a signal to the thread that it names, here not the main one.
                    os.kill(int(max(os.listdir(f"/proc/{process.pid}/task"), key=int)), SIGTERM)
                    x = {"x": np.float32([1])}
                    eventually(lambda: calls.start("", x).code() != grpc.StatusCode.OK)
                assert arrays(over_grpc.result()) == {"offset": [0]}
                assert over_rest.result() == (200, {"outputs": [0]})
            assert process.wait() == 0
            said = re.findall(r"\] (.*) of default", process.stderr.read())
            assert said == ["Loaded version 1", "Unloaded version 1"]
        finally:
            process.kill()


def test_the_command_reports_bad_input_in_one_line(tmp_path):
    command, home = [*SERVE, "--port=0", "--model_base_path=~/absent"], {"HOME": str(tmp_path)}
    done = subprocess.run(command, env=os.environ | home, capture_output=True, text=True)
    assert done.returncode == 1
    assert re.fullmatch(rf"error: Cannot list {tmp_path}/absent .*\n", done.stderr)
