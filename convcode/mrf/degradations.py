"""What can have happened to an image: the data terms of `convcode.mrf.inverse`.

Each works on float32 tiles of shape ``(height, width, channels)``.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from scipy import sparse
from scipy.fft import dct, dctn, idct, idctn
from scipy.sparse.linalg import LinearOperator, cg

from convcode.conv.direct import reflect_adjoint
from convcode.conv.fft import FFTConvolver
from convcode.core.types import Array

_CG_ITERATIONS = 30
_CG_TOLERANCE = 0.02


class Degradation(Protocol):
    """A linear operator A, and the observation y = A x + noise."""

    def guess(self) -> Array:
        """Return a rough x to start from."""

    def reconcile(self, prior: Array, trust: float) -> Array:
        """Return the x that minimises |A x − y|² + trust · |x − prior|²."""


class Holes:
    """Some pixels are unknown."""

    def __init__(self, observed: Array, missing: Array) -> None:
        self.observed, self.missing = observed, missing[..., None]

    def guess(self) -> Array:
        """Return the observation, whose holes come roughly filled."""
        return self.observed

    def reconcile(self, prior: Array, trust: float) -> Array:
        """Return the x that minimises |A x − y|² + trust · |x − prior|²."""
        return np.where(self.missing, prior, (self.observed + trust * prior) / (1 + trust))


class Blur:
    """The image, reflected at its borders, was convolved with a point spread function."""

    def __init__(self, observed: Array, psf: Array) -> None:
        self.observed = observed
        # An odd size makes the centre, tap n // 2, the middle one.
        psf = np.pad(psf, [(0, 1 - n % 2) for n in psf.shape])
        self._margins = [(n // 2, n // 2) for n in psf.shape]
        self._forward, self._backward = FFTConvolver([psf]), FFTConvolver([psf[::-1, ::-1]])
        # The cosine transform diagonalises AᵀA if the PSF is symmetric, and nearly so if not.
        down, across = (
            np.exp(1j * np.pi * np.outer(np.arange(n) / n, np.arange(size)))
            for n, size in zip(observed.shape, psf.shape, strict=False)
        )
        powers = [np.abs(down @ psf @ waves.T) ** 2 for waves in (across, across.conj())]
        self._power = np.mean(powers, axis=0).astype(np.float32)

    def blur(self, plane: Array) -> Array:
        """Apply A to one channel."""
        blurred: Array = self._forward.apply(plane, border="symmetric")[0]
        return blurred

    def adjoint(self, plane: Array) -> Array:
        """Apply Aᵀ to one channel."""
        region = tuple(
            slice(-a, n + b) for n, (a, b) in zip(plane.shape, self._margins, strict=True)
        )
        spread = self._backward.apply(plane, region, border="constant")
        return reflect_adjoint(spread[..., None], *self._margins)[0, ..., 0]

    def guess(self) -> Array:
        """Return the blurred image itself."""
        return self.observed

    def reconcile(self, prior: Array, trust: float) -> Array:
        """Return the x that minimises |A x − y|² + trust · |x − prior|²."""
        result = prior.copy()
        for channel in range(prior.shape[2]):
            misfit = self.observed[..., channel] - self.blur(prior[..., channel])
            result[..., channel] += self._solve(self.adjoint(misfit), trust)
        return result

    def _solve(self, right: Array, trust: float) -> Array:
        """Solve (AᵀA + trust) x = right by preconditioned conjugate gradients."""

        def operator(function: Callable[[Array], Array]) -> LinearOperator:
            def flat(vector: Array) -> Array:
                return function(vector.reshape(right.shape)).ravel()

            return LinearOperator((right.size, right.size), flat, dtype=np.float32)

        normal = operator(lambda x: self.adjoint(self.blur(x)) + trust * x)
        inverse = operator(lambda x: idctn(dctn(x) / (self._power + trust)))
        found = cg(normal, right.ravel(), M=inverse, rtol=_CG_TOLERANCE, maxiter=_CG_ITERATIONS)
        solution: Array = found[0].reshape(right.shape)
        return solution


class Shrinking:
    """The image was made smaller by a whole factor, with an antialiasing bicubic filter."""

    def __init__(self, observed: Array, factor: int) -> None:
        self.observed, self.factor = observed, factor
        self._matrices = [_bicubic(n, factor) for n in observed.shape[:2]]
        # With reflected borders, the cosine transform diagonalises each axis's A Aᵀ.
        down, across = (
            dct(matrix @ (matrix.T @ idct(np.ones(matrix.shape[0], np.float32))))
            for matrix in self._matrices
        )
        self._power = np.outer(down, across)[..., None].astype(np.float32)

    def shrink(self, image: Array) -> Array:
        """Apply A."""
        return _separable(self._matrices, image)

    def guess(self) -> Array:
        """Return the bicubic enlargement."""
        return _separable([matrix.T for matrix in self._matrices], self.observed) * self.factor**2

    def reconcile(self, prior: Array, trust: float) -> Array:
        """Return the x that minimises |A x − y|² + trust · |x − prior|²."""
        misfit = dctn(self.observed - self.shrink(prior), axes=(0, 1))
        weights = idctn(misfit / (self._power + trust), axes=(0, 1))
        result: Array = prior + _separable([matrix.T for matrix in self._matrices], weights)
        return result


def _bicubic(n: int, factor: int) -> sparse.csr_array:
    """Return the matrix that shrinks ``n * factor`` samples to `n` with Keys's cubic."""
    offsets = np.arange(-2 * factor, 3 * factor)
    x = np.abs(offsets - (factor - 1) / 2) / factor
    taps = np.where(x < 1, (1.5 * x - 2.5) * x * x + 1, ((2.5 - 0.5 * x) * x - 4) * x + 2) * (x < 2)
    source = np.pad(np.arange(n * factor), 2 * factor, "symmetric")
    columns = source[factor * np.arange(n)[:, None] + offsets + 2 * factor]
    entries = (np.tile(taps / taps.sum(), n), (np.repeat(np.arange(n), len(taps)), columns.ravel()))
    return sparse.csr_array(entries, shape=(n, n * factor)).astype(np.float32)


def _separable(matrices: list[sparse.csr_array], image: Array) -> Array:
    for matrix in matrices:
        product = matrix @ image.reshape(len(image), -1)
        image = product.reshape(-1, *image.shape[1:]).swapaxes(0, 1)
    return image
