import numpy as np
import pytest

from tfseqrec.ranking.losses import LOSSES

# The target scores 1 and ranks second. Its hinges are 1.5 and 0.2.
SCORES, LABELS = [1.5, 1.0, 0.2], [0, 1, 0]
EXPECTED = {
    "average_rank": 2.7,
    "dcg": -1 / np.log(3.7),
    "weighted_hinge": 1.7 / np.log2(3),
    "softmax": np.log(np.exp(SCORES).sum()) - 1,
}


@pytest.mark.parametrize("name", LOSSES)
def test_each_loss_matches_a_hand_calculation_padded_or_not(name):
    loss = LOSSES[name]()
    assert float(loss(np.float32([LABELS]), np.float32([SCORES]))) == pytest.approx(
        EXPECTED[name], 1e-5
    )
    padded = np.float32([LABELS + [-1] * 7] * 2), np.float32([SCORES + [9] * 7] * 2)
    assert float(loss(*padded)) == pytest.approx(EXPECTED[name], 1e-5)
