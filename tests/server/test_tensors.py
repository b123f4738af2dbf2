import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.framework.tensor_pb2 import TensorProto

from tfseqrec.server.tensors import fill_proto, to_array

KINDS = "bool int8 uint8 int16 int32 uint32 int64 uint64 float16 float32 float64 complex64"
ARRAYS = [np.arange(6).reshape(2, 3).T.astype(kind) for kind in KINDS.split()] + [
    np.array([[b"", b"\xff\x00"], ["é".encode(), b"007"]], object),
    np.array(b"one", object),
    np.array(2**62 + 1),
    np.zeros((2, 0), object),
]


def proto(dtype, *shape, **values):
    dims = [{"size": size} for size in shape]
    return TensorProto(dtype=dtype, tensor_shape={"dim": dims}, **values)


@pytest.mark.parametrize("array", ARRAYS, ids=lambda a: f"{a.dtype}{a.shape}")
def test_both_directions_agree_with_tensorflow(array):
    written = TensorProto()
    fill_proto(written, array)
    np.testing.assert_array_equal(tf.make_ndarray(written), array, strict=True)
    packed = TensorProto.FromString(tf.io.serialize_tensor(array).numpy())
    for source in (written, packed, tf.make_tensor_proto(array)):
        np.testing.assert_array_equal(to_array(source), array, strict=True)


def test_missing_values_repeat_the_last():
    assert to_array(proto("DT_INT32", 4, int_val=[1, 2])).tolist() == [1, 2, 2, 2]


@pytest.mark.parametrize(
    "bad",
    [
        proto("DT_FLOAT", 2, tensor_content=b"abcd"),
        proto("DT_STRING", 2, tensor_content=b"\x09"),
        proto("DT_FLOAT", -1, float_val=[1]),
        proto("DT_FLOAT", 10**6, 10**6, float_val=[1]),
        proto("DT_STRING", 10**6, string_val=[b"x" * 1000]),
    ],
)
def test_values_that_do_not_fit_the_shape_are_refused(bad):
    with pytest.raises(ValueError):
        to_array(bad)
