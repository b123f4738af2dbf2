"""The whole export command, on a simulated catalogue that has changed since training.

python benchmarks/refresh.py [--folder DIR]

A folder that is given is kept, and its run is used again.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import cpu_seconds, show, timed, train

import tfseqrec
from tfseqrec.simulation.shop import simulate_shop

CHANGED = 0.05


def prepare(folder, items, events):
    """Trains without a twentieth of the items. Today they are listed, and as many are sold."""
    log, listing = simulate_shop(folder / "simulated", items=items, events=events)
    today, rows, rng = pd.read_csv(listing), pd.read_csv(log, dtype=str), np.random.default_rng(0)
    lot = rng.random(len(today))
    rows[~rows["item_id"].isin(today["item_id"][lot < CHANGED])].to_csv(
        folder / "events.csv", index=False
    )
    today[lot >= CHANGED].to_csv(folder / "yesterday.csv", index=False)
    price = (today["price"] * np.where(rng.random(len(today)) < CHANGED, 0.8, 1)).round(2)
    today.assign(price=price, available=lot < 1 - CHANGED).to_csv(folder / "today.csv", index=False)
    files = [f"--events={folder / 'events.csv'}", f"--items={folder / 'yesterday.csv'}"]
    train(folder, *files, "--epochs=1", "--force_ranker")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path)
    # So many that over 100,000 are available, and ScaNN builds its tree.
    parser.add_argument("--items", type=int, default=106_000)
    parser.add_argument("--events", type=int, default=60_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.folder or Path(scratch)
        if not (folder / "run" / "metrics.json").exists():
            prepare(folder, arguments.items, arguments.events)
        flags = [f"--run_dir={folder / 'run'}", f"--items={folder / 'today.csv'}"]
        before = cpu_seconds()
        seconds, gib = timed(
            sys.executable, "-m", "tfseqrec.export", *flags, f"--export_dir={scratch}/today"
        )
        figures = {"seconds": seconds, "cpu_seconds": round(cpu_seconds() - before, 1)}
        made = tfseqrec.Export(f"{scratch}/today").description
        recorded = {key: made[key] for key in ("items", "available_items", "ranker", "index")}
        show("refresh", figures | {"peak_gib": gib} | recorded)


if __name__ == "__main__":
    main()
