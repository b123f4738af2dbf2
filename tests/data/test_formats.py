"""One log in the many forms that shops have, and in forms that must be refused."""

import gzip
import json

import pandas as pd
import pytest

from tfseqrec.data.reading import read_log
from tfseqrec.errors import DataError, SettingsError

CSV = "user_id,item_id,timestamp\n5,007,1700000003\n6,NA,1700000002\n5,7,1700000001\n"
BODY = CSV.partition("\n")[2]
EXPECTED = {"5": ["7", "007"], "6": ["NA"]}
POSITIONS = {"user_column": 1, "item_column": 2, "time_column": 3}
FRAME = pd.DataFrame({"user_id": [5, 6, 5], "item_id": ["007", "NA", "7"], "ts": [3, 2, 1]})

FORMS = {
    "tabs": (CSV.replace(",", "\t"), {}),
    "semicolons": ("sep=;\n" + CSV.replace(",", ";"), {}),
    "double colons": (BODY.replace(",", "::"), POSITIONS),
    "spaces": (CSV.replace(",", " "), {}),
    "named separator": (CSV.replace(",", "~"), {"separator": "~"}),
    "padding": (CSV.replace(",", ", "), {}),
    "aligned quotes": (CSV.replace(",007,", ',  "007",').replace(",7,", ',    "7"  ,'), {}),
    "cells of several lines": (
        CSV.replace("\n", ',"Warm and soft\nMade of wool\nWash it cold\nDry it flat"\n').replace(
            '"Warm and soft\nMade of wool\nWash it cold\nDry it flat"', "note", 1
        ),
        {},
    ),
    "title of several lines": ('"Clicks\nby user",,\n' + CSV, {}),
    "header of several lines": (CSV.replace("user_id", '"User\nID"'), {}),
    "byte-order mark": ("\ufeff" + CSV.replace("\n", "\r\n"), {}),
    "mixed line ends": (CSV.replace("\n", "\r\n", 2), {}),
    "title": ("Clicks, by user\n\n" + CSV, {}),
    "padded title": ("Clicks,,\n" + CSV, {}),
    "empty rows": (CSV.replace("\n6", "\n\n,,\n  \n6"), {}),
    "other spellings": ("Customer ID,PRODUCT-ID,eventTime\n" + BODY, {}),
    "typed header": ("user_id:token,item_id:token,timestamp:float\n" + BODY, {}),
    "no header": (BODY, POSITIONS),
    "unknown header": ("who,what,when\n" + BODY, POSITIONS),
    "header of numbers": ("0,1,2\n" + BODY, POSITIONS | {"header": "yes"}),
    "repeated header": (CSV.replace("\n6", "\nuser_id,item_id,timestamp\n6"), {}),
    "gzip": (gzip.compress(CSV.encode()), {}),
    "utf-16": (CSV.encode("utf-16"), {"encoding": "utf-16"}),
    "json array": (FRAME.to_json(orient="records"), {}),
    "parquet": (FRAME.to_parquet(), {}),
    "json lines": (FRAME.to_json(orient="records", lines=True), {}),
    "nested json lines": (
        json.dumps({"user": 5, "events": [{"aid": "007", "ts": 3}, {"aid": 7, "ts": 1}]})
        + "\n"
        + json.dumps({"user": 6, "events": [{"aid": "NA", "ts": 2}]}),
        {},
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_events(read_text, histories, form):
    text, settings = FORMS[form]
    assert histories(read_text(text, **settings)) == EXPECTED


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME.set_index("user_id"),
        FRAME.astype({"item_id": "category", "user_id": float}),
        FRAME.assign(item_id=pd.Series(["007", "NA", 7], dtype=object)),
        FRAME.assign(ts=pd.to_datetime(FRAME.ts, utc=True).dt.tz_convert("Europe/Stockholm")),
    ],
)
def test_data_frames_are_read_and_left_alone(histories, frame):
    before = frame.copy()
    assert histories(read_log(frame)) == EXPECTED
    pd.testing.assert_frame_equal(frame, before)


def test_one_word_among_thousands_of_numbers_is_an_id_too():
    items = pd.Series([1] * 1501 + ["x"] + [1] * 1498, dtype=object)
    assert read_log(pd.DataFrame({"user": 1, "item": items})).item_ids.tolist() == ["1", "x"]


def test_files_too_large_to_tidy_are_read_in_place(read_text, histories, monkeypatch):
    monkeypatch.setattr("tfseqrec.data.sources._MOST_BYTES_TO_TIDY", 0)
    for form in ("gzip", "byte-order mark", "title", "json lines"):
        assert histories(read_text(FORMS[form][0])) == EXPECTED
    with pytest.raises(DataError, match="line ends"):
        read_text(FORMS["mixed line ends"][0])


