"""The tower's settings, and the rules that fill in those left to the data."""

import dataclasses
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from tfseqrec.errors import SettingsError
from tfseqrec.retrieval.stopping import PATIENCE
from tfseqrec.settings import Settings, setting

if TYPE_CHECKING:
    from tfseqrec.data.packing import Steps

KERNEL_WIDTH = 3
# How many of the newest items the attention head reads.
RECENT = 12
_WIDTH = 64
# Twice the width costs 2.5 times as much, and pays for long histories of items with this many
# events. A smaller log cannot fill the network, and a larger one would get too few epochs.
_EVENTS_TO_WIDEN, _STEPS_TO_WIDEN = 200, range(500_000, 2_000_000)
# It would learn such a log by heart without more noise, and more negatives cost it little.
_LEAST_IF_WIDE = {"dropout": 0.3, "item_dropout": 0.1, "negatives": 1000}
# Reading further back gains less than the blocks cost.
_LONGEST_READ = 64
# Below this share of repeated items, offering a seen item again costs more than it gains.
_RARE_REPEATS = 0.01
_DEFAULTS = {
    "kernel_width": KERNEL_WIDTH,
    "activation": "gated",
    "variance": "isotropic",
    "kl_weight": 0.001,
}
_Choices = dict[str, tuple[str, ...]]
_CONV: _Choices = {"encoder": ("conv",)}
_RELAVAR: _Choices = {"encoder": ("relavar",)}
# The settings that only some models have, and the choices that each needs. They default to None.
_NEEDS: dict[str, _Choices] = {
    "dilations": _CONV,
    "kernel_width": _CONV,
    "activation": _CONV,
    "weight_norm": _CONV,
    "mixing": _CONV,
    "one_hot": {"encoder": ("gru", "lstm", "relavar"), "head": ("dot",)},
    "variance": _RELAVAR,
    "kl_weight": _RELAVAR,
    "kl_annealing_steps": _RELAVAR,
    "prediction_samples": _RELAVAR,
    "temperature": {"head": ("attention",)},
    "content": {"head": ("attention",)},
    "negatives_per_event": {"loss": ("adaptive_hinge", "bpr", "top1")},
    "momentum": {"optimizer": ("adagrad",)},
}


