"""What an items file's availability means for a log and the model of it."""

import numpy as np
import pandas as pd

from tfseqrec.data.log import EventLog
from tfseqrec.data.terms import with_terms
from tfseqrec.errors import DataError

NOTHING_AVAILABLE = (
    "No item that the model could recommend is available; check the items file, or ignore its "
    "stock with --items_available_column=none."
)


def check_in_stock(log: EventLog, by_attributes: bool) -> None:
    """`by_attributes` says that the model will also know items that have no event."""
    if log.items is None or log.items.available is None:
        return
    gone = log.items.item_ids[~log.items.available]

    def offers(item_ids: np.ndarray) -> bool:
        return not pd.Index(item_ids, object).isin(gone).all()

    knows_one = offers(log.item_ids) or (by_attributes and offers(with_terms(log)[0].item_ids))
    if not (knows_one and log.items.available.any()):
        raise DataError(NOTHING_AVAILABLE)


def withdrawn_strangers(log: EventLog) -> np.ndarray:
    """The ids that the items file marks unavailable and that `log.item_ids` lacks."""
    if log.items is None or log.items.available is None:
        return log.item_ids[:0]
    gone = log.items.item_ids[~log.items.available]
    return gone[~pd.Index(gone, object).isin(log.item_ids)]
