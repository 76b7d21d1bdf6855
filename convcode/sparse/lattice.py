"""The coefficients that basis pursuit may use, and their correlations with a residual."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from convcode.conv.borders import extend, grid, whole
from convcode.conv.fft import FFTConvolver
from convcode.conv.tiles import Region
from convcode.core.types import Array
from convcode.sparse.dictionary import Dictionary
from convcode.sparse.grid import Events

LANES, UNROLL = 8, 4
"""The inner loops read kernels in pieces of `LANES` values, `UNROLL` pieces at a time."""

_TILE_VALUES = 2**20
"""About this many correlations are in memory at once, for each thread and 48 kernels."""


class Pieces(NamedTuple):
    """Kernels cut along their rows into pieces of one vector each, filled up with zeros."""

    first: Array
    """Kernel k owns the pieces ``first[k]:first[k + 1]``."""
    offset: Array
    """How far into a flat signal each piece lies from its kernel's first value."""
    values: Array


class Lattice:
    """Every place of every kernel on `n_planes` signals of one `shape`, laid out flat.

    Each axis begins with a margin for overhanging kernels. In a flat array, that is also the margin
    after the previous row or plane. A coefficient's *key* is ``site · n_kernels + kernel``, where
    the site is the flat index of the kernel's first sample.

    Attributes
    ----------
    padded : tuple of int
        The shape of all planes with their margins, joined along the first axis.
    scan_cost : float
        The nanoseconds, roughly, of all correlations.
    """

    def __init__(
        self,
        kernels: Dictionary,
        n_planes: int,
        shape: Sequence[int],
        stride: Sequence[int],
        dtype: type[np.floating],
    ) -> None:
        self.kernels, self.n_planes, self.shape = kernels, n_planes, tuple(shape)
        self.stride, self.dtype = np.array(stride), dtype
        margin = np.array(kernels.reach) - 1
        self._origin = margin + -margin % stride
        self._plane = self._origin + shape + -np.array(shape) % stride
        self.padded = (n_planes * int(self._plane[0]), *self._plane[1:].tolist())
        self._steps = np.cumprod([1, *self.padded[:0:-1]])[::-1]
        self.span = int(margin @ self._steps) + 1 + LANES
        """The sites, from its own on, that placing a kernel reads and writes."""
        self.pieces = self._pieces()
        self._counts = tuple((self.padded // self.stride).tolist())
        self.n_coefficients = len(kernels) * math.prod(self._counts)

        n_values = math.prod(kernels.reach) * kernels.n_channels
        by_windows = n_values * (0.022 + 1 / len(kernels)) + 1
        by_fft = (kernels.n_axes + 0.5 * kernels.n_channels + 0.5) * math.prod(stride)
        self._by_windows = by_windows < by_fft
        self.scan_cost = self.n_coefficients * min(by_windows, by_fft)

    def _pieces(self) -> Pieces:
        offsets, values = [], []
        for plane in self.kernels.planes:
            rows = plane.reshape(-1, math.prod(plane.shape[-2:]))
            starts = np.argwhere(np.ones((*plane.shape[:-2], 1))) @ self._steps * plane.shape[-1]
            offset = np.add.outer(starts, np.arange(0, rows.shape[1], LANES)).ravel()
            filled = np.zeros((len(offset) + -len(offset) % UNROLL, LANES), self.dtype)
            filled[: len(offset)].reshape(len(rows), -1)[:, : rows.shape[1]] = rows
            offsets.append(np.resize(offset, len(filled)))
            values.append(filled.ravel())
        first = np.cumsum([0, *map(len, offsets)])
        # Pieces that straddle cache lines load at half the speed.
        room = np.empty((first[-1] + 1) * LANES, self.dtype)
        aligned = room[-room.ctypes.data // room.itemsize % LANES :][: first[-1] * LANES]
        return Pieces(first, np.concatenate(offsets), np.concatenate(values, out=aligned))

    def lay_out(self, samples: Array | float = 0.0) -> Array:
        """Return samples of shape (planes, *shape, channels) flat, with zeros in the margins."""
        flat = np.zeros((math.prod(self.padded) + self.span) * self.kernels.n_channels, self.dtype)
        self.samples(flat)[...] = samples
        return flat

    def planes(self, flat: Array) -> Array:
        """View what `lay_out` returned as (planes, sites, channels)."""
        n_channels = self.kernels.n_channels
        return flat[: -self.span * n_channels].reshape(self.n_planes, -1, n_channels)

    def samples(self, flat: Array) -> Array:
        """View the samples in what `lay_out` returned, without their margins."""
        planes = self.planes(flat).reshape(self.n_planes, *self._plane, -1)
        return planes[:, *map(slice, self._origin, self._origin + self.shape)]

    def tiles(self) -> Iterator[Region]:
        """Cut the positions, counted in strides, into even regions that suit `strengths`."""
        # Smaller tiles would spend their time on calls, not on transforms.
        width = min(len(self.kernels), 48)
        if self._by_windows:
            width = max(len(self.kernels), math.prod(self.kernels.reach) * self.kernels.n_channels)
        room, steps = _TILE_VALUES / width, [0] * len(self._counts)
        for done, axis in enumerate(np.argsort(self._counts)):
            least = 1 if self._by_windows else 4 * self.kernels.reach[axis] / self.stride[axis]
            side = max(room ** (1 / (len(steps) - done)), least, 1)
            steps[axis] = math.ceil(self._counts[axis] / math.ceil(self._counts[axis] / side))
            room /= steps[axis]
        return grid(self._counts, steps)

    def strengths(self, flat: Array, tile: Region, signed: bool) -> Array:
        """Return a tile's correlations, or their magnitudes, as (kernels, positions)."""
        signal = self.planes(flat).reshape(*self.padded, -1)
        spans = zip(tile, self.stride.tolist(), strict=True)
        region = tuple(slice(span.start * step, (span.stop - 1) * step + 1) for span, step in spans)
        every = tuple(slice(None, None, step) for step in self.stride)
        if self._by_windows:
            reach = self.kernels.reach
            wide = tuple(slice(s.start, s.stop + n - 1) for s, n in zip(region, reach, strict=True))
            samples = extend(signal, wide, "constant")
            windows = sliding_window_view(samples, (*reach, signal.shape[-1]))[every]
            result: Array = self._matrix @ windows.reshape(-1, self._matrix.shape[1]).T
        else:
            result = self._correlator.apply(signal, region)[:, *every].reshape(
                len(self.kernels), -1
            )
        return result if signed else np.abs(result, out=result)

    @cached_property
    def _matrix(self) -> Array:
        box = whole(self.kernels.reach)
        rows = [extend(plane, box, "constant").ravel() for plane in self.kernels.planes]
        return np.array(rows, self.dtype)

    @cached_property
    def _correlator(self) -> FFTConvolver:
        if self.dtype == np.float32:
            return self.kernels.correlator
        return FFTConvolver.correlating(self.kernels.planes, channels=True, dtype=self.dtype)

    def first_keys(self, tile: Region) -> Array:
        """Return the key of kernel 0 at each position of a tile."""
        steps = self.stride * self._steps * len(self.kernels)
        spans = zip(tile, steps, strict=True)
        return np.ravel(sum(np.ix_(*(np.arange(s.start, s.stop) * step for s, step in spans))))

    def all_keys(self) -> Array:
        """Return the key of every coefficient, in order."""
        first = self.first_keys(whole(self._counts))
        return (first[:, np.newaxis] + np.arange(len(self.kernels))).ravel()

    def events(self, keys: Array, amplitude: Array) -> Events:
        """Return coefficients as the events of a code."""
        sites, kernel = np.divmod(keys, len(self.kernels))
        plane, *position = np.unravel_index(sites, (self.n_planes, *self._plane))
        return Events(kernel, plane, np.column_stack(position) - self._origin, amplitude)
