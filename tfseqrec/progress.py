"""What the user sees of a fit while it runs."""

import math
import sys
from collections.abc import Callable
from typing import Any

import tf_keras as keras
from tqdm import tqdm

from tfseqrec.errors import TrainingError


class Progress(keras.callbacks.Callback):
    """Draws a bar on a terminal and prints a line an epoch elsewhere. Stops a fit gone NaN.

    Args:
        label: Names the fit.
        quiet: Show nothing.
        record: Gets each epoch's number, from 1, and its figures.
    """

    def __init__(
        self,
        label: str,
        quiet: bool = False,
        record: Callable[[int, dict[str, float]], None] = lambda epoch, figures: None,
    ) -> None:
        super().__init__()
        self._supports_tf_logs = True
        self._label, self._quiet, self._record = label, quiet, record

    def on_train_begin(self, logs: Any = None) -> None:
        self._bar = tqdm(unit="step", disable=self._quiet or None)

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._bar.reset(self.params["steps"])
        self._bar.update((logs or {}).get("done", 0))
        self._bar.set_description(f"{self._label}, {self._numbered(epoch)}")

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self._bar.update()

    def on_epoch_end(self, epoch: int, logs: dict[str, Any]) -> None:
        figures = {name: float(value) for name, value in logs.items()}
        if not math.isfinite(figures["loss"]):
            self._bar.close()
            raise TrainingError(
                f"The loss became NaN in {self._numbered(epoch)} ({self._label}); "
                "lower the learning rates and train again."
            )
        self._record(epoch + 1, figures)
        text = ", ".join(f"{name} {value:.4f}" for name, value in figures.items())
        self._bar.set_postfix_str(text)
        if self._bar.disable and not self._quiet:
            print(f"{self._label}, {self._numbered(epoch)}: {text}", file=sys.stderr)

    def on_train_end(self, logs: Any = None) -> None:
        self._bar.close()

    def _numbered(self, epoch: int) -> str:
        return f"{'epoch' if self.params.get('is_epoch', True) else 'round'} {epoch + 1}"
