"""Logs and catalogues as records that an archive can hold, and back."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from tfseqrec.data.catalogue import Catalogue, Labels
from tfseqrec.data.hashes import hashed
from tfseqrec.data.log import EventLog


def catalogue_record(catalogue: Catalogue) -> dict[str, Any]:
    labels = {name: _fields(own) for name, own in catalogue.labels.items()}
    return _fields(catalogue) | {"labels": labels}


def catalogue_from_record(record: dict[str, Any]) -> Catalogue:
    labels: Any = {name: Labels(**own) for name, own in record["labels"].items()}
    return Catalogue(**record | {"labels": labels})


def log_record(log: EventLog) -> dict[str, Any]:
    """Without raw user ids, and without the listed items that have no event."""
    columns = None if log.attributes is None else log.attributes.items()
    return _fields(log) | {
        "sequence_ids": hashed(log.sequence_ids),
        "item_ids": log.item_ids[: log.item.max() + 1],
        "items": log.items and catalogue_record(log.items),
        "attributes": columns and {name: _column_record(own) for name, own in columns},
    }


def log_from_record(record: dict[str, Any]) -> EventLog:
    items, columns = record["items"], record["attributes"]
    rebuilt: dict[str, Any] = {
        "view_events": tuple(record["view_events"]),
        "order_events": tuple(record["order_events"]),
        "items": items and catalogue_from_record(items),
        "attributes": (
            pd.DataFrame({name: _column(own) for name, own in columns.items()}) if columns else None
        ),
    }
    return EventLog(**record | rebuilt)


def _fields(instance: Any) -> dict[str, Any]:
    return {field.name: getattr(instance, field.name) for field in dataclasses.fields(instance)}


def _column_record(column: pd.Series) -> dict[str, np.ndarray]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        values = column.cat.categories.to_numpy(object)
        return {"codes": column.cat.codes.to_numpy(), "values": values}
    return {"values": column.to_numpy()}


def _column(record: dict[str, Any]) -> Any:
    if "codes" in record:
        return pd.Categorical.from_codes(record["codes"], pd.Index(record["values"], dtype="str"))
    return record["values"]
