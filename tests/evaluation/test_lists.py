import numpy as np
import pytest

from tests.building import log_of
from tfseqrec.data.cases import Cases
from tfseqrec.data.catalogue import Catalogue
from tfseqrec.evaluation.lists import examples, qualities
from tfseqrec.evaluation.slices import sliced


def test_qualities_match_those_worked_by_hand():
    vectors = np.array([[1.0, 0], [0, 2], [3, 0], [1, 1]])
    lists = np.array([[0, 1, -1], [0, 2, -1]])
    found = qualities(lists, np.array([4, 2, 0, 2]), lambda some: vectors[some])
    novelty = (1 + 2 + 1 + 3) / 4
    expected = {"coverage": 0.75, "novelty": novelty, "variety": 0.5, "overlap": 0.5}
    assert found == pytest.approx(expected)


def test_slices_part_the_cases_and_skip_empty_ranges():
    ranks = {"final": np.array([1, 2, np.inf, 4])}
    slices = sliced(ranks, np.arange(4), np.array([0, 4, 1, 90]), (0, 1, 5, 20))
    assert [(s["from"], s["to"], s["cases"], s["final"]["mrr@20"]) for s in slices] == [
        (0, 0, 1, 1),
        (1, 4, 2, 0.25),
        (20, None, 1, 0.25),
    ]


def test_examples_name_items_and_not_users():
    log = log_of(["xab", "bx"], prefix="secret")
    catalogue = Catalogue(np.array(["b", "a"], object), names=np.array(["Bee", "Ay"], object))
    short, long = examples(Cases(log, np.array([2, 4])), np.array([[1, 0], [1, -1]]), catalogue)
    assert long["history"] == [{"id": "x", "name": ""}, {"id": "a", "name": "Ay"}]
    assert (long["next"]["name"], long["rank"], short["rank"]) == ("Bee", 2, None)
    assert short["recommended"] == [{"id": "a", "name": "Ay"}]
    assert "secret" not in str([short, long])
