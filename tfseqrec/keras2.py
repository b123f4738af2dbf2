"""TensorFlow Recommenders, with a clear error where Keras 3 got there first."""

try:
    import tensorflow_recommenders as tfrs
except ImportError as error:
    raise ImportError(
        "tfseqrec needs TensorFlow Recommenders on Keras 2. Import tfseqrec before TensorFlow, "
        "or set TF_USE_LEGACY_KERAS=1 in the environment."
    ) from error

__all__ = ["tfrs"]
