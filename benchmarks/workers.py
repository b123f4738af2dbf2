"""The tower trained by one process, and by two that meet on loopback.

python benchmarks/workers.py --data ../shared/data/yoochoose64
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from common import show, train

WORKERS = ["127.0.0.1:23456", "127.0.0.1:23457"]


def become(index):
    config = {"cluster": {"worker": WORKERS}, "task": {"type": "worker", "index": index}}
    os.environ["TF_CONFIG"] = json.dumps(config)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="has train.csv and test.csv")
    data = parser.parse_args().data
    flags = [f"--events={data / 'train.csv'}", f"--test_events={data / 'test.csv'}"]

    def measure():
        with tempfile.TemporaryDirectory() as folder:
            metrics = train(folder, *flags, "--ranker=none", "--epochs=6")
        figures = {name: metrics["test"]["final"][name] for name in ("hit_rate@20", "mrr@20")}
        show(
            f"{len(metrics['devices'])} workers",
            figures | {"seconds": metrics["seconds"]["retrieval"]},
        )

    measure()
    become(1)
    with subprocess.Popen([sys.executable, "-m", "tfseqrec.train"], stdout=sys.stderr):
        become(0)
        measure()


if __name__ == "__main__":
    main()
