"""A run's folder: claiming it, and recording that the run has finished."""

import contextlib
import json
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock

from tfseqrec.errors import SettingsError
from tfseqrec.files import write_whole

FORMAT_VERSION = 1
BOARD = "tensorboard"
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
        raise SettingsError(f"Another run is using {folder}; choose a new --run_dir.") from None
    with lock:
        _check_free(folder, plan)
        _write(folder / _PLAN, plan)
        shutil.rmtree(folder / BOARD, ignore_errors=True)
        yield


def finish(folder: Path, metrics: Mapping[str, Any]) -> None:
    _write(folder / METRICS, {"format_version": FORMAT_VERSION, **metrics})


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
    write_whole(path, _as_text(record))
