"""Direct convolution with kernels of a few taps, in any number of axes.

In a flattened tile each tap is one long shifted copy, so NumPy gathers the windows at full speed.
That spares this path the half second of loading the compiled loops of `convcode.conv.direct`.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from convcode.conv.borders import Border, extend, grid, region_shape
from convcode.conv.fft import Store
from convcode.conv.tiles import Region
from convcode.core.threads import thread_map
from convcode.core.types import Array

_COLUMN_SAMPLES = 2**18


def is_small(kernel_shape: Sequence[int], n_kernels: int) -> bool:
    """Tell whether so many kernels of this shape are applied faster directly than by FFT."""
    return math.prod(kernel_shape) * (0.13 + 0.03 * n_kernels) < 2.4 * (1 + n_kernels)


class SmallConvolver:
    """Kernels of one shape, with the meaning and the arguments of `FFTConvolver`."""

    def __init__(
        self, kernels: Sequence[Array], *, channels: bool = False, dtype: DTypeLike = np.float32
    ) -> None:
        stack = np.array(kernels)
        self._channels = channels
        self._size = stack.shape[1 : stack.ndim - channels]
        flipped = np.flip(stack, tuple(range(1, 1 + len(self._size))))
        taps = (np.moveaxis(flipped, -1, 1) if channels else flipped).reshape(len(stack), -1)
        self._complex = np.iscomplexobj(taps)
        rows = np.stack([taps.real, taps.imag], 1) if self._complex else taps
        self._matrix = rows.reshape(-1, taps.shape[1]).astype(dtype)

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
        dtype = self._matrix.dtype

        def convolve(tile: Region) -> None:
            spans = tuple(
                slice(outer.start + inner.start - n // 2, outer.start + inner.stop + (n - 1) // 2)
                for outer, inner, n in zip(region, tile, self._size, strict=True)
            )
            samples = extend(signal, spans, border)
            samples = np.moveaxis(samples, -1, 0) if self._channels else samples[np.newaxis]
            padded = np.empty(samples.shape, dtype)
            np.subtract(samples, offset, out=padded, dtype=np.result_type(samples, dtype))
            shape, strides = region_shape(tile), padded.strides[1:]
            length = (
                1 + sum((n - 1) * s for n, s in zip(shape, strides, strict=True)) // dtype.itemsize
            )
            windows: Any = np.ndarray(
                (len(padded), *self._size, length),
                dtype,
                padded,
                0,
                (*padded.strides, dtype.itemsize),
            )
            flat = self._matrix @ np.ascontiguousarray(windows).reshape(-1, length)
            if self._complex:
                parts, flat = flat, np.empty((len(out), length), np.result_type(dtype, 1j))
                flat.real, flat.imag = parts[0::2], parts[1::2]
                strides = tuple(2 * stride for stride in strides)
            responses: Any = np.ndarray(
                (len(out), *shape), flat.dtype, flat, 0, (flat.strides[0], *strides)
            )
            for index, response in enumerate(responses):
                store(index, response, out[index][tile])

        steps, budget = [], max(_COLUMN_SAMPLES // sum(self._matrix.shape), 4096)
        for length, size in zip(region_shape(region)[::-1], self._size[::-1], strict=True):
            steps.append(min(length, budget))
            budget = max(budget // (steps[-1] + size - 1), 1)
        for _ in thread_map(convolve, grid(region_shape(region), steps[::-1]), workers):
            pass
