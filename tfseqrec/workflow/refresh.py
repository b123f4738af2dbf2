"""A finished run's model on today's catalogue, with no training."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tfseqrec.data.attributes import catalogue_with_listed
from tfseqrec.data.catalogue import Catalogue
from tfseqrec.data.settings import TodaySettings
from tfseqrec.data.tables import Source
from tfseqrec.data.terms import TITLE_WORD
from tfseqrec.data.today import read_today, with_withdrawn
from tfseqrec.errors import SettingsError
from tfseqrec.servable.settings import IndexSettings
from tfseqrec.settings import refuse_unknown
from tfseqrec.workflow.models import Model
from tfseqrec.workflow.saved import SavedRun


def refresh(run_dir: str | Path, items: Source | None = None, **settings: Any) -> Model:
    """The model of a finished run, ready for `export`. `metrics["catalogue"]` says what changed.

    Args:
        run_dir: The run's folder, which is only read.
        items: Today's whole catalogue. New items join by their attributes. Those that it marks
            unavailable, or lacks, are never recommended. None keeps the run's catalogue.
        **settings: The other flags of `tfseqrec.export`, such as `index="exact"`.
    """
    refuse_unknown(settings, TodaySettings, IndexSettings)
    reading = {name: settings.pop(name) for name in vars(TodaySettings()) if name in settings}
    reading = {name: value for name, value in reading.items() if value is not None}
    if items is None and reading:
        raise SettingsError(f"--{next(iter(reading))} is about --items; give that, or drop it.")
    run = SavedRun(Path(run_dir).expanduser())
    chosen = run.settings.index.changed_by(settings)
    changes: dict[str, Any] = {}
    if items is None:
        model = run.model(search=chosen)
    else:
        known = catalogue_with_listed(run.log)
        reads_names = any(word.startswith(TITLE_WORD) for word in run.learnt.words)
        today = with_withdrawn(read_today(items, run.log, known, reads_names, reading), known)
        model = run.model(today, chosen)
        changes["catalogue"] = _changes(run, known, today, model.item_ids)
    changes |= {"index": model.index.description, "settings": run.settings.flat() | vars(chosen)}
    model.metrics = run.metrics | changes
    return model


def _changes(
    run: SavedRun, known: Catalogue, today: Catalogue, item_ids: np.ndarray
) -> dict[str, Any]:
    """Counts against the run. `item_ids` are those that the model knows now."""
    trained, listed = pd.Index(run.learnt.item_ids, object), _available(today)
    before, now = (
        trained.intersection(_available(known)),
        listed.intersection(pd.Index(item_ids, object)),
    )
    joins = len(run.learnt.words) or run.learnt.cluster_of_item is not None
    return {
        "available": len(now),
        "joined": len(now.difference(trained, sort=False)),
        "back_in_stock": len(now.intersection(trained).difference(before, sort=False)),
        "withdrawn": len(before.difference(listed, sort=False)),
        "could_not_join": len(listed) - len(now),
        "why_not": "no attribute that the model knows" if joins else "the model knows only ids",
    }


def _available(catalogue: Catalogue) -> pd.Index:
    ids = catalogue.item_ids
    return pd.Index(ids if catalogue.available is None else ids[catalogue.available], object)
