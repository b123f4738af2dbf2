import numpy as np
import pytest
import tensorflow as tf

from tests.building import log_of, padded, texts, untrained_model
from tfseqrec.errors import RequestError
from tfseqrec.servable.calls import SEPARATOR

AWKWARD = ["007", "7", "NA", "é", "a=b"]


@pytest.fixture(scope="module")
def tiny():
    return untrained_model(log_of([AWKWARD] * 3), "scann", seen="allow")


def default(model, histories):
    return model.predict("serving_default", {"history": padded(histories)})


def test_a_small_catalogue_gives_its_own_ids_and_nothing_else(tiny):
    outputs = default(tiny, [["7"], []])
    assert outputs["item_ids"].shape == outputs["scores"].shape == (2, 20)
    assert [sorted(row) for row in texts(outputs["item_ids"])] == [sorted(AWKWARD)] * 2
    assert np.isfinite(outputs["scores"]).all()
    assert (np.diff(outputs["scores"]) <= 0).all()


def test_what_is_left_comes_back_when_most_is_excluded(tiny):
    answer = tiny.recommend(["007", "NA"], k=5, seen="exclude", deny=["a=b"])
    assert sorted(answer.item_ids) == ["7", "é"]
    assert tiny.recommend(["7"], allow=[]).item_ids == []
    assert tiny.recommend([7], allow=[7, "unknown"]).item_ids == ["7"]


def test_blanks_and_unknown_items_are_ignored_anywhere(shop_model, shop_histories):
    a, b = shop_histories[0][0], shop_histories[1][0]
    outputs = default(shop_model, [[a, b], ["", a, "unknown", "", b, ""], [b, a]])
    assert outputs["item_ids"][0].tolist() == outputs["item_ids"][1].tolist()
    assert outputs["scores"][0] == pytest.approx(outputs["scores"][1], abs=1e-5)
    assert outputs["scores"][0] != pytest.approx(outputs["scores"][2], abs=1e-2)


def check_empty_shapes(model):
    for shape in ((0, 0), (0, 3), (2, 0)):
        outputs = model.predict("serving_default", {"history": np.full(shape, b"", object)})
        assert outputs["item_ids"].shape == (shape[0], 20)


def test_empty_shapes_get_a_defined_answer_from_the_ranker(shop_model):
    check_empty_shapes(shop_model)


def test_empty_shapes_get_a_defined_answer_from_scann(tiny):
    check_empty_shapes(tiny)


def test_a_row_is_the_same_alone_and_among_strangers(shop_model, shop_histories):
    options = [[], ["k=3"], ["k=150"], ["max_per_category=1"], ["price<=8", "seen=exclude"]] * 4
    histories = [[], *shop_histories[:19]]
    together = shop_model.predict(
        "recommend", {"history": padded(histories), "options": padded(options)}
    )
    for row, (history, terms) in enumerate(zip(histories, options, strict=True)):
        alone = shop_model.recommend(history, terms=terms)
        assert texts(together["item_ids"])[row] == alone.item_ids
        assert together["scores"][row, : len(alone.scores)] == pytest.approx(alone.scores, abs=1e-3)
    assert together["source"].tolist() == [b"popular"] + [b"model"] * 19


def test_a_larger_k_extends_the_same_list_past_the_rankers_candidates(shop_model, shop_histories):
    longest = shop_model.recommend(shop_histories[3], k=1000)
    assert len(set(longest.item_ids)) == 1000
    assert longest.scores == sorted(longest.scores, reverse=True)
    for k in (1, 20, 100, 200):
        assert shop_model.recommend(shop_histories[3], k=k).item_ids == longest.item_ids[:k]


def test_the_cap_and_filters_hold_after_ranking(shop_model, shop_log, shop_histories):
    row = {item: number for number, item in enumerate(shop_log.items.item_ids)}
    category, price = shop_log.items.labels["category"].codes[:, 0], shop_log.items.numbers["price"]
    options = {"k": 6, "max_per": {"category": 2}, "filters": {"price": (5, 30)}}
    for answer in shop_model.recommend(shop_histories[:30], **options):
        rows = [row[item] for item in answer.item_ids]
        assert len(rows) == 6
        assert np.unique_counts(category[rows]).counts.max() <= 2
        assert ((price[rows] >= 5) & (price[rows] <= 30)).all()


def test_event_types_and_orders_are_two_ways_to_say_the_same(shop_model, shop_histories):
    a, b, c = (history[0] for history in shop_histories[:3])
    typed = shop_model.recommend([a, "new", b, c], event_types=["view", "view", "Purchase", "cart"])
    assert typed == shop_model.recommend([a, c], orders=[b])
    assert typed.scores != shop_model.recommend([a, c]).scores


