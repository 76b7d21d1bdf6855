"""Measures of how sparse responses are, with the derivatives that the solver needs.

Responses y have shape ``(n_components, n_patches)`` and about unit variance.
"""

import numpy as np

from convcode.core.types import Array
from convcode.mrf import LogCosh

GAUSSIAN_LOG_COSH = 0.3745672075
"""The mean of log cosh y for standard normal y."""

POOL_EPSILON = 0.1
"""Rounds off the root of a pool's energy at zero."""


class Contrast:
    """A sum of terms to be minimised."""

    def first(self, y: Array) -> tuple[Array, Array]:
        """Return each term, summed over patches, and the derivative ψ in y."""
        raise NotImplementedError

    def second(self, y: Array) -> Array:
        """Return ∂ψ_i/∂y_i."""
        raise NotImplementedError

    def signs(self, terms: Array) -> Array:
        """Return −1 for each component whose mean term is to be maximised instead, else 1."""
        return np.ones(1)


class NonGaussianity(Contrast):
    """FastICA's contrast: E log cosh y, as far from a Gaussian's as it goes, on either side."""

    def first(self, y: Array) -> tuple[Array, Array]:
        values, slope = LogCosh.shape(y)
        return values.sum(1).astype(np.float64) - GAUSSIAN_LOG_COSH * y.shape[1], slope

    def second(self, y: Array) -> Array:
        bend: Array = 1 - np.square(np.tanh(y))
        return bend

    def signs(self, terms: Array) -> Array:
        return np.where(terms > 0, -1.0, 1.0)


class SourceEnergy(NonGaussianity):
    """Infomax's contrast: log cosh y, or y²/2 − log cosh y for the sources that are `flat`."""

    signs = Contrast.signs

    def __init__(self, flat: Array) -> None:
        self._flat = flat

    def first(self, y: Array) -> tuple[Array, Array]:
        terms, slope = super().first(y)
        flat = y[self._flat]
        terms[self._flat] = np.square(flat).sum(1, dtype=np.float64) / 2 - terms[self._flat]
        slope[self._flat] = flat - slope[self._flat]
        return terms, slope

    def second(self, y: Array) -> Array:
        bend = super().second(y)
        bend[self._flat] = 1 - bend[self._flat]
        return bend


class PooledEnergy(Contrast):
    """The contrast of ISA and topographic ICA: sqrt(ε + pooling @ y²), one term a pool."""

    def __init__(self, pooling: Array) -> None:
        self._pooling = pooling.astype(np.float32)

    def first(self, y: Array) -> tuple[Array, Array]:
        roots = self._roots(np.square(y))
        return roots.sum(1), y * (self._pooling.T @ (1 / roots))

    def second(self, y: Array) -> Array:
        energy = np.square(y)
        inverse = 1 / self._roots(energy)
        cubes = np.square(self._pooling.T) @ (inverse * inverse * inverse)
        bend: Array = self._pooling.T @ inverse - energy * cubes
        return bend

    def _roots(self, energy: Array) -> Array:
        roots: Array = np.sqrt(self._pooling @ energy + POOL_EPSILON)
        return roots
