"""The simulated shop has the form and the habits that it promises."""

import pandas as pd
import pytest

from tfseqrec.data.reading import read_log
from tfseqrec.errors import SettingsError
from tfseqrec.simulation.shop import simulate_shop
from tfseqrec.simulation.visits import Visitors


def with_attributes(folder, **options):
    events, items = map(pd.read_csv, simulate_shop(folder, days=30, items=1000, **options))
    return events.merge(items, how="left", on="item_id")


@pytest.fixture(scope="module")
def events(tmp_path_factory):
    return with_attributes(tmp_path_factory.mktemp("shop"), events=30_000)


@pytest.mark.parametrize(
    "options",
    [
        {"events": 1, "items": 2},
        {"events": 777, "items": 30, "users": 1, "days": 1, "order_taste": 1},
        {"events": 503, "items": 50, "anonymous_share": 1},
    ],
)
def test_any_size_is_written_exactly_and_read_whole(tmp_path, options):
    log = read_log(*simulate_shop(tmp_path, **options))
    assert (len(log), log.dropped) == (options["events"], {})
    assert len(log.items.item_ids) == options["items"]
    assert set(log.item_ids) <= set(log.items.item_ids)
    assert len(log.items.labels) + len(log.items.numbers) == 12


def test_the_seed_decides_the_files(tmp_path):
    first, again, other = (
        [path.read_bytes() for path in simulate_shop(tmp_path / name, events=300, seed=seed)]
        for name, seed in (("a", 1), ("b", 1), ("c", 2))
    )
    assert first == again
    assert first[0] != other[0]
    assert "simulated" in (tmp_path / "a" / "SIMULATED.txt").read_text()


def test_nothing_is_overwritten(tmp_path):
    (tmp_path / "items.csv").write_text("mine")
    with pytest.raises(SettingsError, match=r"items\.csv exists"):
        simulate_shop(tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"items.csv": "mine"}


def test_an_interrupted_run_leaves_no_files(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Visitors, "_period", interrupt)
    with pytest.raises(KeyboardInterrupt):
        simulate_shop(tmp_path)
    assert not list(tmp_path.iterdir())


def test_events_are_in_time_order_with_views_then_carts_then_purchases(events):
    assert events.timestamp.is_monotonic_increasing
    assert 0.05 < events.user_id.isna().mean() < 0.15
    assert events.groupby("session_id").user_id.nunique(dropna=False).max() == 1
    before = events.groupby("session_id")[["item_id", "event_type"]].shift()
    for kind, cause in (("cart", "view"), ("purchase", "cart")):
        rows = events.event_type == kind
        assert rows.mean() > 0.02
        assert (before.event_type[rows] == cause).all()
        assert (before.item_id[rows] == events.item_id[rows]).all()


def test_views_are_shop_like_and_learnable(events):
    views = events[events.event_type == "view"]
    assert views.item_id.value_counts(normalize=True).head(100).sum() > 0.3
    assert views.duplicated(["session_id", "item_id"]).mean() > 0.1
    before = views.groupby("session_id")[["item_id", "category"]].shift()
    steps = views.assign(source=before.item_id, stayed=before.category == views.category)
    steps = steps.dropna(subset="source")
    assert steps.stayed.mean() > 0.8
    past, future = steps[: len(steps) // 2], steps[len(steps) // 2 :]
    likeliest = past.value_counts(["source", "item_id"]).reset_index().groupby("source").first()
    assert (future.source.map(likeliest.item_id) == future.item_id).mean() > 0.15


@pytest.mark.parametrize(("order_taste", "low", "high"), [(0, 0, 0.12), (1, 0.3, 1)])
def test_past_orders_tell_what_recent_views_do_not(tmp_path, order_taste, low, high):
    events = with_attributes(tmp_path, events=30_000, order_taste=order_taste)
    events = events.dropna(subset="user_id")

    def brand_of_latest(kind):
        brands = events.brand.where(events.event_type == kind)
        return brands.groupby(events.user_id).ffill().groupby(events.user_id).shift()

    ordered, viewed = brand_of_latest("purchase"), brand_of_latest("view")
    cases = ~events.duplicated("session_id") & ordered.notna() & (ordered != viewed)
    assert cases.sum() > 300
    assert low <= (events.brand == ordered)[cases].mean() <= high
    assert (events.brand == viewed)[cases].mean() < 0.2
