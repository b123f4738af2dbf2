"""Keeps one model's loaded versions in line with its folder and its version policy."""

import gc
import math
import re
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from grpc import StatusCode
from tensorflow_serving.apis.get_model_status_pb2 import ModelVersionStatus
from tensorflow_serving.config.model_server_config_pb2 import ModelConfig

from tfseqrec.errors import first_line
from tfseqrec.server.servable import Loader, Servable
from tfseqrec.server.settings import ServerSettings
from tfseqrec.server.status import StatusError, as_status, log

_VERSION_NAME = re.compile(r"0*[0-9]{1,18}")


@dataclass(frozen=True)
class _Failure:
    tries: int
    retry_at: float
    code: StatusCode
    message: str


class ModelVersions:
    """Any thread may borrow a version; only one at a time may call the methods that load."""

    def __init__(self, config: ModelConfig, loader: Loader, settings: ServerSettings) -> None:
        self.config = config
        self._loader = loader
        self._settings = settings
        self._changed = threading.Condition(threading.Lock())
        self._available: dict[int, Servable] = {}
        self._statuses: dict[int, ModelVersionStatus] = {}
        self._failures: dict[int, _Failure] = {}

    def borrow(self, version: int | None) -> Servable | None:
        """Gives that version, or the newest, which stays loaded until it is given back."""
        with self._changed:
            servable = self._available.get(
                max(self._available, default=-1) if version is None else version
            )
            if servable:
                servable.requests_in_progress += 1
            return servable

    def give_back(self, servable: Servable) -> None:
        with self._changed:
            servable.requests_in_progress -= 1
            self._changed.notify()

    def is_available(self, version: int) -> bool:
        return version in self._available

    def statuses(self) -> list[ModelVersionStatus]:
        """Newest first, with those that failed or were unloaded."""
        with self._changed:
            return [self._statuses[version] for version in sorted(self._statuses, reverse=True)]

    def start(self) -> None:
        """The first load, in which any failure is an error."""
        self.refresh()
        for failure in self._failures.values():
            raise StatusError(failure.code, failure.message)
        if not self._available:
            raise StatusError(
                StatusCode.NOT_FOUND,
                f"{self.config.base_path} holds no version to serve; give the folder that holds"
                " 1/, 2/, ... and export a model there first.",
            )

    def refresh(self) -> None:
        """Loads what the policy wants, and only then unloads the rest."""
        wanted = self._wanted_folders()
        for version in self._failures.keys() - wanted.keys():
            self._set_state(version, ModelVersionStatus.END, self._failures.pop(version))
        for version, folder in wanted.items():
            failure = self._failures.get(version)
            due = failure is None or failure.retry_at <= time.monotonic()
            if due and version not in self._available:
                self._load(version, folder)
        unwanted = sorted(self._available.keys() - wanted.keys())
        if wanted and self._available.keys().isdisjoint(wanted):
            unwanted = unwanted[:-1]  # Its successors are broken, so the newest keeps serving.
        for version in unwanted:
            self._unload(version)

    def close(self) -> None:
        for version in list(self._available):
            self._unload(version)

    def _wanted_folders(self) -> dict[int, Path]:
        """Newest first."""
        base = Path(self.config.base_path)
        try:
            found = {int(p.name): p for p in base.iterdir() if _VERSION_NAME.fullmatch(p.name)}
        except OSError as error:
            raise StatusError(
                StatusCode.NOT_FOUND,
                f"Cannot list {base} ({error.strerror}); give the folder that holds 1/, 2/, ...",
            ) from error
        versions = sorted(found, reverse=True)
        policy = self.config.model_version_policy
        if policy.HasField("specific"):
            versions = [version for version in versions if version in policy.specific.versions]
            if not versions:
                raise StatusError(
                    StatusCode.NOT_FOUND,
                    f"{base} holds none of the versions {list(policy.specific.versions)}; "
                    "name one that it has.",
                )
        elif not policy.HasField("all"):
            versions = versions[: policy.latest.num_versions or 1]
        return {version: found[version] for version in versions}

    def _load(self, version: int, folder: Path) -> None:
        self._set_state(version, ModelVersionStatus.LOADING, self._failures.get(version))
        try:
            servable = self._loader.load(self.config.name, version, folder)
        except Exception as error:  # A broken folder can raise anything, and must stop nothing.
            self._record_failure(version, folder, as_status(error))
        else:
            self._failures.pop(version, None)
            with self._changed:
                self._available[version] = servable
            self._set_state(version, ModelVersionStatus.AVAILABLE)
            log.info("Loaded version %d of %s from %s", version, self.config.name, folder)
        if version in self._failures:
            gc.collect()  # Frees the half-built graph.

    def _record_failure(self, version: int, folder: Path, error: StatusError) -> None:
        tries = self._failures[version].tries + 1 if version in self._failures else 1
        gave_up = tries > self._settings.max_num_load_retries
        wait = math.inf if gave_up else self._settings.load_retry_interval_micros / 1e6
        message = f"Cannot load {folder}: {first_line(error)}. Remove it or export a newer version."
        failure = _Failure(tries, time.monotonic() + wait, error.code, message)
        self._failures[version] = failure
        state = ModelVersionStatus.END if gave_up else ModelVersionStatus.LOADING
        self._set_state(version, state, failure)
        if self._available:  # Otherwise `start` raises it.
            log.warning(message)

    def _unload(self, version: int) -> None:
        self._set_state(version, ModelVersionStatus.UNLOADING)
        with self._changed:
            servable = self._available.pop(version)
            self._changed.wait_for(lambda: not servable.requests_in_progress)
        servable.session.close()
        gc.collect()  # A graph is full of cycles, and a quiet server rarely collects them.
        self._set_state(version, ModelVersionStatus.END)
        log.info("Unloaded version %d of %s", version, self.config.name)

    def _set_state(self, version: int, state: int, failure: _Failure | None = None) -> None:
        status = ModelVersionStatus(version=version, state=state, status={})
        if failure:
            status.status.error_code = failure.code.value[0]
            status.status.error_message = failure.message
        with self._changed:
            self._statuses[version] = status
