"""Models to ask in this process: one just fitted, or one opened from an export."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import tensorflow as tf

from tfseqrec.data.extent import Extent
from tfseqrec.data.stock import withdrawn_strangers
from tfseqrec.errors import ExportError, first_line
from tfseqrec.evaluation.metrics import DECIDING_METRIC
from tfseqrec.servable.calls import Caller
from tfseqrec.servable.publishing import newest_version, publish, read_description
from tfseqrec.servable.settings import IndexSettings
from tfseqrec.server.session import ModelSession
from tfseqrec.server.settings import ServerSettings

if TYPE_CHECKING:
    from tfseqrec.servable.scorer import Scorer
    from tfseqrec.workflow.stage import Stage


class Model(Caller):
    """What `tfseqrec.fit` returns.

    Attributes:
        metrics: As in metrics.json.
        item_ids: `[items]` every item that it knows. It recommends those that are available.
        tower: The Keras model of stage one. Row i of its table is `item_ids[i]`, unless
            `cluster_by` made it a cluster.
        ranker: The Keras model of stage two, or None if it was left out.
        index: What searches the tower's item vectors.
    """

    def __init__(self, stage: "Stage", scorer: "Scorer", metrics: dict[str, Any]) -> None:
        self.metrics, self.item_ids, self.tower = metrics, stage.log.item_ids, stage.tower
        self.ranker = scorer.second.ranker if scorer.second else None
        self.view_events, self.order_events = stage.log.view_events, stage.log.order_events
        self.index, self._stage, self._scorer = scorer.index, stage, scorer

    @functools.cached_property
    def _functions(self) -> dict[str, Any]:
        # Here and not above, so that opening an export does not import Keras and TFRS.
        from tfseqrec.servable.signatures import Signatures

        return Signatures(self._scorer, self._stage.log).functions()

    def predict(self, signature: str, inputs: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        function = self._functions[signature]
        outputs = function(*(inputs[spec.name] for spec in function.input_signature))
        return {name: tensor.numpy() for name, tensor in outputs.items()}

    def with_index(self, index: str, **settings: Any) -> "Model":
        """The same model behind another index, such as "exact" for a GPU server."""
        own = IndexSettings.picked_from(self.metrics["settings"])
        chosen = own.changed_by({"index": index, **settings})
        scorer = self._scorer.with_index(self._stage.index(chosen, for_export=True))
        changed = {
            "index": scorer.index.description,
            "settings": self.metrics["settings"] | vars(chosen),
        }
        return Model(self._stage, scorer, self.metrics | changed)

    @functools.cached_property
    def description(self) -> dict[str, Any]:
        """What an export records about it."""
        log, attributes, stock = self._stage.log, self._scorer.attributes, self._scorer.stock
        return {
            "items": len(self.item_ids),
            "available_items": stock.count,
            "withdrawn_items": len(self.item_ids) - stock.count + len(withdrawn_strangers(log)),
            "ranker": self.ranker is not None,
            "index": self.index.description,
            "categorical_attributes": attributes.categorical,
            "numeric_attributes": attributes.numeric,
            "view_events": self.view_events,
            "order_events": self.order_events,
            "run_id": self.metrics.get("run_id"),
            "trained_on": vars(Extent.of(log)),
            "test": _test_record(self.metrics),
            "settings": self.metrics["settings"],
        }

    def export(self, export_dir: str | Path) -> Path:
        """Publishes a SavedModel as the next version in `export_dir`, and returns its folder."""
        samples = self.item_ids[self._scorer.stock.popular.whole().numpy()[:3]]
        return publish(self._functions, self.description, samples, Path(export_dir).expanduser())


def _test_record(metrics: dict[str, Any]) -> dict[str, Any] | None:
    if (test := metrics.get("test")) is None:
        return None
    low, high = test["intervals"]["final"][DECIDING_METRIC]
    return {
        "goal": metrics["settings"]["goal"],
        "split": test["split"],
        "metric": DECIDING_METRIC,
        "mean": test["final"][DECIDING_METRIC],
        "low": low,
        "high": high,
    }


class Export(Caller):
    """A published model, run as TF Serving runs it.

    Args:
        path: One version's folder, or the folder of versions, of which the newest is opened.

    Attributes:
        path: The version's folder.
        description: What was recorded at export: the index and its recall, settings and more.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = newest_version(Path(path).expanduser())
        self.description = read_description(self.path)
        self.view_events, self.order_events = (
            tuple(self.description.get(name, ())) for name in ("view_events", "order_events")
        )
        # The first session sizes a thread pool that any later training here would share.
        settings = ServerSettings(tensorflow_intra_op_parallelism=0)
        try:
            self._session = ModelSession(self.path, settings)
        except (OSError, RuntimeError, ValueError, tf.errors.OpError) as error:
            cause = first_line(error)
            raise ExportError(f"Cannot open {self.path} ({cause}); export it again.") from None

    def predict(self, signature: str, inputs: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        return self._session.run(signature, inputs)
