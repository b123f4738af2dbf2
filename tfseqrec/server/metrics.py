"""Prometheus metrics under TF Serving's names and labels. Latencies are in microseconds."""

from prometheus_client import CollectorRegistry, Gauge, Histogram, ProcessCollector, generate_latest

_PREFIX = ":tensorflow:serving:"
_BUCKETS = [round(10 * 1.8**power) for power in range(28)]


class Metrics:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)
        # A Counter would gain the suffix _total, which TF Serving's dashboards do not expect.
        self._count = Gauge(
            _PREFIX + "request_count",
            "Predict requests so far.",
            ["model_name", "status"],
            registry=self._registry,
        )
        self._request = self._latency("request_latency", "model_name", "API", "entrypoint")
        self._runtime = self._latency("runtime_latency", "model_name", "API", "runtime")
        self._warmup = self._latency("model_warmup_latency", "model_path", "status")
        self._queuing = self._latency("batching_session:queuing_latency")

    def record_success(self, model: str, api: str, entrypoint: str, seconds: float) -> None:
        self._count.labels(model, "OK").inc()
        self._request.labels(model, api, entrypoint).observe(seconds * 1e6)

    def record_failure(self, model: str, status: str) -> None:
        self._count.labels(model, status).inc()

    def record_run(self, model: str, seconds: float) -> None:
        self._runtime.labels(model, "Predict", "TF1").observe(seconds * 1e6)

    def record_warmup(self, model_path: str, seconds: float) -> None:
        self._warmup.labels(model_path, "OK").observe(seconds * 1e6)

    def record_batch_wait(self, seconds: float) -> None:
        self._queuing.observe(seconds * 1e6)

    def as_text(self) -> bytes:
        return generate_latest(self._registry)

    def _latency(self, name: str, *labels: str) -> Histogram:
        return Histogram(
            _PREFIX + name, "Microseconds.", labels, registry=self._registry, buckets=_BUCKETS
        )
