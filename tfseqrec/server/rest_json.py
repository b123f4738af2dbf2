"""TF Serving's two JSON forms of a predict call: rows (`instances`) and columns (`inputs`)."""

import base64
import json
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import tensorflow as tf
from grpc import StatusCode
from tensorflow.core.protobuf.meta_graph_pb2 import SignatureDef

from tfseqrec.server.servable import DEFAULT_SIGNATURE
from tfseqrec.server.status import StatusError, invalid
from tfseqrec.server.tensors import Tensors

# By NumPy's dtype.kind. Nothing is cast, except that a whole number will do for a float.
_JSON_TYPES: dict[str, set[type]] = {
    "O": {str, dict},
    "f": {float, int},
    "i": {int},
    "u": {int},
    "b": {bool},
}


@dataclass(frozen=True)
class JsonRequest:
    signature_name: str
    by_rows: bool
    content: Any

    @classmethod
    def parse(cls, body: bytes) -> Self:
        try:
            document = json.loads(body)
        except (ValueError, RecursionError) as error:
            raise invalid(f"The body is not JSON: {error}") from error
        if not isinstance(document, dict) or ("instances" in document) == ("inputs" in document):
            raise invalid('The body must be an object with either "instances" or "inputs".')
        name = document.get("signature_name", "")
        if not isinstance(name, str):
            raise invalid('"signature_name" must be a string.')
        by_rows = "instances" in document
        return cls(
            name or DEFAULT_SIGNATURE, by_rows, document["instances" if by_rows else "inputs"]
        )

    def inputs(self, signature: SignatureDef) -> Tensors:
        names = sorted(signature.inputs)
        if not names:
            raise invalid("A signature with no inputs cannot be called over REST.")
        columns = _rows_to_columns(self.content, names) if self.by_rows else self.content
        columns = _named(columns, names)
        for name in names:
            if name not in columns:
                raise invalid(f"Input {name!r} is missing; REST needs all of {names}.")
        return {n: _to_array(n, columns[n], tf.as_dtype(signature.inputs[n].dtype)) for n in names}

    def reply(self, outputs: Tensors) -> dict[str, Any]:
        columns = {name: _to_json(name, array) for name, array in outputs.items()}
        if self.by_rows:
            sizes = {array.shape[:1] for array in outputs.values()}
            if len(sizes) != 1 or () in sizes:
                raise invalid('The outputs do not have one value for each row; send "inputs".')
        answer: Any = columns
        if len(columns) == 1:
            [answer] = columns.values()
        elif self.by_rows:
            rows = zip(*columns.values(), strict=True)
            answer = [dict(zip(columns, row, strict=True)) for row in rows]
        return {"predictions" if self.by_rows else "outputs": answer}


def _named(value: Any, names: list[str]) -> dict[str, Any]:
    """A signature with one input takes its value bare."""
    if isinstance(value, dict) and value.keys() != {"b64"}:
        return value
    if len(names) > 1:
        raise invalid(f"The signature has several inputs, so name them: {names}.")
    return {names[0]: value}


def _rows_to_columns(instances: Any, names: list[str]) -> dict[str, list[Any]]:
    if not isinstance(instances, list) or not instances:
        raise invalid('"instances" must be a list of at least one row.')
    rows = [_named(row, names) for row in instances]
    for position, row in enumerate(rows):
        if sorted(row) != names:
            raise invalid(f"Instance {position} has {sorted(row)}; the signature takes {names}.")
    return {name: [row[name] for row in rows] for name in names}


def _to_array(name: str, nested: Any, dtype: tf.DType) -> np.ndarray:
    if not _has_json_form(np.dtype(dtype.as_numpy_dtype)):
        raise StatusError(StatusCode.UNIMPLEMENTED, f"REST cannot send {dtype.name}: {name!r}.")
    shape, values = [], [nested]
    while values and isinstance(values[0], list):
        shape.append(len(values[0]))
        if any(not isinstance(part, list) or len(part) != shape[-1] for part in values):
            raise invalid(f"The lists in input {name!r} differ in length; pad them to match.")
        values = [value for part in values for value in part]
    allowed = _JSON_TYPES[np.dtype(dtype.as_numpy_dtype).kind]
    for value in values:
        if type(value) not in allowed:
            raise invalid(f"Input {name!r} takes {dtype.name} values, not {json.dumps(value)}.")
    try:
        if dtype == tf.string:
            values = [_to_bytes(value) for value in values]
        with np.errstate(over="raise"):
            return np.array(values, dtype.as_numpy_dtype).reshape(shape)
    except (ValueError, ArithmeticError) as error:
        raise invalid(f"Input {name!r} cannot be read as {dtype.name}: {error}.") from error


def _to_bytes(value: str | dict[str, Any]) -> bytes:
    if isinstance(value, str):
        return value.encode()
    if value.keys() != {"b64"} or not isinstance(value["b64"], str):
        raise ValueError('an object must have the form {"b64": "..."}')
    return base64.b64decode(value["b64"], validate=True)


def _to_json(name: str, array: np.ndarray) -> Any:
    if not _has_json_form(array.dtype):
        raise invalid(f"REST cannot return {array.dtype}: {name!r}; use gRPC.")
    if array.dtype == np.float32:  # By way of its shortest text, or 0.1 would gain a tail.
        return array.astype(str).astype(float).tolist()
    if not array.dtype.hasobject:
        return array.tolist()
    values: list[Any]
    if name.endswith("_bytes"):
        values = [{"b64": base64.b64encode(value).decode()} for value in array.flat]
    else:
        values = [value.decode(errors="replace") for value in array.flat]
    return np.array(values, object).reshape(array.shape).tolist()


def _has_json_form(dtype: np.dtype) -> bool:
    return dtype.kind in _JSON_TYPES and dtype != np.float16
