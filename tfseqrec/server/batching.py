"""Merges requests that arrive together into one run, by TF Serving's rules."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter
from typing import Self

import numpy as np
from grpc import StatusCode

from tfseqrec.parallel import CORES
from tfseqrec.server.configs import read_config
from tfseqrec.server.status import StatusError, invalid
from tfseqrec.server.tensors import Tensors

Run = Callable[[Tensors], Tensors]


@dataclass(frozen=True)
class BatchingRules:
    max_request_rows: int
    max_batch_rows: int
    timeout_seconds: float
    max_waiting_batches: int
    threads: int
    allowed_sizes: tuple[int, ...]
    pad: bool

    @classmethod
    def read(cls, path: str | Path | None) -> Self:
        given = read_config("BatchingParameters", path)

        def number(name: str, default: int, low: int = 1) -> int:
            value: int = getattr(given, name).value if given.HasField(name) else default
            if value < low:
                raise invalid(f"{name} in {path} is {value}; give at least {low}.")
            return value

        request_rows = batch_rows = number("max_batch_size", 1000)
        if given.enable_large_batch_splitting.value:
            batch_rows = number("max_execution_batch_size", request_rows)
        sizes = tuple(given.allowed_batch_sizes)
        if sizes and (list(sizes) != sorted(sizes) or sizes[-1] != batch_rows):
            raise invalid(f"allowed_batch_sizes in {path} must ascend and end at {batch_rows}.")
        return cls(
            max_request_rows=request_rows,
            max_batch_rows=batch_rows,
            timeout_seconds=number("batch_timeout_micros", 0, low=0) / 1e6,
            max_waiting_batches=number("max_enqueued_batches", 10),
            threads=number("num_batch_threads", CORES),
            allowed_sizes=sizes,
            pad=given.pad_variable_length_inputs,
        )


@dataclass
class _Batch:
    requests: list[Tensors] = field(default_factory=list)
    rows: int = 0
    started_at: float = 0.0
    full: threading.Event = field(default_factory=threading.Event)
    outputs: Future[Tensors] = field(default_factory=Future)


class Batcher:
    """One signature's queue. The request that opens a batch runs it, so no thread is kept."""

    def __init__(
        self,
        run: Run,
        rules: BatchingRules,
        run_slots: threading.Semaphore,
        record_wait: Callable[[float], None],
    ) -> None:
        self._run = run
        self._rules = rules
        self._run_slots = run_slots
        self._record_wait = record_wait
        self._lock = threading.Lock()
        self._open: _Batch | None = None
        self._waiting_batches = 0

    def __call__(self, inputs: Tensors) -> Tensors:
        rows, step = self._count_rows(inputs), self._rules.max_batch_rows
        if rows <= step:
            return self._run_in_batch(inputs, rows)
        parts = [
            self._run_in_batch(_slice(inputs, start, step), min(step, rows - start))
            for start in range(0, rows, step)
        ]
        return _merge(parts, pad=False)

    def _count_rows(self, inputs: Tensors) -> int:
        sizes = {array.shape[:1] for array in inputs.values()}
        if len(sizes) != 1 or () in sizes:
            raise invalid("With batching on, all inputs need a first dimension of the same size.")
        [(rows,)] = sizes
        if rows > self._rules.max_request_rows:
            raise invalid(f"{rows} rows is above max_batch_size {self._rules.max_request_rows}.")
        return rows

    def _run_in_batch(self, inputs: Tensors, rows: int) -> Tensors:
        queued_at = perf_counter()
        with self._lock:
            batch = self._batch_with_room(rows)
            opened_here, start = not batch.requests, batch.rows
            batch.requests.append(inputs)
            batch.rows += rows
            if batch.rows == self._rules.max_batch_rows:
                batch.full.set()
        if opened_here:
            self._close_and_run(batch)
        outputs = batch.outputs.result()
        self._record_wait(batch.started_at - queued_at)
        return _slice(outputs, start, rows)

    def _batch_with_room(self, rows: int) -> _Batch:
        if self._open and self._open.rows + rows <= self._rules.max_batch_rows:
            return self._open
        if self._waiting_batches >= self._rules.max_waiting_batches:
            raise StatusError(StatusCode.UNAVAILABLE, "The batching queue is full; try again.")
        if self._open:
            self._open.full.set()
        self._open = _Batch()
        self._waiting_batches += 1
        return self._open

    def _close_and_run(self, batch: _Batch) -> None:
        batch.full.wait(self._rules.timeout_seconds)
        with self._run_slots:
            with self._lock:
                self._waiting_batches -= 1
                if self._open is batch:
                    self._open = None
            batch.started_at = perf_counter()
            try:
                batch.outputs.set_result(self._run_merged(batch))
            except Exception as error:
                batch.outputs.set_exception(error)

    def _run_merged(self, batch: _Batch) -> Tensors:
        allowed = (size for size in self._rules.allowed_sizes if size >= batch.rows > 0)
        size = next(allowed, batch.rows)
        inputs = _merge(batch.requests, self._rules.pad)
        if size > batch.rows:
            last_row_repeated = np.minimum(np.arange(size), batch.rows - 1)
            inputs = {name: array[last_row_repeated] for name, array in inputs.items()}
        outputs = self._run(inputs)
        for name, array in outputs.items():
            if array.shape[:1] != (size,):
                raise StatusError(
                    StatusCode.FAILED_PRECONDITION,
                    f"Output {name!r} has shape {list(array.shape)} for a batch of {size} rows.",
                )
        return outputs


def _slice(tensors: Tensors, start: int, rows: int) -> Tensors:
    return {name: array[start : start + rows] for name, array in tensors.items()}


def _merge(parts: list[Tensors], pad: bool) -> Tensors:
    merged = {}
    for name in parts[0]:
        arrays = [part[name] for part in parts]
        row_shapes = {array.shape[1:] for array in arrays}
        if len(row_shapes) > 1:
            if not pad or len({len(shape) for shape in row_shapes}) > 1:
                raise StatusError(
                    StatusCode.FAILED_PRECONDITION,
                    f"Requests in one batch differ in the shape of {name!r}: {sorted(row_shapes)}.",
                )
            largest = tuple(max(sizes) for sizes in zip(*row_shapes, strict=True))
            arrays = [_padded(array, largest) for array in arrays]
        merged[name] = np.concatenate(arrays)
    return merged


def _padded(array: np.ndarray, row_shape: tuple[int, ...]) -> np.ndarray:
    """Pads with the request's first value and not with zero, as TF Serving does."""
    if not array.size:
        raise invalid("An empty tensor cannot be padded to the shape of its batch.")
    padded = np.full((len(array), *row_shape), array.ravel()[:1], array.dtype)
    padded[tuple(map(slice, array.shape))] = array
    return padded
