"""From a shop's event log to a served next-item recommender."""

import os

# TFRS needs Keras 2, and TensorFlow reads this when `tf.keras` is first touched.
os.environ.setdefault("TF_USE_LEGACY_KERAS", "1")