@dataclasses.dataclass(frozen=True)
class TowerSettings(Settings):
    encoder: Literal["conv", "relavar", "gru", "lstm", "pool"] = setting(
        "conv", "The network that reads a history."
    )
    loss: Literal["softmax", "sigmoid_softmax", "adaptive_hinge", "bpr", "top1"] = setting(
        "softmax",
        "Sampled cross-entropy, the same over sigmoids of the scores, the hinge on the "
        "best-scoring negative, or a pairwise loss of GRU4Rec.",
    )
    epochs: int | None = setting(None, "Passes over the log. Default: validation decides.", 1)
    seed: int = setting(0, "The same seed and log give the same model.", 0, 2**31 - 1)
    dimensions: int | None = setting(
        None, "Width of item vectors and of the encoder. Default: 64 or 128, from the log.", 2, 2048
    )
    dilations: tuple[int, ...] | None = setting(
        None, "Dilation rate of each Conv1D block. Default: from sequence lengths.", 1, 512
    )
    seen: Literal["allow", "exclude"] | None = setting(
        None, "Whether a history's own items may be recommended. Default: from the repeat rate."
    )
    content: bool | None = setting(
        None,
        "Learn item vectors from attributes and title words as well as ids, and so recommend "
        "listed items that have no event. Default: yes, unless --head=dot.",
    )
    dropout: float | None = setting(
        None, "Dropout rate in the encoder. Default: from the log and the width.", 0, 0.9
    )
    item_dropout: float | None = setting(
        None, "Dropout rate on candidate vectors. Default: from the log and the width.", 0, 0.9
    )
    temperature: float | None = setting(
        None, "Cosine scores are divided by this. Default: from the events per item.", 0.03, 10
    )
    negatives: int | None = setting(
        None,
        "Sampled items that each event is contrasted with. Default: from the log and the width.",
        1,
        16384,
    )
    batch_size: int | None = setting(
        None, "Events in a training step. Default: from the size of the log.", 16, 32000
    )
    learning_rate: float = setting(0.003, "The optimizer's peak rate for the network.", 1e-9)
    item_learning_rate: float = setting(0.15, "Row-wise Adagrad's peak rate for item vectors.", 0)

    head: Literal["attention", "dot"] = setting(
        "attention",
        "Add attention over recent items and a bonus for returning, and score by cosine; or "
        "score by the plain dot product with the encoder's output, as the papers do.",
    )
    max_length: int | None = setting(
        None,
        "Training cuts sequences into pieces this long, and answers read this many items. "
        "Default: no limit for conv, or else from sequence lengths.",
        1,
        1000,
    )
    kernel_width: int | None = setting(None, "Taps of each Conv1D. Default: 3.", 1, 32)
    activation: Literal["gated", "relu", "tanh"] | None = setting(
        None, "Conv1D blocks: RMS norm and a SiLU gate (the default), or plain relu or tanh."
    )
    weight_norm: bool | None = setting(None, "Learn each Conv1D filter's length on its own.")
    mixing: bool | None = setting(
        None, "End each Conv1D block with a dense layer. Default: for over two gated blocks."
    )
    one_hot: bool | None = setting(
        None, "Feed a recurrent encoder one-hot items, and not the vectors that score them."
    )
    variance: Literal["isotropic", "diagonal"] | None = setting(
        None, "ReLaVaR's posterior has one variance (the default), or one for each dimension."
    )
    kl_weight: float | None = setting(
        None, "Weight of ReLaVaR's KL term; 1 gives the ELBO. Default: 0.001.", 0
    )
    kl_annealing_steps: int | None = setting(
        None, "Training steps over which the KL weight rises from 0. Default: none.", 0
    )
    prediction_samples: int | None = setting(
        None, "ReLaVaR averages the scores of this many draws. Default: it uses the mean.", 0, 100
    )
    negatives_per_event: int | None = setting(
        None, "Each event meets only about this many of the batch's negatives. Default: all.", 1
    )
    unseen_negatives: bool = setting(
        False, "Sample no item of a sequence, earlier or later, as a negative for it."
    )
    optimizer: Literal["adam", "adagrad"] = setting("adam", "What trains the network.")
    momentum: float | None = setting(
        None, "Nesterov momentum for Adagrad, on item vectors too. Default: none.", 0, 0.99
    )
    schedule: Literal["trapezoid", "constant"] = setting(
        "trapezoid", "Learning rates warm up and fall to zero, or stay as given."
    )
    initializer: Literal["scaled", "glorot_normal"] = setting(
        "scaled", "Starting weights: normal at a scale that suits each layer, or Glorot normal."
    )
    mixed_precision: bool = setting(
        False, "For GPUs: train the convolutions and score negatives in bfloat16."
    )
    l2: float = setting(0.0, "L2 penalty on the network, and on the item vectors of a step.", 0, 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in _NEEDS:
            if getattr(self, name) is not None and (choice := self._ruled_out_by(name)):
                raise SettingsError(
                    f"--{name} does not apply to --{choice}={getattr(self, choice)}; drop it, "
                    f"or use --{choice}={'|'.join(_NEEDS[name][choice])}."
                )
        if self.dilations == ():
            raise SettingsError("--dilations is empty; for three layers without any, give 1,1,1.")
        trains_a_network = self.learning_rate != TowerSettings.learning_rate or (
            self.optimizer != TowerSettings.optimizer and not self.momentum
        )
        if trains_a_network and (self.encoder, self.head) == ("pool", "dot"):
            raise SettingsError(
                "--learning_rate and --optimizer do not apply to --encoder=pool --head=dot, which "
                "has only item vectors; use --item_learning_rate."
            )
        if self.negatives and (self.negatives_per_event or 0) > self.negatives:
            raise SettingsError(
                f"--negatives_per_event is more than the {self.negatives} that a batch has; "
                "lower it, or raise --negatives."
            )

    @property
    def width(self) -> int:
        return self.dimensions or _WIDTH

    @property
    def patience(self) -> int:
        """The fewest rounds without a gain that end training. A deep, wide tower gains slowly."""
        return 5 if self.mixing and self.width > _WIDTH else PATIENCE

    @property
    def is_glorot(self) -> bool:
        return self.initializer == "glorot_normal"

    @property
    def matmul_dtype(self) -> str:
        return "bfloat16" if self.mixed_precision else "float32"

    @property
    def reads_content(self) -> bool:
        return self.applies("content") and self.content is not False

    def applies(self, name: str) -> bool:
        """Whether the chosen model has the setting `name`."""
        return self._ruled_out_by(name) is None

    def filled_in(self, steps: "Steps") -> "TowerSettings":
        """These settings with the open ones that the model needs, but `epochs`, decided."""
        counts = np.bincount(steps.targets)
        # A geometric mean over events, which a long tail of rare items hardly moves.
        per_item = np.average(np.log(counts.clip(1)), weights=counts)
        items_in_demand = len(steps) / np.exp(per_item)
        history, long_history = np.quantile(steps.position + 1, [0.8, 0.95])
        dilations = self.dilations or self._dilations_for(min(history, self.max_length or history))
        is_rich = history > RECENT and per_item > np.log(_EVENTS_TO_WIDEN)
        is_default_model = (self.encoder, self.head) == ("conv", "attention")
        widens = is_rich and len(steps) in _STEPS_TO_WIDEN and is_default_model
        width = self.dimensions or (2 * _WIDTH if widens else _WIDTH)
        decided: dict[str, Any] = _DEFAULTS | {
            "dimensions": width,
            "dilations": dilations,
            "mixing": len(dilations) > 2 and self.activation in (None, "gated"),
            "max_length": None if self.encoder == "conv" else int(np.clip(long_history, 20, 64)),
            "seen": "exclude" if steps.repeat_rate() < _RARE_REPEATS else "allow",
            "dropout": _between(np.log(len(steps)), np.log([1e5, 4e5]), [0.5, 0.2]),
            "item_dropout": _between(per_item, np.log([30, 600]), [0.2, 0.0]),
            "temperature": _between(per_item, np.log([20, 600]), [0.1, 0.06]),
            "negatives": max(
                int(np.clip(items_in_demand / 5, 500, 1000)), self.negatives_per_event or 0
            ),
            "batch_size": 2 ** int(np.clip(np.log2(len(steps) / 40), 5, 11)),
        }
        if widens and width > _WIDTH:
            decided |= {name: max(decided[name], least) for name, least in _LEAST_IF_WIDE.items()}
        decided = {name: value for name, value in decided.items() if self.applies(name)}
        given = {name: value for name, value in vars(self).items() if value is not None}
        return TowerSettings.picked_from(decided | given)

    def _dilations_for(self, history: float) -> tuple[int, ...]:
        """The fewest blocks that see every one of `history` items, or of the longest worth it."""
        if self.head == "attention" and history <= RECENT:
            return 1, 2
        growth = max(self.kernel_width or KERNEL_WIDTH, 2)
        depth = np.ceil(np.log(min(history, _LONGEST_READ)) / np.log(growth))
        return tuple(growth**block for block in range(max(int(depth), 2)))

    def _ruled_out_by(self, name: str) -> str | None:
        needs = _NEEDS.get(name, {})
        return next(
            (choice for choice in needs if getattr(self, choice) not in needs[choice]), None
        )


def _between(value: float, ends: np.ndarray, results: list[float]) -> float:
    return round(float(np.interp(value, ends, results)), 3)
