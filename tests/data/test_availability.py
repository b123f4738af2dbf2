"""Which items an items file says can still be had."""

import pytest

from tfseqrec.data.attributes import catalogue_of
from tfseqrec.errors import DataError

EVENTS = "user,item\n1,B\n1,A\n1,Z\n"


@pytest.mark.parametrize(
    ("header", "had", "gone", "options"),
    [
        ("available", "Yes", "no", {}),
        ("In Stock", "TRUE", "False", {}),
        ("stock", '"1,000"', "-2", {}),
        ("inventory", "", "0.0", {}),
        ("availability", "https://schema.org/InStock", "out of stock", {}),
        ("sold", "0.0", "1.0", {}),
        ("sold_out", "", "y", {}),
        ("discontinued", "active", "discontinued", {}),
        ("active,stock", "1,3", "1,0", {}),
        ("lager", "4", "0", {"items_available_column": "lager"}),
    ],
)
def test_availability_lines_up_with_the_log(read_text, header, had, gone, options):
    log = read_text(EVENTS, f"id,brand,{header}\nA,x,{had}\nB,y,{gone}\n", **options)
    catalogue = catalogue_of(log)
    assert catalogue.available.tolist() == [False, True, True]
    assert [*catalogue.labels, *catalogue.numbers] == ["brand"]


@pytest.mark.parametrize(
    ("header", "options"), [("sold", {}), ("stock", {"items_available_column": "none"})]
)
def test_units_sold_and_declined_columns_stay_attributes(read_text, header, options):
    catalogue = catalogue_of(read_text(EVENTS, f"id,{header}\nA,0\nB,12\n", **options))
    assert (catalogue.available, list(catalogue.labels)) == (None, [header])


@pytest.mark.parametrize(
    ("items", "options", "message"),
    [
        ("id,stock\nA,3\nB,soon\n", {}, "'stock' has 'soon'.*--items_available_column"),
        ("id,sold\nA,0\nB,12\n", {"items_available_column": "sold"}, "'sold' has '12'"),
        ("id,stock\nA,3\nA,0\n", {}, "different rows for item 'A'"),
    ],
)
def test_unclear_availability_is_refused(read_text, items, options, message):
    with pytest.raises(DataError, match=message):
        read_text(EVENTS, items, **options)
