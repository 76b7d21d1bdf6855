"""Sampling and normalising densities whose pools overlap, exp(−w Σ sqrt(ε + V y²)).

Each factor is a mixture of Gaussians, exp(−w sqrt(a)) = ∫ exp(−a τ/2) p(τ) dτ, and given y each
precision τ is inverse Gaussian. Drawing τ and y in turn is therefore an exact Gibbs sampler, with
nothing to tune. Annealed importance sampling from a Gaussian, with the same steps, gives log Z.
"""

import numpy as np
from scipy.special import logsumexp

from convcode.core.types import Array
from convcode.patches.pooled import PooledModel

_SWEEPS = 30
_N_CHAINS = 128
_N_TEMPERATURES = 300


class OverlappingModel(PooledModel):
    """A patch model whose normaliser is estimated when it is fitted, to about 0.05 nats."""

    def _set_pools(
        self, pooling: Array, weight: float, epsilon: float, rng: np.random.Generator
    ) -> None:
        self._set_density(pooling, 2.0, weight, epsilon, 0.5, 0.0)
        self.log_partition_ = self._estimate_log_partition(rng)

    def _sample_responses(self, n_samples: int, rng: np.random.Generator) -> Array:
        responses = rng.standard_normal((n_samples, self.pooling_.shape[1]))
        for _ in range(_SWEEPS):
            responses = self._sweep(self._roots(responses), self.weights_, 0.0, rng)
        return responses

    def _estimate_log_partition(self, rng: np.random.Generator) -> float:
        precision = 1 / self._sample_responses(_N_CHAINS, rng).var(0)
        responses = rng.standard_normal((_N_CHAINS, len(precision))) / np.sqrt(precision)
        log_weights = np.zeros(_N_CHAINS)
        for share in np.linspace(0, 1, _N_TEMPERATURES + 1)[1:]:
            roots = self._roots(responses)
            gap = np.square(responses) @ precision / 2 - roots @ self.weights_
            log_weights += gap / _N_TEMPERATURES
            responses = self._sweep(roots, share * self.weights_, (1 - share) * precision, rng)
        gaussian = np.log(2 * np.pi / precision).sum() / 2
        return float(gaussian + logsumexp(log_weights) - np.log(_N_CHAINS))

    def _roots(self, responses: Array) -> Array:
        roots: Array = np.sqrt(self.epsilons_ + np.square(responses) @ self.pooling_.T)
        return roots

    def _sweep(
        self, roots: Array, weights: Array, precision: Array | float, rng: np.random.Generator
    ) -> Array:
        """Take one Gibbs step, under the pools with these weights times a Gaussian."""
        total = rng.wald(weights / roots, np.square(weights)) @ self.pooling_ + precision
        responses: Array = rng.standard_normal(total.shape) / np.sqrt(total)
        return responses
