"""Training the ranker on validation cases, and deciding whether it ships."""

import dataclasses
from typing import Any

import numpy as np

from tfseqrec.data.cases import Cases
from tfseqrec.data.catalogue import Catalogue
from tfseqrec.evaluation.comparison import DECIDING_METRIC, compare_stages
from tfseqrec.evaluation.ranks import ranker_examples, tower_ranks
from tfseqrec.evaluation.report import change
from tfseqrec.progress import Progress
from tfseqrec.ranking.linear import PopularViews
from tfseqrec.ranking.ranker import Ranker
from tfseqrec.ranking.settings import RankerSettings
from tfseqrec.ranking.training import Examples, fit_ranker, new_ranker
from tfseqrec.servable.scorer import SecondStage
from tfseqrec.workflow.records import catalogue_from_record, catalogue_record
from tfseqrec.workflow.settings import FitSettings
from tfseqrec.workflow.stage import Stage

# Lists are held in memory, at two bytes a feature.
_MOST_CASES, _MOST_FEATURES = 100_000, 750_000_000
# The tables of a large catalogue take up to two thirds of that room.
_ROOM_PER_ITEM = 500
# Past the second, twice the lists add about .001 to a hit rate.
_FEWEST_LISTS, _AMPLE_LISTS = 100, 20_000
_HELD_SHARE, _MOST_HELD = 0.2, 10_000


@dataclasses.dataclass(frozen=True, eq=False)
class RankerVerdict:
    """What to report, and the ranker if it ships.

    Attributes:
        learnt: The ranker as plain values and arrays, which hold on to no stage's tables.
        catalogue: The one that it was trained with.
    """

    report: dict[str, Any]
    learnt: dict[str, Any] = dataclasses.field(default_factory=dict)
    catalogue: Catalogue | None = None

    @classmethod
    def left_out(cls, reason: str, **details: Any) -> "RankerVerdict":
        return cls({"ships": False, "reason": reason, **details})

    @property
    def wants_more_lists(self) -> bool:
        return self.report["training_cases"] < _AMPLE_LISTS

    def record(self) -> dict[str, Any]:
        """All of it as plain values and arrays."""
        if self.catalogue is None:
            return {"report": self.report}
        return {"report": self.report, "catalogue": catalogue_record(self.catalogue), **self.learnt}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "RankerVerdict":
        learnt = dict(record)
        report, catalogue = learnt.pop("report"), learnt.pop("catalogue", None)
        return cls(report, learnt, catalogue and catalogue_from_record(catalogue))

    def second_stage(self, stage: Stage) -> SecondStage | None:
        """The ranker on the statistics of a later `stage`."""
        if self.catalogue is None:
            return None
        settings = RankerSettings(**self.learnt["settings"])
        featurizer = stage.featurizer(settings, self.catalogue)
        return SecondStage(settings, featurizer, Ranker.recalled(self.learnt, featurizer.content))


def judge_ranker(
    stage: Stage, cases: Cases, settings: FitSettings, progress: Progress
) -> RankerVerdict:
    """Trains on most of `cases`, which `stage` has not seen, and judges on the other sequences."""
    typical_history = float(np.median(cases.log.position[cases.at]))
    own = settings.ranker.suited_to(typical_history, PopularViews(stage.log).share)
    seed = settings.tower.seed
    featurizer = stage.featurizer(own, stage.catalogue)
    cases, examples = _sampled_lists(stage, SecondStage(own, featurizer, None), cases, settings)
    if not examples.feature_groups and not (
        "content" in own.ranker_inputs and featurizer.content.shape[1]
    ):
        return RankerVerdict.left_out(
            "its --ranker_inputs need item attributes, and there are none"
        )

    sequences = np.random.default_rng(seed).permutation(np.unique(cases.sequence))
    share = min(_HELD_SHARE, _MOST_HELD / len(cases))
    is_held = np.isin(cases.sequence, sequences[: int(np.ceil(share * len(sequences)))])
    rows = np.flatnonzero(~is_held & examples.retrieved())
    if len(rows) < _FEWEST_LISTS:
        return RankerVerdict.left_out(
            f"it needs {_FEWEST_LISTS} validation cases to learn from, and there are {len(rows)}"
        )
    own = dataclasses.replace(own, ranker_inputs=featurizer.groups)
    ranker = new_ranker(examples, rows, featurizer.content, own, seed)
    fit_ranker(ranker, examples, rows, seed, progress)
    held = cases.take(is_held)
    before = tower_ranks(stage.retriever, stage.log.item_ids)(held)
    validation = compare_stages(ranker, examples, np.flatnonzero(is_held), held.sequence, before)
    details = {"training_cases": len(rows), "validation": validation}
    if validation["difference"][DECIDING_METRIC]["low"] <= 0 and not own.force_ranker:
        reason = f"it changes validation {change(validation['difference'])}, which is no clear gain"
        return RankerVerdict.left_out(reason, **details)
    return RankerVerdict({"ships": True, "reason": "", **details}, ranker.learnt(), stage.catalogue)


def trained_further(
    stage: Stage, second: SecondStage, cases: Cases, settings: FitSettings, progress: Progress
) -> dict[str, Any]:
    """What the ranker of `second` would learn from more `cases`, which `stage` has not seen."""
    assert second.ranker is not None
    ranker = Ranker.recalled(second.ranker.learnt(), second.featurizer.content)
    _, examples = _sampled_lists(stage, second, cases, settings)
    if len(rows := np.flatnonzero(examples.retrieved())) >= _FEWEST_LISTS:
        fit_ranker(ranker, examples, rows, settings.tower.seed, progress)
    return ranker.learnt()


def _sampled_lists(
    stage: Stage, second: SecondStage, cases: Cases, settings: FitSettings
) -> tuple[Cases, Examples]:
    """As many of `cases` as memory allows, and their lists."""
    per_case = second.settings.candidates * max(second.featurizer.width(), 1)
    room = max(_MOST_FEATURES - _ROOM_PER_ITEM * len(stage.log.item_ids), _MOST_FEATURES // 3)
    cases = cases.sample(min(room // per_case, _MOST_CASES), settings.tower.seed)
    scorer = stage.scorer(stage.index(settings.index, for_export=False), second)
    return cases, ranker_examples(scorer, cases, stage.log.item_ids)
