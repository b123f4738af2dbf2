"""Failures as gRPC status codes, which both protocols and the version states report."""

import logging
import re

import tensorflow as tf
from grpc import StatusCode

from tfseqrec.errors import ServerError

_MAX_MESSAGE_LENGTH = 1024  # gRPC carries the text in a header, and headers are small.
_CODES_BY_NUMBER = {code.value[0]: code for code in StatusCode}
# A model's own words, inside TensorFlow's names of graph nodes.
_ASSERTION = re.compile(r"assertion failed: \[(.*)\]\n\t \[\[", re.DOTALL)

log = logging.getLogger("tfseqrec.server")


class StatusError(ServerError):
    """A failure with the code that TF Serving would give it."""

    def __init__(self, code: StatusCode, message: str) -> None:
        super().__init__(message[:_MAX_MESSAGE_LENGTH])
        self.code = code


def invalid(message: str) -> StatusError:
    return StatusError(StatusCode.INVALID_ARGUMENT, message)


def as_status(error: Exception) -> StatusError:
    if isinstance(error, StatusError):
        return error
    if isinstance(error, tf.errors.OpError):
        asserted = _ASSERTION.search(error.message)
        message = asserted[1] if asserted else error.message
        return StatusError(_CODES_BY_NUMBER[error.error_code], message)
    return StatusError(StatusCode.UNKNOWN, str(error) or type(error).__name__)
