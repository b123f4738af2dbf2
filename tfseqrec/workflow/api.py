"""The Python API: `load` a log and `fit` a model, which can then `recommend`."""

import contextlib
import dataclasses
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfseqrec.data.event_types import HasEventTypes
from tfseqrec.data.log import EventLog
from tfseqrec.data.reading import read_log
from tfseqrec.data.settings import ReadSettings
from tfseqrec.data.splits import Split, split_log
from tfseqrec.data.stock import check_in_stock
from tfseqrec.data.tables import Source
from tfseqrec.errors import ExportError, SettingsError
from tfseqrec.settings import refuse_unknown
from tfseqrec.workflow import runs
from tfseqrec.workflow.settings import FitSettings

if TYPE_CHECKING:
    from tfseqrec.workflow.models import Model


def load(
    events: Source,
    items: Source | None = None,
    *,
    like: HasEventTypes | None = None,
    **settings: Any,
) -> EventLog:
    """Reads a log, and the table that describes its items, from files or DataFrames.

    `settings` are the reading flags of `tfseqrec.train`, such as `item_column="sku"`. For
    events to test or score on, give the training log or its model as `like`, whose event types
    then hold.
    """
    refuse_unknown(settings, ReadSettings)
    reading = ReadSettings(**settings)
    return dataclasses.replace(read_log(events, items, reading, like), reading=vars(reading))


def fit(
    log: EventLog,
    test: EventLog | None = None,
    *,
    run_dir: str | Path | None = None,
    export_dir: str | Path | None = None,
    warm_start: str | Path | None = None,
    quiet: bool = False,
    **settings: Any,
) -> "Model":
    """Trains and evaluates a model, and brings it up to date on all of `log`.

    Args:
        log: From `load`.
        test: Events to test on in place of the newest of `log`. They are never trained on.
        run_dir: Where to keep the model, metrics.json and TensorBoard's files, if anywhere.
        export_dir: Where to publish the model, if anywhere. One that is clearly worse than the
            live version there is held back; `metrics["gate"]` tells.
        warm_start: The `run_dir` of an earlier run, to continue from with the new events.
        quiet: Show no progress.
        **settings: The other flags of `tfseqrec.train`, such as `epochs=5`.
    """
    run, export, earlier_run = (
        None if path is None else Path(path).expanduser()
        for path in (run_dir, export_dir, warm_start)
    )
    if earlier_run:
        runs.finished_metrics(earlier_run)
        from tfseqrec.workflow.saved import SavedRun
        from tfseqrec.workflow.warm import WarmStart, inherited

        earlier = SavedRun(earlier_run)
        chosen, split = planned(log, test, inherited(earlier, settings))
        warm = WarmStart(earlier, split, chosen, test is not None)
        split = warm.split
        del earlier
    else:
        (chosen, split), warm = planned(log, test, settings), None

    # Only now, so that a mistake above is reported before TensorFlow's seconds of start-up.
    from tfseqrec.workflow.fitting import Fit
    from tfseqrec.workflow.gate import Gate
    from tfseqrec.workflow.journal import Journal
    from tfseqrec.workflow.reporting import write_report

    gate = None
    if export:
        gate = Gate(export, split, chosen, test is not None, run)
        split = gate.split
    job = Fit(split, chosen, test_is_given=test is not None, gate=gate, warm=warm)
    with contextlib.ExitStack() as stack:
        if run:
            plan: dict[str, Any] = {"settings": chosen.flat(), "data": split.fingerprint()}
            plan |= {"warm_start": warm and warm.report, **(gate.plan if gate else {})}
            stack.enter_context(runs.claimed(run, plan))
        if export:
            check_writable(export)
        journal = Journal(run, quiet)
        stack.callback(journal.close)
        model = job.run(journal)
        if gate:
            gate.publish(model, journal)
        if run:
            write_report(run, model, log)
            runs.finish(run, model.metrics)
    return model


def open_run(run_dir: str | Path) -> "Model":
    """The model of a finished run, as `fit` returned it. It needs none of the run's input files."""
    from tfseqrec.workflow.saved import SavedRun

    return SavedRun(Path(run_dir).expanduser()).model()


def planned(
    log: EventLog, test: EventLog | None, settings: Mapping[str, Any]
) -> tuple[FitSettings, Split]:
    """Checks the arguments of `fit`, and cuts the log."""
    if not isinstance(log, EventLog) or not isinstance(test, EventLog | None):
        raise SettingsError("fit takes logs from tfseqrec.load; pass the file or frame to that.")
    if test is not None and "test_share" in settings:
        raise SettingsError("--test_share contradicts --test_events; drop one.")
    chosen = FitSettings.of(settings)
    check_in_stock(log, chosen.tower.reads_content or bool(chosen.clusters.cluster_by))
    return chosen, split_log(log, chosen.split, test)


def check_writable(export_dir: Path) -> None:
    """Found out before training, and not after it."""
    if (export_dir / "saved_model.pb").exists():
        raise ExportError(f"{export_dir} is one version; give its parent as --export_dir.")
    try:
        export_dir.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=export_dir).close()
    except OSError as error:
        raise ExportError(
            f"Cannot write to {export_dir} ({error.strerror}); choose another --export_dir."
        ) from None
