import dataclasses

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import tfseqrec
from tests.building import log_of, random_tower
from tfseqrec.data.cases import Cases
from tfseqrec.data.settings import SplitSettings
from tfseqrec.data.splits import Part, split_log
from tfseqrec.evaluation.ranks import ranker_examples
from tfseqrec.ranking.features import Lists, mean_content
from tfseqrec.ranking.settings import GROUPS, RankerSettings
from tfseqrec.servable.index import ExactIndex
from tfseqrec.servable.scorer import SecondStage
from tfseqrec.tensors import MASKED, Table
from tfseqrec.workflow.stage import Stage


def features_by_case(events):
    """The ranker's training inputs, with attributes taken from the log's own columns."""
    split = split_log(tfseqrec.load(events), SplitSettings(validation_share=0.3))
    log = split.through(Part.TRAINING)
    stage, settings = Stage(log, random_tower(log)), RankerSettings()
    second = SecondStage(settings, stage.featurizer(settings, stage.catalogue), None)
    scorer = stage.scorer(ExactIndex(stage.retriever.vectors), second)
    cases = Cases.among(split.log, split.part == Part.VALIDATION, "view")
    examples = ranker_examples(scorer, cases, log.item_ids)
    order = np.argsort(split.log.clock[cases.at])
    seconds = split.log.clock[cases.at][order] // 10**9
    return seconds, [values[order] for values in examples.inputs], examples.feature_groups


def random_events(seed):
    rng = np.random.default_rng(seed)
    columns = {
        "user_id": rng.integers(1, 30, 2000),
        "item_id": rng.integers(0, 150, 2000),
        "event_type": rng.choice(["view", "purchase"], 2000, p=[0.8, 0.2]),
        "brand": rng.choice(list("uvwxyz"), 2000),
        "price": rng.uniform(1, 50, 2000),
    }
    return pd.DataFrame(columns).assign(timestamp=1_700_000_000 + np.arange(2000))


def test_changing_later_events_changes_no_earlier_feature():
    events, moment = random_events(0), 1550
    changed = pd.concat([events[:moment], random_events(1)[moment:]])
    # The event being predicted counts as later, too.
    changed.loc[moment, ["user_id", "event_type"]] = events.loc[moment, "user_id"], "view"
    events.loc[moment, "event_type"] = "view"
    (seconds, before, groups), (_, after, _) = map(features_by_case, (events, changed))
    earlier = np.sum(seconds <= 1_700_000_000 + moment)
    assert earlier > 200
    assert len(set().union(*groups)) == len(GROUPS) - 1  # Content is no column.
    later = slice(earlier, earlier + 50)
    for one, other in zip(before, after, strict=True):
        np.testing.assert_allclose(one[:earlier], other[:earlier], atol=1e-3, rtol=2e-3)
        # `is_new` is false throughout, since there is no items file.
        assert one.dtype == bool or not np.array_equal(one[later], other[later])


def features(group, log, views, candidates, orders=""):
    stage = Stage(dataclasses.replace(log, order_events=("purchase",)), random_tower(log))
    featurizer = stage.featurizer(RankerSettings(ranker_inputs=group), stage.catalogue)
    rows = [
        tf.constant([[log.item_ids.tolist().index(item) for item in items]], tf.int32)
        for items in (views, orders, candidates)
    ]
    return featurizer(Lists(*rows, tf.zeros([1, len(candidates)])))[0].features[0].numpy()


def test_visits_count_views_and_orders_and_their_recency():
    found = features(("visits", "orders"), log_of(["abcd"]), "abcb", "bd", orders="d")
    assert np.expm1(found[:, [0, 4]]) == pytest.approx(np.array([[2, 0], [0, 1]]))
    assert found[:, [1, 5]] == pytest.approx(np.array([[2**-0.5, 0], [0, 1]]))


def test_covisits_are_read_for_the_right_pair():
    found = np.expm1(features("covisits", log_of(["ab", "ab", "ca", "dc"]), "ad", "dcb"))
    next_after_before_links = [[0, 0, 0, 0], [0, 0, 1, 2], [2, 2, 0, 1]]
    assert found[:, [0, 1, 2, -1]] == pytest.approx(np.array(next_after_before_links), abs=1e-5)


