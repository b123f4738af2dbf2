import weakref

import numpy as np

import tfseqrec
from tests.building import log_of
from tfseqrec.ranking.training import Examples
from tfseqrec.retrieval.tower import Tower
from tfseqrec.tensors import Table
from tfseqrec.workflow.towers import Towers


def test_no_table_or_list_of_an_earlier_step_outlives_it(monkeypatch):
    made, left, train = weakref.WeakSet(), [], Towers._train

    def watch(kind, build):
        monkeypatch.setattr(kind, "__init__", lambda new, *a: made.add(new) or build(new, *a))

    def counted(*arguments):
        left.append(len(made))
        return train(*arguments)

    for kind in (Table, Examples, Tower):
        watch(kind, kind.__init__)
    monkeypatch.setattr("tfseqrec.workflow.memory._ITEMS_WORTH_IT", 0)
    monkeypatch.setattr(Towers, "_train", counted)
    log = log_of(np.random.default_rng(0).integers(30, size=(400, 6)))
    small = {"dimensions": 8, "epochs": 1, "ranker_epochs": 1, "ranker_inputs": ("tower",)}
    model = tfseqrec.fit(log, force_ranker=True, event_budget=1000, quiet=True, **small)
    assert "ranker_for_export" in model.metrics["seconds"]
    assert model.metrics["towers"]["retrieval_for_export"]["continued"]
    assert left == [1, 1, 1]  # The tower that is about to train.
