"""How long a model takes over one request."""

import time

import numpy as np

from tfseqrec.data.log import EventLog
from tfseqrec.servable.calls import Caller

_REQUESTS, _WARM_UP = 30, 2
_LONGEST_HISTORY = 5000


def latency(model: Caller, log: EventLog) -> dict[str, float]:
    """Times `serving_default` on histories from `log`, one at a time."""
    milliseconds, lengths = [], []
    for end in np.random.default_rng(0).integers(len(log), size=_WARM_UP + _REQUESTS):
        events = slice(end - min(log.position[end], _LONGEST_HISTORY - 1), end + 1)
        ids = log.item_ids[log.item[events][~log.is_order[events]]]
        history = np.array([[item.encode() for item in ids]], object)
        start = time.perf_counter()
        model.predict("serving_default", {"history": history})
        milliseconds.append(1000 * (time.perf_counter() - start))
        lengths.append(len(ids))
    median, high = np.quantile(milliseconds[_WARM_UP:], [0.5, 0.9])
    return {
        "requests": _REQUESTS,
        "median_history": float(np.median(lengths[_WARM_UP:])),
        "median_ms": round(float(median), 2),
        "p90_ms": round(float(high), 2),
    }
