"""A whole server: its models, the polls that keep them current and its two protocols."""

import contextlib
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

from tfseqrec.errors import ServerError
from tfseqrec.server.configs import read_model_config
from tfseqrec.server.grpc_api import GrpcApi
from tfseqrec.server.models import Models
from tfseqrec.server.rest_api import RestApi
from tfseqrec.server.settings import ServerSettings
from tfseqrec.server.status import log
from tfseqrec.settings import refuse_unknown


class Server:
    """Serves in background threads from construction until `close`.

    Takes the flags of `python -m tfseqrec.serve` as keywords. Ports open only once the models
    are loaded and warm.

    Attributes:
        grpc_address: `host:port`.
        rest_address: `host:port`, or None when REST is off.
    """

    def __init__(self, **values: Any) -> None:
        refuse_unknown(values, ServerSettings)
        settings = ServerSettings(**values)
        self._closing = threading.Event()
        self._polls: list[threading.Thread] = []
        self._apis: list[GrpcApi | RestApi] = []
        self._models = Models(settings)

        def apply_config() -> None:
            self._models.apply(read_model_config(settings))

        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self.close)
            apply_config()
            self.grpc_address = self._open(GrpcApi(self._models, settings))
            self.rest_address = (
                self._open(RestApi(self._models, settings)) if settings.rest_api_port else None
            )
            self._poll(self._models.refresh, settings.file_system_poll_wait_seconds)
            if settings.model_config_file:
                self._poll(apply_config, settings.model_config_file_poll_wait_seconds)
            on_failure.pop_all()

    def close(self) -> None:
        """Refuses new requests, lets those in progress finish and unloads the models."""
        self._closing.set()
        with ThreadPoolExecutor() as together:
            stopping = [together.submit(api.stop) for api in self._apis]
        self._apis.clear()
        for stopped in stopping:
            stopped.result()
        for poll in self._polls:
            poll.join()
        self._models.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open(self, api: GrpcApi | RestApi) -> str:
        self._apis.append(api)
        return api.address

    def _poll(self, action: Callable[[], None], seconds: float) -> None:
        def repeat() -> None:
            while not self._closing.wait(seconds):
                try:
                    action()
                except ServerError as error:
                    log.warning("Keeping the models as they are: %s", error)

        if seconds:
            self._polls.append(threading.Thread(target=repeat, name="poll", daemon=True))
            self._polls[-1].start()
