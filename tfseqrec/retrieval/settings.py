"""The tower's settings, and the rules that fill in those left to the data."""

import dataclasses
from typing import Literal

import numpy as np

from tfseqrec.data.packing import Steps
from tfseqrec.settings import Settings, setting

KERNEL_WIDTH = 3
# Below this share of repeated items, offering a seen item again costs more than it gains.
_RARE_REPEATS = 0.01


@dataclasses.dataclass(frozen=True)
class TowerSettings(Settings):
    encoder: Literal["conv"] = setting("conv", "The network that reads a history.")
    loss: Literal["softmax", "adaptive_hinge"] = setting(
        "softmax", "Sampled softmax, or the hinge on the best-scoring sampled negative."
    )
    epochs: int | None = setting(None, "Passes over the log. Default: validation decides.", 1)
    seed: int = setting(0, "The same seed and log give the same model.", 0, 2**31 - 1)
    dimensions: int = setting(64, "Width of item vectors.", 2, 1024)
    dilations: tuple[int, ...] | None = setting(
        None, "Dilation rate of each Conv1D block. Default: from sequence lengths.", 1, 512
    )
    seen: Literal["allow", "exclude"] | None = setting(
        None, "Whether a history's own items may be recommended. Default: from the repeat rate."
    )
    dropout: float | None = setting(
        None, "Dropout rate in the encoder. Default: from the size of the log.", 0, 0.9
    )
    item_dropout: float | None = setting(
        None, "Dropout rate on candidate vectors. Default: from the events per item.", 0, 0.9
    )
    temperature: float | None = setting(
        None, "Cosine scores are divided by this. Default: from the events per item.", 0.03, 10
    )
    negatives: int = setting(1000, "Sampled items that a batch is contrasted with.", 1, 16384)
    batch_size: int | None = setting(
        None, "Events in a training step. Default: from the size of the log.", 16, 16384
    )
    learning_rate: float = setting(0.003, "Adam's peak rate for the network.", 1e-9)
    item_learning_rate: float = setting(0.15, "Row-wise Adagrad's peak rate for item vectors.", 0)

    def filled_in(self, steps: Steps) -> "TowerSettings":
        """These settings with every open one but `epochs` decided from the training steps."""
        per_item = np.log(len(steps) / len(np.unique(steps.targets)))
        history = np.quantile(steps.position + 1, 0.8)
        depth = np.clip(np.ceil(np.log2(history / (KERNEL_WIDTH - 1) + 1)), 2, 6)
        decided = {
            "dilations": tuple(2**block for block in range(int(depth))),
            "seen": "exclude" if steps.repeat_rate() < _RARE_REPEATS else "allow",
            "dropout": _between(np.log(len(steps)), np.log([1e5, 4e5]), [0.5, 0.2]),
            "item_dropout": _between(per_item, np.log([20, 200]), [0.2, 0.0]),
            "temperature": _between(per_item, np.log([10, 200]), [0.1, 0.06]),
            "batch_size": 2 ** int(np.clip(np.log2(len(steps) / 40), 5, 11)),
        }
        given = {name: value for name, value in vars(self).items() if value is not None}
        return TowerSettings.picked_from(decided | given)


def _between(value: float, ends: np.ndarray, results: list[float]) -> float:
    return round(float(np.interp(value, ends, results)), 3)
