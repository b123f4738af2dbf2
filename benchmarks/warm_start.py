"""Weekly warm starts against full retraining, over the last four weeks of Online Retail.

python benchmarks/warm_start.py --data ../shared/data --folder FOLDER

Each week's export is scored on the week after it. Finished runs in FOLDER are not repeated, so
deleting FOLDER/warm* repeats the warm starts alone. Each run has an export folder of its own, so
neither side pays for the gate.
"""

import argparse
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from common import cpu_seconds, score_export, show, train

import tfseqrec
from tfseqrec.data.cases import Cases

WEEKS, CASES, HISTORY = 4, 5000, 500
WEEK = pd.Timedelta(weeks=1)


def following_week(log, cut):
    """Histories and targets of a sample of the week's events."""
    week = (log.clock > cut.value) & (log.clock <= (cut + WEEK).value)
    ends = Cases.among(log, week, "view").sample(CASES, seed=0).at
    starts = ends - np.minimum(log.position[ends], HISTORY)
    histories = [log.item_ids[log.item[a:b]].tolist() for a, b in zip(starts, ends, strict=True)]
    return histories, log.item_ids[log.item[ends]].tolist()


def measured(folder, cases, *flags):
    kept = folder / "figures.json"
    if not kept.exists():
        shutil.rmtree(folder, ignore_errors=True)
        start = cpu_seconds()
        metrics = train(folder, *flags)
        figures = {
            "seconds": metrics["command"]["seconds"],
            "cpu_seconds": round(cpu_seconds() - start, 1),
            "steps": metrics["seconds"],
        }
        kept.write_text(json.dumps(figures | score_export(folder / "model", *cases)))
    figures = json.loads(kept.read_text())
    show(folder.name, figures)
    return figures


def main(data, folder):
    source = data / "online-retail" / "online_retail.csv.gz"
    rows, log = pd.read_csv(source, dtype=str), tfseqrec.load(source)
    times, results = pd.to_datetime(rows["InvoiceDate"]), {"warm": [], "full": []}
    folder.mkdir(parents=True, exist_ok=True)
    before = folder / "full0"
    for week in range(WEEKS + 1):
        cut, events = times.max() - (WEEKS + 1 - week) * WEEK, folder / f"events{week}.csv"
        rows[times <= cut].to_csv(events, index=False)
        cases, flag = following_week(log, cut), f"--events={events}"
        if week:
            warm, start = folder / f"warm{week}", f"--warm_start={before / 'run'}"
            results["warm"].append(measured(warm, cases, flag, start))
            before = warm
        full = measured(folder / f"full{week}", cases, flag)
        results["full"] += [full] * bool(week)
    warm, full = (pd.DataFrame(own).mean(numeric_only=True) for own in results.values())
    show("warm over full", (warm / full).drop("cases").round(3).to_dict())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--folder", type=Path, required=True)
    main(**vars(parser.parse_args()))
