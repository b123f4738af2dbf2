"""Passing a compiled training step from one tower to the next."""

import dataclasses
from typing import Any

from tfseqrec.retrieval.tower import Tower


class CompiledStep:
    """What XLA took seconds to compile for a trained `tower`, without that tower's tables.

    The step is bound to the tower's network, so passing it on spoils the tower.
    """

    def __init__(self, tower: Tower) -> None:
        self._shape, self._network, self._replicas = _shape(tower), tower.network, tower.replicas

    def pass_to(self, tower: Tower) -> None:
        """Changes nothing that the uncompiled `tower` would compute."""
        if _shape(tower) == self._shape:
            for kept, own in zip(self._network.weights, tower.network.weights, strict=True):
                kept.assign(own)
            tower.network, tower.replicas = self._network, self._replicas


def _shape(tower: Tower) -> Any:
    return dataclasses.replace(tower.settings, epochs=None), tower.objective.sampler.count
