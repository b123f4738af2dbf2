"""Today's items file in the form that a trained model expects."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from tfseqrec.data.catalogue import Catalogue, Labels
from tfseqrec.data.items import read_catalogue
from tfseqrec.data.log import EventLog
from tfseqrec.data.names import plain
from tfseqrec.data.settings import ReadSettings
from tfseqrec.data.tables import Source
from tfseqrec.errors import DataError, NotANumberError

_RETRAIN = "or train on the new file"


def read_today(
    items: Source, log: EventLog, known: Catalogue, needs_names: bool, flags: Mapping[str, Any]
) -> Catalogue:
    """Reads `items` as the items file of `log` was read, unless `flags` say otherwise.

    The result has the attributes of `known`, in that order, or at least those from that file.
    """
    # Kinds are fixed, since a guess from today's values could differ from the run's.
    kinds = {
        "item_attributes": (*known.labels, *known.numbers) or ("none",),
        "categorical_attributes": tuple(known.labels),
        "numeric_attributes": tuple(known.numbers),
    }
    settings = ReadSettings.picked_from({**log.reading, **flags, **kinds})
    try:
        today = read_catalogue(items, settings)
    except NotANumberError as error:
        raise DataError(
            f"{error.cause}; the model reads it as numbers, so mend it, {_RETRAIN}."
        ) from None
    if not pd.Index(today.item_ids, object).isin(known.item_ids).any():
        raise DataError(
            f"The items file has none of the run's ids: it has {today.item_ids[:3].tolist()}, the "
            f"run {known.item_ids[:3].tolist()}; check --items, --items_id_column and --run_dir."
        )
    today = dataclasses.replace(
        today,
        labels=_spelt_as(known.labels, today.labels),
        numbers=_spelt_as(known.numbers, today.numbers),
    )
    if log.items is not None:
        _check_columns(today, log.items, needs_names, settings)
    _check_values(today, known)
    return today


def with_withdrawn(today: Catalogue, known: Catalogue) -> Catalogue:
    """`today`, followed by the `known` items that it lacks: as they were, but unavailable."""
    gone = ~pd.Index(known.item_ids, object).isin(today.item_ids)
    listed = len(today.item_ids)

    def joined(new: np.ndarray | None, old: np.ndarray | None, blank: Any) -> np.ndarray:
        kind = object if isinstance(blank, str) else None
        new = np.full(listed, blank, kind) if new is None else new
        return np.concatenate([new, np.full(gone.sum(), blank, kind) if old is None else old[gone]])

    return Catalogue(
        joined(today.item_ids, known.item_ids, ""),
        {name: _stacked(own, known.labels[name], gone) for name, own in today.labels.items()},
        {name: joined(own, known.numbers[name], np.nan) for name, own in today.numbers.items()},
        None if today.names is None else joined(today.names, known.names, ""),
        joined(today.available, np.zeros(len(gone), bool), True),
    )


def _stacked(new: Labels, old: Labels, kept: np.ndarray) -> Labels:
    """The rows of `new`, and then those of `old` that `kept` marks."""
    # The ranker knows values by the run's spelling, so that one comes first.
    values = np.concatenate([old.values, new.values])
    numbers = pd.factorize(pd.Index(values, dtype=object).map(str.lower))[0]
    of_old, of_new = (np.append(part, -1) for part in np.split(numbers, [len(old.values)]))
    parts = [of_new[new.codes], of_old[old.codes[kept]]]
    slots = max(part.shape[1] for part in parts)
    parts = [np.pad(p, [(0, 0), (0, slots - p.shape[1])], constant_values=-1) for p in parts]
    firsts = np.unique(numbers, return_index=True)[1]
    return Labels(values[firsts], np.concatenate(parts).astype(np.int32))


def _spelt_as(known: Mapping[str, Any], found: Mapping[str, Any]) -> dict[str, Any]:
    alike = {plain(name): own for name, own in found.items()}
    return {name: found.get(name, alike[plain(name)]) for name in known if plain(name) in alike}


def _check_columns(
    today: Catalogue, before: Catalogue, needs_names: bool, settings: ReadSettings
) -> None:
    found = {*today.labels, *today.numbers}
    if missing := [name for name in (*before.labels, *before.numbers) if name not in found]:
        raise DataError(
            f"The items file lacks columns that the model uses: {', '.join(missing)}; "
            f"add them, {_RETRAIN}."
        )
    if needs_names and before.names is not None and (today.names is None or not any(today.names)):
        raise DataError(
            "The items file has no names, and the model reads their words; give their column as "
            f"--items_name_column, {_RETRAIN}."
        )
    is_waived = settings.items_available_column is not None
    if before.available is not None and today.available is None and not is_waived:
        raise DataError(
            "The items file has no column of availability, though the run's had; name it with "
            "--items_available_column, or give none there if every listed item is available."
        )


def _check_values(today: Catalogue, known: Catalogue) -> None:
    """Refuses a column that has been emptied, or that has codes in place of names, say."""
    rows = pd.Index(known.item_ids, object).get_indexer(today.item_ids)
    rows = rows[rows >= 0]
    for name, own in today.labels.items():
        old = known.labels[name]
        shared = {value.lower() for value in own.values} & {value.lower() for value in old.values}
        # Values that no two items share, such as serial numbers, may all change.
        recur = np.bincount(old.codes[rows][old.codes[rows] >= 0], minlength=1).max() > 1
        if recur and not shared:
            raise DataError(
                f"Column {name} of the items file has none of the run's values: it has "
                f"{own.values[:3].tolist()}, the run {old.values[:3].tolist()}; "
                f"mend it, {_RETRAIN}."
            )
    for name, numbers in today.numbers.items():
        if np.isnan(numbers).all() and not np.isnan(known.numbers[name][rows]).all():
            raise DataError(f"Column {name} of the items file is empty; fill it in, {_RETRAIN}.")
