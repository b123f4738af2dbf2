"""Items grouped by their attributes (Kerschbaumer 2018, section 4.1)."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import pandas as pd

from tfseqrec.data.attributes import catalogue_with_listed
from tfseqrec.data.catalogue import Catalogue
from tfseqrec.data.log import EventLog
from tfseqrec.errors import DataError


@dataclasses.dataclass(frozen=True, eq=False)
class Clusters:
    """Every cluster that has an event.

    Attributes:
        log: The events. Its `item_ids` end with the items that have none, but are listed in the
            items file and belong to one of the clusters.
        of_item: `[items]` int32 each item's cluster.
    """

    log: EventLog
    of_item: np.ndarray

    @classmethod
    def of(cls, log: EventLog, attributes: Sequence[str]) -> "Clusters":
        catalogue = catalogue_with_listed(log)
        item_ids = catalogue.item_ids
        # The order of an item's tags does not matter, and "missing" is a value like any other.
        values = np.hstack([np.sort(_codes(catalogue, name), 1) for name in attributes])
        groups = np.unique(values, axis=0, return_inverse=True)[1].ravel()
        # Numbered by first use, so that those with an event come first.
        of_item = pd.factorize(groups)[0].astype(np.int32)
        last = of_item[: len(log.item_ids)].max()
        if not last:
            raise DataError(
                f"All items agree on {', '.join(attributes)}; give --cluster_by an attribute "
                "that tells them apart."
            )
        kept = of_item <= last
        return cls(dataclasses.replace(log, item_ids=item_ids[kept]), of_item[kept])

    def __len__(self) -> int:
        return int(self.of_item.max()) + 1

    def as_items(self) -> EventLog:
        """The log with each item's cluster in its place."""
        return dataclasses.replace(
            self.log,
            item=self.of_item[self.log.item],
            item_ids=np.arange(len(self)).astype(str).astype(object),
            items=None,
            attributes=None,
        )


def _codes(catalogue: Catalogue, name: str) -> np.ndarray:
    if name in catalogue.labels:
        return catalogue.labels[name].codes
    if name in catalogue.numbers:
        remedy = f"it was read as a number, so add --categorical_attributes={name}"
    elif catalogue.labels:
        remedy = f"choose from {', '.join(catalogue.labels)}"
    else:
        remedy = "there is none, so give --items or --item_attributes"
    raise DataError(f"--cluster_by needs categorical attributes and {name!r} is not one; {remedy}.")
