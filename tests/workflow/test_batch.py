import pandas as pd
import pytest

import tfseqrec
from tests.building import log_of, untrained_model
from tfseqrec.errors import DataError, RequestError, SettingsError
from tfseqrec.workflow.batch import recommend_for_log


def test_every_user_gets_the_list_of_a_single_call(shop_model, shop_log, tmp_path):
    log = shop_log.where(shop_log.sequence < 60)
    assert recommend_for_log(shop_model, log, tmp_path / "out.parquet", k=5) == 60
    table = pd.read_parquet(tmp_path / "out.parquet")
    assert table["user_id"].unique().tolist() == log.sequence_ids.tolist()
    for number, (_, rows) in enumerate(table.groupby("user_id", sort=False)):
        own = log.sequence == number
        views, orders = (log.item_ids[log.item[own & (log.is_order == flag)]] for flag in (0, 1))
        assert rows["item_id"].tolist() == shop_model.recommend(views, orders=orders, k=5).item_ids
        assert rows["rank"].tolist() == [1, 2, 3, 4, 5]


def test_lists_do_not_depend_on_other_users_or_on_row_order(shop_model, shop_files, tmp_path):
    events = pd.read_csv(shop_files[0], dtype=str, nrows=2000).drop_duplicates("timestamp").dropna()
    gone = events["user_id"].iloc[0]
    fewer = events[events["user_id"] != gone].sample(frac=1, random_state=0)
    lists = []
    for name, frame in (("all.csv", events), ("fewer.csv", fewer)):
        recommend_for_log(shop_model, tfseqrec.load(frame), tmp_path / name, k=3)
        lists.append(
            pd.read_csv(tmp_path / name, dtype=str).groupby("user_id")["item_id"].agg(list)
        )
    assert lists[0].drop(gone).to_dict() == lists[1].to_dict()


def test_formulas_stay_text_in_csv_and_ids_stay_whole_in_parquet(tmp_path):
    ids = ["=1+1", "@x", "-A1", "-12", "007"]
    log = log_of([ids])
    model = untrained_model(log, seen="allow")
    for name in ("out.csv", "out.parquet"):
        recommend_for_log(model, log, tmp_path / name)
    assert set(pd.read_parquet(tmp_path / "out.parquet")["item_id"]) == set(ids)
    assert set(pd.read_csv(tmp_path / "out.csv")["item_id"]) == {
        "'=1+1",
        "'@x",
        "'-A1",
        "-12",
        "007",
    }


def test_a_failure_leaves_no_file_and_none_is_overwritten(shop_model, shop_log, tmp_path):
    log = shop_log.where(shop_log.sequence < 3)
    with pytest.raises(RequestError):
        recommend_for_log(shop_model, log, tmp_path / "out.csv", k=0)
    assert not list(tmp_path.iterdir())
    (tmp_path / "out.csv").write_text("mine")
    with pytest.raises(SettingsError, match="exists"):
        recommend_for_log(shop_model, log, tmp_path / "out.csv")


def test_a_log_in_which_the_model_knows_no_item_is_refused(shop_model, tmp_path, monkeypatch):
    strangers = [f"sku-{number}" for number in range(20)]
    message = r"knows none of the log's 20 commonest items, such as 'sku-0'.* look like 'i\d+'"
    with pytest.raises(DataError, match=message):
        recommend_for_log(shop_model, log_of([strangers]), tmp_path / "out.csv")
    with pytest.raises(DataError, match=message):
        tfseqrec.score(shop_model, log_of([strangers]))
    monkeypatch.setenv("HOME", str(tmp_path))
    assert recommend_for_log(shop_model, log_of([[*strangers, "i1"]]), "~/out.csv") == 1
    assert (tmp_path / "out.csv").exists()
