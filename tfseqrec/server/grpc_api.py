"""TF Serving's PredictionService and ModelService over gRPC."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter
from typing import Any

import grpc
from google.protobuf.message import DecodeError
from tensorflow_serving.apis.get_model_metadata_pb2 import (
    GetModelMetadataRequest,
    GetModelMetadataResponse,
)
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest
from tensorflow_serving.apis.model_management_pb2 import ReloadConfigRequest, ReloadConfigResponse
from tensorflow_serving.apis.predict_pb2 import PredictRequest, PredictResponse

from tfseqrec.errors import ServerError
from tfseqrec.server.configs import read_config
from tfseqrec.server.models import Models
from tfseqrec.server.settings import ServerSettings
from tfseqrec.server.status import as_status, invalid


class GrpcApi:
    """Listens from construction until `stop`. Classify and Regress answer UNIMPLEMENTED."""

    def __init__(self, models: Models, settings: ServerSettings) -> None:
        self._models = models
        self._grace = settings.shutdown_grace_seconds
        self._threads = ThreadPoolExecutor(settings.grpc_max_threads, "grpc")
        self._server = grpc.server(
            self._threads,
            handlers=self._services(),
            options=_options(settings),
            maximum_concurrent_rpcs=settings.grpc_max_threads + settings.max_queued_requests,
        )
        credentials = _credentials(settings.ssl_config_file) if settings.ssl_config_file else None
        self.address = settings.address(self._listen(settings.address(settings.port), credentials))
        if settings.grpc_socket_path:
            self._listen(f"unix:{settings.grpc_socket_path}", credentials)
        self._server.start()

    def stop(self) -> None:
        self._server.stop(self._grace).wait()
        self._threads.shutdown()

    def _listen(self, address: str, credentials: grpc.ServerCredentials | None) -> int:
        try:
            if credentials:
                return self._server.add_secure_port(address, credentials)
            return self._server.add_insecure_port(address)
        except RuntimeError as error:
            also_check = " and the key and certificate in --ssl_config_file" if credentials else ""
            raise ServerError(
                f"Cannot listen for gRPC on {address}, which may be in use; choose another --port,"
                f" or check --host{also_check}."
            ) from error

    def _services(self) -> list[grpc.GenericRpcHandler]:
        services = {
            "tensorflow.serving.PredictionService": {
                "Predict": _method(PredictRequest, self._predict),
                "GetModelMetadata": _method(GetModelMetadataRequest, self._metadata),
            },
            "tensorflow.serving.ModelService": {
                "GetModelStatus": _method(
                    GetModelStatusRequest, lambda request: self._models.status(request.model_spec)
                ),
                "HandleReloadConfigRequest": _method(ReloadConfigRequest, self._reload),
            },
        }
        return [grpc.method_handlers_generic_handler(*service) for service in services.items()]

    def _predict(self, request: PredictRequest) -> PredictResponse:
        started = perf_counter()
        try:
            with self._models.borrowed(request.model_spec) as servable:
                response = servable.predict(request)
        except Exception as error:
            self._models.record_failure(request.model_spec, error)
            raise
        seconds = perf_counter() - started
        self._models.metrics.record_success(servable.name, "Predict", "GRPC", seconds)
        return response

    def _metadata(self, request: GetModelMetadataRequest) -> GetModelMetadataResponse:
        if set(request.metadata_field) != {"signature_def"}:
            raise invalid('metadata_field must be ["signature_def"].')
        spec, signatures = self._models.signatures(request.model_spec)
        response = GetModelMetadataResponse(model_spec=spec)
        response.metadata["signature_def"].Pack(signatures)
        return response

    def _reload(self, request: ReloadConfigRequest) -> ReloadConfigResponse:
        self._models.apply(request.config)
        return ReloadConfigResponse(status={})


def _method(request_type: Any, answer: Callable[[Any], Any]) -> grpc.RpcMethodHandler:
    # Parses on the worker: gRPC would do it on the one thread that takes in every request.
    def handle(request: bytes, context: grpc.ServicerContext) -> bytes:
        try:
            return answer(request_type.FromString(request)).SerializeToString()
        except DecodeError:
            status = invalid(f"The request is not a {request_type.DESCRIPTOR.name}.")
        except Exception as error:
            status = as_status(error)
        context.set_code(status.code)
        context.set_details(str(status))
        return b""

    return grpc.unary_unary_rpc_method_handler(handle)


def _options(settings: ServerSettings) -> list[tuple[str, int | str]]:
    options: dict[str, int | str] = {
        "grpc.so_reuseport": 0,  # Or a second server would silently take half the requests.
        "grpc.max_receive_message_length": settings.max_request_bytes,
    }
    for argument in settings.grpc_channel_arguments:
        name, _, value = argument.partition("=")
        options[name] = int(value) if value.removeprefix("-").isdecimal() else value
    return list(options.items())


def _credentials(path: str) -> grpc.ServerCredentials:
    config = read_config("SSLConfig", path)
    if not (config.server_key and config.server_cert):
        raise invalid(f"{path} needs both server_key and server_cert.")
    if config.client_verify and not config.custom_ca:
        raise invalid(f"{path} sets client_verify, so it needs a custom_ca to verify against.")
    return grpc.ssl_server_credentials(
        [(config.server_key.encode(), config.server_cert.encode())],
        root_certificates=config.custom_ca.encode() or None,
        require_client_auth=config.client_verify,
    )
