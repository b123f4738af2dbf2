"""Fills the page's templates."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import jinja2

from tfseqrec.report import wording
from tfseqrec.report.verdict import verdict_of
from tfseqrec.settings import flag_text

REPORT = "report.html"


def render(metrics: Mapping[str, Any], run_name: str) -> str:
    """One page that needs no other file. `metrics` are as in metrics.json."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tfseqrec.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "count": "{:,}".format,
        "figure": "{:.3f}".format,
        "signed": "{:+z.3f}".format,
        "percent": "{:.1%}".format,
        "flag": flag_text,
        "metric": wording.metric,
        "recommender": lambda name: wording.recommender(name, metrics["ranker"]["ships"]),
        "span": wording.span,
        "step": wording.step,
    }
    environment.globals["ticks"] = ticks
    page = environment.get_template("page.html")
    return page.render(metrics=metrics, run_name=run_name, verdict=verdict_of(metrics))


def ticks(values: Iterable[float]) -> list[float]:
    """A few round numbers that enclose `values`."""
    low, high = min(values := list(values)), max(values)
    rough = (high - low or abs(high) or 1) / 4
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * digit for digit in (1, 2, 5, 10) if power * digit >= rough)
    first = math.floor(low / step)
    return [round(n * step, 10) for n in range(first, max(math.ceil(high / step), first + 1) + 1)]
