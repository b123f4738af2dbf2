"""Running an experiment: measure the cells that are not on disk, then write table and plot."""

import dataclasses
import importlib.util
import sys
import time
from pathlib import Path
from typing import Any

from tfseqrec import train
from tfseqrec.data.settings import ReadSettings, SplitSettings
from tfseqrec.errors import SettingsError
from tfseqrec.experiments.cells import cells_of, fingerprint, store, stored
from tfseqrec.experiments.declarations import EXPERIMENTS, TIMES, Axis, Experiment
from tfseqrec.experiments.settings import SETTINGS, ExperimentSettings
from tfseqrec.files import write_whole
from tfseqrec.settings import refuse_unknown
from tfseqrec.workflow.api import planned

_FILES = ("events", "items", "test_events")


def run_experiment(**flags: Any) -> tuple[Path, Path]:
    """Takes the flags of `tfseqrec.experiments`. Returns the table's file and the plot's."""
    refuse_unknown(flags, *SETTINGS)
    own = ExperimentSettings.picked_from(flags)
    experiment = _declared(own)
    flags = _own_data(experiment, own) | flags
    of_reading = {*_FILES, *vars(ReadSettings())}
    data = {name: value for name, value in flags.items() if name in of_reading}
    given = {name: flags[name] for name in flags.keys() - of_reading - vars(own).keys()}
    if "baselines" in given:
        raise SettingsError("Experiments score no baselines; give --baselines to tfseqrec.train.")
    cells = cells_of(experiment, given, Path(own.pipelines_dir))
    log, test = train.read_logs(data)
    _, split = planned(
        log, test, {name: given[name] for name in given.keys() & vars(SplitSettings())}
    )

    from tfseqrec.experiments import figures, measuring, plots

    measure = measuring.speed if experiment.metrics == TIMES else measuring.accuracy
    folder = Path(own.out_dir) / "cells"
    folder.mkdir(parents=True, exist_ok=True)
    results, keys, about = {}, [], (data, split.fingerprint(), measure.__name__)
    for labels, cell in cells.items():
        keys.append(fingerprint(*about, cell.settings.flat(), cell.target_clusters))
        path, start = folder / f"{keys[-1]}.npz", time.process_time()
        if (measured := stored(path)) is None:
            store(path, measured := measure(split, cell, test is not None))
            seconds = time.process_time() - start
            print(f"{' / '.join(labels)}: {seconds:.0f} CPU seconds", file=sys.stderr)
        results[labels] = measured

    # Other data or settings give another name, so no earlier result is overwritten.
    table = Path(own.out_dir) / f"{own.experiment}-{fingerprint(keys)}.md"
    source = "/".join(Path(data["events"]).parts[-2:])
    write_whole(table, figures.tables(experiment, results))
    write_whole(table.with_suffix(".png"), plots.plot(experiment, results, source))
    return table, table.with_suffix(".png")


def _declared(own: ExperimentSettings) -> Experiment:
    if own.experiment is None:
        raise SettingsError(f"--experiment is missing; choose one of {', '.join(EXPERIMENTS)}.")
    if importlib.util.find_spec("matplotlib") is None:
        raise SettingsError("Plots need matplotlib; run pip install 'tfseqrec[experiments]'.")
    experiment = EXPERIMENTS[own.experiment]
    if not own.sweep:
        return experiment
    if not (swept := experiment.columns.swept):
        raise SettingsError(f"--experiment={own.experiment} sweeps no number; drop --sweep.")
    columns = Axis.over(experiment.columns.title, swept, *own.sweep)
    return dataclasses.replace(experiment, columns=columns)


def _own_data(experiment: Experiment, own: ExperimentSettings) -> dict[str, Any]:
    """The flags that read the experiment's own log, unless the user brings one."""
    if own.events:
        if own.data_dir != ExperimentSettings.data_dir:
            raise SettingsError("--data_dir contradicts --events; drop one.")
        return {}
    if own.items or own.test_events:
        raise SettingsError("--items and --test_events go with --events; give that too.")
    data = dict(experiment.data)
    data |= {name: str(Path(own.data_dir, data[name])) for name in _FILES if name in data}
    if not Path(data["events"]).exists():
        raise SettingsError(f"{data['events']} is missing; give --data_dir, or your own --events.")
    return data
