"""Trains RecBole's GRU4Rec or NextItNet for `against_peers.py`, in RecBole's own environment.

The models and their losses are RecBole's. Batches are cut from tensors made beforehand, so that
no data loader counts against it.
"""

import itertools
import types

import numpy as np
import pandas as pd
import torch
from peer_run import PeerRun
from recbole.model import sequential_recommender

_FIELDS = {
    "USER_ID_FIELD": "user",
    "ITEM_ID_FIELD": "item",
    "LIST_SUFFIX": "_list",
    "ITEM_LIST_LENGTH_FIELD": "length",
    "NEG_PREFIX": "negative_",
    "device": "cpu",
}
_SCORED_AT_ONCE = 500


def as_tensors(histories, run):
    """The newest items of each history, filled up with item 0."""
    width = run.settings["MAX_ITEM_LIST_LENGTH"]
    rows = np.zeros((len(histories), width), np.int64)
    for row, history in zip(rows, histories, strict=True):
        newest = history[-width:]
        # NextItNet reads the last column, where RecBole's loader would leave padding.
        start = width - len(newest) if run.model == "NextItNet" else 0
        row[start : start + len(newest)] = newest
    lengths = np.count_nonzero(rows, 1).clip(min=1)
    return {"item_list": torch.from_numpy(rows), "length": torch.from_numpy(lengths)}


def batches(tensors, order, size):
    for rows in order.split(size):
        yield {name: values[rows] for name, values in tensors.items()}


def main():
    run = PeerRun()
    assert not run.excludes_seen, "This driver is for click logs."
    codes, ids = pd.factorize(run.events["item"])
    code_of, ids = {item: code for code, item in enumerate(ids, 1)}, np.append("", ids)
    sessions = pd.Series(codes + 1).groupby(run.events["sequence"], sort=False).agg(list)
    prefixes = [session[:end] for session in sessions for end in range(1, len(session))]
    targets = torch.tensor([item for session in sessions for item in session[1:]])
    examples = as_tensors(prefixes, run) | {"item": targets}
    known = [[code_of[item] for item in history if item in code_of] for history in run.histories]
    cases = as_tensors(known, run)

    catalogue = types.SimpleNamespace(num=lambda field: len(ids))
    model = getattr(sequential_recommender, run.model)(_FIELDS | run.settings, catalogue)
    optimizer = torch.optim.Adam(model.parameters(), run.settings["learning_rate"], fused=True)

    @torch.no_grad()
    def recommend():
        model.eval()
        best = [
            model.full_sort_predict(batch)[:, 1:].topk(run.k).indices + 1
            for batch in batches(cases, torch.arange(len(known)), _SCORED_AT_ONCE)
        ]
        model.train()
        return ids[torch.cat(best).numpy()].tolist()

    size = run.settings["train_batch_size"]
    epochs = (batches(examples, torch.randperm(len(targets)), size) for _ in itertools.count())
    run.start_clock()
    for step, batch in enumerate(itertools.chain.from_iterable(epochs), 1):
        optimizer.zero_grad()
        model.calculate_loss(batch).backward()
        optimizer.step()
        if run.is_over_after_step(step * size / len(targets), recommend):
            return


if __name__ == "__main__":
    main()
