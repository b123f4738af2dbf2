from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tfseqrec
from tfseqrec.errors import SettingsError
from tfseqrec.experiments import measuring
from tfseqrec.experiments.cells import cells_of
from tfseqrec.experiments.declarations import EXPERIMENTS, RANK_IN_TOP, TIMES
from tfseqrec.experiments.figures import change, estimate
from tfseqrec.experiments.running import run_experiment
from tfseqrec.workflow.api import planned

PIPELINES = Path(__file__).parents[2] / "pipelines"


@pytest.fixture
def flags(tmp_path):
    """A log whose sessions go from one of 10 kinds to the next, to any item of that kind."""
    rng = np.random.default_rng(0)
    kinds = (rng.integers(10, size=(300, 1)) + np.arange(4)).ravel() % 10
    items = [f"{kind}-{rng.integers(30)}" for kind in kinds]
    log = {"session_id": np.arange(1200) // 4, "item_id": items, "brand": [f"b{k}" for k in kinds]}
    pd.DataFrame(log).to_csv(tmp_path / "events.csv", index=False)
    folders = {"out_dir": str(tmp_path / "out"), "pipelines_dir": str(PIPELINES)}
    return {"events": str(tmp_path / "events.csv"), **folders}


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_every_cell_has_valid_settings_of_its_own(name):
    experiment = EXPERIMENTS[name]
    given = {"cluster_by": ("a", "b")} if name == "catalogues" else {}
    cells = cells_of(experiment, given, PIPELINES)
    # On the full catalogue an item is its own cluster.
    shared = 2 if name == "catalogues" else 0
    assert len(set(cells.values())) == len(cells) - shared


def test_cells_combine_flagfile_row_column_and_given_settings():
    tower = cells_of(EXPERIMENTS["depth"], {"epochs": 2}, PIPELINES)["CNN2", "50"].settings.tower
    assert (tower.loss, tower.unseen_negatives) == ("adaptive_hinge", True)
    assert (tower.activation, tower.dilations, tower.max_length) == ("relu", (1, 2), 50)
    assert tower.epochs == 2


def test_a_run_resumes_and_gives_a_table_and_a_plot(flags, monkeypatch):
    asked = []

    def accuracy(split, cell, test_is_given):
        """Kernel width k puts the target first in k of 10 cases."""
        asked.append(cell)
        if len(asked) == 3:
            raise KeyboardInterrupt
        ranks = np.where(np.arange(10) < cell.settings.tower.kernel_width, 1, np.inf)
        return {
            "ranks": ranks,
            "tower_ranks": ranks,
            "sequence": np.arange(10),
            "at": np.arange(10),
        }

    monkeypatch.setattr(measuring, "accuracy", accuracy)
    with pytest.raises(KeyboardInterrupt):
        run_experiment(experiment="kernels", sweep=(2, 5), **flags)
    table, plot = run_experiment(experiment="kernels", sweep=(2, 5), **flags)
    assert len(asked) == 5
    last = [cell.split()[0] for cell in table.read_text().splitlines()[-1].split("|")[1:-1]]
    assert last == ["1,2,4,8", "5", "0.5000", "+0.0000", "+0.3000"]
    assert plot.read_bytes().startswith(b"\x89PNG")

    other, _ = run_experiment(experiment="kernels", sweep=(2, 5), seed=1, **flags)
    assert len(asked) == 9 and other != table
    assert run_experiment(experiment="depth", sweep=(5,), **flags)[1].stat().st_size > 10_000


def test_a_cell_on_clusters_is_asked_for_the_next_cluster(flags):
    given = {"cluster_by": ("brand",), "dimensions": 8, "epochs": 20}
    cell = cells_of(EXPERIMENTS["catalogues"], given, PIPELINES)["CNN4, cluster", "clustered"]
    _, split = planned(tfseqrec.load(flags["events"]), None, {})
    measured = measuring.accuracy(split, cell, test_is_given=False)
    assert len(measured["ranks"]) == 90
    assert estimate(measured, "hit_rate@1").mean > 0.8


def test_timing_leaves_out_the_epoch_that_compiles(flags):
    given = {"dimensions": 4, "epochs": 3}
    cell = cells_of(EXPERIMENTS["speed"], given, PIPELINES)["GRU", "10"]
    _, split = planned(tfseqrec.load(flags["events"]), None, {})
    measured = measuring.speed(split, cell, test_is_given=False)
    assert [len(measured[name]) for name in TIMES] == [2, 8, 8]


def test_the_rank_within_the_top_counts_only_what_the_tower_found():
    shared = {"tower_ranks": np.array([1, 9, 101, np.inf]), "sequence": np.arange(4), "at": [1, 2]}
    tower, ranked = (
        {"ranks": r, **shared} for r in (shared["tower_ranks"], np.array([3, 1, 1, 1]))
    )
    assert estimate(tower, RANK_IN_TOP).mean == 5
    assert change(tower, ranked, RANK_IN_TOP).mean == -3
    assert change(tower, ranked | {"at": [1, 3]}, RANK_IN_TOP) is None


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "--experiment is missing"),
        ({"experiment": "width", "dimensions": 8}, "sets --dimensions itself"),
        ({"experiment": "ranker", "sweep": (1,)}, "sweeps no number"),
        ({"experiment": "catalogues"}, "needs --cluster_by"),
        ({"experiment": "width", "baselines": ("als",)}, "score no baselines"),
        ({"experiment": "width", "pipelines_dir": "nowhere"}, "with --pipelines_dir"),
        ({"experiment": "width", "events": None, "data_dir": "nowhere"}, "give --data_dir"),
    ],
)
def test_bad_flags_are_explained_before_anything_is_written(flags, given, message):
    with pytest.raises(SettingsError, match=message):
        run_experiment(**flags | given)
    assert not Path(flags["out_dir"]).exists()
