"""The TFRS retrieval task that the tower is trained through."""

import tensorflow as tf

from tfseqrec.keras2 import tfrs
from tfseqrec.retrieval.losses import Loss, Negatives, sampled_softmax
from tfseqrec.tensors import MASKED


class SampledRetrieval(tfrs.tasks.Retrieval):
    """Retrieval against negatives that the batch shares.

    The stock task builds dense queries x candidates labels and sums its loss. This one needs no
    labels and takes the mean, so the loss does not move with the batch size.
    """

    def __init__(self, loss: Loss = sampled_softmax, name: str | None = None) -> None:
        super().__init__(loss=loss, name=name)

    def call(
        self,
        query_embeddings: tf.Tensor,
        candidate_embeddings: tf.Tensor,
        negatives: Negatives,
        sample_weight: tf.Tensor | None = None,
        repeat_scores: tf.Tensor | None = None,
        repeat_is_target: tf.Tensor | None = None,
    ) -> tf.Tensor:
        """The mean loss.

        Args:
            query_embeddings: `[steps, dimensions]`.
            candidate_embeddings: `[steps, dimensions]` each step's target.
            negatives: With each step's own target among the banned.
            sample_weight: `[steps]`.
            repeat_scores: `[steps, recent]` for items of the history, which are scored apart.
            repeat_is_target: `[steps, recent]` bool, true at most once a step.
        """
        target = tf.reduce_sum(query_embeddings * candidate_embeddings, -1)
        rivals = query_embeddings[:, :0]
        if repeat_scores is not None:
            as_repeat = tf.reduce_sum(tf.where(repeat_is_target, repeat_scores, 0.0), 1)
            target = tf.where(tf.reduce_any(repeat_is_target, 1), as_repeat, target)
            rivals = tf.where(repeat_is_target, MASKED, repeat_scores)
        losses = self._loss(query_embeddings, target, negatives, rivals)
        weight = tf.ones_like(target) if sample_weight is None else sample_weight
        return tf.math.divide_no_nan(tf.reduce_sum(losses * weight), tf.reduce_sum(weight))
