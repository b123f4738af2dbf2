"""Writes a simulated shop's files."""

import dataclasses
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from pyarrow import csv

from tfseqrec.errors import SettingsError
from tfseqrec.settings import refuse_unknown
from tfseqrec.simulation.settings import SimulationSettings
from tfseqrec.simulation.stock import Stock
from tfseqrec.simulation.visits import Visitors


def simulate_shop(out_dir: str | Path | None = None, **options: Any) -> tuple[Path, Path]:
    """Writes `events.csv`, `items.csv` and a note that they are simulated; returns the first two.

    `options` are fields of `SimulationSettings`. No file is overwritten, and if writing fails,
    none is left behind.
    """
    refuse_unknown(options, SimulationSettings)
    settings = SimulationSettings(**options)
    if not out_dir:
        raise SettingsError("--out_dir is missing; name a folder for the simulated files.")
    folder = Path(out_dir).expanduser()
    events, items, note = paths = [folder / n for n in ("events.csv", "items.csv", "SIMULATED.txt")]
    for path in paths:
        if path.exists():
            raise SettingsError(f"{path} exists already; remove it, or give another --out_dir.")

    random = np.random.default_rng(settings.seed)
    stock = Stock(settings.items, random)
    contents = {items: [stock.table], events: Visitors(stock, settings, random).periods()}
    folder.mkdir(parents=True, exist_ok=True)
    created = []
    try:
        for path in (note, items, events):
            with path.open("xb") as file:
                created.append(path)
                if path == note:
                    file.write(_note(settings).encode())
                else:
                    _write_csv(contents[path], file)
    except BaseException:
        for path in created:
            path.unlink()
        raise
    return events, items


def _write_csv(tables: Iterable[pa.Table], file: BinaryIO) -> None:
    for number, table in enumerate(tables):
        if not number:
            file.write(",".join(table.column_names).encode() + b"\n")
        csv.write_csv(table, file, csv.WriteOptions(include_header=False, quoting_style="none"))


def _note(settings: SimulationSettings) -> str:
    given = {k: v for k, v in dataclasses.asdict(settings).items() if v is not None}
    flags = " ".join(f"--{name}={value}" for name, value in given.items())
    return (
        "events.csv and items.csv are simulated. They describe no real shop, person or brand.\n"
        f"To make them again: python -m tfseqrec.simulate --out_dir=DIR {flags}\n"
    )
