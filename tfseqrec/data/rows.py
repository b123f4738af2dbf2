"""Which rows of a log are events, and why each of the others is dropped."""

import dataclasses
from collections import Counter

import numpy as np
import pandas as pd

from tfseqrec.data import arrays
from tfseqrec.data.column import Column
from tfseqrec.data.event_types import RETURN, EventTypes, HasEventTypes, sort_event_types, sort_like
from tfseqrec.data.ids import MISSING_WORDS, as_item_ids, sequences_of, without_float_ending
from tfseqrec.data.settings import ReadSettings
from tfseqrec.data.spool import Spool

_NEGATIVE = "[-(\u2212][0.,]*[1-9]|[\\d.,]+-$"


@dataclasses.dataclass(frozen=True, eq=False)
class Rows:
    """The rows that `keep` marks in the file. Without event types, every `event` is ""."""

    keep: np.ndarray
    sequence: Column
    item: Column
    event: Column
    types: EventTypes
    dropped: dict[str, int]


def usable_rows(
    spools: dict[str, Spool], settings: ReadSettings, like: HasEventTypes | None
) -> Rows:
    """`spools` has a column for each role that the log has."""
    item = as_item_ids(spools["item"].coded())
    sequence = sequences_of(spools.get("user"), spools.get("session"), settings.placeholder_ids)
    keep = np.ones(len(item.codes), bool)
    dropped: Counter[str] = Counter()

    def drop(reason: str, marked: np.ndarray) -> None:
        dropped[reason] += int(np.count_nonzero(keep & marked))
        keep[marked] = False

    drop("repeated header", item.spread(item.values == item.name))
    event, present = Column("", np.zeros(len(keep), np.int8), pd.Series([""])), []
    if "event" in spools:
        event = without_float_ending(spools["event"].coded())
        event = event.rewritten(event.values.str.lower())
        present = event.values[arrays.counted(event.codes, len(event.values), keep) > 0].tolist()
    types = (
        sort_like(present, like)
        if like and like.view_events
        else sort_event_types(present, settings)
    )

    drop("no item", item.spread(item.values == ""))
    drop("no user or session", sequence.spread(sequence.values == ""))
    if "time" in spools:
        drop("no time", spools["time"].each(lambda t: t.str.lower().isin(MISSING_WORDS), bool))
    if "quantity" in spools:
        drop(RETURN, spools["quantity"].each(lambda amounts: amounts.str.match(_NEGATIVE), bool))
    for kind, reason in types.dropped.items():
        drop(reason, event.spread(event.values == kind))

    def kept(column: Column) -> Column:
        return dataclasses.replace(column, codes=arrays.selected(column.codes, keep))

    return Rows(keep, kept(sequence), kept(item), kept(event), types, dict(+dropped))
