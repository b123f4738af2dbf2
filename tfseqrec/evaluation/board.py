"""What a run shows in TensorBoard: curves, hyperparameters and the embedding projector."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader
from tensorboard.plugins import projector
from tensorboard.plugins.hparams import api as hparams

from tfseqrec.data.catalogue import Catalogue
from tfseqrec.settings import flag_text

# The projector runs in the browser, which cannot take many more.
_PROJECTED_ITEMS = 10_000


class Board:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._writer = tf.summary.create_file_writer(str(folder))

    def scalars(self, prefix: str, step: int, figures: Mapping[str, float]) -> None:
        with self._writer.as_default():
            for name, value in figures.items():
                tf.summary.scalar(f"{prefix}/{name}", value, step)
        self._writer.flush()

    def hyperparameters(self, settings: Mapping[str, Any], trial: str | None = None) -> None:
        plain = {
            name: value if isinstance(value, int | float) else flag_text(value)
            for name, value in settings.items()
            if value is not None
        }
        with self._writer.as_default():
            hparams.hparams(plain, trial)

    def results(self, settings: Mapping[str, Any], test: Mapping[str, Any]) -> None:
        self.hyperparameters(settings)
        for stage in ("retrieval", "final"):
            self.scalars(f"test_{stage}", 0, test[stage])

    def embeddings(self, vectors: np.ndarray, popular: np.ndarray, catalogue: Catalogue) -> None:
        """Shows the first `popular` rows of `vectors` `[items, dimensions]`."""
        rows = popular[:_PROJECTED_ITEMS]
        np.savetxt(self._folder / "vectors.tsv", vectors[rows], "%.4f", "\t")
        names = catalogue.item_ids if catalogue.names is None else catalogue.names
        # The projector's format has no quoting, so a label cannot hold a tab or a line break.
        labels = [
            "\t".join(" ".join(text.split()) for text in pair)
            for pair in zip(catalogue.item_ids[rows], names[rows], strict=True)
        ]
        (self._folder / "items.tsv").write_text("\n".join(["id\tname", *labels, ""]), "utf-8")
        config = projector.ProjectorConfig()
        config.embeddings.add(
            tensor_name="items", tensor_path="vectors.tsv", metadata_path="items.tsv"
        )
        projector.visualize_embeddings(str(self._folder), config)

    def close(self) -> None:
        self._writer.close()


def read_curves(folder: Path) -> dict[str, dict[str, list[float]]]:
    """By fit and figure, a value an epoch. The files hold those from before a resumption too."""
    found: dict[str, dict[str, dict[int, float]]] = {}
    for path in sorted(folder.glob("events.*")):
        for event in LegacyEventFileLoader(str(path)).Load():
            # Step 0 is for results.
            for value in event.summary.value if event.step else ():
                fit, figure = value.tag.split("/", 1)
                epochs = found.setdefault(fit, {}).setdefault(figure, {})
                epochs[event.step] = round(float(tf.make_ndarray(value.tensor)), 6)
    return {
        fit: {figure: [own[epoch] for epoch in sorted(own)] for figure, own in figures.items()}
        for fit, figures in found.items()
    }
