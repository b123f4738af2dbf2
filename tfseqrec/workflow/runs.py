"""A run's folder: claiming it, and recording that the run has finished."""

import contextlib
import json
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock

from tfseqrec.errors import RunError, SettingsError
from tfseqrec.files import write_whole

FORMAT_VERSION = 4
BOARD, MODEL, CHECKPOINTS = "tensorboard", "model", "checkpoints"
_PLAN, METRICS, _LOCK = "run.json", "metrics.json", ".lock"


@contextlib.contextmanager
def claimed(folder: Path, plan: Mapping[str, Any]) -> Iterator[None]:
    """Holds a folder that is new, or has an unfinished run with the same `plan`."""
    plan = json.loads(json.dumps({"format_version": FORMAT_VERSION, **plan}))
    _check_free(folder, plan)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / _LOCK).acquire(blocking=False)
    except filelock.Timeout:
        raise SettingsError(
            f"Another run is using {folder}; wait for it, or choose a new --run_dir."
        ) from None
    with lock:
        _check_free(folder, plan)
        _write(folder / _PLAN, plan)
        yield


def plan_in(folder: Path) -> dict[str, Any]:
    """The plan of the run that was begun in `folder`; empty if there is none to read."""
    try:
        return dict(json.loads((folder / _PLAN).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def finish(folder: Path, metrics: Mapping[str, Any]) -> None:
    _write(folder / METRICS, {"format_version": FORMAT_VERSION, **metrics})
    # Not sooner: they tell a resumed run that it has published.
    shutil.rmtree(folder / CHECKPOINTS, ignore_errors=True)


def finished_metrics(folder: Path) -> dict[str, Any]:
    """metrics.json of a finished run that this version can open."""
    if not (folder / METRICS).is_file():
        if "search" in plan_in(folder):
            raise RunError(f"{folder} holds a search, not a run; give a refit-N folder in it.")
        if (folder / _PLAN).is_file():
            raise RunError(f"The run in {folder} is unfinished; repeat its command to finish it.")
        raise RunError(f"There is no run in {folder}; give the --run_dir of a finished one.")
    try:
        metrics = json.loads((folder / METRICS).read_bytes())
        is_newer = metrics.pop("format_version") > FORMAT_VERSION
    except (ValueError, KeyError, TypeError, AttributeError):
        raise RunError(f"{folder / METRICS} is damaged; restore it, or train again.") from None
    if is_newer:
        raise RunError(f"{folder} was written by a newer tfseqrec; upgrade to open it.")
    return metrics


@contextlib.contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Explains a failure to write `path`, which is part of a run."""
    try:
        yield
    except OSError as error:
        raise cannot_write(path, error.strerror) from None


def cannot_write(path: Path, cause: str | None) -> RunError:
    return RunError(
        f"Cannot write {path} ({cause}); make room or allow writing, and repeat the command with "
        "the same --run_dir to resume."
    )


def _check_free(folder: Path, plan: Mapping[str, Any]) -> None:
    if (folder / METRICS).exists():
        holds = "a finished run"
    elif (folder / _PLAN).exists():
        if (folder / _PLAN).read_text() == _as_text(plan):
            return
        holds = "an unfinished run with other settings or data"
    elif any(not path.name.startswith(".") for path in folder.glob("*")):
        holds = "other files"
    else:
        return
    raise SettingsError(f"{folder} holds {holds}; choose a new --run_dir.")


def _as_text(record: Mapping[str, Any]) -> str:
    return json.dumps(record, indent=2, allow_nan=False) + "\n"


def _write(path: Path, record: Mapping[str, Any]) -> None:
    with writing_to(path):
        write_whole(path, _as_text(record))
