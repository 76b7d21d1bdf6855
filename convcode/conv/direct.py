"""Direct convolution of images with many small kernels, as matrix products.

The windows under the kernels become the rows of a matrix, a few image rows at a time so that
it stays in cache, and BLAS multiplies it by the kernels. Images are batches of shape
``(n, height, width, channels)`` and kernels have shape ``(n_kernels, height, width, channels)``.
Only placements that lie wholly inside the image count.
"""

from collections.abc import Iterator

import numpy as np

from convcode.core.types import Array

_POSITIONS_PER_BAND = 1024


def bands(n_rows: int, width: int) -> Iterator[slice]:
    """Split rows of `width` positions into bands whose responses fit in cache."""
    step = max(_POSITIONS_PER_BAND // width, 1)
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


def as_matrix(kernels: Array) -> Array:
    """Return the ``(taps, n_kernels)`` matrix that convolves the rows `Windows.gather` gives."""
    return np.ascontiguousarray(kernels[:, ::-1, ::-1].reshape(len(kernels), -1).T)


def as_kernels(matrix: Array, kernel_shape: tuple[int, ...]) -> Array:
    """Undo `as_matrix`."""
    return np.ascontiguousarray(
        matrix.T.reshape(matrix.shape[1], *kernel_shape[:2], -1)[:, ::-1, ::-1]
    )


class Windows:
    """The placements of a kernel on a batch of images.

    Rows of placements are numbered through the whole batch.

    Attributes
    ----------
    grid : tuple of int
        ``(n, down, across)``, the number of images and of placements along each axis.
    """

    def __init__(
        self, shape: tuple[int, ...], kernel_shape: tuple[int, ...], stride: tuple[int, int]
    ) -> None:
        n, height, width, channels = shape
        down = (height - kernel_shape[0]) // stride[0] + 1
        self.grid = (n, down, (width - kernel_shape[1]) // stride[1] + 1)
        self._tops = (height * np.arange(n)[:, None] + stride[0] * np.arange(down)).ravel()
        self._taps = (kernel_shape[0], kernel_shape[1] * channels)
        self._step = stride[1] * channels
        self._lines = (n * height, width * channels)

    def bands(self) -> Iterator[slice]:
        """Split the rows of placements into bands that fit in cache."""
        return bands(len(self._tops), self.grid[2])

    def gather(self, images: Array, rows: slice = slice(None)) -> Array:
        """Return the windows in `rows` as a ``(placements, taps)`` matrix."""
        from convcode.conv._direct_loops import gather

        tops = self._tops[rows]
        columns = np.empty((*self._taps, len(tops), self.grid[2]), images.dtype)
        gather(images.reshape(self._lines), tops, self._step, columns)
        return columns.reshape(-1, len(tops) * self.grid[2]).T

    def scatter(
        self, images: Array, responses: Array, matrix: Array, rows: slice = slice(None)
    ) -> None:
        """Add the adjoint of ``gather(images, rows) @ matrix`` at `responses` to `images`."""
        from convcode.conv._direct_loops import scatter

        columns = (matrix @ responses.T).reshape(*self._taps, -1, self.grid[2])
        scatter(images.reshape(self._lines, copy=False), self._tops[rows], self._step, columns)


def convolve(images: Array, kernels: Array, stride: tuple[int, int] = (1, 1)) -> Array:
    """Return the responses of `kernels`, with shape ``(n, down, across, n_kernels)``."""
    images = np.ascontiguousarray(images)
    windows = Windows(images.shape, kernels.shape[1:], stride)
    matrix = as_matrix(kernels).astype(images.dtype)
    responses = np.empty((*windows.grid, len(kernels)), images.dtype)
    lines = responses.reshape(-1, *responses.shape[2:])
    for rows in windows.bands():
        np.matmul(windows.gather(images, rows), matrix, out=lines[rows].reshape(-1, len(kernels)))
    return responses


def convolve_adjoint(
    responses: Array, kernels: Array, shape: tuple[int, ...], stride: tuple[int, int] = (1, 1)
) -> Array:
    """Apply the adjoint of `convolve` for images of the given `shape`."""
    windows = Windows(shape, kernels.shape[1:], stride)
    matrix = as_matrix(kernels).astype(responses.dtype)
    images = np.zeros(shape, responses.dtype)
    lines = responses.reshape(-1, *responses.shape[2:])
    for rows in windows.bands():
        windows.scatter(images, lines[rows].reshape(-1, len(kernels)), matrix, rows)
    return images


def reflect(images: Array, down: tuple[int, int], across: tuple[int, int]) -> Array:
    """Pad a batch of images by reflection, as ``np.pad``'s "symmetric" mode does."""
    return np.ascontiguousarray(np.pad(images, [(0, 0), down, across, (0, 0)], "symmetric"))


def reflect_adjoint(padded: Array, down: tuple[int, int], across: tuple[int, int]) -> Array:
    """Apply the adjoint of `reflect`, folding the margins of `padded` in place."""
    for before, after in (down, across):
        size = padded.shape[1] - before - after
        source = np.pad(np.arange(size), (before, after), "symmetric")
        inside = padded[:, before : before + size]
        for i in (*range(before), *range(before + size, len(source))):
            inside[:, source[i]] += padded[:, i]
        padded = inside.swapaxes(1, 2)
    return padded
