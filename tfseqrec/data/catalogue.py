"""What is known about items besides their events."""

import dataclasses

import numpy as np


@dataclasses.dataclass(frozen=True, eq=False)
class Labels:
    """A categorical attribute.

    Attributes:
        values: `[values]` its distinct values, as Python strings.
        codes: `[items, slots]` int32 rows of `values`, filled up with -1. An attribute with one
            value an item has one slot.
    """

    values: np.ndarray
    codes: np.ndarray


@dataclasses.dataclass(frozen=True, eq=False)
class Catalogue:
    """Item attributes by column name.

    Attributes:
        item_ids: `[items]` distinct raw ids, as Python strings.
        labels: The categorical attributes.
        numbers: The numeric attributes, each `[items]` float64 with NaN where missing.
        names: `[items]` display names, "" where missing.
        available: `[items]` bool, or None if the items file does not say.
    """

    item_ids: np.ndarray
    labels: dict[str, Labels] = dataclasses.field(default_factory=dict)
    numbers: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    names: np.ndarray | None = None
    available: np.ndarray | None = None
