"""Nested records of arrays as one .npz file, with no pickle and never half written."""

import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tfseqrec.errors import RunError
from tfseqrec.files import replacing
from tfseqrec.workflow.runs import writing_to

_ARRAY, _TEXTS = "$array", "$texts"


def write_archive(path: Path, record: Mapping[str, Any]) -> None:
    """`record` is what JSON takes, with arrays of numbers or of Python strings anywhere in it."""
    arrays: dict[str, Any] = {}

    def set_aside(value: np.ndarray | np.generic) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        # NumPy's own strings would all be as wide as the longest.
        if value.dtype == object:
            return {_TEXTS: value.tolist()}
        arrays[name := str(len(arrays))] = value
        return {_ARRAY: name}

    outline = json.dumps(record, default=set_aside).encode()
    with writing_to(path), replacing(path) as file:
        np.savez(file, allow_pickle=False, outline=np.frombuffer(outline, np.uint8), **arrays)


def read_archive(path: Path) -> dict[str, Any]:
    """The inverse of `write_archive`, but that tuples come back as lists."""

    def put_back(value: dict[str, Any]) -> Any:
        if isinstance(value.get(_TEXTS), list):
            return np.array(value[_TEXTS], object)
        return arrays[value[_ARRAY]] if isinstance(value.get(_ARRAY), str) else value

    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            return json.loads(arrays["outline"].tobytes(), object_hook=put_back)
    except (OSError, EOFError, KeyError, ValueError, RuntimeError, zipfile.BadZipFile):
        raise RunError(
            f"{path} is missing or damaged; restore it, or train again in a new --run_dir."
        ) from None
