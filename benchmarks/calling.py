"""Starting a server, and timing calls to it over loopback."""

import contextlib
import http.client
import itertools
import json
import queue
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import grpc
import numpy as np
import tensorflow as tf
from tensorflow_serving.apis.predict_pb2 import PredictRequest

CALLS_TIMED = 2000


class Running(NamedTuple):
    pid: int
    grpc_address: str
    rest_address: str
    predict: grpc.UnaryUnaryMultiCallable  # bytes in, bytes out
    start_up_seconds: float

    def resident_mib(self):
        pages = int(Path(f"/proc/{self.pid}/statm").read_text().split()[1])
        return round(pages * 4096 / 2**20)

    def post(self):
        """A function that posts a JSON body over one kept-alive connection."""
        connection = http.client.HTTPConnection(self.rest_address)

        def send(document):
            connection.request("POST", "/v1/models/default:predict", json.dumps(document))
            response = connection.getresponse()
            assert response.status == 200, response.read()
            return json.load(response)

        return send


@contextlib.contextmanager
def server(base, *flags):
    start = time.perf_counter()
    flags = [f"--model_base_path={base}", "--port=0", "--rest_api_port=-1", *flags]
    command = [sys.executable, "-m", "tfseqrec.serve", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            addresses = [process.stdout.readline().split()[-1] for _ in range(2)]
            with grpc.insecure_channel(addresses[0]) as channel:
                predict = channel.unary_unary("/tensorflow.serving.PredictionService/Predict")
                yield Running(process.pid, *addresses, predict, time.perf_counter() - start)
        finally:
            process.terminate()


def request(signature="", **inputs):
    return PredictRequest(
        model_spec={"name": "default", "signature_name": signature},
        inputs={name: tf.make_tensor_proto(value) for name, value in inputs.items()},
    ).SerializeToString()


def percentiles(seconds):
    median, p99 = np.quantile(seconds, [0.5, 0.99]) * 1000
    return {"median_ms": round(median, 2), "p99_ms": round(p99, 2)}


def latency(call, arguments, count=CALLS_TIMED):
    """One call at a time, after a few that are not timed."""
    seconds = []
    for argument in itertools.islice(itertools.cycle(arguments), count + 20):
        start = time.perf_counter()
        call(argument)
        seconds.append(time.perf_counter() - start)
    return percentiles(seconds[20:])


def load(predict, requests, count, in_flight=8):
    """Sends `count` requests, starting one whenever another ends."""
    ended, seconds, failures = queue.SimpleQueue(), [], 0
    waiting = itertools.islice(itertools.cycle(requests), count)

    def send(body):
        start = time.perf_counter()
        predict.future(body, timeout=30).add_done_callback(lambda done: ended.put((done, start)))

    first = time.perf_counter()
    for body in itertools.islice(waiting, in_flight):
        send(body)
    for _ in range(count):
        done, start = ended.get()
        seconds.append(time.perf_counter() - start)
        failures += done.code() != grpc.StatusCode.OK
        if body := next(waiting, None):
            send(body)
    rate = round(count / (time.perf_counter() - first))
    return {"requests": count, "failed": failures, "per_second": rate, **percentiles(seconds)}
