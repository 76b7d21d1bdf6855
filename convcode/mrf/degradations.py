"""What can have happened to an image: the data terms of `convcode.mrf.inverse`.

Each works on float32 tiles of shape ``(height, width, channels)``.
"""

from typing import Protocol

import numpy as np
from scipy import sparse
from scipy.fft import dct, dctn, idct, idctn, irfft2, next_fast_len, rfft2
from scipy.sparse.linalg import LinearOperator, cg

from convcode.conv.fft import FFTConvolver
from convcode.conv.tiles import Region
from convcode.core.types import Array

_CG_ITERATIONS = 30
_CG_TOLERANCE = 0.05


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
    """A scene that goes on past the image's borders was convolved with a point spread function.

    So x is larger than the observation, by the PSF's reach. Taking the scene to be reflected
    instead would make real photographs ring at their borders.
    """

    def __init__(self, observed: Array, psf: Array) -> None:
        self.observed = observed
        # An odd size makes the centre, tap n // 2, the middle one.
        psf = np.pad(psf, [(0, 1 - n % 2) for n in psf.shape])
        self._reach = [n // 2 for n in psf.shape]
        self._forward, self._backward = FFTConvolver([psf]), FFTConvolver([psf[::-1, ::-1]])
        sizes = zip(observed.shape, psf.shape, strict=False)
        self._period = [next_fast_len(n + size, real=True) for n, size in sizes]
        self._power = np.abs(rfft2(psf, self._period)).astype(np.float32) ** 2

    def blur(self, plane: Array) -> Array:
        """Apply A to one channel."""
        blurred: Array = self._forward.apply(plane, self._grown(plane, -1), border="constant")[0]
        return blurred

    def adjoint(self, plane: Array) -> Array:
        """Apply Aᵀ to one channel."""
        spread: Array = self._backward.apply(plane, self._grown(plane, 1), border="constant")[0]
        return spread

    def _grown(self, plane: Array, sign: int) -> Region:
        spans = zip(plane.shape, self._reach, strict=True)
        return tuple(slice(-sign * reach, n + sign * reach) for n, reach in spans)

    def guess(self) -> Array:
        """Return the blurred image itself, reflected at its borders."""
        return np.pad(self.observed, [(reach, reach) for reach in (*self._reach, 0)], "symmetric")

    def reconcile(self, prior: Array, trust: float) -> Array:
        """Return the x that minimises |A x − y|² + trust · |x − prior|²."""
        result = prior.copy()
        for channel in range(prior.shape[2]):
            misfit = self.observed[..., channel] - self.blur(prior[..., channel])
            result[..., channel] += self.adjoint(self._solve(misfit, trust))
        return result

    def _solve(self, right: Array, trust: float) -> Array:
        """Solve (A Aᵀ + trust) u = right by conjugate gradients.

        On a longer period the Fourier transform diagonalises the operator, and the inverse there
        is the preconditioner.
        """

        def operator(spectrum: Array) -> LinearOperator:
            def apply(vector: Array) -> Array:
                product = rfft2(vector.reshape(right.shape), self._period) * spectrum
                full: Array = irfft2(product, self._period, overwrite_x=True)
                return full[: right.shape[0], : right.shape[1]].ravel()

            return LinearOperator((right.size, right.size), apply, dtype=np.float32)

        normal, inverse = operator(self._power + trust), operator(1 / (self._power + trust))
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
