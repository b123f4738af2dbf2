"""What item attributes add: for items without events, for a real log, and for a sparse market.

python benchmarks/attributes.py --data ../shared/data new_items market
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from accuracy import leave_one_out
from common import score_export, show, train
from scipy import sparse

from tfseqrec.simulation.shop import simulate_shop

PIPELINES = Path(__file__).parent.parent / "pipelines"
MARKET_MODELS = {
    "default": [],
    "POOL as in the thesis": [f"--flagfile={PIPELINES / 'thesis_pool.flags'}", "--epochs=5"],
    "clustered as in the thesis": ["--cluster_by=category,size,subcategory,brand"],
}


def by_tags_alone(items, histories, targets):
    """Hit rate@20 of the cosine between TF-IDF tags of an item and the sum of the history's."""
    tags = items["tags"].str.get_dummies("|").to_numpy(np.float32)
    tags = tags * np.log(len(tags) / tags.sum(0))
    tags = sparse.csr_array(tags / np.linalg.norm(tags, axis=1, keepdims=True).clip(1e-9))
    row_of, hits = dict(zip(items["item_id"], range(len(items)), strict=True)), []
    # Many items have the same tags, so ties fall at random rather than against the target.
    tie_break = 1e-6 * np.random.default_rng(0).random(len(items))
    for history, target in zip(histories, targets, strict=True):
        seen = [row_of[item] for item in history]
        scores = tags @ tags[seen].sum(0) + tie_break
        scores[seen] = -1
        hits.append(np.sum(scores >= scores[row_of[target]]) <= 20)
    return round(float(np.mean(hits)), 4)


def new_items(data, folder):
    """Every tenth Beauty item loses all its training events, and stays in the items file."""
    source = data / "beauty"
    flags, (histories, targets) = leave_one_out(source, folder)
    items, events = (
        pd.read_csv(f, dtype=str) for f in (source / "items.csv", folder / "train.csv")
    )
    withheld = set(sorted(items["item_id"], key=int)[9::10])
    events[~events["item_id"].isin(withheld)].to_csv(folder / "train.csv", index=False)
    groups = {}
    for history, target in zip(histories, targets, strict=True):
        groups.setdefault("withheld" if target in withheld else "other", []).append(
            (history, target)
        )
    groups = {name: list(zip(*cases, strict=True)) for name, cases in groups.items()}
    for name, more in (("ids alone", []), ("with tags", [f"--items={source / 'items.csv'}"])):
        train(folder / name, *flags, *more)
        for group, cases in groups.items():
            show(f"{name}, {group} items", score_export(folder / name / "model", *cases))
    for group, cases in groups.items():
        show(f"tag similarity, {group} items", {"hit_rate@20": by_tags_alone(items, *cases)})


def market(data, folder):
    """A simulated market of the thesis's size. Its newest tenth is the test."""
    events, items = simulate_shop(folder, events=1_062_000, items=233_000)
    log = pd.read_csv(events, dtype=str).query("event_type != 'cart'")
    cut = int(0.9 * len(log))
    log[:cut].to_csv(folder / "train.csv", index=False)
    log[cut:].to_csv(folder / "test.csv", index=False)
    show("simulated market", {"views": int(np.sum(log["event_type"] == "view"))})
    flags = [f"--events={folder / 'train.csv'}", f"--test_events={folder / 'test.csv'}"]
    for name, more in MARKET_MODELS.items():
        metrics = train(folder / name, *flags, f"--items={items}", *more)
        test = metrics["test"]
        figures = {stage: test[stage]["hit_rate@100"] for stage in ("retrieval", "final")}
        show(name, {"cases": test["cases"], **figures, **metrics["command"]})


def main():
    parts = {part.__name__: part for part in (new_items, market)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--data", type=Path, required=True)
    arguments = parser.parse_args()
    for name in arguments.parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](arguments.data, Path(folder))


if __name__ == "__main__":
    main()
