import numpy as np
import pytest

from tests.building import log_of, random_tower
from tfseqrec.data.packing import Steps
from tfseqrec.progress import Progress
from tfseqrec.retrieval.compiled import CompiledStep
from tfseqrec.retrieval.stopping import Course
from tfseqrec.retrieval.training import Training
from tfseqrec.workflow.archives import read_archive, write_archive

LOG = log_of(np.random.default_rng(0).integers(0, 30, (240, 5)))


def test_training_goes_on_from_any_step_to_the_same_weights(tmp_path):
    def trained(state=None, compiled=None):
        tower, states, figures = random_tower(LOG, encoder="pool", batch_size=16), [], {}
        if compiled:
            compiled.pass_to(tower)
        training = Training.of(tower, Steps.of(LOG))
        if state:
            write_archive(tmp_path / "state.npz", state)
            training.restore(read_archive(tmp_path / "state.npz"))
        progress = Progress("", True, figures.__setitem__)
        epochs = training.run(progress, lambda tower: 0.5, lambda now: states.append(now()))
        return tower, states, (tower.learnt(), epochs, figures[epochs])

    tower, states, expected = trained()
    assert len(states) == 4 * 60
    # While warming up, at the end of an epoch of the plateau, and while cooling.
    for step in (7, 120, 200):
        _, later, result = trained(states[step - 1], CompiledStep(tower))
        assert len(later) == len(states) - step
        np.testing.assert_equal(result, expected)


def ended(course, scores):
    for number, score in enumerate(scores, 1):
        if number * course.round >= course.end:
            return course.cools_from, course.end
        course.after_round(number * course.round, score)


@pytest.mark.parametrize(
    ("epoch", "budget", "rises", "expected"),
    [
        (100, 1e9, True, (4500, 6000)),
        (100, 1e9, False, (300, 400)),
        (100, 550_000, True, (400, 550)),
        (100, 10, True, (0, 100)),
        (20_000, 50e6, True, (36_000, 50_000)),
        (40_000, 50e6, False, (28_000, 40_000)),
    ],
)
def test_a_course_keeps_to_its_budget_but_never_stops_within_one_pass(
    epoch, budget, rises, expected
):
    scores = 1.1 ** np.arange(99) if rises else np.ones(99)
    assert ended(Course.validated(epoch, 1000, budget, patience=2), scores) == expected
