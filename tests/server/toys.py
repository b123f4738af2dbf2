"""Small SavedModels for the server's tests."""

import functools
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from tfseqrec.server.servable import WARMUP_FILE


class Toy(tf.Module):
    def __init__(self, offset):
        self.offset = tf.Variable(float(offset))
        self.calls = tf.Variable(0)
        self.table = tf.lookup.StaticHashTable(
            tf.lookup.KeyValueTensorInitializer(["a", "b"], [0, 1]), -1
        )

    @tf.function(input_signature=[tf.TensorSpec([None], tf.float32)])
    def serving_default(self, x):
        return {"y": x + self.offset}

    @tf.function(input_signature=[tf.TensorSpec([None, None], tf.string)])
    def words(self, words):
        ids = self.table.lookup(words) + tf.cast(self.offset, tf.int32)
        return {"ids": ids, "text": words, "raw_bytes": words}

    @tf.function(input_signature=[tf.TensorSpec([None], tf.int64), tf.TensorSpec([None], tf.int64)])
    def scale(self, x, by=tf.constant([2], tf.int64)):  # noqa: B008  (saved as the default)
        with tf.control_dependencies([tf.debugging.Assert(tf.reduce_all(by > 0), ["by is <= 0"])]):
            return {"product": x * by, "batch_size": tf.fill(tf.shape(x), tf.size(x))}

    @tf.function(input_signature=[tf.TensorSpec([None], tf.float32)])
    def count(self, x):
        return {"calls": self.calls.assign_add(1)}

    @tf.function(input_signature=[tf.TensorSpec([None], tf.float16)])
    def half(self, x):
        return {"y": x * 2}

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)])
    def hold(self, path):
        """Overfills a named pipe, and so runs until the test empties it."""
        tf.io.write_file(path[0], tf.strings.reduce_join(tf.fill([1 << 18], "overflow")))
        return {"offset": self.offset[None]}

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)] * 2)
    def recommend_packed(self, history, options):
        """Gives a one-item history back, scored with the batch's size."""
        return {
            "item_ids": history,
            "scores": tf.fill(tf.shape(history), tf.as_string(tf.size(history))),
            "source": options,
            "error": tf.zeros_like(history),
        }


@functools.cache
def _saved(offset):
    folder = tempfile.TemporaryDirectory()
    toy = Toy(offset)
    names = ("serving_default", "words", "scale", "count", "half", "hold", "recommend_packed")
    tf.saved_model.save(toy, folder.name, {name: getattr(toy, name) for name in names})
    return folder


def publish(base, version, offset=0, warmup=(), edit=lambda folder: None):
    """Adds a version, in one rename, whose default signature adds `offset`."""
    staging = Path(shutil.copytree(_saved(offset).name, base / "staging"))
    if warmup:
        (staging / WARMUP_FILE).parent.mkdir()
        with tf.io.TFRecordWriter(str(staging / WARMUP_FILE)) as writer:
            for request in warmup:
                writer.write(PredictionLog(predict_log={"request": request}).SerializeToString())
    edit(staging)
    staging.rename(base / str(version))
    return base


def publish_scann(base, version):
    """Adds a version that finds the nearest of 8 unit vectors."""
    ops = pytest.importorskip("scann").scann_ops
    model = tf.Module()
    builder = ops.builder(np.eye(8, dtype=np.float32), 1, "dot_product").score_brute_force()
    model.index = builder.build().serialize_to_module()

    @tf.function(input_signature=[tf.TensorSpec([None, 8])])
    def search(queries):
        return {"rows": ops.searcher_from_module(model.index).search_batched(queries)[0]}

    tf.saved_model.save(model, str(base / str(version)), search)
    return base
