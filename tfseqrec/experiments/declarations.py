"""Each experiment as a grid of settings.

Settings are those of `tfseqrec.train`, and three more: `flagfile` names one in `pipelines/` to
start from, `attributes` keeps only so many of `cluster_by`, and `targets="clusters"` asks for the
next cluster instead of the next item.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any

from tfseqrec.retrieval.settings import TowerSettings

Flags = Mapping[str, Any]


@dataclasses.dataclass(frozen=True)
class Axis:
    """Labelled settings. `swept` names the one setting that they vary, if it is a number."""

    title: str
    points: Mapping[str, Flags]
    swept: str | None = None

    @classmethod
    def over(cls, title: str, setting: str, *values: int) -> "Axis":
        return cls(title, {str(value): {setting: value} for value in values}, setting)


@dataclasses.dataclass(frozen=True)
class Experiment:
    """A cell has the settings of `base`, of its row and of its column.

    `data` are the flags that read its own log, with paths inside `--data_dir`.
    """

    title: str
    data: Flags
    base: Flags
    rows: Axis
    columns: Axis
    metrics: tuple[str, ...] = ("hit_rate@100", "mrr@20")
    heat_map: bool = False


TIMES = ("training_ms_per_1000_events", "prediction_ms_alone", "prediction_ms_in_batch")
RANK_IN_TOP = "rank_within_tower_top_100"

_MOVIELENS = {
    "events": "ml-100k/u.data",
    "user_column": "1",
    "item_column": "2",
    "time_column": "4",
    "test_share": 0.2,
}
_YOOCHOOSE = {"events": "yoochoose-timed/clicks.csv"}
_JDATA = {
    "events": "jdata/events.csv",
    "items": "jdata/items.csv",
    "view_events": ("1",),
    "order_events": ("2",),
    "categorical_attributes": ("category", "brand", "shop"),
}
_THESIS = {
    "flagfile": "thesis_cnn_movielens.flags",
    # The thesis leaves these open. The figures in docs/papers.md were measured with these values.
    "negatives": 1000,
    "negatives_per_event": 20,
    "item_learning_rate": 0.15,
}
_NO_CONV = {"activation": None, "kernel_width": None, "dilations": None}
_CNN4: Flags = {"encoder": "conv"}
_LSTM, _GRU = ({"encoder": name, **_NO_CONV} for name in ("lstm", "gru"))
# POOL has no weights to take the others' rate.
_POOL = {"encoder": "pool", **_NO_CONV, "learning_rate": TowerSettings.learning_rate}
_LENGTHS = Axis.over("longest sequence", "max_length", 10, 30, 50)


def _doubling(layers: int) -> Flags:
    return {"dilations": tuple(2**layer for layer in range(layers))}


EXPERIMENTS = {
    "depth": Experiment(
        "Depth against sequence length",
        _MOVIELENS,
        _THESIS,
        Axis("network", {f"CNN{layers}": _doubling(layers) for layers in (1, 2, 4, 6)}),
        _LENGTHS,
    ),
    "encoders": Experiment(
        "CNN against LSTM against POOL",
        _MOVIELENS,
        _THESIS,
        Axis("network", {"CNN4": _CNN4, "LSTM": _LSTM, "POOL": _POOL}),
        _LENGTHS,
    ),
    "width": Experiment(
        "Embedding width",
        _MOVIELENS,
        _THESIS,
        Axis("network", {"CNN4": _CNN4, "POOL": _POOL}),
        Axis.over("dimensions", "dimensions", 16, 32, 64, 128),
    ),
    "kernels": Experiment(
        "Kernel width with and without dilation",
        _MOVIELENS,
        _THESIS,
        Axis("dilations", {"1,1,1,1": {"dilations": (1, 1, 1, 1)}, "1,2,4,8": _doubling(4)}),
        Axis.over("kernel width", "kernel_width", 2, 3, 5, 7),
        heat_map=True,
    ),
    "relavar": Experiment(
        "ReLaVaR's latent size and loss",
        _YOOCHOOSE,
        {"epochs": 5, "ranker": "none"},
        Axis(
            "form",
            {
                "slides, cross-entropy": {"flagfile": "relavar.flags", "loss": "softmax"},
                "slides, TOP1": {"flagfile": "relavar_top1.flags", "loss": "top1"},
                "our defaults": {"encoder": "relavar"},
            },
        ),
        Axis.over("latent size", "dimensions", 32, 100, 300),
        ("hit_rate@20", "mrr@20"),
    ),
    "catalogues": Experiment(
        "Full, clustered and reduced catalogues",
        {**_JDATA, "cluster_by": ("category", "brand")},
        _THESIS,
        Axis(
            "network, target",
            {
                "CNN4, cluster": {"targets": "clusters"},
                "POOL, cluster": {"targets": "clusters", **_POOL},
                "CNN4, item": _CNN4,
                "POOL, item": _POOL,
            },
        ),
        Axis(
            "catalogue", {"full": {"attributes": 0}, "clustered": {}, "reduced": {"attributes": 1}}
        ),
        ("hit_rate@20", "hit_rate@1"),
    ),
    "ranker": Experiment(
        "Ranker against tower",
        _JDATA,
        {},
        Axis(
            "second stage",
            {
                "none": {"ranker": "none"},
                "thesis": {"flagfile": "thesis_ranker.flags", "force_ranker": True},
                "ours": {"force_ranker": True},
            },
        ),
        Axis("tower", {"conv": {"encoder": "conv"}, "pool": {"encoder": "pool"}}),
        (RANK_IN_TOP, "mrr@20"),
    ),
    "speed": Experiment(
        "CNN against RNN in process CPU time",
        _MOVIELENS,
        {**_THESIS, "epochs": 5},
        Axis("network", {"CNN4": _CNN4, "GRU": _GRU, "LSTM": _LSTM}),
        Axis.over("longest sequence", "max_length", 10, 50),
        TIMES,
    ),
}
