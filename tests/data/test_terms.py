import numpy as np
import pandas as pd

from tests.building import log_of
from tfseqrec.data.terms import with_terms

ITEMS = pd.DataFrame(
    [
        ("a", "Wool coat", "Acme", 12.5),
        ("b", "wool-hat, wool", "ACME", 12.504),
        ("c", "Écharpe", "Nord", 80.25),
        ("d", "écharpe", None, None),
        ("new", "Silk and WOOL", "Nord", 12.5),
        ("strange", "Silk", "Other", 7.5),
    ],
    columns=["item_id", "title", "brand", "price"],
)


def terms_by_item(log, terms):
    rows = terms.of_items.toarray()
    return {item: set(terms.words[row]) for item, row in zip(log.item_ids, rows, strict=True)}


def test_terms_are_those_that_items_with_events_share():
    log, terms = with_terms(log_of(["abcdx", "abcdx"], ITEMS))
    wool = {"title word:wool", "price~4=12.5"}
    assert terms_by_item(log, terms) == {
        "a": wool | {"brand=acme"},
        "b": wool | {"brand=acme"},
        "c": {"title word:écharpe"},
        "d": {"title word:écharpe"},
        "x": set(),
        "new": wool,
    }


def test_known_terms_keep_their_order_in_another_catalogue():
    known = np.array(["price~1=8e+01", "gone=1", "title word:silk"], object)
    log, terms = with_terms(log_of(["ac"], ITEMS), known)
    assert list(log.item_ids) == ["a", "c", "new", "strange"]
    assert terms.of_items.toarray().tolist() == [[0, 0, 0], [1, 0, 0], [0, 0, 1], [0, 0, 1]]


def test_numbers_are_rounded_as_coarsely_as_tells_items_apart():
    years = pd.DataFrame({"item_id": range(80), "year": np.arange(80) + 1935})
    _, terms = with_terms(log_of([range(80)] * 2, years))
    assert {float(word.removeprefix("year~3=")) for word in terms.words} == set(
        range(1940, 2020, 10)
    )


def test_a_log_without_attributes_has_no_terms():
    log = log_of(["abc"])
    assert with_terms(log) == (log, None)


def test_values_that_are_alike_in_lower_case_are_one_term():
    items = pd.DataFrame({"item_id": list("abc"), "brand": ["ΦΩΣ", "φως", "x"]})
    log, terms = with_terms(log_of(["abc"], items))
    assert terms_by_item(log, terms) == {"a": {"brand=φως"}, "b": {"brand=φως"}, "c": set()}


def test_where_many_items_have_one_event_terms_say_how_many_and_none_counts_as_one():
    counted = terms_by_item(*with_terms(log_of(["abcd", "ab" * 4], ITEMS)))
    counted = {item: {w for w in words if w.startswith("event")} for item, words in counted.items()}
    assert counted["a"] == {"event count:1=4", "event count:2=2", "event count:3=1"}
    assert (
        counted["new"] == counted["c"] == {"event count:1=1", "event count:2=0", "event count:3=0"}
    )
    assert "strange" not in counted
    assert with_terms(log_of(["abcd", "ab" * 4]))[1] is None
