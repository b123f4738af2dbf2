import numpy as np
import pandas as pd
import pytest

import tfseqrec
from tests.building import log_of
from tfseqrec.errors import TrainingError
from tfseqrec.retrieval.stopping import Plateau


def stops_at(scores, **options):
    plateau = Plateau(**options)
    return next((plateau.round for score in scores if plateau.reached_with(score)), None)


def test_a_plateau_is_two_epochs_without_a_worthwhile_gain():
    assert stops_at([0.1, 0.2, 0.3, 0.301, 0.302, 0.4]) == 5
    assert stops_at([0.1, 0.2, 0.19, 0.3, 0.4]) is None
    assert stops_at([0.3] * 9, least_patience=5) == 6
    assert stops_at([*range(1, 12), *[11] * 9]) == 15


KINDS = ("coat", "shoe")


@pytest.fixture(scope="module")
def model():
    """Sessions stay within a kind, but for a best seller. Item 30 of each kind has no event."""
    rng = np.random.default_rng(0)
    sessions = []
    for kind in rng.choice(KINDS, 1500):
        items = [f"{kind}-{number}" for number in rng.integers(0, 30, 5)]
        sessions.append([items[0], *np.where(rng.random(4) < 0.5, "best", items[1:])])
    listed = [(f"{kind}-{number}", f"A {kind}") for kind in KINDS for number in range(31)]
    log = log_of(sessions, pd.DataFrame(listed, columns=["item_id", "title"]))
    return tfseqrec.fit(log, negatives=16, ranker="none", quiet=True)


def kinds_of(items):
    return {item.partition("-")[0] for item in items}


def test_clusters_are_learnt_and_a_best_seller_ranks_first(model):
    for kind in KINDS:
        first, *rest = model.recommend([f"{kind}-1", f"{kind}-2"], k=15).item_ids
        assert (first, kinds_of(rest)) == ("best", {kind})
    assert 2 < model.metrics["settings"]["epochs"] < 20
    assert model.metrics["test"]["coverage@20"] > 0.6
    assert model.metrics["test"]["final"] == model.metrics["test"]["retrieval"]


def test_an_item_with_no_event_is_recommended_and_understood_by_its_title(model):
    for kind in KINDS:
        assert f"{kind}-30" in model.recommend([f"{kind}-0"], k=32).item_ids
        assert kinds_of(model.recommend([f"{kind}-30"], k=30, deny=["best"]).item_ids) == {kind}


def test_a_loss_gone_nan_is_a_clear_error():
    with pytest.raises(TrainingError, match=r"NaN in epoch .*lower the learning rates"):
        tfseqrec.fit(log_of(["abcd", "dcba"] * 100), encoder="pool", learning_rate=1e38, quiet=True)
