"""Writing an export as the next numbered version of a folder, all at once or not at all."""

import contextlib
import gc
import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import filelock
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_log_pb2

from tfseqrec.errors import ExportError, first_line
from tfseqrec.servable.calls import SEPARATOR

FORMAT_VERSION = 1
_EXTRA = "assets.extra"
_DESCRIPTION = "tfseqrec.json"
_DRAFTS = ".unfinished-export-"


def publish(
    functions: Mapping[str, Any],
    description: Mapping[str, Any],
    sample_ids: Sequence[str],
    export_dir: Path,
) -> Path:
    """Saves the signatures `functions`, and returns the new version's folder.

    Args:
        functions: By signature name.
        description: What to record beside the model.
        sample_ids: A few items to warm up with.
        export_dir: Gets `1/`, `2/` and so on.
    """
    record = json.dumps({"format_version": FORMAT_VERSION, **description}, indent=2) + "\n"
    # A server takes any folder named like a number for complete, so that name comes last.
    with locked(export_dir), tempfile.TemporaryDirectory("", _DRAFTS, export_dir) as scratch:
        draft = Path(scratch) / "model"
        _save(functions, draft, uses_scann=description["index"]["kind"] == "scann")
        (draft / _EXTRA).mkdir()
        _write_warm_up(functions, sample_ids, draft / _EXTRA / "tf_serving_warmup_requests")
        (draft / _EXTRA / _DESCRIPTION).write_text(record)
        _flush(draft)
        return _renamed_to_next_version(draft, export_dir)


@contextlib.contextmanager
def locked(export_dir: Path) -> Iterator[None]:
    """Waits until no other job publishes to `export_dir`, and holds it. It can be nested."""
    try:
        export_dir.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(export_dir.resolve() / ".lock", is_singleton=True):
            # A lock ends with its process, so any draft here is that of a killed job.
            for leftover in export_dir.glob(f"{_DRAFTS}*"):
                shutil.rmtree(leftover, ignore_errors=True)
            yield
    except (OSError, tf.errors.OpError) as error:
        cause = error.strerror if isinstance(error, OSError) else error.message
        raise ExportError(
            f"Cannot write to {export_dir} ({_last_clause(cause or str(error))}); free some "
            "space, or choose another --export_dir. Its versions are unchanged."
        ) from None


def newest_version(path: Path) -> Path:
    """`path` if it is an export, or else the highest numbered version in it."""
    if (path / "saved_model.pb").is_file():
        return path
    if not path.is_dir() or not (versions := _versions(path)):
        raise ExportError(f"There is no export in {path}; train one, or correct --export_dir.")
    return versions[max(versions)]


def version_of_run(export_dir: Path, run_id: str) -> Path | None:
    for version in _versions(export_dir).values():
        with contextlib.suppress(ExportError, OSError):
            if read_description(version).get("run_id") == run_id:
                return version
    return None


def read_description(version: Path) -> dict[str, Any]:
    try:
        description = json.loads((version / _EXTRA / _DESCRIPTION).read_text())
    except (FileNotFoundError, ValueError):
        raise ExportError(f"{version} is not a whole tfseqrec export; export it again.") from None
    if description["format_version"] > FORMAT_VERSION:
        raise ExportError(f"{version} was written by a newer tfseqrec; upgrade to open it.")
    return description


@contextlib.contextmanager
def _without_collection() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


# A fifth of the time would go to scanning new graphs for garbage, and to AutoGraph rewriting
# TensorFlow's own wrappers.
@_without_collection()
@tf.autograph.experimental.do_not_convert
def _save(functions: Mapping[str, Any], folder: Path, uses_scann: bool) -> None:
    concrete = {name: function.get_concrete_function() for name, function in functions.items()}
    # Holding only the variables in use keeps out optimizer state and Keras's own traces.
    root = tf.Module()
    root.held = list({id(v): v for f in concrete.values() for v in f.variables}.values())
    options = tf.saved_model.SaveOptions(
        namespace_whitelist=["Scann"] if uses_scann else [], experimental_custom_gradients=False
    )
    tf.saved_model.save(root, str(folder), concrete, options)


def _write_warm_up(functions: Mapping[str, Any], sample_ids: Sequence[str], path: Path) -> None:
    ids = list(sample_ids)
    samples = {"history": ids, "items": ids, "item": ids[:1], "options": ["k=10"]}
    with tf.io.TFRecordWriter(str(path)) as writer:
        for name, function in functions.items():
            request = predict_pb2.PredictRequest(model_spec={"signature_name": name})
            for spec in function.input_signature:
                row = samples[spec.name]
                value = [row] if spec.shape.rank == 2 else [SEPARATOR.join(row)]
                request.inputs[spec.name].CopyFrom(tf.make_tensor_proto(value, tf.string))
            log = prediction_log_pb2.PredictionLog(predict_log={"request": request})
            writer.write(log.SerializeToString())


def _flush(folder: Path) -> None:
    """Without this, a power cut could leave the rename on disk and the files empty."""
    for path in folder.rglob("*"):
        if path.is_file():
            with path.open("r+b") as file:
                os.fsync(file.fileno())


def _renamed_to_next_version(draft: Path, export_dir: Path) -> Path:
    # A marker outlives a deleted version: a server never loads a number that once failed again.
    markers = export_dir / ".versions"
    markers.mkdir(exist_ok=True)
    number = max([0, *_versions(export_dir), *_versions(markers)]) + 1
    (markers / str(number)).touch(exist_ok=False)
    return draft.rename(export_dir / str(number))


def _last_clause(message: str) -> str:
    """TensorFlow puts the system's reason after the op and the file."""
    return first_line(message).partition(" [Op:")[0].rpartition("; ")[2]


def _versions(folder: Path) -> dict[int, Path]:
    return {int(path.name): path for path in folder.iterdir() if path.name.isdecimal()}
