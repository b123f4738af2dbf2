"""TF Serving's REST API and Prometheus endpoint, on an event loop in a thread of its own."""

import asyncio
import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter
from typing import Any

from aiohttp import web
from google.protobuf import json_format
from grpc import StatusCode
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from tensorflow_serving.apis.model_pb2 import ModelSpec

from tfseqrec.errors import ServerError
from tfseqrec.server.configs import read_config
from tfseqrec.server.models import Models
from tfseqrec.server.rest_json import JsonRequest
from tfseqrec.server.settings import ServerSettings
from tfseqrec.server.status import StatusError, as_status, invalid

_MODEL_URL = re.compile(
    r"/v1/models/(?P<name>[^/:]+)(?:/versions/(?P<version>[0-9]{1,18})|/labels/(?P<label>[^/:]+))?"
    r"(?P<action>|/metadata|:predict|:classify|:regress)"
)
_HTTP_STATUSES = {
    StatusCode.INVALID_ARGUMENT: 400,
    StatusCode.FAILED_PRECONDITION: 400,
    StatusCode.OUT_OF_RANGE: 400,
    StatusCode.NOT_FOUND: 404,
    StatusCode.RESOURCE_EXHAUSTED: 429,
    StatusCode.UNIMPLEMENTED: 501,
    StatusCode.UNAVAILABLE: 503,
    StatusCode.DEADLINE_EXCEEDED: 504,
}


class RestApi:
    """Listens from construction until `stop`."""

    def __init__(self, models: Models, settings: ServerSettings) -> None:
        self._models = models
        self._settings = settings
        self._metrics_path = _metrics_path(settings.monitoring_config_file)
        self._threads = ThreadPoolExecutor(settings.rest_api_num_threads, "rest")
        self._places = threading.Semaphore(
            settings.rest_api_num_threads + settings.max_queued_requests
        )
        app = web.Application(client_max_size=settings.max_request_bytes)
        app.router.add_route("*", "/{path:.*}", self._handle)
        self._runner = web.AppRunner(
            app, access_log=None, shutdown_timeout=settings.shutdown_grace_seconds
        )
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="rest", daemon=True)
        self._thread.start()
        port = max(settings.rest_api_port, 0)
        try:
            asyncio.run_coroutine_threadsafe(self._listen(port), self._loop).result()
        except OSError as error:
            self.stop()
            raise ServerError(
                f"Cannot listen for REST on {settings.address(port)}, which may be in use; choose"
                " another --rest_api_port."
            ) from error
        self.address = settings.address(self._runner.addresses[0][1])

    def stop(self) -> None:
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._threads.shutdown()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _listen(self, port: int) -> None:
        await self._runner.setup()
        await web.TCPSite(self._runner, self._settings.host, port).start()

    async def _handle(self, request: web.Request) -> web.Response:
        if request.method == "GET" and request.path == self._metrics_path:
            headers = {"Content-Type": CONTENT_TYPE_PLAIN_0_0_4}
            return web.Response(body=self._models.metrics.as_text(), headers=headers)
        try:
            return web.json_response(text=await self._answer(request))
        except Exception as error:
            status = as_status(error)
            return web.json_response(
                {"error": str(status)}, status=_HTTP_STATUSES.get(status.code, 500)
            )

    async def _answer(self, request: web.Request) -> str:
        if url := _MODEL_URL.fullmatch(request.path):
            version = {"value": int(url["version"])} if url["version"] else None
            spec = ModelSpec(name=url["name"], version=version, version_label=url["label"])
            match request.method, url["action"]:
                case "POST", ":predict":
                    return await self._predict(spec, request)
                case "POST", ":classify" | ":regress":
                    raise StatusError(StatusCode.UNIMPLEMENTED, "Only :predict is served.")
                case "GET", "":
                    return json.dumps(_as_dict(self._models.status(spec)))
                case "GET", "/metadata":
                    resolved, signatures = map(_as_dict, self._models.signatures(spec))
                    metadata = {"signature_def": signatures}
                    return json.dumps({"model_spec": resolved, "metadata": metadata})
        under_api = request.path.startswith("/v1/")
        raise StatusError(
            StatusCode.INVALID_ARGUMENT if under_api else StatusCode.NOT_FOUND,
            f"Malformed request: {request.method} {request.path}; use /v1/models/NAME:predict.",
        )

    async def _predict(self, spec: ModelSpec, request: web.Request) -> str:
        started = perf_counter()
        try:
            reply = await self._predict_within_limits(spec, request)
        except Exception as error:
            self._models.record_failure(spec, error)
            raise
        self._models.metrics.record_success(spec.name, "predict", "REST", perf_counter() - started)
        return reply

    async def _predict_within_limits(self, spec: ModelSpec, request: web.Request) -> str:
        if not self._places.acquire(blocking=False):
            raise StatusError(StatusCode.RESOURCE_EXHAUSTED, "Too many requests wait; try again.")
        timeout = self._settings.rest_api_timeout_in_ms
        try:
            async with asyncio.timeout(timeout / 1000):
                body = await request.read()
                return await self._loop.run_in_executor(self._threads, self._run, spec, body)
        except web.HTTPRequestEntityTooLarge:
            message = f"The request is above {self._settings.max_request_bytes} bytes; split it."
            raise StatusError(StatusCode.RESOURCE_EXHAUSTED, message) from None
        except web.RequestPayloadError:
            raise invalid("The body does not match its Content-Encoding or length.") from None
        except TimeoutError:
            raise StatusError(StatusCode.DEADLINE_EXCEEDED, f"No answer in {timeout} ms.") from None
        finally:
            self._places.release()

    def _run(self, spec: ModelSpec, body: bytes) -> str:
        with self._models.borrowed(spec) as servable:
            request = JsonRequest.parse(body)
            inputs = request.inputs(servable.signature(request.signature_name))
            outputs = servable.run(request.signature_name, inputs)
        return json.dumps(request.reply(outputs), ensure_ascii=False)


def _as_dict(message: Any) -> dict[str, Any]:
    return json_format.MessageToDict(
        message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
    )


def _metrics_path(config_file: str | None) -> str | None:
    prometheus = read_config("MonitoringConfig", config_file).prometheus_config
    return (prometheus.path or "/monitoring/prometheus/metrics") if prometheus.enable else None
