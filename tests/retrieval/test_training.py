import numpy as np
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


def test_clusters_are_learnt_and_a_best_seller_ranks_first():
    rng = np.random.default_rng(0)
    sessions = []
    for cluster in rng.choice(["a", "b"], 1500):
        items = [f"{cluster}{number}" for number in rng.integers(0, 30, 5)]
        sessions.append([items[0], *np.where(rng.random(4) < 0.5, "best", items[1:])])
    model = tfseqrec.fit(log_of(sessions), negatives=16, ranker="none", quiet=True)
    for cluster in "ab":
        first, *rest = model.recommend([f"{cluster}1", f"{cluster}2"], k=15).item_ids
        assert first == "best"
        assert {item[0] for item in rest} == {cluster}
    assert 2 < model.metrics["settings"]["epochs"] < 20
    assert model.metrics["test"]["coverage@20"] > 0.6
    assert model.metrics["test"]["final"] == model.metrics["test"]["retrieval"]


def test_a_loss_gone_nan_is_a_clear_error():
    with pytest.raises(TrainingError, match=r"NaN in epoch .*lower the learning rates"):
        tfseqrec.fit(log_of(["abcd", "dcba"] * 100), learning_rate=1e38, quiet=True)
