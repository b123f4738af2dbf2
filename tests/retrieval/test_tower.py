import numpy as np
import pytest
import tensorflow as tf
import tf_keras as keras

from tests.building import all_scores, log_of, random_tower
from tfseqrec.data.packing import Steps
from tfseqrec.errors import SettingsError
from tfseqrec.retrieval.retriever import Retriever
from tfseqrec.retrieval.settings import TowerSettings
from tfseqrec.retrieval.stream import Noise

LOG = log_of(np.random.default_rng(0).integers(0, 30, (40, 9)))
VECTORS = np.random.default_rng(1).normal(size=(2, 20, 64)).astype(np.float32)
POSITION = tf.constant([*range(20)] * 2)


def on_stream(encoder, vectors):
    return encoder.on_stream(tf.reshape(vectors, [40, 64]), POSITION, Noise()).numpy()


@pytest.mark.parametrize("dilations", [(1,), (1, 2, 4), (3, 1, 32)])
def test_the_matmul_forms_agree_with_keras_conv1d(dilations):
    encoder = random_tower(LOG, dilations=dilations).network.encoder
    assert all(isinstance(layer, keras.layers.Conv1D) for layer in encoder.convolutions)
    expected = encoder(VECTORS).numpy()
    assert on_stream(encoder, VECTORS) == pytest.approx(expected.reshape(40, 64), abs=1e-4)
    newest_first = np.pad(VECTORS[:, ::-1], [(0, 0), (0, 60), (0, 0)], constant_values=3)
    present = np.float32(np.arange(80) < 20)[None, :, None]
    newest = encoder.newest(tf.constant(newest_first), tf.constant(present))
    assert newest.numpy() == pytest.approx(expected[:, -1], abs=1e-4)


def test_a_change_reaches_exactly_the_receptive_field_of_its_own_sequence():
    encoder = random_tower(LOG, dilations=(1, 2, 4)).network.encoder
    for step, reached in ((2, range(2, 17)), (17, range(17, 20))):
        changed = VECTORS.copy()
        changed[0, step] += 1
        moved = (on_stream(encoder, changed) != on_stream(encoder, VECTORS)).any(1)
        assert np.flatnonzero(moved).tolist() == list(reached)


def test_padding_and_neighbours_do_not_change_a_query():
    tower = random_tower(LOG)
    alone = tower(tf.constant([[3, 4]]))
    beside = tower(tf.constant([[3, 4] + [-1] * 48, [7] * 50]))
    for one, other in zip(alone, beside, strict=True):
        assert one[0].numpy() == pytest.approx(other[0].numpy(), abs=1e-5)


@pytest.mark.parametrize("seen", ["allow", "exclude"])
def test_the_training_loss_is_the_cross_entropy_of_the_served_scores(seen):
    tower = random_tower(LOG, seen=seen, batch_size=16)
    items = [4, 9, 4, 2, 2, 7, 9] if seen == "allow" else [4, 9, 5, 2, 1, 7, 8]
    batch = {"items": items[:-1], "targets": items[1:], "position": range(6)}
    loss = tower.compute_loss({name: tf.constant(list(v)) for name, v in batch.items()})

    views = np.int32([items[end::-1] + [-1] * (5 - end) for end in range(6)])
    scores = all_scores(Retriever(tower, np.ones(30)), views)
    expected = np.log(np.exp(np.float64(scores)).sum(1)) - scores[range(6), items[1:]]
    assert float(loss) == pytest.approx(expected.mean(), 1e-4)


def test_the_tower_works_with_compile_and_fit_and_a_stock_optimizer():
    tower = random_tower(LOG, loss="adaptive_hinge")
    batches = tower.dataset(Steps.of(LOG))
    tower.compile(keras.optimizers.Adam(0.003))
    before = tower.evaluate(batches, verbose=0)
    tower.fit(batches, epochs=5, verbose=0)
    assert tower.evaluate(batches, verbose=0) < 0.8 * before


def test_open_settings_follow_from_the_data():
    short = TowerSettings().filled_in(Steps.of(log_of(["abab"] * 9)))
    long = TowerSettings(dropout=0.1).filled_in(Steps.of(log_of([range(300)] * 3)))
    assert (short.seen, short.dilations) == ("allow", (1, 2))
    assert (long.seen, long.dilations, long.dropout) == ("exclude", (1, 3, 9, 27), 0.1)
    assert (short.mixing, long.mixing) == (False, True)


@pytest.mark.parametrize(
    ("sequences", "length", "items", "width"),
    [
        (6000, 100, 1000, 128),
        (600, 100, 100, 64),
        (30_000, 100, 1000, 64),
        (6000, 100, 20_000, 64),
        (120_000, 5, 1000, 64),
    ],
)
def test_only_long_dense_histories_of_middling_size_get_a_wide_tower(
    sequences, length, items, width
):
    walk = np.random.default_rng(0).integers(0, items, sequences * length + 1)
    steps = Steps(walk[:-1], walk[1:], np.full(sequences, length))
    decided = TowerSettings(seen="allow").filled_in(steps)
    narrow = TowerSettings(seen="allow", dimensions=64).filled_in(steps)
    assert decided.dimensions == width
    for name in ("dropout", "item_dropout", "negatives", "patience"):
        assert (getattr(decided, name) > getattr(narrow, name)) == (width == 128)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"dilations": ()}, "--dilations is empty"),
        ({"encoder": "pool", "head": "dot", "learning_rate": 0.1}, "only item vectors"),
    ],
)
def test_settings_that_could_have_no_effect_are_refused(settings, message):
    with pytest.raises(SettingsError, match=message):
        TowerSettings(**settings)
