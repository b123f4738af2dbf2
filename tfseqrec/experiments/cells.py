"""The cells of an experiment: their settings, and their measurements on disk."""

import dataclasses
import hashlib
import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tfseqrec.errors import SettingsError
from tfseqrec.experiments.declarations import Experiment, Flags
from tfseqrec.files import replacing
from tfseqrec.settings import read_flagfile
from tfseqrec.workflow.settings import FIT_SETTINGS, FitSettings

FORMAT_VERSION = 1
# Arrays by name: a figure for each test case, or for each timing.
Measured = Mapping[str, np.ndarray]


@dataclasses.dataclass(frozen=True)
class Cell:
    """`target_clusters` are the attributes whose clusters replace items altogether, if any."""

    settings: FitSettings
    target_clusters: tuple[str, ...]


def cells_of(experiment: Experiment, given: Flags, pipelines: Path) -> dict[tuple[str, str], Cell]:
    """By row and column label. The `given` settings hold in every cell."""
    cells = {}
    for row, of_row in experiment.rows.points.items():
        for column, of_column in experiment.columns.points.items():
            if varied := sorted(given.keys() & {*of_row, *of_column}):
                raise SettingsError(f"This experiment sets --{varied[0]} itself; drop it.")
            own = {**experiment.base, **of_row, **of_column, **given}
            preset = _preset(pipelines / own.pop("flagfile")) if "flagfile" in own else {}
            if "attributes" in own:
                if not own.get("cluster_by"):
                    raise SettingsError("This experiment needs --cluster_by; name two attributes.")
                own["cluster_by"] = own["cluster_by"][: own.pop("attributes")]
            targets = own.pop("cluster_by", ()) if own.pop("targets", None) else ()
            cells[row, column] = Cell(FitSettings.of(preset | own), tuple(targets))
    return cells


def fingerprint(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:12]


def stored(path: Path) -> Measured | None:
    """None if there is nothing that this version can read, so that the cell is measured anew."""
    try:
        with np.load(path, allow_pickle=False) as file:
            measured = dict(file)
    except (OSError, EOFError, ValueError, zipfile.BadZipFile):
        return None
    return measured if measured.pop("format_version", None) == FORMAT_VERSION else None


def store(path: Path, measured: Measured) -> None:
    with replacing(path) as file:
        np.savez_compressed(file, allow_pickle=False, format_version=FORMAT_VERSION, **measured)


def _preset(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise SettingsError(f"{path} is missing; name the flagfiles' folder with --pipelines_dir.")
    return read_flagfile(path, *FIT_SETTINGS)
