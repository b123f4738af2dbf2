"""What was understood of a log, as plain data and as text."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from tfseqrec.data.attributes import catalogue_of
from tfseqrec.data.log import EventLog


def what_was_read(log: EventLog) -> str:
    dropped = "".join(f"; dropped {count:,} ({reason})" for reason, count in log.dropped.items())
    columns = ", ".join(f"{role}={name}" for role, name in log.columns.items())
    return (
        f"Read {len(log):,} events of {len(log.sequence_ids):,} sequences on "
        f"{len(log.item_ids):,} items ({columns}){dropped}."
    )


def summarise(log: EventLog) -> dict[str, Any]:
    """Counts and choices, ready for JSON.

    `repeat_rate` is the share of views, after each sequence's first, whose item was viewed
    earlier in the sequence. `density` is the share of all sequence and item pairs that occur.
    A basket is two or more events of a sequence that share a time.
    """
    counts = sum((_counts(log, block) for block in log.blocks()), Counter[str]())
    lengths = log.lengths
    catalogue = catalogue_of(log)
    listed = None if log.items is None else pd.Index(log.item_ids, object).isin(log.items.item_ids)
    return {
        "columns": dict(log.columns),
        "rows": len(log) + sum(log.dropped.values()),
        "dropped": dict(log.dropped),
        "events": len(log),
        "orders": int(log.is_order.sum()),
        "view_events": list(log.view_events),
        "order_events": list(log.order_events),
        "sequences": len(log.sequence_ids),
        "median_length": float(np.median(lengths)),
        "longest_length": int(lengths.max()),
        "items": len(log.item_ids),
        "items_not_in_items_file": None if listed is None else int((~listed).sum()),
        "first_time": _iso(log.clock.min()) if log.timed else None,
        "last_time": _iso(log.clock.max()) if log.timed else None,
        "repeat_rate": counts["repeats"] / max(counts["followers"], 1),
        "tied_time_rate": (len(log) - counts["moments"]) / max(len(log) - len(lengths), 1),
        "times_of_day": log.has_times_of_day,
        "baskets": counts["baskets"],
        "events_in_baskets": len(log) - counts["moments"] + counts["baskets"],
        "sequences_with_a_next_basket": counts["returning"],
        "density": counts["pairs"] / len(lengths) / len(log.item_ids),
        "categorical_attributes": {
            name: len(labels.values) for name, labels in catalogue.labels.items()
        },
        "numeric_attributes": list(catalogue.numbers),
    }


def as_text(summary: dict[str, Any], more: Mapping[str, str]) -> str:
    """A summary in a dozen lines, followed by `more` labels and texts."""
    attributes = [f"{name} ({n:,} values)" for name, n in summary["categorical_attributes"].items()]
    attributes += [f"{name} (number)" for name in summary["numeric_attributes"]]
    types = [f"{kind or 'blank'} (view)" for kind in summary["view_events"]]
    types += [f"{kind} (order)" for kind in summary["order_events"]]
    unlisted = summary["items_not_in_items_file"]
    timed = "{first_time} to {last_time}" + ("" if summary["times_of_day"] else "; no times of day")
    lines = {
        "Columns": ", ".join(f"{role}: {name}" for role, name in summary["columns"].items()),
        "Rows": f"{summary['rows']:,}",
        "Dropped": ", ".join(f"{n:,} ({why})" for why, n in summary["dropped"].items()) or "none",
        "Events": "{events:,}, of which {orders:,} are orders".format(**summary),
        "Event types": ", ".join(types) or "none, so every event is a view",
        "Sequences": "{sequences:,}; median length {median_length:g}, "
        "longest {longest_length:,}".format(**summary),
        "Items": f"{summary['items']:,}"
        + (f", of which {unlisted:,} are not in the items file" if unlisted else ""),
        "Times": timed.format(**summary) if summary["first_time"] else "none; file order is used",
        "Baskets": _baskets(summary),
        "Repeat rate": f"{summary['repeat_rate']:.1%} of next views return to an earlier item",
        "Density": f"{summary['density']:.3%} of sequence and item pairs occur",
        "Attributes": ", ".join(attributes) or "none",
    }
    return "\n".join(f"{label:<13}{text}" for label, text in {**lines, **more}.items())


def _baskets(summary: dict[str, Any]) -> str:
    if not summary["baskets"]:
        return "none"
    share = summary["events_in_baskets"] / summary["events"]
    text = (
        f"{summary['baskets']:,}, with {share:.1%} of events; "
        f"sequences that go on after one: {summary['sequences_with_a_next_basket']:,}"
    )
    doubt = "; they may be whole days of clicks, kept in file order"
    return text if summary["times_of_day"] else text + doubt


def _counts(log: EventLog, block: slice) -> Counter[str]:
    sequence, views, opens = log.sequence[block], ~log.is_order[block], log.opens_moment(block)
    pairs = sequence.astype(np.int64) << 32 | log.item[block]
    starts = np.flatnonzero(opens)
    is_basket = np.diff(starts, append=len(opens)) > 1
    goes_on = np.diff(sequence[starts], append=-1) == 0
    return Counter(
        followers=int(views.sum()) - _distinct(sequence[views]),
        repeats=int(views.sum()) - _distinct(pairs[views]),
        pairs=_distinct(pairs),
        moments=len(starts),
        baskets=int(is_basket.sum()),
        returning=_distinct(sequence[starts[is_basket & goes_on]]),
    )


def _distinct(values: np.ndarray) -> int:
    return int(np.count_nonzero(np.diff(np.sort(values), prepend=-1)))


def _iso(nanoseconds: int) -> str:
    return str(pd.Timestamp(nanoseconds, tz="UTC").isoformat())
