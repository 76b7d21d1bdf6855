"""Coordinate descent, with momentum, on a working set of coefficients."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from convcode.conv.borders import region_shape
from convcode.conv.tiles import Region
from convcode.core.threads import thread_map
from convcode.core.types import Array
from convcode.sparse import _descent_loops as loops
from convcode.sparse.grid import Events
from convcode.sparse.lattice import LANES, Lattice

_REFRESH_SWEEPS = 40
"""Momentum adds up the rounding errors of the residual, until float32 diverges."""
_BAND_SITES = 2**14
_THREADED_NANOSECONDS = 2e6
"""A shorter sweep is not worth starting threads for."""


class Members(NamedTuple):
    """The coefficients that are being worked on, in the order of their keys."""

    key: Array
    kernel: Array
    start: Array
    """Where the kernel's first value lies in the flat residual."""
    energy: Array
    """Of the part of the kernel that lies on observed samples."""
    partial: Array
    """Whether there is another part."""
    amplitude: Array
    previous: Array
    """The amplitude one sweep earlier."""

    def take(self, index: Array | slice) -> "Members":
        """Return the members that `index` picks."""
        return Members(*(field[index] for field in self))


class Descent:
    """The state of one minimisation of ``|residual|²/2 + penalty · cost(amplitudes)``.

    Parameters
    ----------
    lattice : Lattice
    planes : array of shape (planes, *shape, channels)
    observed : array of bool of that shape, or True
    nonnegative : bool
    fit_offset : bool
        Whether a constant for each plane and channel is fitted too, free of charge.
    workers : int

    Attributes
    ----------
    residual : array
        Flat, and zero wherever nothing was observed.
    offset : array of shape (planes, 1, channels)
    """

    def __init__(
        self,
        lattice: Lattice,
        planes: Array,
        observed: Array | bool = True,
        *,
        nonnegative: bool = False,
        fit_offset: bool = False,
        workers: int = 1,
    ) -> None:
        self.lattice, self._workers = lattice, workers
        self._nonnegative, self._fit_offset = nonnegative, fit_offset
        self._signal, self._observed = lattice.lay_out(planes), lattice.lay_out(observed)
        self._signal *= self._observed
        # Kernels without DC leave the offsets nearly alone.
        axes = tuple(range(lattice.kernels.n_axes))
        self._coupled = any(np.abs(p.sum(axes)).max() > 0.1 for p in lattice.kernels.planes)
        self._counts = np.maximum(_sums(lattice.planes(self._observed)), 1)
        self.residual, self._previous = np.empty_like(self._signal), np.empty_like(self._signal)
        self.members = self._new_members(np.empty(0, np.int64))
        self._run = 0
        self._refresh()

    def _new_members(self, keys: Array) -> Members:
        """Return coefficients at zero, without those that touch no observed sample."""
        lattice, pieces = self.lattice, self.lattice.pieces
        site, kernel = np.divmod(keys, len(lattice.kernels))
        kernel, start = kernel.astype(np.int32), site * lattice.kernels.n_channels
        energy, seen, amplitude, previous = np.zeros((4, len(keys)), lattice.dtype)
        taps = (pieces.values != 0).astype(lattice.dtype)
        for values, out in ((pieces.values**2, energy), (taps, seen)):
            loops.products(self._observed, pieces._replace(values=values), kernel, start, out)
        partial = seen < np.add.reduceat(taps, pieces.first[:-1] * LANES)[kernel]
        members = Members(keys, kernel, start, energy, partial, amplitude, previous)
        return members if energy.all() else members.take(np.flatnonzero(energy))

    def _refresh(self) -> None:
        """Compute the residuals afresh, so that rounding errors do not add up."""
        members = self.members
        for flat, amplitude in (
            (self._previous, members.previous),
            (self.residual, members.amplitude),
        ):
            flat[:] = self._signal
            loops.remove(flat, self.lattice.pieces, members.kernel, members.start, amplitude)
            flat *= self._observed
            self.offset = self._centre(flat)

    def _centre(self, flat: Array) -> Array:
        """Take the best offsets from a residual, and return them."""
        if not self._fit_offset:
            return np.zeros(self._counts.shape)
        planes = self.lattice.planes(flat)
        means: Array = _sums(planes) / self._counts
        planes -= self.lattice.planes(self._observed) * means
        return means

    def scan(self, threshold: float, share: float = 0.0) -> tuple[float, Array]:
        """Correlate the residual with every kernel at every position.

        Returns the largest correlation, and the sorted keys of those above `threshold` that are
        worth a try. They must also reach a `share` of the largest in their tile.
        """

        def search(tile: Region) -> tuple[float, Array]:
            strengths = self.lattice.strengths(self.residual, tile, self._nonnegative)
            best = strengths.max(axis=0)
            if (peak := float(best.max())) <= threshold:
                return peak, np.empty(0, np.int64)
            index = _promising(self.lattice, tile, strengths, best, max(threshold, share * peak))
            kernel, position = np.divmod(index, len(best))
            return peak, self.lattice.first_keys(tile)[position] + kernel

        peaks, keys = zip(*thread_map(search, self.lattice.tiles(), self._workers), strict=True)
        return max(0.0, *peaks), np.sort(np.concatenate(keys))

    def admit(self, keys: Array) -> None:
        """Let go of the members that rest at zero, and take in the coefficients with `keys`."""
        old = self.members
        old = old.take(np.flatnonzero((old.amplitude != 0) | (old.previous != 0)))
        new = self._new_members(keys[np.append(old.key, -1)[old.key.searchsorted(keys)] != keys])
        order = np.argsort(np.concatenate([old.key, new.key]), kind="stable")
        self.members = Members(
            *(np.concatenate(pair)[order] for pair in zip(old, new, strict=True))
        )

    @property
    def sweep_cost(self) -> float:
        """The nanoseconds, roughly, of one sweep."""
        pieces = self.lattice.pieces
        each = 12 + len(pieces.offset) / (len(pieces.first) - 1)
        return len(self.members.key) * each + 0.5 * len(self.residual)

    def descend(self, n_sweeps: int, penalty: float, scale: float = 0.0) -> float:
        """Sweep over the members and return the objective. A `scale` asks for the Cauchy prior."""
        members, dtype = self.members, self.lattice.dtype
        prior = np.array([penalty, 0 if self._nonnegative else -np.inf, scale], dtype)
        bands = self._bands()
        workers = self._workers if self.sweep_cost > _THREADED_NANOSECONDS else 1
        rounding = 1 + 4 * float(np.finfo(dtype).eps)

        def sweep(band: Members) -> None:
            fields = band.kernel, band.start, band.energy, band.partial, band.amplitude
            loops.sweep(self.residual, self._observed, self.lattice.pieces, *fields, prior)

        lowest = objective = self.objective(penalty, scale)
        for left in reversed(range(n_sweeps)):
            momentum = dtype(self._run / (self._run + 3))
            loops.extrapolate(members.amplitude, members.previous, momentum)
            loops.extrapolate(self.residual, self._previous, momentum)
            for alternate in bands[::2], bands[1::2]:
                list(
                    thread_map(sweep, alternate, workers) if workers > 1 else map(sweep, alternate)
                )
            if left % _REFRESH_SWEEPS == 0:
                self._refresh()
            elif self._coupled:
                self._centre(self.residual)
            objective = self.objective(penalty, scale)
            # Momentum can set a sweep swinging. It starts afresh once it has undone any gain.
            self._run = 0 if objective > lowest * rounding else self._run + 1
            lowest = min(lowest, objective) if self._run else objective
        return objective

    def brake(self) -> None:
        """Drop the momentum."""
        self._run = 0

    def _bands(self) -> list[Members]:
        """Cut the members into stretches of which only neighbours touch the same samples."""
        lattice = self.lattice
        n_sites = math.prod(lattice.padded)
        width = max(lattice.span, _BAND_SITES, n_sites // 64)
        edges = np.arange(0, n_sites + width, width) * len(lattice.kernels)
        cuts = self.members.key.searchsorted(edges).tolist()
        return [self.members.take(slice(*pair)) for pair in itertools.pairwise(cuts)]

    def objective(self, penalty: float, scale: float = 0.0) -> float:
        """Return the value that is being minimised."""
        return self.energy / 2 + penalty * loops.cost(self.members.amplitude, scale)

    @property
    def energy(self) -> float:
        """The residual's."""
        return loops.inner(self.residual, self.residual)

    def imbalance(self, penalty: float) -> float:
        """Return how far the members are from optimal: ``Σ |penalty · |a| − a · correlation|``."""
        members = self.members
        pulls = np.empty_like(members.amplitude)
        loops.products(self.residual, self.lattice.pieces, members.kernel, members.start, pulls)
        return float(np.abs(penalty * np.abs(members.amplitude) - members.amplitude * pulls).sum())

    def lower_bound(self, penalty: float, peak: float) -> float:
        """Return a bound on the optimum under the Laplace prior, given what `scan` found.

        It is the dual objective at the best multiple of the residual that is feasible.
        """
        product, energy = loops.inner(self._signal, self.residual), self.energy
        factor = min(max(product, 0) / (energy or 1), penalty / peak if peak else math.inf)
        return factor * product - factor**2 * energy / 2

    def events(self) -> Events:
        """Return the nonzero coefficients."""
        used = np.flatnonzero(self.members.amplitude)
        return self.lattice.events(
            self.members.key[used], self.members.amplitude[used].astype(float)
        )


def _promising(
    lattice: Lattice, tile: Region, strengths: Array, best: Array, threshold: float
) -> Array:
    """Return the flat indices of the strengths that pass `threshold` and outdo their rivals.

    Most that pass are echoes of a stronger one at the same position or the next.
    """
    # The more samples a position answers for, the more kernels it needs.
    leeway = 1 - 0.7 * float(lattice.stride.prod() * lattice.kernels.n_channels) ** -0.25
    bar = np.where(best > threshold, best - leeway * (best - threshold), np.inf)
    index = np.flatnonzero(strengths >= bar)
    shape = region_shape(tile)
    for axis in np.flatnonzero(4 * lattice.stride <= np.maximum(lattice.kernels.reach, 4)):
        step = math.prod(shape[axis + 1 :])
        before, own, after = (strengths.take(index + n, mode="clip") for n in (-step, 0, step))
        index = index[(own >= before) & (own >= after)]
    return index


def _sums(planes: Array) -> Array:
    """Sum (planes, sites, channels) over sites. A product does it fastest for few channels."""
    return np.ones((1, planes.shape[1]), planes.dtype) @ planes