def test_habits_tell_the_path_that_a_visitor_took():
    # Newest first. The visitor went a, b, c, c, a.
    found = features("habits", log_of(["abcd"]), "accba", "abcd")
    assert found[:, :4].tolist() == [[1, 0, 0, 0], [0, 0, 0, 1], [0, 1, 1, 0], [0, 0, 0, 0]]
    after_before_twice = [[0, 0, 0], [1, 0, 0], [0, 1, 1], [0, 0, 0]]
    assert np.expm1(found[:, 4:7]) == pytest.approx(np.array(after_before_twice))
    assert found[0, 7:13] == pytest.approx([0, 1, 0, np.log(3), 1 / 5, 3 / 5])


def test_habits_of_items_are_shares_drawn_towards_the_usual_ones():
    found = features("habits", log_of(["aba", "ac"]), "c", "a")[0]
    of_a, of_c = found[13:18], found[18:]
    usual_length = (3 * np.log(3) + 2 * np.log(2)) / 5
    length = (2 * np.log(3) + np.log(2) + 3 * usual_length) / 6
    assert of_a == pytest.approx(
        [(1 + 3 / 4) / 5, (2 + 6 / 5) / 6, (1 + 6 / 5) / 6, length, 0.2**0.5]
    )
    assert of_c[[1, 2, 4]] == pytest.approx([6 / 5 / 4, (1 + 6 / 5) / 4, 0])


def unit(vector):
    return vector / np.linalg.norm(vector)


def test_the_list_is_summed_up_with_and_without_recent_items():
    log = log_of(["abc"])
    vectors = random_tower(log).item_vectors().numpy()
    found = features("list", log, "a", "abc")
    assert found[:, 0] == pytest.approx(vectors @ unit(vectors.sum(0)), abs=1e-5)
    assert found[:, 1] == pytest.approx(vectors @ unit(vectors[1:].sum(0)), abs=1e-5)
    assert found[0, 3:] == pytest.approx([np.log(3), 1 / 3])


def test_an_item_is_surrounded_by_the_vectors_of_its_neighbours():
    log = log_of(["ab", "cd", "e"])
    _, b, c, d, e = random_tower(log).item_vectors().numpy()
    found = features("surroundings", log, "a", "ce")
    assert found[:, [0, 3, 5]] == pytest.approx(
        np.array([[d @ b, c @ b, c @ d], [0, e @ b, 0]]), abs=2e-3
    )


@pytest.mark.parametrize("views", [[1, 0, 1], [4, 1, 2]])
def test_padding_changes_no_feature(views):
    log = log_of(["abcab", "dcea", "ebd"])
    stage = Stage(log, random_tower(log))
    featurizer = stage.featurizer(RankerSettings(), stage.catalogue)

    def found(fill):
        rows = [views, [], [2, 1, 4]]
        items = [tf.constant([row + [-1] * fill], tf.int32) for row in rows]
        scores = tf.constant([[2.0, 1.0, 0.5] + [MASKED] * fill])
        return featurizer(Lists(*items, scores))[0].features[0, :3].numpy()

    assert found(40) == pytest.approx(found(0), abs=1e-5)


def test_matches_give_the_share_of_views_with_the_same_brand():
    items = pd.DataFrame({"item_id": list("abcd"), "brand": ["x", "x", "y", None]})
    found = features("matches", log_of(["abcde"], items), "cadb", "abcde")
    assert found[:, -1] ** 2 == pytest.approx([0.5, 0.5, 0.25, 0, 0])


def test_mean_content_ignores_padding():
    content = Table(np.float16([[1, 2], [3, 6]]))
    means = mean_content(content, tf.constant([[1, 0, -1]]), tf.constant([[-1, -1]]))
    assert means[0].numpy().tolist() == [[3, 6], [2, 4], [0, 0]]


def test_a_later_file_gives_the_same_inputs_in_any_column_order_and_letter_case():
    items = pd.DataFrame({"item_id": list("abcd"), "brand": list("xxyy"), "kind": list("pqpr")})
    later = items.assign(brand=items["brand"].str.upper())[["kind", "item_id", "brand"]]
    stages = [Stage(log := log_of(["abcd"], own), random_tower(log)) for own in (items, later)]
    lists = Lists(*map(tf.constant, ([[0]], [[-1]], [[1, 2, 3]], [[0.0] * 3])))
    old, new = (stage.featurizer(RankerSettings(), stages[0].catalogue) for stage in stages)
    np.testing.assert_equal(new.content.whole().numpy(), old.content.whole().numpy())
    np.testing.assert_equal(new(lists)[0].features.numpy(), old(lists)[0].features.numpy())
