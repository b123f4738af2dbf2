"""One loaded version of a model: its signatures, batching queues and warm-up."""

import functools
import itertools
import threading
from pathlib import Path
from time import perf_counter

import numpy as np
import tensorflow as tf
from grpc import StatusCode
from tensorflow.core.protobuf.meta_graph_pb2 import SignatureDef
from tensorflow_serving.apis.predict_pb2 import PredictRequest, PredictResponse
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from tfseqrec.server.batching import Batcher, BatchingRules, Run
from tfseqrec.server.metrics import Metrics
from tfseqrec.server.session import ModelSession
from tfseqrec.server.settings import ServerSettings
from tfseqrec.server.status import StatusError, invalid
from tfseqrec.server.tensors import Tensors, fill_protos, to_array

DEFAULT_SIGNATURE = "serving_default"
WARMUP_FILE = "assets.extra/tf_serving_warmup_requests"
_MAX_WARMUP_RECORDS = 1000


class Servable:
    def __init__(
        self,
        name: str,
        version: int,
        session: ModelSession,
        runs: dict[str, Run],
        metrics: Metrics,
    ) -> None:
        self.name = name
        self.version = version
        self.session = session
        self.requests_in_progress = 0
        self._runs = runs
        self._metrics = metrics

    def signature(self, name: str) -> SignatureDef:
        if name not in self.session.signatures:
            public = sorted(key for key in self.session.signatures if not key.startswith("__"))
            raise StatusError(
                StatusCode.FAILED_PRECONDITION,
                f'Serving signature key "{name}" not found; there are {", ".join(public)}.',
            )
        return self.session.signatures[name]

    def run(self, signature: str, inputs: Tensors) -> Tensors:
        started = perf_counter()
        outputs = self._runs[signature](inputs)
        self._metrics.record_run(self.name, perf_counter() - started)
        return outputs

    def predict(self, request: PredictRequest) -> PredictResponse:
        signature_name = request.model_spec.signature_name or DEFAULT_SIGNATURE
        signature = self.signature(signature_name)
        inputs = _read_inputs(request, signature)
        wanted = request.output_filter[:]
        if wanted and len(set(wanted) & set(signature.outputs)) != len(wanted):
            raise invalid(
                f"output_filter is {wanted}; name each of {sorted(signature.outputs)} at most once."
            )
        outputs = self.run(signature_name, inputs)
        response = PredictResponse()
        spec = response.model_spec
        spec.name, spec.version.value, spec.signature_name = self.name, self.version, signature_name
        fill_protos(response.outputs, {name: outputs[name] for name in wanted or outputs})
        return response


class Loader:
    """Turns a version's folder into a Servable that is warm."""

    def __init__(self, settings: ServerSettings, metrics: Metrics) -> None:
        self._settings = settings
        self._metrics = metrics
        self._shared_rules = BatchingRules.read(settings.batching_parameters_file)
        self._run_slots = threading.Semaphore(self._shared_rules.threads)

    def load(self, name: str, version: int, folder: Path) -> Servable:
        session = ModelSession(folder, self._settings)
        rules = self._batching_rules(folder)
        runs: dict[str, Run] = {}
        for signature in session.signatures:
            run: Run = functools.partial(session.run, signature)
            if rules:
                run = Batcher(run, rules, self._run_slots, self._metrics.record_batch_wait)
            runs[signature] = run
        servable = Servable(name, version, session, runs, self._metrics)
        if self._settings.enable_model_warmup and (folder / WARMUP_FILE).exists():
            started = perf_counter()
            _warm_up(servable, folder / WARMUP_FILE)
            self._metrics.record_warmup(str(folder.parent), perf_counter() - started)
        return servable

    def _batching_rules(self, folder: Path) -> BatchingRules | None:
        if self._settings.enable_per_model_batching_parameters:
            own_file = folder / "batching_params.pbtxt"
            return BatchingRules.read(own_file) if own_file.exists() else None
        return self._shared_rules if self._settings.enable_batching else None


def _warm_up(servable: Servable, path: Path) -> None:
    reader = tf.compat.v1.io.tf_record_iterator(str(path))
    records = list(itertools.islice(reader, _MAX_WARMUP_RECORDS + 1))
    if len(records) > _MAX_WARMUP_RECORDS:
        raise invalid(f"The warm-up file has more than {_MAX_WARMUP_RECORDS} records.")
    for record in map(PredictionLog.FromString, records):
        kind = record.WhichOneof("log_type")
        if kind is None:
            raise invalid("A warm-up record holds no request.")
        if kind == "predict_log":
            servable.predict(record.predict_log.request)


def _read_inputs(request: PredictRequest, signature: SignatureDef) -> Tensors:
    given, expected = request.inputs, signature.inputs
    for name in given:
        if name not in expected:
            raise invalid(f"There is no input {name!r}; the signature takes {sorted(expected)}.")
    return {name: _read_input(name, request, signature) for name in expected}


def _read_input(name: str, request: PredictRequest, signature: SignatureDef) -> np.ndarray:
    source = request.inputs if name in request.inputs else signature.defaults
    if name not in source:
        raise invalid(f"Input {name!r} is missing; the signature takes {sorted(signature.inputs)}.")
    proto, dtype = source[name], signature.inputs[name].dtype
    if proto.dtype != dtype:
        raise invalid(f"Input {name!r} must be of type {tf.as_dtype(dtype).name}.")
    try:
        return to_array(proto)
    except (ValueError, OverflowError) as error:
        raise invalid(f"Input {name!r} cannot be parsed: {error}.") from error
