"""An experiment's plot: one panel a metric."""

import io

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tfseqrec.experiments.declarations import Experiment
from tfseqrec.experiments.figures import Results, estimate


def plot(experiment: Experiment, results: Results, source: str) -> bytes:
    """A PNG. `source` names the data."""
    rows, columns = experiment.rows, experiment.columns
    figure = Figure((5 * len(experiment.metrics), 4.4), layout="constrained")
    figure.suptitle(f"{experiment.title} ({source})")
    panels = figure.subplots(1, len(experiment.metrics), squeeze=False)[0]
    for axes, metric in zip(panels, experiment.metrics, strict=True):
        estimates = np.array([estimate(cell, metric) for cell in results.values()])
        means, _, highs = estimates.T.reshape(3, len(rows.points), len(columns.points))
        axes.set_title(metric.replace("_", " "))
        axes.set_xticks(range(len(columns.points)), list(columns.points))
        axes.set_xlabel(columns.title)
        (_heat_map if experiment.heat_map else _lines)(axes, experiment, means, highs - means)
    if not experiment.heat_map:
        figure.legend(
            *panels[0].get_legend_handles_labels(),
            title=f"{rows.title}, with 95% intervals",
            loc="outside lower center",
            ncols=len(rows.points),
        )
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=110)
    return content.getvalue()


def _lines(axes: Axes, experiment: Experiment, means: np.ndarray, margins: np.ndarray) -> None:
    # Side by side, so that intervals do not hide each other. Only numbers are joined by lines.
    shifts = 0.05 * (np.arange(len(means)) - (len(means) - 1) / 2)
    style = "o-" if experiment.columns.swept else "o"
    for row, label in enumerate(experiment.rows.points):
        places = np.arange(means.shape[1]) + shifts[row]
        axes.errorbar(places, means[row], margins[row], fmt=style, label=label, elinewidth=0.8)
    axes.set_xlim(-0.4, means.shape[1] - 0.6)
    axes.grid(axis="y", alpha=0.3)


def _heat_map(axes: Axes, experiment: Experiment, means: np.ndarray, margins: np.ndarray) -> None:
    # The colours span at least one interval, so that noise does not look like a pattern.
    low, high = means.min() - margins.mean() / 2, means.max() + margins.mean() / 2
    axes.imshow(means, cmap="Blues", vmin=low, vmax=high, aspect="auto")
    axes.set_yticks(range(len(means)), list(experiment.rows.points))
    axes.set_ylabel(experiment.rows.title)
    for (row, column), mean in np.ndenumerate(means):
        colour = "white" if mean > low + 0.6 * (high - low) else "black"
        text = f"{mean:.4f}\n±{margins[row, column]:.4f}"
        axes.text(column, row, text, ha="center", va="center", color=colour)
