"""The set of served models: applies configs and finds the version that a request names."""

import contextlib
import os
import threading
from collections.abc import Iterator

from grpc import StatusCode
from tensorflow_serving.apis.get_model_metadata_pb2 import SignatureDefMap
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusResponse
from tensorflow_serving.apis.model_pb2 import ModelSpec
from tensorflow_serving.config.model_server_config_pb2 import ModelConfig, ModelServerConfig

from tfseqrec.server.metrics import Metrics
from tfseqrec.server.servable import Loader, Servable
from tfseqrec.server.settings import ServerSettings
from tfseqrec.server.status import StatusError, as_status, invalid, log
from tfseqrec.server.versions import ModelVersions


class Models:
    def __init__(self, settings: ServerSettings) -> None:
        self.metrics = Metrics()
        self._settings = settings
        self._loader = Loader(settings, self.metrics)
        self._loading = threading.Lock()
        self._models: dict[str, ModelVersions] = {}

    @contextlib.contextmanager
    def borrowed(self, spec: ModelSpec) -> Iterator[Servable]:
        """The version that `spec` names, which is not unloaded while the block runs."""
        model, servable = self._borrow(spec)
        try:
            yield servable
        finally:
            model.give_back(servable)

    def record_failure(self, spec: ModelSpec, error: Exception) -> StatusError:
        status = as_status(error)
        # Unknown names share one label, or callers could grow the metrics without bound.
        self.metrics.record_failure(
            spec.name if spec.name in self._models else "", status.code.name
        )
        return status

    def status(self, spec: ModelSpec) -> GetModelStatusResponse:
        model = self._named(spec)
        statuses = model.statuses() if model else []
        which = "any versions"
        if spec.HasField("version"):
            statuses = [status for status in statuses if status.version == spec.version.value]
            which = f"version {spec.version.value}"
        if not statuses:
            raise StatusError(StatusCode.NOT_FOUND, f"Could not find {which} of model {spec.name}")
        return GetModelStatusResponse(model_version_status=statuses)

    def signatures(self, spec: ModelSpec) -> tuple[ModelSpec, SignatureDefMap]:
        """The version that `spec` resolves to, and its signatures."""
        with self.borrowed(spec) as servable:
            resolved = ModelSpec(name=servable.name, version={"value": servable.version})
            return resolved, SignatureDefMap(signature_def=servable.session.signatures)

    def apply(self, config: ModelServerConfig) -> None:
        """Serves exactly these models. If a new one cannot load, nothing changes."""
        wanted = _checked_models(config)
        with self._loading:
            for entry in wanted.values():
                self._check_labels(entry)
            before = self._models
            kept = {
                name: model
                for name, model in before.items()
                if name in wanted and wanted[name].base_path == model.config.base_path
            }
            self._models = kept | self._start([wanted[name] for name in wanted if name not in kept])
            for name, model in before.items():
                if name in kept:
                    model.config = wanted[name]
                else:
                    model.close()
        self.refresh()

    def refresh(self) -> None:
        with self._loading:
            for model in self._models.values():
                try:
                    model.refresh()
                except StatusError as error:  # A mount that is away for a moment unloads nothing.
                    log.warning("%s", error)

    def close(self) -> None:
        self.apply(ModelServerConfig(model_config_list={}))

    def _borrow(self, spec: ModelSpec) -> tuple[ModelVersions, Servable]:
        for _ in range(2):  # A reload may unload the version between the look-up and the loan.
            model = self._named(spec)
            version = _requested_version(spec, model)
            if model and (servable := model.borrow(version)):
                return model, servable
        which = f"Latest({spec.name})" if version is None else f"Specific({spec.name}, {version})"
        raise StatusError(StatusCode.NOT_FOUND, f"Servable not found for request: {which}")

    def _named(self, spec: ModelSpec) -> ModelVersions | None:
        if not spec.name:
            raise invalid("The request's model_spec names no model.")
        return self._models.get(spec.name)

    def _start(self, entries: list[ModelConfig]) -> dict[str, ModelVersions]:
        started = {e.name: ModelVersions(e, self._loader, self._settings) for e in entries}
        with contextlib.ExitStack() as on_failure:
            for model in started.values():
                on_failure.callback(model.close)
                model.start()
            on_failure.pop_all()
        return started

    def _check_labels(self, entry: ModelConfig) -> None:
        model = self._models.get(entry.name)
        current = model.config.version_labels if model else {}
        new_may_wait = self._settings.allow_version_labels_for_unavailable_models
        for label, version in entry.version_labels.items():
            unmoved = current[label] == version if label in current else new_may_wait
            if not (unmoved or (model and model.is_available(version))):
                raise StatusError(
                    StatusCode.FAILED_PRECONDITION,
                    f"Label {label!r} names version {version} of {entry.name}, which is not loaded;"
                    " load it first or, for a new label, start the server with"
                    " --allow_version_labels_for_unavailable_models.",
                )


def _requested_version(spec: ModelSpec, model: ModelVersions | None) -> int | None:
    choice = spec.WhichOneof("version_choice")
    if choice != "version_label":
        return spec.version.value if choice else None
    labels = model.config.version_labels if model else {}
    if spec.version_label not in labels:
        raise invalid(f"Unrecognized servable version label: {spec.version_label}")
    return int(labels[spec.version_label])


def _checked_models(config: ModelServerConfig) -> dict[str, ModelConfig]:
    if not config.HasField("model_config_list"):
        raise invalid("The model config needs a model_config_list.")
    models: dict[str, ModelConfig] = {}
    for entry in config.model_config_list.config:
        if not entry.name or entry.name in models:
            raise invalid(f"Each model in the config needs its own name, unlike {entry.name!r}.")
        if not os.path.isabs(entry.base_path):
            raise invalid(f"Model {entry.name} needs an absolute base_path: {entry.base_path!r}.")
        if entry.model_platform != "tensorflow":
            raise invalid(f'Model {entry.name} needs model_platform: "tensorflow".')
        models[entry.name] = entry
    return models
