"""Fitting a tower, in a way that can stop after any step and go on to the same result."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras as keras

from tfseqrec.data.packing import Steps
from tfseqrec.data.replay import Replay
from tfseqrec.progress import Progress
from tfseqrec.retrieval.optimizers import NesterovAdagrad, Trapezoid
from tfseqrec.retrieval.stopping import Course, Plateau
from tfseqrec.retrieval.tower import Tower

_WARM_UP_STEPS = 40

Validate = Callable[[Tower], float]
State = dict[str, Any]


class Training:
    """Trains `tower` on `steps`, at `pace` times its settings' learning rates.

    The batch and noise of a step follow from the seed.
    """

    def __init__(
        self, tower: Tower, steps: Steps | Replay, course: Course, pace: float = 1.0
    ) -> None:
        self.tower, self._steps, self._course, self._step = tower, steps, course, 0
        settings, self._warm_up = tower.settings, min(_WARM_UP_STEPS, course.end // 10)
        peak = pace * settings.learning_rate
        self._schedule = Trapezoid(peak, self._warm_up)
        rate = self._schedule if settings.schedule == "trapezoid" else peak
        if settings.optimizer == "adagrad":
            tower.compile(NesterovAdagrad(rate, settings.momentum or 0.0))
        else:
            # The legacy Adam is one fused op a variable, which is much the quicker on a CPU.
            tower.compile(keras.optimizers.legacy.Adam(rate, beta_2=0.98))
        # With its slots made now they can be restored, and the step is traced only once.
        tower.optimizer._create_all_weights(tower.network.trainable_weights)

    @classmethod
    def of(cls, tower: Tower, steps: Steps, most_events: float = math.inf) -> "Training":
        """For the settings' epochs, or else until validation stops it or `most_events` do."""
        if tower.settings.epochs:
            return cls.exact(tower, steps, tower.settings.epochs)
        size, patience = _batch_size(tower), tower.settings.patience
        return cls(
            tower, steps, Course.validated(steps.batch_count(size), size, most_events, patience)
        )

    @classmethod
    def exact(
        cls, tower: Tower, steps: Steps | Replay, epochs: int, pace: float = 1.0
    ) -> "Training":
        return cls(tower, steps, Course.exact(steps.batch_count(_batch_size(tower)), epochs), pace)

    @property
    def events(self) -> int:
        """How many it has trained on so far, each as often as it came up."""
        return self._step * len(self._steps) // max(self._course.epoch, 1)

    def run(
        self,
        progress: Progress,
        validate: Validate | None = None,
        after_step: Callable[[Callable[[], State]], None] = lambda state: None,
    ) -> int:
        """Trains to the end, and returns the epochs that were begun.

        Args:
            validate: Gives a score to maximize, for a course that needs one.
            after_step: Gets a function that gives the state to `restore`.
        """
        tower, course, batches = self.tower, self._course, self._batches()
        train_step = tf.function(tower.train_step, autograph=False)
        progress.set_model(tower)
        progress.set_params({"steps": course.round, "is_epoch": course.round == course.epoch})
        progress.on_train_begin()
        while self._step < course.end:
            number, done = divmod(self._step, course.round)
            self._set_rate()
            progress.on_epoch_begin(number, {"done": done})
            while self._step < (last := min((number + 1) * course.round, course.end)):
                figures = train_step(next(batches))
                self._step += 1
                progress.on_train_batch_end(self._step)
                if self._step == last:
                    progress.on_epoch_end(number, self._judged(float(figures["loss"]), validate))
                after_step(self._state)
        progress.on_train_end()
        return math.ceil(course.end / max(course.epoch, 1))

    def restore(self, state: State) -> None:
        plateau = Plateau(**state["course"]["plateau"])
        self._step, self._course = state["step"], Course(**state["course"] | {"plateau": plateau})
        self.tower.take_over(state["tower"])
        for variable, values in zip(self._variables(), state["variables"], strict=True):
            variable.assign(values)

    def _state(self) -> State:
        return {
            "step": self._step,
            "course": dataclasses.asdict(self._course),
            "tower": self.tower.learnt(),
            "variables": [variable.numpy() for variable in self._variables()],
        }

    def _variables(self) -> list[tf.Variable]:
        """The optimizer's count and slots, and the round's loss so far."""
        optimizer, weights = self.tower.optimizer, self.tower.network.trainable_weights
        slots = [
            optimizer.get_slot(w, name) for name in optimizer.get_slot_names() for w in weights
        ]
        return [optimizer.iterations, *slots, *(v for m in self.tower.metrics for v in m.variables)]

    def _batches(self) -> Iterator[dict[str, np.ndarray]]:
        first, skip = divmod(self._step, self._course.epoch)
        for epoch in itertools.count(first):
            rng = np.random.default_rng([self.tower.settings.seed, epoch])
            yield from self._steps.epoch(
                _batch_size(self.tower), rng, skip if epoch == first else 0
            )

    def _set_rate(self) -> None:
        if (start := self._course.cools_from) is not None:
            self._schedule.cool_down(max(start, self._warm_up), self._course.end)

    def _judged(self, loss: float, validate: Validate | None) -> dict[str, float]:
        self.tower.reset_metrics()
        # A loss gone NaN is reported as such, and not as the scores that follow from it.
        if validate is None or not math.isfinite(loss):
            return {"loss": loss}
        self._course.after_round(self._step, score := validate(self.tower))
        return {"loss": loss, "validation": score}


def _batch_size(tower: Tower) -> int:
    assert tower.settings.batch_size is not None
    return tower.settings.batch_size


def fit_tower(
    tower: Tower, steps: Steps, progress: Progress, validate: Validate | None = None
) -> int:
    """Trains `tower`, and returns how many epochs that took.

    `validate` gives a score to maximize. It ends training only if `settings.epochs` is None.
    """
    return Training.of(tower, steps).run(progress, validate)
