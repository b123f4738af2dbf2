"""Trains RecTools' SASRec on click sessions and prints one JSON line of metrics per epoch.

Runs in RecTools' own environment; `against_rectools.py` calls it. Without --test it scores the
newest sessions of the training file and does not train on them, which is how it is tuned.
"""

import argparse
import json
import logging
import time
import warnings

import numpy as np
import pandas as pd
from pytorch_lightning import Trainer, seed_everything
from rectools import Columns
from rectools.dataset import Dataset
from rectools.models import SASRecModel

K = 20
VALIDATION_SESSIONS = 4000


def read(path):
    return pd.read_csv(path, header=0, names=[Columns.User, Columns.Item])


def as_dataset(events):
    times = pd.to_datetime(np.arange(len(events)), unit="s")
    return Dataset.construct(events.assign(**{Columns.Datetime: times, Columns.Weight: 1.0}))


def next_click_cases(events, length):
    """Every prefix of every session as a user of its own, and the click that followed it."""
    histories, targets = [], []
    for _, session in events.groupby(Columns.User, sort=False)[Columns.Item]:
        items = session.tolist()
        for end in range(1, len(items)):
            histories += [(len(targets), item) for item in items[max(0, end - length) : end]]
            targets.append(items[end])
    frame = pd.DataFrame(histories, columns=[Columns.User, Columns.Item])
    return as_dataset(frame), np.array(targets)


def score(model, histories, targets):
    lists = model.recommend(
        np.arange(len(targets)), histories, K, filter_viewed=False, on_unsupported_targets="ignore"
    )
    ranks = lists[Columns.Rank][lists[Columns.Item] == targets[lists[Columns.User]]]
    return {"hit_rate@20": len(ranks) / len(targets), "mrr@20": (1 / ranks).sum() / len(targets)}


def quiet_trainer():
    return Trainer(
        logger=False,
        enable_checkpointing=False,
        enable_model_summary=False,
        enable_progress_bar=False,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--train", required=True)
    parser.add_argument("--test")
    parser.add_argument("--settings", type=json.loads, required=True)
    parser.add_argument("--max_seconds", type=float, required=True)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    seed_everything(0)

    train = read(arguments.train)
    if arguments.test:
        held = read(arguments.test)
    else:
        newest = train[Columns.User].isin(train[Columns.User].unique()[-VALIDATION_SESSIONS:])
        train, held = train[~newest], train[newest]
    model = SASRecModel(get_trainer_func=quiet_trainer, **arguments.settings)
    dataset = as_dataset(train)
    cases = next_click_cases(held, model.session_max_len)

    seconds, hit_rates = 0.0, []
    # Ends at the time cap, or after two epochs without a new best.
    while seconds < arguments.max_seconds and max(hit_rates, default=0) in [0, *hit_rates[-2:]]:
        start = time.perf_counter()
        model.fit_partial(dataset, min_epochs=1, max_epochs=1)
        seconds += time.perf_counter() - start
        metrics = score(model, *cases)
        hit_rates.append(metrics["hit_rate@20"])
        print(json.dumps({"epoch": len(hit_rates), "seconds": seconds, **metrics}), flush=True)


if __name__ == "__main__":
    main()
