"""The thesis's CNN as plain Keras would have it, on padded batches, for `padded_keras.py`."""

import numpy as np
import tensorflow as tf
import tf_keras as keras

from tfseqrec.parallel import CORES

PADDINGS = ("to max_length", "to each batch's longest", "in batches of like length")


def plain_network(items, settings):
    """Reads (items, targets), each `[batch, steps]` and filled up with 0, and has its own loss."""
    read, targets = keras.Input([None], dtype="int32"), keras.Input([None], dtype="int32")
    table = keras.layers.Embedding(items + 1, settings.dimensions)
    states = table(read)
    for rate in settings.dilations:
        states += keras.layers.Conv1D(
            settings.dimensions,
            settings.kernel_width,
            padding="causal",
            dilation_rate=rate,
            activation=settings.activation,
            kernel_regularizer=keras.regularizers.L2(settings.l2 / 2),
        )(states)

    class AdaptiveHinge(keras.layers.Layer):
        def call(self, states, read, targets):
            # One draw for the whole batch is the cheapest way to give each event its negatives.
            negatives = tf.random.uniform([settings.negatives_per_event], 1, items + 1, tf.int32)
            own = tf.concat([read[:, :1], targets], 1)[:, :, None]
            penalty = 1e9 * tf.cast(tf.reduce_any(own == negatives, 1, True), tf.float32)
            scores = tf.einsum("bsd,nd->bsn", states, table(negatives)) - penalty
            lead = tf.reduce_sum(states * table(targets), -1) - tf.reduce_max(scores, -1)
            self.add_loss(tf.reduce_mean(tf.nn.relu(1 - lead)[targets > 0]))
            return states

    network = keras.Model([read, targets], AdaptiveHinge()(states, read, targets))
    network.compile(keras.optimizers.legacy.Adam(settings.learning_rate))
    return network


def padded_batches(steps, settings, padding):
    """One epoch, with as many events in a batch as ours have on average."""
    rng = np.random.default_rng(0)
    starts = np.flatnonzero(steps.position % settings.max_length == 0)
    pieces = np.split(np.stack([steps.items, steps.targets], 1) + 1, starts[1:])
    pieces = [pieces[index] for index in rng.permutation(len(pieces))]
    if padding == "in batches of like length":
        pieces.sort(key=len)
    batch_of = np.cumsum([len(piece) for piece in pieces]) // settings.batch_size
    width = settings.max_length if padding == "to max_length" else None
    for batch in rng.permutation(steps.batch_count(settings.batch_size)):
        own = [pieces[index] for index in np.flatnonzero(batch_of == batch)]
        padded = keras.utils.pad_sequences(own, width, padding="post")
        yield ((padded[..., 0], padded[..., 1]),)


def fit_plain(items, settings, steps, padding, callback):
    # TensorFlow's own default, which importing tfseqrec has changed.
    tf.config.threading.set_intra_op_parallelism_threads(CORES)
    batches = list(padded_batches(steps, settings, padding))
    spec = ((tf.TensorSpec([None, None], tf.int32),) * 2,)
    dataset = tf.data.Dataset.from_generator(lambda: batches, output_signature=spec).prefetch(2)
    plain_network(items, settings).fit(
        dataset, epochs=settings.epochs, verbose=0, callbacks=[callback]
    )
