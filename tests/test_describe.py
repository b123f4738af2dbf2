"""The describe and simulate commands, as a user runs them."""

import json
import subprocess
import sys

import pytest

LOG = """CustomerID,InvoiceNo,StockCode,InvoiceDate,Quantity,UnitPrice
1,10,A,2024-01-01 09:00,1,2.5
1,10,B,2024-01-01 09:00,1,1
1,11,A,2024-01-03 10:30,1,2.5
,12,C,2024-01-02 08:00,1,4
1,13,B,2024-01-04 08:00,-1,1
"""


def run(command, *flags):
    arguments = [sys.executable, "-X", "importtime", "-m", f"tfseqrec.{command}", *flags]
    result = subprocess.run(arguments, capture_output=True, text=True)
    assert "tensorflow" not in result.stderr
    errors = [line for line in result.stderr.splitlines() if not line.startswith("import time")]
    return result.returncode, result.stdout, errors


def test_json_holds_the_counts_and_choices(tmp_path):
    (tmp_path / "log.csv").write_text(LOG)
    status, output, errors = run("describe", f"--events={tmp_path}/log.csv", "--json")
    assert (status, errors) == (0, [])
    summary = json.loads(output)
    expected = {
        "rows": 5,
        "events": 4,
        "sequences": 2,
        "items": 3,
        "first_time": "2024-01-01T09:00:00+00:00",
        "last_time": "2024-01-03T10:30:00+00:00",
        "dropped": {"return": 1},
        "repeat_rate": 0.5,
        "tied_time_rate": 0.5,
        "baskets": 1,
        "events_in_baskets": 2,
        "sequences_with_a_next_basket": 1,
        "density": 0.5,
        "numeric_attributes": ["UnitPrice"],
    }
    assert {key: summary[key] for key in expected} == expected
    assert summary["columns"]["session"] == "InvoiceNo"


def test_dates_are_not_called_baskets_without_a_doubt_and_a_short_log_is_called_short(tmp_path):
    (tmp_path / "log.csv").write_text("session,item,date\n1,A,2024-01-01\n1,B,2024-01-01\n")
    _, output, _ = run("describe", f"--events={tmp_path}/log.csv")
    for text in ("no times of day", "whole days of clicks", "no validation or test case"):
        assert text in output


def test_the_split_and_the_settings_that_follow_are_shown(tmp_path):
    rows = "".join(f"{user},{item}\n" for user in range(10) for item in "ABCDE")
    (tmp_path / "log.csv").write_text("user,item\n" + rows)
    _, output, _ = run("describe", f"--events={tmp_path}/log.csv", "--split=last_item", "--json")
    summary = json.loads(output)
    assert summary["split"] == {
        "training": {"events": 30, "cases": 20},
        "validation": {"events": 10, "cases": 10},
        "test": {"events": 10, "cases": 10},
    }
    assert (summary["settings"]["seen"], summary["settings"]["dilations"]) == ("exclude", [1, 2])


def test_a_simulated_shop_is_labelled_and_described(tmp_path):
    status, output, _ = run("simulate", f"--out_dir={tmp_path}", "--events=1200", "--items=40")
    assert (status, "1,200 simulated events" in output) == (0, True)
    _, output, _ = run(
        "describe", f"--events={tmp_path}/events.csv", f"--items={tmp_path}/items.csv"
    )
    for text in ("Rows         1,200", "purchase (order)", "price (number)", "--seen=allow"):
        assert text in output


@pytest.mark.parametrize(("command", "flag"), [("describe", "--events"), ("simulate", "--out_dir")])
def test_a_missing_flag_gets_one_line(command, flag):
    status, _, errors = run(command)
    assert (status, len(errors)) == (1, 1)
    assert errors[0].startswith(f"error: {flag} is missing")
