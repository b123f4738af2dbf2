"""The commands, each in a process of its own."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.building import frame_of
from tests.test_imports import LAYERS

ROOT = Path(__file__).parents[1]
COMMANDS = LAYERS[0].split()
SLOW_TO_IMPORT = "aiohttp duckdb grpc jinja2 matplotlib optuna pandas pyarrow scipy tensorflow"


def command(name, *flags, cwd):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    arguments = [sys.executable, "-m", f"tfseqrec.{name}", *flags]
    return subprocess.run(arguments, cwd=cwd, env=environment, capture_output=True, text=True)


def test_a_scann_export_gives_named_items_in_a_new_process(
    scann_export, shop_model, shop_files, shop_log
):
    flags = [f"--export_dir={scann_export.parent}", f"--items={shop_files[1]}"]
    asked = command(
        "recommend", *flags, "--history=i1,i2", "--options=price<=30", "--k=2", cwd=ROOT
    )
    assert asked.stderr == ""
    names = dict(zip(shop_log.items.item_ids, shop_log.items.names, strict=True))
    expected = shop_model.recommend(["i1", "i2"], k=2, filters={"price": (None, 30)}).item_ids
    for line, item in zip(asked.stdout.splitlines(), expected, strict=True):
        assert line.split()[1] == item and line.endswith(names[item])


@pytest.mark.parametrize(
    ("name", "flags", "message"),
    [
        ("train", [], "--events is missing"),
        ("train", ["--events=absent.csv"], "absent.csv"),
        ("train", ["--events=empty.csv"], "empty.csv"),
        ("train", ["--events=log.csv", "--item_column=sku"], "sku"),
        ("train", ["--events=log.csv", "--ranker=none", "--candidates=50"], "contradicts"),
        ("train", ["--events=log.csv", "--epochs=many"], "epochs"),
        ("train", ["--evnets=log.csv"], "evnets"),
        ("train", ["--flagfile=absent.flags"], "absent.flags"),
        ("train", ["log.csv"], "--name=value"),
        ("recommend", [], "either --history"),
        ("recommend", ["--events=", "--output=out.csv"], "--events is empty"),
        ("train", ["--events=log.csv", "--export_dir="], "--export_dir is empty"),
        ("recommend", ["--events=log.csv", "--output=out.xlsx"], ".parquet or .csv"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(tmp_path, name, flags, message):
    frame_of(["abc"] * 50).to_csv(tmp_path / "log.csv", index=False)
    frame_of([]).to_csv(tmp_path / "empty.csv", index=False)
    result = command(name, *flags, cwd=tmp_path)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1 and line.startswith("error: ") and message in line
    assert len(list(tmp_path.iterdir())) == 2


def test_importing_keras_3_first_is_explained():
    environment = {k: v for k, v in os.environ.items() if k != "TF_USE_LEGACY_KERAS"}
    code = "import tensorflow as tf; tf.keras.layers; import tfseqrec.retrieval.tower"
    result = subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True
    )
    assert "Import tfseqrec before TensorFlow" in result.stderr.splitlines()[-1]


@pytest.mark.parametrize("name", COMMANDS)
def test_help_is_no_error_and_waits_for_no_slow_import(tmp_path, monkeypatch, name):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    shown = command(name, "--help", cwd=tmp_path)
    assert (shown.returncode, "tensorflow_logs" in shown.stdout) == (0, True)
    imported = set(re.findall(r"\| +(\w+)", shown.stderr))
    assert "absl" in imported and not imported & set(SLOW_TO_IMPORT.split())


def test_a_reader_that_leaves_early_gets_no_complaint(shop_files):
    reading, writing = os.pipe()
    os.close(reading)
    arguments = [sys.executable, "-E", "-m", "tfseqrec.describe", f"--events={shop_files[0]}"]
    result = subprocess.run(arguments, stdout=writing, stderr=subprocess.PIPE, cwd=ROOT)
    os.close(writing)
    assert (result.returncode, result.stderr) == (141, b"")
