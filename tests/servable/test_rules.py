"""Options against a plain NumPy reading of them, on an untrained tower with 10,000 items."""

import collections

import numpy as np
import pandas as pd
import pytest

from tests.building import log_of, untrained_model
from tfseqrec.errors import ExportError
from tfseqrec.servable import index

COUNT = 10_000
RNG = np.random.default_rng(0)
ITEMS = pd.DataFrame(
    {
        "item_id": [f"i{number}" for number in range(COUNT)],
        "category": RNG.choice([*"abcdefgh", None], COUNT, p=[0.86, *[0.02] * 6, 0.002, 0.018]),
        "brand": [f"b{number}" for number in RNG.integers(0, 900, COUNT)],
        "tags": ["|".join(RNG.choice(list("uvwxyz"), 2, replace=False)) for _ in range(COUNT)],
        "price": np.where(RNG.random(COUNT) < 0.1, np.nan, RNG.integers(100, 9999, COUNT) / 100),
    }
)
IDS = ITEMS["item_id"].to_numpy(object)


@pytest.fixture(scope="module")
def exact():
    sessions = [*IDS.reshape(-1, 10), *RNG.choice(IDS[:300], (300, 10))]
    return untrained_model(log_of(sessions, ITEMS), seen="exclude", dimensions=16)


@pytest.fixture(scope="module")
def scann(exact):
    return exact.with_index("scann")


def random_request(rng):
    some = lambda most: list(rng.choice(IDS, rng.integers(1, most)))  # noqa: E731
    filters = {
        "category": list(rng.choice(list("abch"), rng.integers(1, 3))),
        "brand": [f"b{number}" for number in rng.integers(0, 900, rng.integers(1, 200))],
        "tags": "u",
        "price": (rng.integers(1, 50), rng.choice([None, 51.5])),
    }
    options = {
        "k": rng.choice([1, 5, 100, 600]),
        "seen": rng.choice(["allow", "exclude"]),
        "deny": some(3000),
        "allow": some(rng.choice([5, 2000])),
        "max_per": {rng.choice(["category", "brand"]): rng.integers(1, 4)},
    }
    options = {name: value for name, value in options.items() if rng.random() < 0.35}
    return some(rng.choice([4, 400])), options | {
        "filters": {name: value for name, value in filters.items() if rng.random() < 0.25}
    }


def eligible(history, seen="exclude", deny=(), allow=IDS, filters=(), **_):
    keep = ITEMS["item_id"].isin(allow) & ~ITEMS["item_id"].isin(deny)
    keep &= ~ITEMS["item_id"].isin(history if seen == "exclude" else [])
    for name, wanted in dict(filters).items():
        if name == "price":
            keep &= ITEMS[name].between(wanted[0], wanted[1] or np.inf)
        else:
            keep &= ITEMS[name].str.contains(wanted) if name == "tags" else ITEMS[name].isin(wanted)
    return keep.to_numpy()


def capped(rows, k=20, max_per=(), **_):
    for name, most in dict(max_per).items():
        labels = ITEMS[name].iloc[rows]
        rows = rows[labels.isna() | (labels.groupby(labels).cumcount() < most)]
    return IDS[rows[:k]].tolist()


def test_random_options_give_the_best_eligible_items(exact, scann):
    rng, vectors, overlap = np.random.default_rng(1), exact.embed_items(IDS), []
    for _ in range(60):
        history, options = random_request(rng)
        keep, scores = eligible(history, **options), vectors @ exact.embed(history)
        expected = capped(np.flatnonzero(keep)[np.argsort(-scores[keep])], **options)
        answer = exact.recommend(history, **options)
        assert set(answer.item_ids) == set(expected)
        assert answer.scores == pytest.approx([scores[int(i[1:])] for i in expected], abs=1e-4)

        found = scann.recommend(history, **options).item_ids
        rows = np.array([int(item[1:]) for item in found], int)
        assert len(set(found)) == len(found) == len(expected)
        assert keep[rows].all()
        assert capped(rows, **options) == found
        overlap += [item in found for item in expected[:100]]
    assert np.mean(overlap) > 0.97


