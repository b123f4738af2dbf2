"""Which event types are views, which are orders and which are left out."""

import dataclasses
import re
from typing import Protocol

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


class HasEventTypes(Protocol):
    """A log, or a model that was trained on one."""

    @property
    def view_events(self) -> tuple[str, ...]: ...
    @property
    def order_events(self) -> tuple[str, ...]: ...


def sort_like(present: list[str], like: HasEventTypes) -> EventTypes:
    """Sorts types as they were in training. A later file may lack some, or hold orders alone."""
    views = tuple(sorted(set(present) & set(like.view_events)))
    orders = tuple(sorted(set(present) & set(like.order_events)))
    others = sorted(set(present) - {*views, *orders})
    return EventTypes(views, orders, dict.fromkeys(others, "event type not used in training"))


def check_sorted_alike(log: HasEventTypes, like: HasEventTypes) -> None:
    swapped = set(log.view_events) & set(like.order_events)
    for kind in sorted(swapped | set(log.order_events) & set(like.view_events)):
        raise DataError(
            f"{kind!r} events are views in one log and orders in the other; load the later one "
            "with like= the training log or the model."
        )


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
