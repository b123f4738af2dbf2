"""How long a tower trains: for given epochs, or until validation or a budget says enough."""

import dataclasses
import math

MAX_EPOCHS, PATIENCE = 60, 2
# An epoch of a tiny log is too few steps to judge by, and one of a huge log too many to wait for.
_PATIENCE_STEPS, _ROUND_EVENTS = 100, 4_000_000
# A validation score must rise by this share to count as better.
_WORTHWHILE_GAIN = 0.01


@dataclasses.dataclass
class Plateau:
    """Says when scores, one a round, have stopped rising."""

    least_patience: int = PATIENCE
    round: int = 0
    best_round: int = 0
    best: float = -math.inf

    def reached_with(self, score: float) -> bool:
        self.round += 1
        if score > self.best * (1 + _WORTHWHILE_GAIN):
            self.best_round, self.best = self.round, score
        # The longer a score has risen, the more slowly it does.
        patience = max(self.least_patience, (self.best_round + 5) // 4)
        return self.round - self.best_round >= patience


@dataclasses.dataclass
class Course:
    """Lengths and places in steps. A round ends with a report, and perhaps with validation.

    Attributes:
        end: The last step, unless validation brings it forward.
        cools_from: Where the rate starts falling to zero at `end`, once that is decided.
    """

    epoch: int
    round: int
    end: int
    cools_from: int | None
    plateau: Plateau

    @classmethod
    def exact(cls, epoch: int, epochs: int) -> "Course":
        return cls(epoch, epoch, epoch * epochs, 0, Plateau())

    @classmethod
    def validated(cls, epoch: int, batch_size: int, most_events: float, patience: int) -> "Course":
        """Within `most_events`, but never less than one epoch."""
        length = math.ceil(epoch / math.ceil(epoch * batch_size / _ROUND_EVENTS))
        end = int(max(epoch, min(MAX_EPOCHS * epoch, most_events / batch_size)))
        course = cls(epoch, length, end, None, Plateau(max(patience, _PATIENCE_STEPS // length)))
        course._cool_if_late(0)
        return course

    def after_round(self, step: int, score: float) -> None:
        if self.cools_from is not None:
            return
        if self.plateau.reached_with(score):
            self.end = min(self.end, max(step + self._cooling(step), self.epoch))
        self._cool_if_late(step)

    def _cooling(self, step: int) -> int:
        """A score that has levelled off at the full rate rises again as that slowly falls."""
        return max(min(self.epoch, 2 * self.round), step // 3)

    def _cool_if_late(self, step: int) -> None:
        if self.end - step < self._cooling(step) + self.round:
            self.cools_from = step
