"""RecTools' SASRec and our tower, one after the other on the same cores.

python benchmarks/against_rectools.py --data ../shared/data/yoochoose64 [--tune]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from common import next_click_cases, score_export, sequences, show, train

_SMALL = {"n_factors": 64, "n_heads": 2, "n_blocks": 1, "session_max_len": 8, "lr": 0.003}
_SAMPLED = {"loss": "sampled_softmax", "n_negatives": 128}
_COSINE = {
    "similarity_module_kwargs": {"distance": "cosine"},
    "lightning_module_kwargs": {"logits_t": 0.09},
}
# The first is the best on validation, and the quickest.
CONFIGURATIONS = {
    "sampled softmax on cosines": _SMALL | _SAMPLED | _COSINE,
    "sampled softmax, two blocks": _SMALL | _SAMPLED | {"n_blocks": 2, "session_max_len": 10},
    "full softmax": _SMALL | {"loss": "softmax"},
}
# Without these, page faults take half of RecTools' time.
_KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": "4000000000"}
MOST_EPOCHS = 10


def rectools_python(environment):
    python = environment / "bin" / "python"
    if not (environment / "bin" / "torchrun").exists():
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        packages = ["rectools[torch]==0.19.0", "torch==2.13.0"]
        subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
    return python


def sasrec_epochs(python, name, *flags):
    script = Path(__file__).with_name("rectools_sasrec.py")
    command = [python, script, f"--settings={json.dumps(CONFIGURATIONS[name])}", *flags]
    epochs, environment = [], os.environ | _KEEP_FREED_MEMORY
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
        for line in process.stdout:
            epochs.append(json.loads(line))
            show(f"SASRec, {name}", epochs[-1])
    if process.returncode:
        sys.exit("RecTools failed.")
    return epochs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="has train.csv and test.csv")
    parser.add_argument("--environment", type=Path, default=Path(".venv-rectools"))
    parser.add_argument("--max_seconds", type=float, default=420, help="SASRec's training cap")
    parser.add_argument("--tune", action="store_true", help="compare its settings on validation")
    arguments = parser.parse_args()
    python = rectools_python(arguments.environment)
    training, test = arguments.data / "train.csv", arguments.data / "test.csv"
    flags = [f"--train={training}", f"--max_seconds={arguments.max_seconds}"]
    if arguments.tune:
        for name in CONFIGURATIONS:
            sasrec_epochs(python, name, *flags)
        return

    # Taking its best epoch on the test set favours the peer.
    epochs = sasrec_epochs(python, next(iter(CONFIGURATIONS)), *flags, f"--test={test}")
    best = max(epochs, key=lambda epoch: epoch["hit_rate@20"])
    cases = next_click_cases(sequences(pd.read_csv(test, dtype=str)))
    for count in range(1, MOST_EPOCHS + 1):
        with tempfile.TemporaryDirectory() as folder:
            data = [f"--events={training}", f"--test_events={test}"]
            metrics = train(folder, *data, "--ranker=none", f"--epochs={count}")
            ours = score_export(Path(folder) / "model", *cases)
        seconds = metrics["seconds"]["retrieval"]
        show("tfseqrec", {"epoch": count, "seconds": seconds, **ours})
        if ours["hit_rate@20"] >= best["hit_rate@20"]:
            show("time to SASRec's best", {"speed_up": round(best["seconds"] / seconds, 1), **best})
            return
    sys.exit(f"The tower did not reach {best['hit_rate@20']:.4f} in {MOST_EPOCHS} epochs.")


if __name__ == "__main__":
    main()
