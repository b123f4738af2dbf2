"""What the benchmarks share: running commands, and scoring an export's own answers."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import tfseqrec


def timed(*command):
    """Runs a command. Returns its wall seconds and peak memory in GiB."""
    start = time.perf_counter()
    process = subprocess.Popen([str(part) for part in command], stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {' '.join(process.args)}")
    return round(time.perf_counter() - start, 1), round(usage.ru_maxrss / 2**20, 2)


def cpu_seconds():
    """What the commands that have ended so far have used."""
    return os.times().children_user + os.times().children_system


def train(folder, *flags):
    """Runs the train command into `folder`/run and `folder`/model, and returns its metrics."""
    folder = Path(folder)
    outputs = [f"--run_dir={folder / 'run'}", f"--export_dir={folder / 'model'}"]
    seconds, gib = timed(sys.executable, "-m", "tfseqrec.train", *flags, *outputs)
    metrics = json.loads((folder / "run" / "metrics.json").read_text())
    return metrics | {"command": {"seconds": seconds, "peak_gib": gib}}


def sequences(events):
    """Each sequence's item ids, from a frame of (sequence, item) rows in time order."""
    return events.groupby(events.columns[0], sort=False)[events.columns[1]].agg(list).tolist()


def next_click_cases(sessions):
    """Every prefix of every session, and the click that followed it."""
    cases = [
        (session[:end], session[end]) for session in sessions for end in range(1, len(session))
    ]
    return [history for history, _ in cases], [target for _, target in cases]


def score_export(export_dir, histories, targets):
    """Metrics of `serving_default`'s lists, worked out apart from the package's evaluator."""
    export, ranks = tfseqrec.Export(export_dir), []
    order = np.argsort([len(history) for history in histories])
    for rows in np.array_split(order, len(order) // 200 + 1):
        width = len(histories[rows[-1]])
        batch = [[""] * (width - len(histories[row])) + histories[row] for row in rows]
        lists = export.predict("serving_default", {"history": np.array(batch, object)})["item_ids"]
        hits = lists == np.array([targets[row].encode() for row in rows], object)[:, None]
        ranks += np.where(hits.any(1), hits.argmax(1) + 1, np.inf).tolist()
    ranks = np.array(ranks)
    figures = {
        "hit_rate@20": ranks <= 20,
        "mrr@20": 1 / ranks,
        "hit_rate@10": ranks <= 10,
        "ndcg@10": (ranks <= 10) / np.log2(ranks + 1),
    }
    return {"cases": len(ranks)} | {name: round(float(v.mean()), 4) for name, v in figures.items()}


def show(name, figures):
    print(json.dumps({"name": name, **figures}), flush=True)


def histories_of(log, count, seed=0):
    """The views up to each of `count` events drawn from a log."""
    views = log.where(~log.is_order)
    ends = np.random.default_rng(seed).choice(len(views), count)
    return [views.item_ids[views.item[e - views.position[e] : e + 1]].tolist() for e in ends]
