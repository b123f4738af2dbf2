"""A gRPC client for the embedded server and for TF Serving."""

from pathlib import Path
from typing import Self

import grpc
from tensorflow_serving.apis.model_pb2 import ModelSpec
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from tfseqrec.errors import RequestError, ServerError, SettingsError, TfseqrecError, first_line
from tfseqrec.servable.calls import Caller
from tfseqrec.server.tensors import Tensors, fill_protos, to_array

_CHANNEL_OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    # By default, a server that was down is left untried for up to two minutes, by new clients too.
    ("grpc.max_reconnect_backoff_ms", 2000),
    ("grpc.use_local_subchannel_pool", 1),
]
_REMEDIES = {
    grpc.StatusCode.UNAVAILABLE: "check that a server is running there, and whether it uses TLS",
    grpc.StatusCode.DEADLINE_EXCEEDED: "raise the timeout or send less",
    grpc.StatusCode.NOT_FOUND: "check the model's name and version",
    grpc.StatusCode.RESOURCE_EXHAUSTED: "send less, or try again later",
}


class Client(Caller):
    """Calls an export on a running server. Threads may share one client.

        with Client("localhost:8500") as client:
            client.recommend(["item-1", "item-2"], k=5)

    Args:
        address: `host:port` of the gRPC port, or `unix:PATH`.
        model: The model's name on the server.
        version: A version to pin. With neither this nor `label`, the newest answers.
        label: A version label, such as "canary".
        timeout: Seconds allowed for each request to the server; None waits for ever.
        tls: Use TLS and trust the usual public authorities. Any file below also turns TLS on.
        ca_file: PEM certificates to trust instead.
        cert_file: This client's PEM certificate, for a server that asks for one.
        key_file: The PEM key of `cert_file`.
    """

    def __init__(
        self,
        address: str = "localhost:8500",
        model: str = "default",
        version: int | None = None,
        label: str | None = None,
        timeout: float | None = 30.0,
        *,
        tls: bool = False,
        ca_file: str | Path | None = None,
        cert_file: str | Path | None = None,
        key_file: str | Path | None = None,
    ) -> None:
        if version is not None and label is not None:
            raise SettingsError("Give a version or a label, not both.")
        if bool(cert_file) != bool(key_file):
            raise SettingsError("A client certificate needs both cert_file and key_file.")
        self._address = address
        self._timeout = timeout
        pinned = None if version is None else {"value": version}
        self._spec = ModelSpec(name=model, version=pinned, version_label=label)
        if tls or ca_file or cert_file:
            pems = [
                Path(file).read_bytes() if file else None for file in (ca_file, key_file, cert_file)
            ]
            credentials = grpc.ssl_channel_credentials(*pems)
            self._channel = grpc.secure_channel(address, credentials, _CHANNEL_OPTIONS)
        else:
            self._channel = grpc.insecure_channel(address, _CHANNEL_OPTIONS)
        self._stub = PredictionServiceStub(self._channel)

    def predict(self, signature: str, inputs: Tensors) -> Tensors:
        """Runs one signature on raw tensors. Strings are object arrays of bytes."""
        request = PredictRequest(model_spec=self._spec)
        request.model_spec.signature_name = signature
        fill_protos(request.inputs, inputs)
        try:
            response = self._stub.Predict(request, timeout=self._timeout)
        except grpc.RpcError as error:
            raise self._explained(error.code(), error.details() or "") from None
        return {name: to_array(proto) for name, proto in response.outputs.items()}

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _explained(self, code: grpc.StatusCode, details: str) -> TfseqrecError:
        cause = first_line(details)
        if code == grpc.StatusCode.INVALID_ARGUMENT:
            return RequestError(f"{cause}.")
        remedy = f"; {_REMEDIES[code]}" if code in _REMEDIES else ""
        return ServerError(
            f"The call to {self._address} failed with {code.name} ({cause}){remedy}."
        )
