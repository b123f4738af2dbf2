"""Simulated logs from file to published model with default flags: where time and memory go.

python benchmarks/scale.py --folder runs/scale 3m 31m 10m
"""

import argparse
from pathlib import Path

from common import show, train

from tfseqrec.simulation.shop import simulate_shop

SHOPS = {"3m": (3_100_000, 37_000), "31m": (31_000_000, 37_000), "10m": (10_000_000, 1_000_000)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shops", nargs="+", choices=SHOPS)
    parser.add_argument("--folder", type=Path, required=True, help="keeps the shops and the runs")
    arguments = parser.parse_args()
    for name in arguments.shops:
        (events, items), shop = SHOPS[name], arguments.folder / f"sim{name}"
        if not shop.exists():
            simulate_shop(shop, events=events, items=items)
        files = [f"--events={shop / 'events.csv'}", f"--items={shop / 'items.csv'}"]
        metrics = train(arguments.folder / name, *files)
        accuracy = {stage: metrics["test"][stage]["mrr@20"] for stage in ("retrieval", "final")}
        parts = {key: metrics[key] for key in ("command", "seconds", "towers", "index")}
        show(name, {"ranker": metrics["ranker"]["ships"], "mrr@20": accuracy, **parts})


if __name__ == "__main__":
    main()
