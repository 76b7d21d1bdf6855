"""Applying a bank's kernels to one checked signal, each by the faster method."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from convcode.conv.borders import Border, grid, region_shape, whole
from convcode.conv.fft import FFTConvolver
from convcode.conv.small import SmallConvolver, is_small
from convcode.conv.tiles import Region
from convcode.core.types import Array
from convcode.filters.signals import typical_value

Finish: TypeAlias = Callable[[Array, Array], object]
"""Called as ``finish(responses, out)`` to turn linear responses into real output, pointwise."""

WORKING_SAMPLES = 2**25
"""The most responses held at once when a caller does not ask for all of them."""
_SAMPLES_PER_THREAD = 2**18


class Engine:
    """Kernels prepared in one precision."""

    def __init__(self, kernels: Sequence[Array], channels: bool, dtype: np.dtype[Any]) -> None:
        self.n_kernels, self.channels, self.real_dtype = len(kernels), channels, dtype
        is_complex = any(map(np.iscomplexobj, kernels))
        self.dtype = np.result_type(dtype, 1j) if is_complex else dtype
        self.largest = np.max([kernel.shape for kernel in kernels], axis=0).tolist()
        # A sum this small is the rounding error of a kernel that was made to have none.
        self.gains = [
            kernel.sum().item() if abs(kernel.sum()) > 1e-14 * np.abs(kernel).sum() else 0.0
            for kernel in kernels
        ]
        by_shape: dict[tuple[int, ...], list[int]] = {}
        for index, kernel in enumerate(kernels):
            by_shape.setdefault(kernel.shape, []).append(index)
        self.parts: list[tuple[list[int], SmallConvolver | FFTConvolver]] = []
        large: list[int] = []
        for shape, members in by_shape.items():
            if is_small(shape, len(members) * (1 + is_complex), len(shape) - channels):
                small = [kernels[index] for index in members]
                self.parts.append((members, SmallConvolver(small, channels=channels, dtype=dtype)))
            else:
                large += members
        if large:
            others = [kernels[index] for index in large]
            self.parts.append((large, FFTConvolver(others, channels=channels, dtype=dtype)))


@dataclass
class Filtering:
    """An engine and a signal. Outputs have shape (kernels, *region, channels of output)."""

    engine: Engine
    signal: Array
    """With a last axis of channels."""
    border: Border
    finish: Finish | None
    workers: int | None

    def __post_init__(self) -> None:
        self.shape = self.signal.shape[:-1]
        self.dtype = self.engine.real_dtype if self.finish else self.engine.dtype
        self._inputs = [self.signal]
        if not self.engine.channels:
            self._inputs = [self.signal[..., channel] for channel in range(self.signal.shape[-1])]
        self.n_outputs = len(self._inputs)
        self._offsets = [typical_value(samples) for samples in self._inputs]

    def compute(self, region: Region | None = None) -> Array:
        """Return the responses in `region`, by default all of them."""
        region = region or whole(self.shape)
        out = np.empty((self.engine.n_kernels, *region_shape(region), self.n_outputs), self.dtype)
        workers = self.workers if out.size >= 2 * _SAMPLES_PER_THREAD else 1
        for channel, (samples, offset) in enumerate(zip(self._inputs, self._offsets, strict=True)):
            for members, convolver in self.engine.parts:
                pedestals = [offset * self.engine.gains[member] for member in members]
                convolver.apply(
                    samples,
                    region,
                    border=self.border,
                    offset=offset,
                    out=[out[member, ..., channel] for member in members],
                    store=partial(self._store, pedestals),
                    workers=workers,
                )
        return out

    def tiles(self) -> Iterator[tuple[Region, Array]]:
        """Yield regions that cover the signal, each with its responses, in bounded memory."""
        budget = WORKING_SAMPLES / (self.engine.n_kernels * self.n_outputs)
        steps = list(self.shape)
        for done, axis in enumerate(np.argsort(self.shape)):
            side = max(budget ** (1 / (len(steps) - done)), 2 * self.engine.largest[axis])
            steps[axis] = math.ceil(self.shape[axis] / math.ceil(self.shape[axis] / side))
            budget /= steps[axis]
        for region in grid(self.shape, steps):
            yield region, self.compute(region)

    def _store(
        self, pedestals: Sequence[complex], index: int, responses: Array, out: Array
    ) -> None:
        """Give back the response to the offset that was taken off the signal, and finish."""
        if self.finish:
            if pedestals[index]:
                responses += pedestals[index]
            self.finish(responses, out)
        elif pedestals[index]:
            np.add(responses, pedestals[index], out=out)
        else:
            out[...] = responses
