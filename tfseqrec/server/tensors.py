"""NumPy arrays to and from TensorProto, for the server and the client.

Strings are object arrays of bytes. TensorFlow's own converters cost several times as much on
small tensors, and its writer prefers `tensor_content` where TF Serving fills the typed fields.
"""

import math
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.framework.tensor_pb2 import TensorProto

Tensors = dict[str, np.ndarray]

_FIELDS = {
    tf.string: "string_val",
    tf.float32: "float_val",
    tf.float64: "double_val",
    tf.bool: "bool_val",
    tf.int64: "int64_val",
    tf.uint32: "uint32_val",
    tf.uint64: "uint64_val",
    **dict.fromkeys((tf.int32, tf.int16, tf.int8, tf.uint16, tf.uint8), "int_val"),
}
_READERS = {t.as_datatype_enum: (np.dtype(t.as_numpy_dtype), name) for t, name in _FIELDS.items()}
_WRITERS = {dtype: (number, name) for number, (dtype, name) in _READERS.items()}

# A proto may give one value and a vast shape, which TensorFlow fills by repetition.
_MAX_FILLED_BYTES = 64 << 20
_BYTES_PER_FILLED_VALUE = 8


def to_array(proto: TensorProto) -> np.ndarray:
    """Raises ValueError when the values do not fit the shape and the type."""
    shape = [dim.size for dim in proto.tensor_shape.dim]
    if min(shape, default=0) < 0:
        raise ValueError(f"its shape {shape} has an unknown size")
    count = math.prod(shape)
    if proto.dtype in _READERS:
        dtype, field = _READERS[proto.dtype]
        values = getattr(proto, field)
        if len(values) == count:
            return np.fromiter(values[:], dtype, count).reshape(shape)
        content = proto.tensor_content
        if content and not dtype.hasobject:
            return np.frombuffer(content, dtype).reshape(shape)
    return _parsed_by_tensorflow(proto, count)


def fill_proto(proto: TensorProto, array: np.ndarray) -> None:
    """Writes into an empty proto, such as a new map entry, which saves copying a finished one."""
    if array.dtype not in _WRITERS:
        proto.CopyFrom(tf.make_tensor_proto(array))
        return
    proto.dtype, field = _WRITERS[array.dtype]
    proto.tensor_shape.SetInParent()
    dims = proto.tensor_shape.dim
    for size in array.shape:
        dims.add(size=size)
    getattr(proto, field).extend(array.ravel().tolist())


def fill_protos(protos: Any, arrays: Tensors) -> None:
    """Fills a map of TensorProto, such as a request's inputs."""
    for name, array in arrays.items():
        fill_proto(protos[name], array)


def _parsed_by_tensorflow(proto: TensorProto, count: int) -> np.ndarray:
    repeated_text = len(proto.string_val[-1]) if proto.string_val else 0
    filled_bytes = count * (_BYTES_PER_FILLED_VALUE + repeated_text)
    if not proto.tensor_content and filled_bytes > _MAX_FILLED_BYTES:
        raise ValueError(f"its shape asks for {count} values that it does not give")
    dtype = tf.as_dtype(proto.dtype)
    try:
        parsed = tf.io.parse_tensor(proto.SerializeToString(), dtype)
    except tf.errors.OpError as error:
        raise ValueError("its values do not fit its shape") from error
    return np.asarray(parsed.numpy(), dtype.as_numpy_dtype)
