"""Runs a SavedModel's signatures in a TF1 session, the way TF Serving's C++ loader does."""

import importlib.util
import threading
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf.config_pb2 import CallableOptions
from tensorflow.core.protobuf.meta_graph_pb2 import SignatureDef
from tensorflow.python.util import deprecation

from tfseqrec.server.settings import ServerSettings
from tfseqrec.server.tensors import Tensors

if importlib.util.find_spec("scann"):
    importlib.import_module("scann")  # Registers its ops, without which its indexes do not load.


class ModelSession:
    def __init__(self, folder: Path, settings: ServerSettings) -> None:
        config = tf.compat.v1.ConfigProto(
            intra_op_parallelism_threads=settings.tensorflow_intra_op_parallelism,
            inter_op_parallelism_threads=settings.tensorflow_inter_op_parallelism,
            allow_soft_placement=True,
        )
        if settings.single_threaded_executor:
            config.experimental.executor_type = "SINGLE_THREADED_EXECUTOR"
        self._session = tf.compat.v1.Session(graph=tf.Graph(), config=config)
        with deprecation.silence():
            meta_graph = tf.compat.v1.saved_model.load(self._session, ["serve"], str(folder))
        # Copied, because a part of a message keeps the whole graph's bytes alive.
        self.signatures = {
            name: SignatureDef.FromString(signature.SerializeToString())
            for name, signature in meta_graph.signature_def.items()
        }
        self._compiled: dict[str, _CompiledSignature] = {}
        self._compiling = threading.Lock()

    def run(self, signature: str, inputs: Tensors) -> Tensors:
        """Computes all outputs, so that every request uses the executor that warm-up built."""
        if signature not in self._compiled:
            with self._compiling:
                if signature not in self._compiled:
                    definition = self.signatures[signature]
                    self._compiled[signature] = _CompiledSignature(self._session, definition)
        return self._compiled[signature].run(inputs)

    def close(self) -> None:
        self._compiled.clear()
        self._session.close()
        del self._session  # Variables and indexes are freed on deletion, not on closing.


class _CompiledSignature:
    def __init__(self, session: Any, signature: SignatureDef) -> None:
        self._inputs = list(signature.inputs)
        # Two outputs may be one tensor, which can be fetched only once.
        fetches = sorted({info.name for info in signature.outputs.values()})
        self._outputs = [
            (name, fetches.index(info.name), tf.as_dtype(info.dtype).as_numpy_dtype)
            for name, info in sorted(signature.outputs.items())
        ]
        feeds = [signature.inputs[name].name for name in self._inputs]
        # The public make_callable resolves feeds and fetches again in Python on every call.
        self._call = session._make_callable_from_options(CallableOptions(feed=feeds, fetch=fetches))

    def run(self, inputs: Tensors) -> Tensors:
        fetched = self._call(*[inputs[name] for name in self._inputs])
        return {name: np.asarray(fetched[at], dtype) for name, at, dtype in self._outputs}
