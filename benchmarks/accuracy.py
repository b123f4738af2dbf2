"""Trains with data flags alone and scores the export's own answers under the papers' protocols.

python benchmarks/accuracy.py --data ../shared/data yoochoose64 diginetica ml-1m beauty
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd
from common import next_click_cases, score_export, sequences, show, train

FEWEST_EVENTS_PER_ITEM = 5


def next_click(source, folder):
    test = source / "test.csv"
    flags = [f"--events={source / 'train.csv'}", f"--test_events={test}"]
    return flags, next_click_cases(sequences(pd.read_csv(test, dtype=str)))


def leave_one_out(source, folder):
    """Each user's last item is the test and the one before it validation; neither is trained on."""
    events = pd.read_csv(source / "events.csv", dtype=str)
    events = events[
        events.groupby("item_id")["item_id"].transform("size") >= FEWEST_EVENTS_PER_ITEM
    ]
    from_end = events.groupby("user_id").cumcount(ascending=False)
    events[from_end >= 2].to_csv(folder / "train.csv", index=False)
    users = sequences(events)
    flags = [f"--events={folder / 'train.csv'}", "--split=last_item"]
    return flags, ([user[:-1] for user in users], [user[-1] for user in users])


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("sets", nargs="+", help="folders of --data; other flags go to train")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--keep", type=Path, help="keep runs and exports in this new folder")
    arguments, train_flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.sets:
            source, folder = arguments.data / name, (arguments.keep or Path(scratch)) / name
            folder.mkdir(parents=True)
            protocol = next_click if (source / "test.csv").exists() else leave_one_out
            flags, cases = protocol(source, folder)
            runs = []
            for seed in arguments.seeds:
                metrics = train(folder / str(seed), *flags, f"--seed={seed}", *train_flags)
                run = {key: metrics[key] for key in ("command", "seconds", "index")}
                run |= {"epochs": metrics["settings"]["epochs"]}
                run |= {"ranker": metrics["ranker"]["ships"]}
                runs.append(score_export(folder / str(seed) / "model", *cases))
                show(f"{name}, seed {seed}", runs[-1] | run)
            show(f"{name}, mean", pd.DataFrame(runs).mean().round(4).to_dict())


if __name__ == "__main__":
    main()
