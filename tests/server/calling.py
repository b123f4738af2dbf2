"""Calls a server as a stranger would: stock stubs, TensorFlow's converters and plain HTTP."""

import contextlib
import http.client
import json
import os
import time

import grpc
import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest, ModelVersionStatus
from tensorflow_serving.apis.model_management_pb2 import ReloadConfigRequest
from tensorflow_serving.apis.model_service_pb2_grpc import ModelServiceStub
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from tfseqrec.server.running import Server

PREDICT = "/v1/models/default:predict"
PATIENCE_SECONDS = 60


def request(signature="", inputs=None, output_filter=(), **spec):
    return PredictRequest(
        model_spec={"name": "default", "signature_name": signature, **spec},
        inputs={name: tf.make_tensor_proto(value) for name, value in (inputs or {}).items()},
        output_filter=output_filter,
    )


def arrays(response):
    return {name: tf.make_ndarray(proto).tolist() for name, proto in response.outputs.items()}


class Calls(contextlib.AbstractContextManager):
    def __init__(self, server):
        self.server = server
        self.channel = grpc.insecure_channel(
            server.grpc_address, [("grpc.max_receive_message_length", -1)]
        )
        self.prediction = PredictionServiceStub(self.channel)
        self.models = ModelServiceStub(self.channel)

    def __exit__(self, *_):
        self.channel.close()

    def predict(self, *args, **kwargs):
        return self.prediction.Predict(request(*args, **kwargs), timeout=PATIENCE_SECONDS)

    def start(self, *args, **kwargs):
        return self.prediction.Predict.future(request(*args, **kwargs), timeout=PATIENCE_SECONDS)

    def hold(self, path):
        return self.start("hold", {"path": [path]})

    def add(self, x, **spec):
        return arrays(self.predict("", {"x": np.float32([x])}, **spec))["y"][0]

    def statuses(self, **spec):
        asked = GetModelStatusRequest(model_spec={"name": "default", **spec})
        return {s.version: s for s in self.models.GetModelStatus(asked).model_version_status}

    def states(self, **spec):
        return {v: ModelVersionStatus.State.Name(s.state) for v, s in self.statuses(**spec).items()}

    def reload(self, config_text):
        asked = ReloadConfigRequest()
        text_format.Parse(config_text, asked.config)
        return self.models.HandleReloadConfigRequest(asked)

    def http(self, path, body=None, headers=None):
        connection = http.client.HTTPConnection(self.server.rest_address, timeout=PATIENCE_SECONDS)
        with contextlib.closing(connection):
            connection.request("GET" if body is None else "POST", path, body, headers or {})
            response = connection.getresponse()
            return response.status, response.read().decode()

    def rest(self, path, document=None):
        status, text = self.http(path, None if document is None else json.dumps(document))
        return status, json.loads(text)


@contextlib.contextmanager
def serving(base, **settings):
    settings = {"port": 0, "rest_api_port": -1, "file_system_poll_wait_seconds": 0.02, **settings}
    with Server(model_base_path=base, **settings) as server, Calls(server) as calls:
        yield calls


@contextlib.contextmanager
def refused(code, text=""):
    with pytest.raises(grpc.RpcError) as caught:
        yield
    assert caught.value.code().name == code
    assert text in caught.value.details()


@contextlib.contextmanager
def held(folder, start):
    """Keeps a request inside the model for the length of the block, and gives its future.

    `start` gets the path to send to the `hold` signature.
    """
    pipe = folder / "pipe"
    os.mkfifo(pipe)
    future = start(str(pipe))
    with pipe.open("rb") as written:  # Returns once the model has opened the other end.
        pipe.unlink()
        try:
            yield future
        finally:
            written.read()


def eventually(condition):
    give_up = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < give_up, "The condition never came true."
        time.sleep(0.01)
