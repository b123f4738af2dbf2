"""Which values a search may try."""

from collections.abc import Mapping
from typing import Any

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from tfseqrec.data.settings import ClusterSettings
from tfseqrec.errors import SettingsError
from tfseqrec.ranking.settings import RankerSettings
from tfseqrec.retrieval.settings import TowerSettings
from tfseqrec.settings import Settings

_OWNERS: dict[str, tuple[type[Settings], ...]] = {
    "tower": (TowerSettings, ClusterSettings),
    "ranker": (RankerSettings,),
}
_USUAL = {
    "tower": """
        learning_rate=0.0005..0.01 item_learning_rate=0.03..0.4 dimensions=32|64|128
        dropout=0..0.6 item_dropout=0..0.4 temperature=0.04..0.2 l2=0.00000001..0.0001
        kl_weight=0.001..1 activation=gated|relu|tanh
        dilations=1|1,2|1,2,4|1,3,9|1,3,9,27|1,2,4,8,16,32
    """,
    "ranker": """
        ranker_learning_rate=0.001..0.02 ranker_l2=0.0000001..0.001
        ranker_layers=32|64,32|128,64|512,256,128 ranker_loss=softmax|weighted_hinge|dcg
    """,
}


class Space:
    """The settings of `stage` that `search` names, or else the usual ones that `fixed` leaves.

    Attributes:
        distributions: By setting. Choices are text, as in a flag.
    """

    def __init__(self, search: str | None, stage: str, fixed: Mapping[str, Any]) -> None:
        self._stage, self._fixed = stage, fixed
        self._fields = {field.name: field for cls in _OWNERS[stage] for field in cls.declared()}
        self.distributions: dict[str, BaseDistribution] = {}
        for term in (search or _USUAL[stage]).split():
            try:
                self._add(term)
            except SettingsError:
                if search:
                    raise
        if not self.distributions:
            raise SettingsError(f"No setting of the {stage} is left to search; see --search.")

    def settings(self, drawn: Mapping[str, Any]) -> dict[str, Any]:
        """Drawn values as `fit` takes them."""
        # Three digits keep the flagfile readable, and no setting is sensitive to more.
        return {
            name: self._fields[name].parsed(f"{value:.3g}" if type(value) is float else str(value))
            for name, value in drawn.items()
        }

    def _add(self, term: str) -> None:
        name, _, values = term.partition("=")
        if name not in self._fields:
            raise SettingsError(
                f"--search names {name!r}, which is no setting of the {self._stage}; change "
                f"--stage, or choose from {', '.join(self._fields)}."
            )
        if name in self._fixed or name in self.distributions:
            raise SettingsError(f"--{name} is given twice; keep one flag or one term of --search.")
        field, is_range = self._fields[name], ".." in values
        parts = values.split(".." if is_range else "|")
        if len(parts) < 2 or (is_range and (field.many or field.kind not in (int, float))):
            raise SettingsError(
                f"Cannot search {term!r}; write NAME=A|B for choices, or NAME=LOW..HIGH for a "
                "setting that is one number."
            )
        ends = [field.parsed(part) for part in parts]
        for value in ends:
            for cls in _OWNERS[self._stage]:
                cls.picked_from({**self._fixed, name: value})
        if not is_range:
            self.distributions[name] = CategoricalDistribution(parts)
        elif len(ends) == 2 and ends[0] < ends[1]:
            kind = IntDistribution if field.kind is int else FloatDistribution
            self.distributions[name] = kind(ends[0], ends[1], log=ends[0] > 0)
        else:
            raise SettingsError(f"Cannot search {term!r}; write the range as LOW..HIGH.")
