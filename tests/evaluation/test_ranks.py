import numpy as np
import pytest

from tests.building import log_of, random_tower
from tfseqrec.baselines.simple import recent_popularity
from tfseqrec.data.cases import Cases
from tfseqrec.data.packing import Steps
from tfseqrec.evaluation.ranks import tower_ranks
from tfseqrec.retrieval.retriever import Retriever
from tfseqrec.servable.clusters import ClusterRetriever


@pytest.mark.parametrize("seen", ["allow", "exclude"])
@pytest.mark.parametrize("clustered", [False, True])
def test_a_catalogue_scored_in_parts_gives_the_same_ranks(monkeypatch, seen, clustered):
    rng = np.random.default_rng(0)
    log = log_of(rng.integers(200, size=(100, 12)))
    tower, popularity = random_tower(log, dimensions=8, seen=seen), recent_popularity(log)
    retriever = Retriever(tower, popularity)
    if clustered:
        of_item = np.arange(len(popularity), dtype=np.int32) % 20
        tower = random_tower(log_of([range(20)]), dimensions=8, seen="allow")
        steps = Steps.of(log) if seen == "allow" else None
        retriever = ClusterRetriever(tower, popularity, of_item, steps)
    # These have returns, unknown targets, and histories with no known item.
    later = log_of(rng.integers(230, size=(8, 1)) + rng.integers(6, size=(8, 5)) * 25)
    cases = Cases.among(later, np.ones(len(later), bool), "view")
    whole = tower_ranks(retriever, log.item_ids)(cases)
    assert np.isinf(whole).any() and len(set(whole)) > 10
    monkeypatch.setattr("tfseqrec.evaluation.ranks._ITEMS_AT_ONCE", 23)
    assert tower_ranks(retriever, log.item_ids)(cases).tolist() == whole.tolist()
