"""What was understood of a log, as plain data and as text."""

from typing import Any

import numpy as np
import pandas as pd

from tfseqrec.data.attributes import catalogue_of
from tfseqrec.data.log import EventLog


def summarise(log: EventLog) -> dict[str, Any]:
    """Counts and choices, ready for JSON.

    `repeat_rate` is the share of views, after each sequence's first, whose item was viewed
    earlier in the sequence. `density` is the share of all sequence and item pairs that occur.
    """
    pairs = log.sequence.astype(np.int64) * len(log.item_ids) + log.item
    views = ~log.is_order
    followers = views.sum() - len(pd.unique(log.sequence[views]))
    repeats = views.sum() - len(pd.unique(pairs[views]))
    ties = (np.diff(log.clock) == 0) & (np.diff(log.sequence) == 0)
    lengths = np.bincount(log.sequence)
    catalogue = catalogue_of(log)
    listed = None if log.items is None else pd.Index(log.item_ids).isin(log.items.item_ids)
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
        "repeat_rate": float(repeats / max(followers, 1)),
        "tied_time_rate": float(ties.sum() / max(len(log) - len(lengths), 1)),
        "density": len(pd.unique(pairs)) / len(lengths) / len(log.item_ids),
        "categorical_attributes": {
            name: len(labels.values) for name, labels in catalogue.labels.items()
        },
        "numeric_attributes": list(catalogue.numbers),
    }


def as_text(summary: dict[str, Any]) -> str:
    """A summary in a dozen lines."""
    attributes = [f"{name} ({n:,} values)" for name, n in summary["categorical_attributes"].items()]
    attributes += [f"{name} (number)" for name in summary["numeric_attributes"]]
    types = [f"{kind or 'blank'} (view)" for kind in summary["view_events"]]
    types += [f"{kind} (order)" for kind in summary["order_events"]]
    unlisted = summary["items_not_in_items_file"]
    timed = "{first_time} to {last_time}; {tied_time_rate:.1%} at the time of the event before"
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
        "Repeat rate": f"{summary['repeat_rate']:.1%} of next views return to an earlier item",
        "Density": f"{summary['density']:.3%} of sequence and item pairs occur",
        "Attributes": ", ".join(attributes) or "none",
    }
    return "\n".join(f"{label:<13}{text}" for label, text in lines.items())


def _iso(nanoseconds: int) -> str:
    return str(pd.Timestamp(nanoseconds, tz="UTC").isoformat())
