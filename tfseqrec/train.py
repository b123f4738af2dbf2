"""Trains on an event log, evaluates, and publishes a SavedModel.

python -m tfseqrec.train --events=events.csv
"""

import dataclasses
import datetime
import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfseqrec import cli
from tfseqrec.cluster import join_cluster
from tfseqrec.data.settings import ReadSettings
from tfseqrec.errors import HeldBackError, SettingsError
from tfseqrec.settings import Settings, setting
from tfseqrec.workflow.settings import FIT_SETTINGS

if TYPE_CHECKING:
    from tfseqrec.data.log import EventLog


@dataclasses.dataclass(frozen=True)
class TrainFiles(Settings):
    events: str | None = setting(None, "The log: a file, a folder or a pattern.")
    items: str | None = setting(None, "A table with a row of attributes for each item.")
    test_events: str | None = setting(
        None, "A log to test on in place of the newest events. It is never trained on."
    )
    run_dir: str | None = setting(
        None, "Folder for the model, report and metrics. Default: a new one under runs/."
    )
    export_dir: str = setting("saved_models", "Folder that gets the versions 1/, 2/ and so on.")
    warm_start: str | None = setting(
        None, "The --run_dir of an earlier run, to continue from with the events that are new."
    )

    def run_folder(self) -> Path:
        return Path(self.run_dir or f"runs/{datetime.datetime.now():%Y%m%d-%H%M%S}-{os.getpid()}")


SETTINGS = (TrainFiles, ReadSettings, *FIT_SETTINGS)


def read_logs(given: dict[str, Any]) -> "tuple[EventLog, EventLog | None]":
    """The log and the test events that the flags name. Says what was read."""
    files, reading = TrainFiles.picked_from(given), ReadSettings.picked_from(given)
    if not files.events:
        raise SettingsError("--events is missing; name the log to train on.")

    from tfseqrec.data.summary import what_was_read
    from tfseqrec.workflow.api import load

    log = load(files.events, files.items or None, **vars(reading))
    test = load(files.test_events, like=log, **vars(reading)) if files.test_events else None
    print(what_was_read(log), flush=True)
    return log, test


def announce(metrics: dict[str, Any], run_dir: Path, export_dir: str) -> None:
    """Says where the model was published, or ends the command with the status for held back."""
    if metrics["export"] is None:
        flags = shlex.join([f"--run_dir={run_dir}", f"--export_dir={export_dir}"])
        raise HeldBackError(
            f"{metrics['gate']['reason']}. To publish it anyway: python -m tfseqrec.export {flags}"
        )
    print(f"Published: {metrics['export']}")


def main(given: dict[str, Any]) -> None:
    if not join_cluster():
        print("The first task of TF_CONFIG has ended; its output tells how.")
        return
    files, reading = TrainFiles.picked_from(given), ReadSettings.picked_from(given)
    others = {name: given[name] for name in given.keys() - vars(files) - vars(reading).keys()}
    (log, test), run_dir = read_logs(given), files.run_folder()

    from tfseqrec.workflow.api import fit

    model = fit(
        log,
        test,
        run_dir=run_dir,
        export_dir=files.export_dir,
        warm_start=files.warm_start or None,
        **others,
    )

    from tfseqrec.evaluation.report import summary
    from tfseqrec.report.page import REPORT

    print(summary(model.metrics))
    print(f"Report: {run_dir / REPORT}")
    print(f"Metrics and TensorBoard: {run_dir}")
    announce(model.metrics, run_dir, files.export_dir)


if __name__ == "__main__":
    cli.run(main, *SETTINGS)