def test_rank_orders_the_callers_list_and_keeps_unknown_items_last(shop_model, shop_histories):
    history = shop_histories[0]
    items = list(shop_model.item_ids[:130])
    ranked = shop_model.rank(history, ["new", *items, "newer", "new", items[0]])
    allowed = shop_model.recommend(history, k=130, allow=items, seen="allow")
    assert ranked.item_ids == [*allowed.item_ids, "new", "newer"]
    assert shop_model.rank(history, ["new", "newer"], deny=["new"]).item_ids == ["newer"]
    assert shop_model.rank(history, ["new"], filters={"price": (0, None)}).item_ids == []
    assert shop_model.rank([], []).item_ids == []


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        (["k=0"], "<k=0> needs a whole number from 1 to 1000"),
        (["k=1001"], "from 1 to 1000"),
        (["k=2.5"], "whole number"),
        (["k=3", "k=4"], "clashes with another"),
        (["colour_=red"], "<colour_=red> has no known key; use k= seen="),
        (["k"], "no known key"),
        (["price<=cheap"], "needs a number"),
        (["seen=maybe"], "seen=allow or seen=exclude"),
        (["event_type=click"], "names no event type of the log .cart, view, purchase"),
        (["event_type=view"] * 2, "once for each item"),
    ],
)
def test_a_bad_option_is_refused_with_its_cause(shop_model, terms, message):
    with pytest.raises(RequestError, match=message):
        shop_model.recommend(["i1"], terms=terms)


def test_a_bad_row_fails_a_plain_call_but_only_itself_in_a_packed_one(shop_model):
    with pytest.raises(tf.errors.InvalidArgumentError, match="<k=x> needs a whole number"):
        shop_model.predict("recommend", {"history": [["i1"]] * 2, "options": [["k=2"], ["k=x"]]})
    outputs = shop_model.predict(
        "recommend_packed", {"history": ["i1"] * 2, "options": ["k=2", "k=x"]}
    )
    assert {value.shape for value in outputs.values()} == {(2,)}
    assert [bool(error) for error in outputs["error"]] == [False, True]
    assert outputs["item_ids"][0].decode().count(SEPARATOR) == 1
    assert outputs["item_ids"][1] == b""


@pytest.mark.parametrize(
    ("history", "options", "message"),
    [
        ([1.5], {}, "strings or whole numbers"),
        ([f"a{SEPARATOR}b"], {}, "U.001F"),
        ([["a"], ["b"]], {"orders": ["a", "b"]}, "a list of orders for each of the 2"),
        (["a"], {"max_per": 2}, "max_per is a dict"),
        (["a"], {"top": 3}, "no option 'top'"),
    ],
)
def test_python_arguments_that_make_no_sense_are_refused(tiny, history, options, message):
    with pytest.raises(RequestError, match=message):
        tiny.recommend(history, **options)


def test_calls_past_the_limits_are_refused(tiny):
    assert len(tiny.recommend(["7"] * 100_000).item_ids) == 5
    for ask in (tiny.recommend, tiny.embed):
        with pytest.raises(RequestError, match="at most 100000 values"):
            ask(["7"] * 100_001)
    with pytest.raises(tf.errors.InvalidArgumentError, match="at most 10000 rows"):
        default(tiny, [["7"]] * 10_001)
    with pytest.raises(tf.errors.InvalidArgumentError, match="send fewer rows"):
        tiny.predict("embed_packed", {"history": [SEPARATOR * 50_000] + [""] * 400})


def test_rank_bars_unknown_items_as_it_does_known_ones(tiny):
    for options in ({"orders": ["new", "7"], "seen": "exclude"}, {"terms": ["Deny=new", "Deny=7"]}):
        assert tiny.rank(["é"], ["new", "7", "NA", "newer"], **options).item_ids == ["NA", "newer"]


def test_an_overlong_list_to_rank_is_refused_without_widening_its_batch(tiny):
    items = [SEPARATOR.join(map(str, range(20_000))), SEPARATOR * 3000 + "NA"]
    outputs = tiny.predict(
        "rank_packed", {"history": ["7"] * 2, "items": items, "options": [""] * 2}
    )
    assert outputs["error"].tolist() == [b"Rank at most 1000 items in a row.", b""]
    assert outputs["item_ids"].tolist() == [b"", b"NA"]


def test_an_error_is_text_even_if_the_option_is_not(tiny):
    outputs = tiny.predict("recommend_packed", {"history": ["7"], "options": [b"k=\xff"]})
    assert "\ufffd" in outputs["error"][0].decode()


def test_options_may_be_none_infinite_or_a_lone_term(shop_model):
    answer = shop_model.recommend(["i1"], filters={"price": (10, np.inf)}, terms="k=3", deny=None)
    assert answer == shop_model.recommend(["i1"], terms=["price>=10", "k=3"])
