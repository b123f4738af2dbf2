"""Time to a peer's best hit rate: the peers and then our tower, on the same cores and cases.

python benchmarks/against_peers.py --data ../shared/data yoochoose64 diginetica ml-1m
"""

import argparse
import functools
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import leave_one_out, next_click
from common import score_export, show, train
from peers import (
    GRU4REC,
    NEXTITNET,
    SASREC_CANDIDATES,
    SASREC_FOR_CLICKS,
    SASREC_FOR_LONG_HISTORIES,
)

_CLICKS = next_click, {"k": 20, "excludes_seen": False}
_LONG_HISTORIES = leave_one_out, {"k": 10, "excludes_seen": True}
CONTESTS = {
    "yoochoose64": (*_CLICKS, [SASREC_FOR_CLICKS, GRU4REC, NEXTITNET]),
    "diginetica": (*_CLICKS, [SASREC_FOR_CLICKS]),
    "ml-1m": (*_LONG_HISTORIES, [SASREC_FOR_LONG_HISTORIES]),
}
MOST_CASES = 15_000
MOST_EPOCHS = 10
VALIDATION_SESSIONS = 4000


def prepared(protocol, source, folder):
    """The flags that train ours, and the same events and a sample of the cases for a peer."""
    flags, (histories, targets) = protocol(source, folder)
    rows = np.random.default_rng(0).permutation(len(targets))[:MOST_CASES]
    return flags, {
        "events": dict(flag.split("=", 1) for flag in flags)["--events"],
        "histories": [histories[row] for row in rows],
        "targets": [targets[row] for row in rows],
    }


def tower_after(epochs, flags, job):
    with tempfile.TemporaryDirectory() as folder:
        times = train(folder, *flags, "--ranker=none", f"--epochs={epochs}")["seconds"]
        scores = score_export(Path(folder) / "model", job["histories"], job["targets"])
    # Without a test file the exported tower is a second fit, so the slower of the two counts.
    seconds = max(times["retrieval"], times.get("retrieval_for_export", 0))
    figures = {"epochs": epochs, "seconds": seconds, "hit_rate": scores[f"hit_rate@{job['k']}"]}
    show("tfseqrec", figures)
    return figures


def compare(name, peers, environments, flags, job):
    by_library = {}
    for peer in peers:
        by_library.setdefault(peer.library, []).extend(peer.checkpoints(environments, job))
    tower = functools.cache(lambda epochs: tower_after(epochs, flags, job))
    for library, checkpoints in by_library.items():
        # Taking its best checkpoint on the test cases favours the peer's hit rate.
        best = max(checkpoints, key=lambda checkpoint: checkpoint["hit_rate"])
        runs = map(tower, range(1, MOST_EPOCHS + 1))
        ours = next((run for run in runs if run["hit_rate"] >= best["hit_rate"]), None)
        if ours is None:
            sys.exit(f"The tower did not reach {best['hit_rate']} in {MOST_EPOCHS} epochs.")
        speed_up = round(best["seconds"] / ours["seconds"], 1)
        show(
            f"{name}, time to {library}'s best", {"speed_up": speed_up, "peer": best, "ours": ours}
        )


def newest_sessions_held_out(source, folder):
    """A folder like `source`, made of its training file alone."""
    events = pd.read_csv(source / "train.csv", dtype=str)
    is_held = events["session_id"].isin(events["session_id"].unique()[-VALIDATION_SESSIONS:])
    events[~is_held].to_csv(folder / "train.csv", index=False)
    events[is_held].to_csv(folder / "test.csv", index=False)
    return folder


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", choices=CONTESTS, help="folders of --data")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--environments", type=Path, default=Path(), help="gets .venv-PEER folders")
    parser.add_argument("--max_seconds", type=float, help="in place of each peer's own time cap")
    parser.add_argument("--tune", action="store_true", help="compare SASRec's settings for clicks")
    arguments = parser.parse_args()
    cap = {"max_seconds": arguments.max_seconds} if arguments.max_seconds else {}
    for name in arguments.sets:
        protocol, rules, peers = CONTESTS[name]
        if arguments.tune and protocol is not next_click:
            parser.error(f"--tune is for click logs, and {name} is not one.")
        with tempfile.TemporaryDirectory() as scratch:
            source, folder = arguments.data / name, Path(scratch)
            if arguments.tune:
                source = newest_sessions_held_out(source, folder)
            flags, job = prepared(protocol, source, folder)
            job |= rules | cap
            if not arguments.tune:
                compare(name, peers, arguments.environments, flags, job)
                continue
            for peer in SASREC_CANDIDATES:
                show("settings", peer.settings)
                peer.checkpoints(arguments.environments, job)


if __name__ == "__main__":
    main()
