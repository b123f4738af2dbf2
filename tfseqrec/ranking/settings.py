"""The ranker's settings."""

import dataclasses
from typing import Literal, get_args

from tfseqrec.errors import SettingsError
from tfseqrec.retrieval.settings import RECENT
from tfseqrec.settings import Settings, setting

Group = Literal[
    "tower",
    "visits",
    "covisits",
    "popularity",
    "similarity",
    "matches",
    "content",
    "orders",
    "trends",
    "habits",
    "list",
    "surroundings",
    "linear",
    "spans",
]
GROUPS: tuple[Group, ...] = get_args(Group)


@dataclasses.dataclass(frozen=True)
class RankerSettings(Settings):
    ranker: Literal["mlp", "none"] = setting("mlp", "The second stage.")
    ranker_loss: Literal["softmax", "weighted_hinge", "dcg", "average_rank"] = setting(
        "softmax", "The listwise loss."
    )
    ranker_inputs: tuple[Group, ...] = setting(
        GROUPS,
        "Its groups of features. Given all, it may skip linear and spans.",
    )
    ranker_layers: tuple[int, ...] = setting((64, 32), "Widths of its hidden layers.", 1, 4096)
    ranker_activation: Literal["silu", "relu"] = setting("silu", "Its hidden layers' activation.")
    ranker_epochs: int = setting(5, "Passes over its training lists.", 1)
    ranker_learning_rate: float = setting(0.004, "Adam's peak rate for the ranker.", 1e-9)
    ranker_l2: float = setting(0.0, "Weight of the L2 penalty on its kernels.", 0)
    ranker_weight_decay: float = setting(
        0.3, "Each step shrinks its weights by this times the learning rate.", 0, 10
    )
    candidates: int = setting(100, "How many candidates it reorders.", 20, 1000)
    neighbour_candidates: int = setting(
        24,
        "The most candidates that come from co-visits and not from the tower: a third of this, "
        "rounded down, for each of the last three items.",
        0,
        1000,
    )
    force_ranker: bool = setting(False, "Ship the ranker even if validation shows no gain.")

    def inputs_given(self, has_orders: bool) -> tuple[Group, ...]:
        """Features of orders would be dead weight for a log that has none."""
        return tuple(group for group in self.ranker_inputs if has_orders or group != "orders")

    def suited_to(self, history: float, popular_share: float) -> "RankerSettings":
        """By default, without the linear models that would not repay their time and memory.

        Args:
            history: A typical one's length. The other features see the whole of a short one.
            popular_share: Of views, those of the items that linear models have room for.
        """
        if self.ranker_inputs != GROUPS:
            return self
        useful = {"linear": history > RECENT, "spans": history > RECENT and popular_share > 0.5}
        kept = tuple(group for group in GROUPS if useful.get(group, True))
        return dataclasses.replace(self, ranker_inputs=kept)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.ranker == "none":
            for field in self.declared():
                if field.name != "ranker" and getattr(self, field.name) != field.default:
                    raise SettingsError(f"--{field.name} contradicts --ranker=none; drop one.")
        if not self.ranker_layers or not set(self.ranker_inputs) - {"orders"}:
            raise SettingsError(
                "The ranker needs a layer in --ranker_layers and a group other than orders in "
                "--ranker_inputs; to go without it, use --ranker=none."
            )
        if self.neighbour_candidates > self.candidates:
            raise SettingsError(
                f"--neighbour_candidates ({self.neighbour_candidates}) are part of --candidates "
                f"({self.candidates}); lower the first or raise the second."
            )
