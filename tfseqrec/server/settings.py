"""The server's settings. Names are TF Serving's wherever it has the same flag."""

from dataclasses import dataclass

from tfseqrec.errors import SettingsError
from tfseqrec.settings import Settings, setting


@dataclass(frozen=True)
class ServerSettings(Settings):
    model_base_path: str = setting("saved_models", "Folder that holds the versions 1/, 2/, ...")
    model_name: str = setting("default", "Name under which --model_base_path is served.")
    model_config_file: str | None = setting(
        None, "Text ModelServerConfig; replaces --model_name and --model_base_path."
    )
    model_config_file_poll_wait_seconds: float = setting(
        0.0, "Seconds between reads of --model_config_file; 0 reads it once.", 0, 86_400
    )
    file_system_poll_wait_seconds: float = setting(
        1.0, "Seconds between looks for new versions; 0 looks once.", 0, 86_400
    )
    allow_version_labels_for_unavailable_models: bool = setting(
        False, "Let a new label name a version that is not loaded yet, as at start-up."
    )
    max_num_load_retries: int = setting(5, "Further tries at a version that fails to load.", 0)
    load_retry_interval_micros: int = setting(60_000_000, "Microseconds between those tries.", 0)
    enable_model_warmup: bool = setting(True, "Run a version's warm-up file before it serves.")

    host: str = setting("127.0.0.1", "Address to listen on; 0.0.0.0 is every interface.")
    port: int = setting(8500, "gRPC port; 0 picks a free one.", 0, 65_535)
    rest_api_port: int = setting(0, "REST port; 0 is off and -1 picks a free one.", -1, 65_535)
    grpc_socket_path: str | None = setting(None, "Also serve gRPC on this Unix socket.")
    grpc_channel_arguments: tuple[str, ...] = setting((), "gRPC server options as name=value.")
    ssl_config_file: str | None = setting(None, "Text SSLConfig that puts gRPC behind TLS.")
    monitoring_config_file: str | None = setting(
        None, "Text MonitoringConfig that turns on Prometheus metrics on the REST port."
    )

    enable_batching: bool = setting(False, "Merge requests that arrive together into one run.")
    batching_parameters_file: str | None = setting(None, "Text BatchingParameters for all models.")
    enable_per_model_batching_parameters: bool = setting(
        False, "Batch each version by its own batching_params.pbtxt, and not at all without one."
    )

    grpc_max_threads: int = setting(16, "gRPC requests worked on at once.", 1)
    rest_api_num_threads: int = setting(16, "REST requests worked on at once.", 1)
    tensorflow_intra_op_parallelism: int = setting(
        1,
        "Threads that one op may use; 0 is one for each core, which suits only large ops.",
        0,
        1024,
    )
    tensorflow_inter_op_parallelism: int = setting(
        -1,
        "Threads that run independent ops; 0 is one for each core. -1 keeps a request on its own"
        " thread, which is quickest for graphs of small ops.",
        -1,
        1024,
    )
    single_threaded_executor: bool = setting(
        False, "Use TensorFlow's leaner executor. Only for TF2 exports on a machine with no GPU."
    )

    max_request_bytes: int = setting(64 << 20, "Largest request accepted.", 1, 2**31 - 1)
    max_queued_requests: int = setting(
        256, "Requests that may wait for a thread, on each of gRPC and REST; more are refused.", 0
    )
    rest_api_timeout_in_ms: int = setting(30_000, "Deadline of a REST request.", 1)
    shutdown_grace_seconds: float = setting(
        10.0, "Seconds that requests in progress get to finish at shutdown.", 0, 86_400
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("batching_parameters_file", "enable_per_model_batching_parameters"):
            if getattr(self, name) and not self.enable_batching:
                raise SettingsError(f"--{name} has no effect alone; add --enable_batching.")
        if self.monitoring_config_file and not self.rest_api_port:
            raise SettingsError("Metrics are served on the REST port; add --rest_api_port=8501.")
        for argument in self.grpc_channel_arguments:
            if "=" not in argument:
                raise SettingsError(f"--grpc_channel_arguments has {argument!r}; write name=value.")

    def address(self, port: int) -> str:
        return f"[{self.host}]:{port}" if ":" in self.host else f"{self.host}:{port}"
