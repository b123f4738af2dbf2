import pytest
import tensorflow as tf
from grpc import StatusCode

from tfseqrec.server.status import as_status


def test_a_models_refusal_reaches_the_caller_in_its_own_words():
    @tf.function(autograph=False)
    def refuse(holds, message):
        tf.raw_ops.Assert(condition=holds, data=[message])

    with pytest.raises(tf.errors.OpError) as caught:
        refuse(tf.constant(False), tf.constant("No [cost] here."))
    status = as_status(caught.value)
    assert (status.code, str(status)) == (StatusCode.INVALID_ARGUMENT, "No [cost] here.")
