"""Whether a log that a finished model is asked about is the kind that it was trained on."""

import numpy as np

from tfseqrec.baselines.simple import item_counts
from tfseqrec.data.event_types import check_sorted_alike
from tfseqrec.data.log import EventLog
from tfseqrec.errors import DataError
from tfseqrec.servable.calls import Caller

# A log of fewer items may really hold only new ones.
_FEWEST_ITEMS, _MOST_ASKED = 20, 1000


def check_matches(log: EventLog, model: Caller) -> None:
    check_sorted_alike(log, model)
    if len(log.item_ids) < _FEWEST_ITEMS:
        return
    commonest = log.item_ids[np.argsort(-item_counts(log), kind="stable")[:_MOST_ASKED]].tolist()
    if model.recommend(commonest, seen="allow", k=1).source == "popular":
        known = "".join(f" Its own look like {own!r}." for own in model.recommend([], k=1).item_ids)
        raise DataError(
            f"The model knows none of the log's {len(commonest):,} commonest items, such as "
            f"{commonest[0]!r}; check --item_column and how the ids are written.{known}"
        )
