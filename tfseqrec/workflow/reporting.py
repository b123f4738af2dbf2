"""The last figures of a run, and its report.html."""

import time
from pathlib import Path

from tfseqrec.data.log import EventLog
from tfseqrec.evaluation.board import read_curves
from tfseqrec.evaluation.latency import latency
from tfseqrec.files import write_whole
from tfseqrec.report.page import REPORT, render
from tfseqrec.workflow import runs
from tfseqrec.workflow.models import Model


def write_report(run_dir: Path, model: Model, log: EventLog) -> None:
    """Adds the curves and the latency to the model's metrics, and shows them all."""
    start, metrics = time.perf_counter(), model.metrics
    metrics["curves"] = read_curves(run_dir / runs.BOARD)
    # An export has traced the signatures, which would otherwise take seconds.
    if metrics.get("export"):
        metrics["latency"] = latency(model, log)
    write_whole(run_dir / REPORT, render(metrics, run_dir.resolve().name))
    metrics["seconds"]["report"] = round(time.perf_counter() - start, 2)
