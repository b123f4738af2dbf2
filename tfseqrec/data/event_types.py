"""Which event types are views, which are orders and which are left out."""

import dataclasses
import re

from tfseqrec.data.names import plain
from tfseqrec.data.settings import ReadSettings
from tfseqrec.errors import DataError

_ORDER = re.compile(
    r"(item|product)?(purchase[ds]?|order(s|ed)?|transactions?|buys?|bought|sale|sold|paid)"
    r"(completed?|placed)?|checkoutcompleted?"
)
_RETURN = re.compile(r"(item|product|order)?(return|refund|cancel)(s|l?ed|lation)?")
_REMOVAL = re.compile(r"(cart|item|product)?(remove[d]?|removal)(from)?(cart|basket)?")

RETURN = "return"


@dataclasses.dataclass(frozen=True)
class EventTypes:
    """A log's event types in lower case; `dropped` gives the reason for each of the rest."""

    views: tuple[str, ...]
    orders: tuple[str, ...]
    dropped: dict[str, str]


def sort_event_types(present: list[str], settings: ReadSettings) -> EventTypes:
    """Sorts the types that a log has, which are in lower case."""
    named_views = _named("view_events", settings.view_events, present)
    named_orders = _named("order_events", settings.order_events, present)
    views, orders, dropped = [], [], {}
    for kind in sorted(present):
        if kind in named_views:
            views.append(kind)
        elif kind in named_orders or (not named_orders and _ORDER.fullmatch(plain(kind))):
            orders.append(kind)
        elif _RETURN.fullmatch(plain(kind)):
            dropped[kind] = RETURN
        elif _REMOVAL.fullmatch(plain(kind)):
            dropped[kind] = "cart removal"
        elif named_views:
            dropped[kind] = "event type not in --view_events"
        else:
            views.append(kind)
    if not views:  # Orders are a side input to views; alone, they are the sequence.
        views, orders = orders, []
    return EventTypes(tuple(views), tuple(orders), dropped)


def _named(flag: str, given: tuple[str, ...], present: list[str]) -> set[str]:
    for kind in given:
        if kind.strip().lower() not in present:
            remedy = (
                f"choose from {', '.join(sorted(present)[:20])}"
                if present
                else "name the column of event types with --event_column"
            )
            raise DataError(f"--{flag} names {kind!r}, which is not in the log; {remedy}.")
    return {kind.strip().lower() for kind in given}
