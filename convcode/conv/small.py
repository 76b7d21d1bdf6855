"""Direct convolution with kernels of a few taps, in any number of axes.

Only the shifts along the later axes are copied. They are stored row by row, so that the rows
under a kernel already form the matrix that BLAS multiplies by the kernels. NumPy does this at
full speed, which spares filtering the half second of loading `convcode.conv.direct`'s loops.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from convcode.conv.borders import Border, extend, grid, region_shape
from convcode.conv.fft import Store
from convcode.conv.tiles import Region
from convcode.core.threads import thread_map
from convcode.core.types import Array

_TILE_SAMPLES = 2**18
_ROW_SAMPLES = 2**15
"""The rows under a kernel stay in the cache while the kernel moves down."""


def is_small(kernel_shape: Sequence[int], n_kernels: int, n_axes: int) -> bool:
    """Tell whether so many kernels of this shape are applied faster directly than by FFT."""
    taps = math.prod(kernel_shape)
    copies = taps // kernel_shape[0] if n_axes > 1 else taps
    return 0.2 * copies + taps * (0.04 + 0.03 * n_kernels) < 3 * n_axes + 2.5 * n_kernels


class SmallConvolver:
    """Kernels of one shape, with the meaning and the arguments of `FFTConvolver`."""

    def __init__(
        self, kernels: Sequence[Array], *, channels: bool = False, dtype: DTypeLike = np.float32
    ) -> None:
        stack = np.array(kernels) if channels else np.array(kernels)[..., np.newaxis]
        self._size = stack.shape[1:-1]
        self._channels, self._complex = channels, np.iscomplexobj(stack)
        taps = np.flip(stack, tuple(range(1, stack.ndim - 1))).reshape(len(stack), -1)
        rows = np.concatenate([taps.real, taps.imag]) if self._complex else taps
        self._matrix = rows.astype(dtype)

    def apply(
        self,
        signal: Array,
        region: Region,
        *,
        border: Border,
        offset: float,
        out: Sequence[Array],
        store: Store,
        workers: int | None,
    ) -> None:
        """Store the responses in `region` into `out`."""

        def convolve(tile: Region) -> None:
            spans = tuple(
                slice(outer.start + inner.start - n // 2, outer.start + inner.stop + (n - 1) // 2)
                for outer, inner, n in zip(region, tile, self._size, strict=True)
            )
            samples = extend(signal, spans, border)
            samples = np.subtract(
                samples if self._channels else samples[..., np.newaxis],
                offset,
                out=np.empty((*region_shape(spans), n_channels), self._matrix.dtype),
                dtype=np.result_type(samples, self._matrix),
            )
            responses = self._valid(samples)
            for index, target in enumerate(out):
                place = target[tile]
                store(index, responses[:, index].reshape(place.shape), place)

        n_channels = signal.shape[-1] if self._channels else 1
        shape = region_shape(region)
        tiles = list(grid(shape, self._steps(shape)))
        # Limiting BLAS's threads would take a fifth of the time of a lone tile.
        for _ in thread_map(convolve, tiles, workers) if len(tiles) > 1 else map(convolve, tiles):
            pass

    def _steps(self, shape: Sequence[int]) -> list[int]:
        """Return the shape of a tile."""
        n_rows, n_taps = self._matrix.shape
        if len(shape) == 1:
            return [_TILE_SAMPLES // (n_rows + n_taps) + 1]
        steps, budget = [], _ROW_SAMPLES // n_taps + 1
        for length in shape[:0:-1]:
            steps.append(math.ceil(length / math.ceil(length / budget)))
            budget = max(budget // steps[-1], 1)
        per_row = math.prod(steps) * (n_rows + n_taps // self._size[0])
        return [max(_TILE_SAMPLES // per_row, 2 * self._size[0]), *reversed(steps)]

    def _valid(self, samples: Array) -> Array:
        """Convolve contiguous, channels-last samples. Return shape (rows, kernels, the rest)."""
        height, *size = self._size
        if not size:
            samples, height, size = samples[np.newaxis], 1, [height]
        rest = [length - n + 1 for length, n in zip(samples.shape[1:-1], size, strict=True)]
        shape = (len(samples), *size, samples.shape[-1], *rest)
        rows = _view(samples, shape, samples.strides + samples.strides[1:-1]).copy()
        n_taps, width = self._matrix.shape[1], math.prod(rest)
        strides = (rows.strides[0], width * rows.itemsize, rows.itemsize)
        windows = _view(rows, (len(rows) - height + 1, n_taps, width), strides)
        parts: Array = self._matrix @ windows
        if not self._complex:
            return parts
        responses = np.empty((len(parts), parts.shape[1] // 2, width), np.result_type(parts, 1j))
        responses.real, responses.imag = np.split(parts, 2, axis=1)
        return responses


def _view(array: Array, shape: Sequence[int], strides: Sequence[int]) -> Array:
    """Do what `as_strided` does for a contiguous array, in a tenth of the time."""
    return np.ndarray(shape, array.dtype, array, 0, strides)
