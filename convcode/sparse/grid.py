"""A signal laid out flat with margins, so that a kernel's place is one index, its site."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from convcode.core.types import Array
from convcode.sparse.dictionary import Dictionary
from convcode.sparse.segments import Segments

BLOCK = 64
"""The sites that share one running maximum."""


class Events(NamedTuple):
    """The nonzero coefficients of a code."""

    kernel: Array
    channel: Array
    position: Array
    """Of shape (n_events, n_axes)."""
    amplitude: Array

    def take(self, index: Array | slice) -> "Events":
        """Return the events that `index` picks."""
        return Events(*(field[index] for field in self))

    def ordered(self) -> "Events":
        """Return the events in order along the first axis."""
        return self.take(np.argsort(self.position[:, 0], kind="stable"))

    def within(self, start: int, stop: int) -> "Events":
        """Of ordered events, return those placed from `start` up to `stop` along the first axis."""
        return self.take(slice(*np.searchsorted(self.position[:, 0], [start, stop])))

    def shifted(self, distance: int) -> "Events":
        """Return the events moved along the first axis."""
        position = self.position.copy()
        position[:, 0] += distance
        return self._replace(position=position)


def no_events(n_axes: int) -> Events:
    """Return an empty set of events."""
    labels = np.empty(0, np.int32)
    return Events(labels, labels, np.empty((0, n_axes), np.int64), np.empty(0))


def join(parts: Sequence[Events]) -> Events:
    """Return all these events as one."""
    return Events(*map(np.concatenate, zip(*parts, strict=True)))


class Runs(NamedTuple):
    """`Segments` on a grid: each lag has become an offset in a flat array."""

    first: Array
    start: Array
    length: Array
    offset: Array
    values: Array


class Grid:
    """The flat layout of `n_planes` signals of one `shape` that are coded separately.

    Kernels may overhang by all but one sample, and placing one changes correlations as far again.
    """

    def __init__(self, kernels: Dictionary, n_planes: int, shape: Sequence[int]) -> None:
        self.kernels, self.n_planes, self.shape = kernels, n_planes, tuple(shape)
        self.origin = 2 * (np.array(kernels.reach) - 1)
        padded = shape + self.origin * 3 // 2
        # Each plane is whole blocks, which lets it have floors of its own.
        padded[-1] += -padded[-1] % 8
        padded[0] += -padded[0] % (BLOCK // math.gcd(BLOCK, padded[1:].prod()))
        self.padded: tuple[int, ...] = tuple(padded.tolist())
        self._strides = np.cumprod([1, *self.padded[:0:-1]])[::-1]
        self.plane_size = math.prod(self.padded)
        self.size = n_planes * self.plane_size
        self.rows = self._runs(kernels.rows, kernels.n_channels)

    def overlaps(self, tolerance: float) -> Runs:
        """Return the kernels' cross-correlations, for maps that are stored one after another."""
        return self._runs(self.kernels.overlaps(tolerance), 1)

    def impulses(self) -> Runs:
        """Return the same for an impulse in each channel."""
        return self._runs(self.kernels.impulses, 1)

    def _runs(self, segments: Segments, n_channels: int) -> Runs:
        offset = segments.target * self.size + segments.lag @ self._strides * n_channels
        return Runs(segments.first, segments.start, segments.length, offset, segments.values)

    def lay_out(self, samples: Array | float, dtype: type[np.floating] = np.float64) -> Array:
        """Return samples of shape (planes, *shape, channels) flat, with zeros in the margins."""
        # Kernels are also read at the last sites, and reach on from there.
        spare = int(self.kernels.reach @ self._strides)
        flat = np.zeros((self.size + spare) * self.kernels.n_channels, dtype)
        self.samples(flat)[...] = samples
        return flat

    def stacked(self, flat: Array) -> Array:
        """View what `lay_out` returned as one signal: the padded planes follow one another."""
        n_channels = self.kernels.n_channels
        return flat[: self.size * n_channels].reshape(-1, *self.padded[1:], n_channels)

    def samples(self, flat: Array) -> Array:
        """View the samples in what `lay_out` returned, without their margins."""
        planes = self.stacked(flat).reshape(self.n_planes, *self.padded, -1)
        return planes[:, *map(slice, self.origin, self.origin + self.shape)]

    def sites(self, plane: Array, position: Array) -> Array:
        """Return the sites of positions of shape (n, n_axes)."""
        sites: Array = (position + self.origin) @ self._strides
        return sites + plane.astype(np.int64) * self.plane_size

    def locate(self, sites: Array) -> tuple[Array, Array]:
        """Undo `sites`."""
        plane, rest = np.divmod(sites, self.plane_size)
        position = np.column_stack(np.unravel_index(rest, self.padded)) - self.origin
        return plane.astype(np.int32), position


def render(kernels: Dictionary, shape: Sequence[int], events: Events, span: slice) -> Array:
    """Return a stretch of the sum of some events, which are in order along the first axis.

    `shape` is the whole signal's. The result has the form that `to_planes` gives.
    """
    from convcode.sparse._loops import add_kernels

    n_planes = math.prod(shape[kernels.n_axes :]) // kernels.n_channels
    grid = Grid(kernels, n_planes, (span.stop - span.start, *shape[1 : kernels.n_axes]))
    near = events.within(span.start + 1 - kernels.reach[0], span.stop).shifted(-span.start)
    starts = grid.sites(near.channel, near.position) * kernels.n_channels
    flat = np.zeros(grid.size * kernels.n_channels)
    add_kernels(flat, grid.rows, near.kernel.copy(), starts, near.amplitude.copy())
    return grid.samples(flat)


def to_planes(samples: Array, kernels: Dictionary) -> Array:
    """View a signal as (planes, *shape, channels): what is coded separately comes first."""
    if kernels.channels or samples.ndim == kernels.n_axes:
        return samples.reshape(1, *samples.shape[: kernels.n_axes], -1)
    return np.moveaxis(samples, -1, 0)[..., np.newaxis]


def from_planes(planes: Array, shape: Sequence[int]) -> Array:
    """Undo `to_planes` for a stretch of a signal of `shape`."""
    return np.moveaxis(planes, 0, -1).reshape(-1, *shape[1:])
