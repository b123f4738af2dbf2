"""The lists that a next basket is usually compared with."""

import numpy as np
import pandas as pd

from tfseqrec.data.cases import NO_ITEM, Batch


def basket_lists(
    batch: Batch, popular: np.ndarray, exclude_seen: bool, k: int
) -> dict[str, np.ndarray]:
    """By baseline, `[batch, k]` items filled up with `NO_ITEM`. `popular` is best first.

    `own_frequent` is a history's most frequent items, the newer first among equals, and then
    popular ones: GP-TopFreq in the next-basket literature.
    """
    names = ("popularity", "repeat_last", "own_frequent")
    lists = {name: np.full((len(batch.cases), k), NO_ITEM, np.int32) for name in names}
    for row, (views, orders) in enumerate(zip(batch.views, batch.orders, strict=True)):
        history = np.concatenate([views, orders])
        codes, own = pd.factorize(history[history != NO_ITEM])
        head = popular[: k + len(own)]
        unseen = head[~np.isin(head, own)]
        frequent = np.concatenate([own[np.argsort(-np.bincount(codes), kind="stable")], unseen])
        found = (unseen if exclude_seen else head, own, frequent)
        for name, items in zip(names, found, strict=True):
            lists[name][row, : len(items)] = items[:k]
    return lists
