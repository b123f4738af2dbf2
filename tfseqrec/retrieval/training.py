"""Fitting a tower for a given number of epochs, or until validation stops improving."""

import dataclasses
import math
from collections.abc import Callable

import tf_keras as keras

from tfseqrec.data.packing import Steps
from tfseqrec.progress import Progress
from tfseqrec.retrieval.optimizers import NesterovAdagrad, Trapezoid
from tfseqrec.retrieval.tower import Tower

MAX_EPOCHS = 60
_WARM_UP_STEPS = 40
# An epoch of a tiny log is too few steps to judge by.
_PATIENCE_STEPS = 100
# A validation score must rise by this share to count as better.
_WORTHWHILE_GAIN = 0.01


@dataclasses.dataclass
class Plateau:
    """Says when scores, one an epoch, have stopped rising."""

    least_patience: int = 2
    epoch: int = 0
    best_epoch: int = 0
    best: float = -math.inf

    def reached_with(self, score: float) -> bool:
        self.epoch += 1
        if score > self.best * (1 + _WORTHWHILE_GAIN):
            self.best_epoch, self.best = self.epoch, score
        return self.epoch - self.best_epoch >= max(self.least_patience, self.best_epoch // 5)


class _EarlyStopping(keras.callbacks.Callback):
    """Validates each epoch. On a plateau it spends one more epoch lowering the rate to zero."""

    def __init__(self, validate: Callable[[Tower], float], schedule: Trapezoid, steps: int) -> None:
        super().__init__()
        self._supports_tf_logs = True
        self._validate, self._schedule = validate, schedule
        self.plateau = Plateau(max(2, _PATIENCE_STEPS // steps))
        self._cooling = False

    def on_epoch_end(self, epoch: int, logs: dict[str, float]) -> None:
        # A loss gone NaN is reported as such, and not as the scores that follow from it.
        logs["validation"] = self._validate(self.model) if math.isfinite(logs["loss"]) else 0.0
        if self._cooling:
            self.model.stop_training = True
        elif self.plateau.reached_with(logs["validation"]) or epoch + 2 >= MAX_EPOCHS:
            step = int(self.model.optimizer.iterations)
            self._schedule.cool_down(step, step + self.params["steps"])
            self._cooling = True


def fit_tower(
    tower: Tower,
    steps: Steps,
    progress: Progress,
    validate: Callable[[Tower], float] | None = None,
) -> int:
    """Trains `tower`, and returns how many epochs that took.

    `validate` gives a score to maximize. It is needed only if `settings.epochs` is None.
    """
    settings, batches = tower.settings, tower.dataset(steps)
    total = len(batches) * (settings.epochs or MAX_EPOCHS)
    warm_up = min(_WARM_UP_STEPS, total // 10)
    schedule = Trapezoid(settings.learning_rate, warm_up)
    rate = schedule if settings.schedule == "trapezoid" else settings.learning_rate
    if settings.optimizer == "adagrad":
        tower.compile(NesterovAdagrad(rate, settings.momentum or 0.0))
    else:
        # The legacy Adam is one fused op a variable, which is much the quicker on a CPU.
        tower.compile(keras.optimizers.legacy.Adam(rate, beta_2=0.98))
    if settings.epochs:
        schedule.cool_down(warm_up, total)
        tower.fit(batches, epochs=settings.epochs, verbose=0, callbacks=[progress])
        return settings.epochs
    assert validate is not None
    stopping = _EarlyStopping(validate, schedule, len(batches))
    tower.fit(batches, epochs=MAX_EPOCHS, verbose=0, callbacks=[stopping, progress])
    return stopping.plateau.epoch + 1