def test_folders_and_patterns_join_files_in_name_order(tmp_path, histories):
    (tmp_path / "b.csv").write_text("user,item\n1,B\n")
    (tmp_path / "a[1].csv").write_text("User;Item\n1;A\n")
    (tmp_path / "_SUCCESS").touch()
    for hidden in (".ipynb_checkpoints", "_temporary"):
        (tmp_path / hidden).mkdir()
        (tmp_path / hidden / "b.csv").write_text("user,item\n1,B\n")
    for source in (tmp_path, tmp_path / "*.csv"):
        assert histories(read_log(source)) == {"1": ["A", "B"]}
    (tmp_path / "c.csv").write_text("item,user\nC,1\n")
    with pytest.raises(DataError, match=r"c\.csv .* different columns"):
        read_log(tmp_path)


def test_an_id_is_the_same_in_files_that_pandas_wrote_with_and_without_gaps(tmp_path, histories):
    (tmp_path / "a.csv").write_text("user,item\n17850,A\n")
    (tmp_path / "b.csv").write_text("user,item\n17850.0,B\n,C\n")
    assert histories(read_log(tmp_path)) == {"17850": ["A", "B"]}


@pytest.mark.parametrize("nested", [False, True])
def test_strings_in_json_keep_their_spelling(read_text, histories, nested):
    user = "E621E1F8-C36C-495A-93FC-0C247A3E6E5F"
    events = [
        {"item": "10-11-12", "date": "03-01-2024"},
        {"item": "10-11-13", "date": "02-02-2024"},
    ]
    rows = [{"events": events}] if nested else events
    text = "".join(json.dumps({"user": user, **row}) + "\n" for row in rows)
    assert histories(read_text(text, time_format="month_first")) == {user: ["10-11-13", "10-11-12"]}


def test_a_first_row_of_words_is_not_taken_for_a_header(read_text, histories):
    log = read_text("ann,hat,order\nann,cap,view\n", user_column=1, item_column=2)
    assert histories(log) == {"ann": ["hat", "cap"]}


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("", {}, "is empty"),
        ("user,item\n", {}, "no rows"),
        ("user,item\n1,\n", {}, r"Every row .*no item: 1"),
        ("user,thing\n1,A\n", {}, "user, thing; .*--item_column"),
        ("who,item\n1,A\n", {}, "--user_column or --session_column"),
        ("user,item,Item \n1,A,B\n", {"item_column": "ITEM"}, "2 columns called"),
        (CSV, {"item_column": "sku"}, "'sku', but .* user_id, item_id, timestamp"),
        (CSV, {"item_column": 4}, "--item_column is '4'"),
        (BODY, {}, "no header and the columns 1 to 3"),
        ("user,item\n1,A\n1\n" + "1,B\n" * 50, {}, "fewer than 2 values on line 3"),
        ("user,item\n" + "1,B\n" * 500 + "1,A,x\n", {}, "more than 2 values on line 502"),
        ("5,A,9\n" + "1,B\n" * 9, {"user_column": 1, "item_column": 2}, "line 2"),
        ("Clicks\n" + BODY, POSITIONS, "fewer than 3 values on line 1"),
        ('user,item\n1,"A\n1,B\n', {}, "quote"),
        ('user,item\n1,"A\n' + f"1,{'B' * 2000}\n" * 99, {}, "quote"),
        ("user,item,ts\n1,A,1.70929E+12\n1,B,1.7093E+12\n", {}, "a time that was rounded"),
        ("user,item\n1,é\n".encode("latin-1"), {}, "--encoding"),
        (gzip.compress(CSV.encode())[:-12], {}, "cannot be read"),
        (FRAME.to_parquet()[:-12], {}, "cannot be read"),
        ('# clicks\n{"user": 1, "item": "A"}\n', {}, "not valid JSON.*comment"),
        ('{"user": 1, "item": "A"}\n' * 9 + "// end\n", {}, r"not valid JSON near line 1\d"),
        (b"PK\x03\x04...", {}, "spreadsheet"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_bad_logs_get_one_line_with_the_cause(read_text, text, settings, message):
    with pytest.raises(DataError, match=message) as caught:
        read_text(text, **settings)
    assert "\n" not in str(caught.value)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(DataError, match=r"no file at .*absent\.csv"):
        read_log(tmp_path / "absent.csv")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"user_column": 2, "item_column": "item_id"}, "both name 'item_id'"),
        ({"view_events": "Buy", "order_events": "buy"}, "both --view_events and --order_events"),
        ({"encoding": "utf-9"}, "no encoding 'utf-9'"),
        ({"time_format": "dd/mm"}, "give day_first"),
    ],
)
def test_contradictory_settings_are_refused(read_text, settings, message):
    with pytest.raises(SettingsError, match=message):
        read_text(CSV, **settings)
