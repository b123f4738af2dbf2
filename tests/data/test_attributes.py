"""Item attributes, from an items file and from the log."""

import numpy as np
import pandas as pd
import pytest

from tfseqrec.data.attributes import catalogue_of
from tfseqrec.data.items import read_catalogue
from tfseqrec.data.reading import read_log
from tfseqrec.errors import DataError

EVENTS = "user,item\n1,B\n1,A\n1,Z\n"
ITEMS = """id,title,brand,tags,price,shop,score,url
A,Hat,Acme,x|y,12,73,0.5,http://a
C,Cap,Other,p|q|r,7,74,1,http://c
B,Bag,ACME,y|y,NA,,2,http://b
A,Hat,Acme,x|y,12,73,0.5,http://a
"""


def decoded(labels):
    return [labels.values[codes[codes >= 0]].tolist() for codes in labels.codes]


def test_an_items_file_lines_up_with_the_log(read_text):
    catalogue = catalogue_of(read_text(EVENTS, ITEMS))
    assert catalogue.item_ids.tolist() == ["B", "A", "Z"]
    assert catalogue.names.tolist() == ["Bag", "Hat", ""]
    assert {name: decoded(labels) for name, labels in catalogue.labels.items()} == {
        "brand": [["ACME"], ["ACME"], []],
        "tags": [["y"], ["x", "y"], []],
        "shop": [[], ["73"], []],
    }
    assert catalogue.labels["tags"].codes.shape == (3, 2)
    np.testing.assert_equal(
        catalogue.numbers, {"price": [np.nan, 12, np.nan], "score": [2, 0.5, np.nan]}
    )


def test_flags_choose_attributes_from_both_files_and_their_kinds(read_text):
    log = read_text(
        "user,item,aisle\n1,A,4\n",
        ITEMS,
        item_attributes=["aisle", "Brand"],
        numeric_attributes="shop",
        categorical_attributes="price",
    )
    catalogue = catalogue_of(log)
    assert (set(catalogue.labels), set(catalogue.numbers)) == (
        {"aisle", "brand", "price"},
        {"shop"},
    )


def test_a_headerless_items_file_in_its_own_encoding(read_text):
    items = "1::Léon, The (1994)::Crime|Drama\n2::Heat (1995)::Crime\n".encode("latin-1")
    log = read_text("user,item\né,1\n", items, items_encoding="latin-1", items_name_column=2)
    assert (log.sequence_ids.tolist(), log.items.names[0]) == (["é"], "Léon, The (1994)")
    assert decoded(log.items.labels["column 3"]) == [["Crime", "Drama"], ["Crime"]]


@pytest.mark.parametrize("typed", ["token_seq", "TOKEN_SEQ", "Token Seq"])
def test_typed_headers_in_any_spelling_and_accents_in_either_form(read_text, typed):
    items = read_text(EVENTS, f"id,title:{typed},class:{typed}\nA,Le\u0301on 2,x y\n").items
    assert decoded(items.labels[f"class:{typed}"]) == [["x", "y"]]
    assert items.names.tolist() == ["L\u00e9on 2"]


def test_lists_are_multi_valued_and_bounded(tmp_path):
    frame = pd.DataFrame({"sku": [1, 2, 3], "tags": [["a", "b"], None, [*map(str, range(99))]]})
    frame.to_parquet(tmp_path / "items.parquet")
    for source in (frame, tmp_path / "items.parquet"):
        tags = decoded(read_catalogue(source).labels["tags"])
        assert tags == [["a", "b"], [], [*map(str, range(32))]]


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["$1,234.50", "7"], {}, [1234.5, 7]),
        (["1.234,50 €", "2,5"], {}, [1234.5, 2.5]),
        (["1,234", "7"], {"decimal_mark": "comma"}, [1.234, 7]),
        (["1,234", "7"], {"decimal_mark": "point"}, [1234, 7]),
    ],
)
def test_prices_as_people_write_them(read_text, cells, options, expected):
    items = pd.DataFrame({"id": ["A", "B"], "price": cells}).to_csv()
    assert read_text(EVENTS, items, **options).items.numbers["price"].tolist() == expected


