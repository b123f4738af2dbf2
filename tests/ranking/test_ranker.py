import numpy as np
import pytest
import tf_keras as keras

from tfseqrec.errors import SettingsError
from tfseqrec.evaluation.comparison import compare_stages
from tfseqrec.keras2 import tfrs
from tfseqrec.ranking.features import RankerInputs
from tfseqrec.ranking.ranker import Ranker
from tfseqrec.ranking.settings import RankerSettings
from tfseqrec.ranking.training import Examples
from tfseqrec.tensors import Table

CONTENT = Table(np.float16(3 * np.eye(10)))
GROUPS = [{"visits"}, {"popularity"}]


def planted(lists=1500):
    """The target is the item last ordered, and the first feature gives it away too."""
    rng = np.random.default_rng(0)
    targets, items = (
        rng.integers(0, 10, lists),
        rng.permuted(np.tile(range(10), (lists, 1)), axis=1),
    )
    features = rng.normal(size=(lists, 10, 2)).astype(np.float32)
    features[:, :, 0] += 5 * (items == targets[:, None])
    prior, views = rng.normal(size=(lists, 10)), rng.integers(0, 10, (lists, 3))
    inputs = RankerInputs(
        features, np.float32(prior), *map(np.int32, (items, views, targets[:, None])), items < 0
    )
    return Examples(inputs, GROUPS, targets)


def ranker_for(examples, **settings):
    sample = examples.inputs.features.reshape(-1, 2)
    return Ranker(RankerSettings(**settings), sample, GROUPS, CONTENT)


def compared(ranker, examples):
    return compare_stages(
        ranker, examples, np.arange(1200, 1500), np.arange(300), np.full(300, 4.0)
    )


def fitted_comparison(**settings):
    examples = planted()
    ranker = ranker_for(examples, **settings)
    ranker.compile(keras.optimizers.Adam(0.01))
    ranker.fit(*examples.batch(np.arange(1200)), epochs=6, verbose=0)
    return ranker, compared(ranker, examples)


def test_an_untrained_ranker_gives_the_towers_scores():
    examples = planted(5)
    ranker = ranker_for(examples)
    assert isinstance(ranker.task, tfrs.tasks.Ranking)
    assert ranker(examples.inputs).numpy() == pytest.approx(examples.inputs.prior)


def test_it_learns_a_planted_feature_and_padding_changes_no_score():
    ranker, report = fitted_comparison(ranker_inputs=("tower", "visits", "popularity", "list"))
    assert report["retrieval"]["mrr@20"] == 0.25
    assert report["ranked"]["mrr@20"] > 0.95
    assert report["importance"]["visits"] > 0.5 > 0.02 > abs(report["importance"]["popularity"])
    inputs, _ = planted().batch(np.arange(4))
    short = inputs._replace(items=np.where(np.arange(10) < 3, inputs.items, -1))
    cut = RankerInputs(*(part[:, :3] for part in inputs[:3]), *inputs[3:5], inputs.is_new[:, :3])
    assert ranker(short)[:, :3].numpy() == pytest.approx(ranker(cut).numpy(), abs=1e-5)
    assert np.max(ranker(short)[:, 3:]) < -1e8


def test_the_content_only_form_learns_from_orders():
    examples = planted()
    examples = Examples(
        examples.inputs._replace(features=examples.inputs.features[:, :, :0]), [], examples.targets
    )
    settings = RankerSettings(ranker_inputs=("content", "orders"), ranker_loss="softmax")
    ranker = Ranker(settings, np.zeros((1, 0)), [], CONTENT)
    ranker.compile(keras.optimizers.Adam(0.01))
    ranker.fit(*examples.batch(np.arange(1200)), epochs=6, verbose=0)
    report = compared(ranker, examples)
    assert report["ranked"]["mrr@20"] > 0.95
    assert report["importance"]["orders"] > 0.5


def test_a_ranker_setting_without_a_ranker_is_a_contradiction():
    with pytest.raises(SettingsError, match="--ranker_loss contradicts --ranker=none"):
        RankerSettings(ranker="none", ranker_loss="dcg")


def test_items_without_events_keep_the_places_that_the_tower_gave_them():
    examples = planted()
    inputs, _ = examples.batch(np.arange(200))
    is_new = np.random.default_rng(0).random((200, 10)) < np.linspace(0, 1, 200)[:, None]
    inputs = inputs._replace(prior=np.float32(np.tile(np.arange(10), (200, 1))), is_new=is_new)
    order = np.argsort(-ranker_for(examples)(inputs).numpy(), 1)
    expected = np.tile(np.arange(10), (200, 1))
    for row, marks in zip(expected, is_new, strict=True):
        row[~marks] = row[~marks][::-1]
    np.testing.assert_array_equal(order, expected)
