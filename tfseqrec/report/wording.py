"""What the keys of metrics.json are called on the page."""

from collections.abc import Mapping
from typing import Any

_METRICS = {"hit_rate": "Hit rate", "recall": "Recall", "mrr": "MRR", "ndcg": "NDCG"}
_RECOMMENDERS = {
    "retrieval": "Tower alone",
    "popularity": "Most popular",
    "repeat_last": "Recent items",
    "own_frequent": "Own favourites",
    "item_knn": "Item kNN",
}


def metric(key: str) -> str:
    name, cutoff = key.split("@")
    return f"{_METRICS[name]}@{cutoff}"


def recommender(key: str, has_ranker: bool = False) -> str:
    if key == "final":
        return "Tower + ranker" if has_ranker else "This model"
    return _RECOMMENDERS.get(key, key.upper())


def span(part: Mapping[str, Any]) -> str:
    """A slice's range."""
    first, last = part["from"], part["to"]
    if last is None:
        return f"{first}+"
    return f"{first} to {last}" if first != last else str(first or "New")


def step(key: str) -> str:
    return key.replace("retrieval", "tower").replace("_", " ").capitalize()