@pytest.mark.parametrize(
    ("items", "options", "message"),
    [
        ("id,brand\n1,x\n", {}, r"none of the log's ids: it has \['1'\], the log \['B'"),
        ("id,brand\nA,x\nB,x\nA,y\n", {}, "different rows for item 'A'"),
        ("ref,title\nA,x\n", {}, "--items_id_column"),
        ("id;price\nA;1,234\n", {}, "'1,234'.*--decimal_mark"),
        ("id,price\nA,1\nB,2\nC,ask\n", {}, "'ask', which is not a number"),
        (ITEMS, {"numeric_attributes": "brand"}, "'Acme', which is not a number"),
        (ITEMS, {"item_attributes": "size"}, "--item_attributes is 'size'"),
        (ITEMS, {"item_attributes": "user"}, "another role"),
    ],
)
def test_bad_items_files_are_refused(read_text, items, options, message):
    with pytest.raises(DataError, match=message):
        read_text(EVENTS, items, **options)


WIDE = pd.DataFrame(
    [
        (1, "A", 1, "old", 1.0, "Hat", "SE", "Ann"),
        (1, "A", 4, "latest", 4.0, "Top hat", "SE", "Ann"),
        (2, "A", 2, "new", 2.0, "Hat", "DE", "Bo"),
        (2, "A", 3, None, None, None, "DE", "Bo"),
        (2, "B", 5, "x|y", 5.0, "Bag", "DE", "Bo"),
    ],
    columns=["user", "item", "time", "category", "UnitPrice", "Description", "country", "name"],
)


def test_the_log_gives_each_item_its_newest_known_values():
    catalogue = catalogue_of(read_log(WIDE))
    assert (list(catalogue.labels), list(catalogue.numbers)) == (["category"], ["UnitPrice"])
    assert decoded(catalogue.labels["category"]) == [["latest"], ["x", "y"]]
    assert catalogue.names.tolist() == ["Top hat", "Bag"]


def test_later_events_leave_no_trace_in_a_cut_log():
    log = read_log(WIDE)
    catalogue = catalogue_of(log.where(log.clock <= 3 * 10**9))
    category = catalogue.labels["category"]
    assert (category.values.tolist(), category.codes.tolist()) == (["new"], [[0]])
    assert (catalogue.numbers["UnitPrice"].tolist(), catalogue.names.tolist()) == ([2], ["Hat"])


@pytest.mark.parametrize(
    ("events", "items", "options"),
    [
        (EVENTS, None, {}),
        (EVENTS, "id\nA\n", {}),
        (EVENTS, ITEMS, {"item_attributes": "none"}),
        (WIDE.to_csv(), None, {"item_attributes": "none"}),
    ],
)
def test_no_attributes_give_an_empty_catalogue(read_text, events, items, options):
    catalogue = catalogue_of(read_text(events, items, **options))
    assert (catalogue.labels, catalogue.numbers) == ({}, {})


def test_a_last_row_of_totals_is_no_item(read_text):
    items = "id,title,price,stock\nA,Hat,12,1\nB,Bag,7,0\n"
    catalogue = read_text(EVENTS, items + "Grand Total:,,19,2 items\n").items
    assert catalogue.item_ids.tolist() == ["A", "B"]
    assert catalogue.numbers["price"].tolist() == [12, 7]
    assert read_text(EVENTS, items + "total,Toothpaste,3,1\n").items.item_ids[-1] == "total"


@pytest.mark.parametrize("header", ["id,Color,color", "id,color,color"])
def test_attributes_of_one_name_are_refused(read_text, header):
    with pytest.raises(DataError, match="Two attribute columns are called 'color'"):
        read_text(EVENTS, header + "\nA,red,blue\n")
    assert list(read_text(EVENTS, header + "\nA,red,blue\n", item_attributes="3").items.labels)
