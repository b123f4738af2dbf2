"""From the cells' measurements to means, intervals and tables."""

from collections.abc import Mapping

import numpy as np

from tfseqrec.evaluation.intervals import Interval, paired_interval
from tfseqrec.evaluation.metrics import gains
from tfseqrec.experiments.cells import Measured
from tfseqrec.experiments.declarations import RANK_IN_TOP, TIMES, Experiment

Results = Mapping[tuple[str, str], Measured]
_TOP = 100


def estimate(cell: Measured, metric: str) -> Interval:
    """The mean, with a 95% interval over test sequences or over timings."""
    if metric in TIMES:
        return paired_interval(cell[metric], np.arange(len(cell[metric])))
    counted = _counted(cell, metric)
    return paired_interval(_by_case(cell, metric)[counted], cell["sequence"][counted])


def change(before: Measured, after: Measured, metric: str) -> Interval | None:
    """The difference case by case, or None where there are no shared cases to pair."""
    if metric in TIMES or before is after or not np.array_equal(before["at"], after["at"]):
        return None
    counted = _counted(before, metric) & _counted(after, metric)
    differences = _by_case(after, metric) - _by_case(before, metric)
    return paired_interval(differences[counted], before["sequence"][counted])


def tables(experiment: Experiment, results: Results) -> str:
    """Markdown: one table a metric, with each cell set against the first row and column."""
    rows, columns = experiment.rows, experiment.columns
    first_row, first_column = next(iter(results))
    lines = [f"# {experiment.title}", "", "Means, with the half width of a 95% interval."]
    for metric in experiment.metrics:
        table = [[rows.title, columns.title, metric, f"minus {first_row}", f"minus {first_column}"]]
        table.append(["---"] * len(table[0]))
        for (row, column), cell in results.items():
            others = results[first_row, column], results[row, first_column]
            changes = [_text(change(other, cell, metric), "+") for other in others]
            table.append([row, column, _text(estimate(cell, metric)), *changes])
        kept = 3 if metric in TIMES else 5
        widths = [max(map(len, column)) for column in zip(*table, strict=True)][:kept]
        lines += ["", *(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in table)]
    return "\n".join(lines) + "\n"


def _counted(cell: Measured, metric: str) -> np.ndarray:
    return cell["tower_ranks"] <= (_TOP if metric == RANK_IN_TOP else np.inf)


def _by_case(cell: Measured, metric: str) -> np.ndarray:
    if metric == RANK_IN_TOP:
        return np.minimum(cell["ranks"], _TOP + 1)
    return gains(cell["ranks"], metric)


def _text(interval: Interval | None, sign: str = "") -> str:
    if interval is None:
        return ""
    return f"{interval.mean:{sign}.4f} +/- {interval.high - interval.mean:.4f}"
