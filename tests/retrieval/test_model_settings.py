"""Settings that only some models have, and the flagfiles that give the papers' models."""

from pathlib import Path

import numpy as np
import pytest

import tfseqrec
from tfseqrec import train
from tfseqrec.data.packing import Steps
from tfseqrec.data.settings import ReadSettings
from tfseqrec.errors import SettingsError
from tfseqrec.retrieval.settings import TowerSettings
from tfseqrec.settings import read_flagfile
from tfseqrec.workflow.settings import FitSettings

PIPELINES = Path(__file__).parents[2] / "pipelines"
STEPS = Steps(np.arange(40), np.arange(1, 41), np.array([40]))
# Made-up rows in the publishers' formats: sequence 1 has items 11 and then 12.
CLICKS = "1,2014-04-07T10:54:00.000Z,12,0\n1,2014-04-07T10:51:00.277Z,11,S\n"
RATINGS = "1::12::5::978300900\n1::11::3::978300700\n"


def flags_in(name):
    return read_flagfile(PIPELINES / f"{name}.flags", *train.SETTINGS)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"encoder": "gru", "dilations": (1, 2)}, "--dilations does not apply to --encoder=gru"),
        ({"encoder": "lstm", "kernel_width": 3}, "drop it, or use --encoder=conv"),
        ({"encoder": "pool", "activation": "relu"}, "--activation does not apply"),
        ({"encoder": "relavar", "weight_norm": False}, "--weight_norm does not apply"),
        ({"kl_weight": 0}, "--kl_weight does not apply to --encoder=conv"),
        ({"encoder": "gru", "kl_annealing_steps": 5}, "use --encoder=relavar"),
        ({"encoder": "gru", "prediction_samples": 5}, "use --encoder=relavar"),
        ({"variance": "diagonal"}, "use --encoder=relavar"),
        ({"encoder": "gru", "one_hot": True}, "--one_hot does not apply to --head=attention"),
        ({"head": "dot", "one_hot": True}, r"use --encoder=gru\|lstm\|relavar"),
        ({"head": "dot", "temperature": 0.1}, "--temperature does not apply to --head=dot"),
        ({"momentum": 0.5}, "use --optimizer=adagrad"),
        ({"negatives_per_event": 5}, "does not apply to --loss=softmax"),
        ({"loss": "bpr", "negatives_per_event": 50, "negatives": 20}, "raise --negatives"),
    ],
)
def test_a_setting_that_the_model_lacks_is_refused(settings, message):
    with pytest.raises(SettingsError, match=message):
        TowerSettings(**settings)


def test_only_the_models_own_settings_are_filled_in():
    conv, relavar = (TowerSettings(encoder=e).filled_in(STEPS) for e in ("conv", "relavar"))
    assert (conv.kernel_width, conv.max_length, conv.kl_weight) == (3, None, None)
    assert (relavar.dilations, relavar.variance) == (None, "isotropic")
    assert relavar.max_length == 38


def test_default_depth_follows_kernel_width_and_max_length():
    def dilations(**settings):
        return TowerSettings(**settings).filled_in(STEPS).dilations

    assert dilations() == (1, 3, 9, 27)
    assert dilations(kernel_width=7) == (1, 7)
    assert dilations(max_length=10, head="dot") == (1, 3, 9)
    assert dilations(max_length=10) == (1, 2)


@pytest.mark.parametrize(
    "name",
    [
        "gru4rec",
        "relavar",
        "relavar_top1",
        "thesis_cnn",
        "thesis_cnn_movielens",
        "thesis_lstm",
        "thesis_pool",
    ],
)
def test_a_papers_flagfile_holds_valid_settings(name):
    assert FitSettings.of(flags_in(name)).tower.head == "dot"


@pytest.mark.parametrize(("name", "text"), [("recsys2015", CLICKS), ("movielens", RATINGS)])
def test_a_data_flagfile_reads_the_publishers_format(name, text, tmp_path):
    flags = flags_in(name)
    path = tmp_path / Path(flags["events"]).name
    path.write_text(text)
    log = tfseqrec.load(path, **vars(ReadSettings.picked_from(flags)))
    assert log.item_ids[log.item].tolist() == ["11", "12"]
    assert log.sequence_ids.tolist() == ["1"]