def test_the_three_lowest_scorers_can_be_allowed_under_scann(exact, scann):
    lowest = IDS[np.argsort(exact.embed_items(IDS) @ exact.embed(["i1"]))[:3]].tolist()
    assert scann.recommend(["i1"], k=3, allow=lowest).item_ids == lowest[::-1]


def test_scann_is_tuned_to_a_recall_that_it_records(exact, scann):
    histories = [list(row) for row in np.random.default_rng(2).choice(IDS, (50, 3))]
    lists = zip(exact.recommend(histories, k=100), scann.recommend(histories, k=100), strict=True)
    recall = np.mean([len(set(a.item_ids) & set(b.item_ids)) for a, b in lists]) / 100
    assert recall >= 0.98
    assert scann.metrics["index"]["recall@100"] == pytest.approx(recall, abs=0.015)


def test_an_unknown_history_gets_popular_items_that_obey_the_options(scann):
    answer = scann.recommend(["never seen"], k=50, max_per={"category": 40})
    assert answer.source == "popular"
    assert set(answer.item_ids) < set(IDS[:300]) | set(IDS[-3000:])
    categories = ITEMS.set_index("item_id")["category"][answer.item_ids]
    assert collections.Counter(categories)["a"] == 40
    rare = scann.recommend([], filters={"category": "h"}, k=1000).item_ids
    assert set(rare) == set(IDS[ITEMS["category"] == "h"])


def test_seen_covers_a_history_of_5000_items(exact, scann):
    history = [*IDS[np.argsort(-exact.embed_items(IDS) @ exact.embed(["i5"] * 20))[:4980]]]
    history += ["i5"] * 20
    found = scann.predict("serving_default", {"history": np.array([history], object)})["item_ids"]
    found = {item.decode() for item in found[0]}
    assert len(found & set(IDS)) == 20
    assert not found & set(history)


def test_similar_items_are_the_nearest_others_by_cosine(exact):
    vectors = exact.embed_items(IDS)
    nearest = np.argsort(-vectors @ vectors[7])
    assert exact.similar("i7", k=5).item_ids == IDS[nearest[1:6]].tolist()
    cheap = [row for row in nearest[1:] if ITEMS["price"][row] <= 2]
    assert (
        exact.similar("i7", k=3, filters={"price": (None, 2)}).item_ids == IDS[cheap[:3]].tolist()
    )
    assert exact.similar(["i7", "nothing"])[1].source == "popular"


def test_every_spelling_that_the_reader_merged_finds_the_whole_brand():
    items = pd.DataFrame({"item_id": list("abc"), "Brand": ["Åsa", "ÅSA", "Other"]})
    model = untrained_model(log_of(["abc"], items))
    for filters in ({"Brand": "ÅSA"}, {"brand": "åsa"}):
        assert sorted(model.recommend([], filters=filters).item_ids) == ["a", "b"]


def test_only_the_automatic_index_turns_exact_where_scann_cannot_reach_its_recall(monkeypatch):
    model = untrained_model(log_of(["abc"]))
    monkeypatch.setattr(index, "_SCANN_FROM", 1)
    monkeypatch.setattr(index, "_recall", lambda *_: 0.9)
    assert model.with_index("auto").metrics["index"]["kind"] == "exact"
    with pytest.raises(ExportError, match=r"only 90\.0%"):
        model.with_index("scann")
    model.metrics["settings"]["index_recall"] = 0.8
    assert model.with_index("scann").metrics["settings"]["index_recall"] == 0.8


def test_an_export_with_scann_holds_the_item_vectors_once():
    model = untrained_model(log_of([range(77)]), "scann")
    used = model._functions["serving_default"].get_concrete_function().variables
    assert [variable.shape for variable in used].count(model.tower.item_vectors().shape) == 1
