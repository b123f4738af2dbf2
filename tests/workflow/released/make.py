"""Writes a small run of this code, and its answers: python tests/workflow/released/make.py DIR"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import tfseqrec
from tfseqrec.simulation.shop import simulate_shop


def questions(log):
    """Arguments of `recommend`: histories short and long, with and without orders."""
    asked = [{"history": ["unknown"]}, {"history": ["i1", "i2"], "terms": ["price<=40"]}]
    for length in (1, 3, 8, 40):
        own = log.where(log.sequence == log.sequence[log.position >= length][-1])
        ids = own.item_ids[own.item]
        views, orders = ids[~own.is_order][-length:], ids[own.is_order]
        asked.append({"history": views.tolist(), "orders": orders.tolist()})
    return asked


def main(folder):
    with tempfile.TemporaryDirectory() as scratch:
        log = tfseqrec.load(*simulate_shop(scratch, events=4000, items=150))
        run = Path(scratch, "run")
        model = tfseqrec.fit(log, run_dir=run, dimensions=16, epochs=4, force_ranker=True)
        shutil.copytree(run / "model", folder / "model")
        shutil.copy(run / "metrics.json", folder)
    answers = [
        json.dumps({"asked": asked, **vars(model.recommend(**asked, k=10))})
        for asked in questions(log)
    ]
    (folder / "answers.jsonl").write_text("\n".join(answers) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
