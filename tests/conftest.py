"""One simulated shop, and one two-stage model of it, for the tests that need a real model."""

import gc

import numpy as np
import pytest

import tfseqrec
from tfseqrec.simulation.shop import simulate_shop

# Tracing makes objects by the million, and collecting every 700 takes a twentieth of the time.
gc.set_threshold(50_000)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker gets every test of `shop_model`, so that it is trained once. Others go by file."""
    for item in items:
        group = "shop" if "shop_model" in item.fixturenames else item.nodeid.partition("::")[0]
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="module", autouse=True)
def frozen_heap():
    """As in `tfseqrec.serve`: each unloading of a version would scan all earlier tests' graphs."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def shop_files(tmp_path_factory):
    return simulate_shop(tmp_path_factory.mktemp("simulated"), events=20_000, items=1_400)


@pytest.fixture(scope="session")
def shop_log(shop_files):
    return tfseqrec.load(*shop_files)


@pytest.fixture(scope="session")
def shop_run(tmp_path_factory):
    return tmp_path_factory.mktemp("shop")


@pytest.fixture(scope="session")
def shop_model(shop_log, shop_run):
    folders = {"run_dir": shop_run / "run", "export_dir": shop_run / "exact"}
    return tfseqrec.fit(shop_log, epochs=3, dilations=(1, 2), quiet=True, **folders)


@pytest.fixture(scope="session")
def exact_export(shop_model, shop_run):
    return shop_run / "exact" / "1"


@pytest.fixture(scope="session")
def scann_export(shop_model, shop_run):
    return shop_model.with_index("scann").export(shop_run / "scann")


@pytest.fixture(scope="session")
def shop_histories(shop_log):
    """100 real histories of many lengths."""
    views = shop_log.where(~shop_log.is_order)
    ends = np.random.default_rng(0).choice(len(views), 100)
    return [list(views.item_ids[views.item[e - views.position[e] : e + 1]]) for e in ends]
