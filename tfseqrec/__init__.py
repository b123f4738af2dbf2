"""From a shop's event log to a served next-item recommender.

log = tfseqrec.load("events.csv")
model = tfseqrec.fit(log)
model.recommend(["item-1", "item-2"], k=5)
"""

import importlib
import os
from typing import TYPE_CHECKING, Any

from tfseqrec.parallel import CORES, LANES

# TensorFlow reads these once, when it is imported. TFRS needs Keras 2, and whatever TensorFlow
# logs that matters also arrives as an exception.
os.environ.setdefault("TF_USE_LEGACY_KERAS", "1")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", str(max(CORES // LANES, 1)))
# Its own pool never gives memory back, and so holds gigabytes of a large run's earlier steps.
os.environ.setdefault("TF_ONEDNN_USE_SYSTEM_ALLOCATOR", "1")

if TYPE_CHECKING:
    from tfseqrec.client import Client
    from tfseqrec.workflow.api import fit, load, open_run
    from tfseqrec.workflow.models import Export, Model
    from tfseqrec.workflow.refresh import refresh
    from tfseqrec.workflow.scoring import score

# Imported on first use, so that commands which need no TensorFlow start at once.
_HOMES = {
    "Client": "tfseqrec.client",
    "Export": "tfseqrec.workflow.models",
    "Model": "tfseqrec.workflow.models",
    "fit": "tfseqrec.workflow.api",
    "load": "tfseqrec.workflow.api",
    "open_run": "tfseqrec.workflow.api",
    "refresh": "tfseqrec.workflow.refresh",
    "score": "tfseqrec.workflow.scoring",
}
__all__ = ["Client", "Export", "Model", "fit", "load", "open_run", "refresh", "score"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tfseqrec' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
