"""Matrix factorisation. A history may be a new sequence, so its vector comes from its items."""

import functools

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from implicit.cpu.bpr import BayesianPersonalizedRanking
from threadpoolctl import threadpool_limits

from tfseqrec.baselines.base import MEMORIES, Baseline, Options, interactions
from tfseqrec.data.log import EventLog

_FACTORS = 64


class _Factorisation(Baseline):
    """`factors` gives `[items, factors]`, and trains once for each value of its arguments."""

    def __init__(self, log: EventLog, seed: int) -> None:
        super().__init__(log, seed)
        self._interactions, self._seed = interactions(log), seed
        self.factors = functools.cache(self._trained)

    def _trained(self, *settings: float) -> np.ndarray:
        raise NotImplementedError


class Bpr(_Factorisation):
    """Bayesian personalised ranking (Rendle et al. 2009). An item's last factor is its bias.

    A history's vector is the weighted mean of its items' vectors.
    """

    choices = (
        ("memory", MEMORIES),
        ("bias_weight", (1.0, 0.5, 0.0)),
        ("learning_rate", (0.1, 0.03)),
        ("l2", (0.01, 0.002)),
    )

    def scores(self, views: np.ndarray, options: Options) -> np.ndarray:
        factors = self.factors(options["learning_rate"], options["l2"])
        weights = self.faded(views, options["memory"])
        means = weights @ factors / np.maximum(weights.sum(1), 1)[:, None]
        means[:, -1] = options["bias_weight"]
        return means @ factors.T

    def _trained(self, *settings: float) -> np.ndarray:
        # Its threads would overwrite each other's updates, and results would not repeat.
        model = BayesianPersonalizedRanking(
            _FACTORS, *settings, iterations=60, num_threads=1, random_state=self._seed
        )
        model.fit(self._interactions, show_progress=False)
        return model.item_factors


class Als(_Factorisation):
    """Alternating least squares for implicit feedback (Hu, Koren and Volinsky 2008).

    A history's vector solves the same least-squares problem as those of the log, with less
    confidence in older views.
    """

    choices = (("memory", MEMORIES), ("confidence", (30.0, 5.0, 150.0)), ("l2", (30.0, 5.0)))

    def scores(self, views: np.ndarray, options: Options) -> np.ndarray:
        factors = self.factors(options["l2"], options["confidence"])
        confidence = options["confidence"] * self.faded(views, options["memory"])
        ends = confidence.indptr[1:-1]
        rows = zip(np.split(confidence.indices, ends), np.split(confidence.data, ends), strict=True)
        # Every item counts once, and a viewed one `weight` times instead.
        shared = factors.T @ factors + options["l2"] * np.eye(_FACTORS, dtype=np.float32)
        own = [(factors[items].T * (weight - 1)) @ factors[items] for items, weight in rows]
        vectors = np.linalg.solve(shared + own, (confidence @ factors)[:, :, None])
        return vectors[:, :, 0] @ factors.T

    def _trained(self, *settings: float) -> np.ndarray:
        # It runs threads of its own, and warns if BLAS does too.
        with threadpool_limits(1, "blas"):
            model = AlternatingLeastSquares(
                _FACTORS, *settings, iterations=10, random_state=self._seed
            )
            model.fit(self._interactions, show_progress=False)
        return model.item_factors
