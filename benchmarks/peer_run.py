"""What the peers' drivers share: the job they are given, and a clock that stops for scoring.

Runs in a peer's own environment, so it imports nothing of tfseqrec.
"""

import json
import sys
import time
import warnings
from pathlib import Path

import pandas as pd
import torch

CHECKPOINTS = 10


class PeerRun:
    """The job in the JSON file that the command line names; `Peer.checkpoints` writes it."""

    def __init__(self):
        warnings.simplefilter("ignore")
        torch.manual_seed(0)
        torch.set_flush_denormal(True)  # as TensorFlow does
        job = json.loads(Path(sys.argv[1]).read_text())
        self.events = pd.read_csv(job["events"], dtype=str, header=0, names=["sequence", "item"])
        self.model, self.settings = job["model"], job["settings"]
        self.histories, self._targets = job["histories"], job["targets"]
        self.k, self.excludes_seen = job["k"], job["excludes_seen"]
        self._interval = job["max_seconds"] / CHECKPOINTS
        self._seconds, self._scored = 0.0, 0

    def start_clock(self):
        self._started = time.perf_counter()

    def is_over_after_step(self, epochs, recommend):
        """Prints a JSON line at each checkpoint. `recommend()` gives `k` item ids for each case."""
        seconds = self._seconds + time.perf_counter() - self._started
        if seconds < (self._scored + 1) * self._interval:
            return False
        hits = [target in ids for target, ids in zip(self._targets, recommend(), strict=True)]
        figures = {"epochs": round(epochs, 2), "seconds": round(seconds, 1)}
        print(json.dumps(figures | {"hit_rate": round(sum(hits) / len(hits), 4)}), flush=True)
        self._seconds, self._scored = seconds, self._scored + 1
        self.start_clock()
        return self._scored == CHECKPOINTS
