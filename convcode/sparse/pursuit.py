"""The state of a matching pursuit on a signal that fits in memory."""

import math
from functools import cached_property

import numpy as np

from convcode.conv.borders import whole
from convcode.conv.tiles import Region
from convcode.core.types import Array
from convcode.sparse import _loops
from convcode.sparse.dictionary import Dictionary
from convcode.sparse.grid import BLOCK, Events, Grid, Runs
from convcode.sparse.segments import peaks_of
from convcode.sparse.spectra import distraction

_TOLERANCE = {False: 4e-6, True: 5e-3}
"""Smaller cross-correlations are left out of the table. Revision mends the choices this spoils."""
_STRONGEST, _LATER_TOLERANCE = 2048, 1e-4
"""After this many textbook spikes, the weaker ones that follow use a table of half the size."""
_RANGE = {False: 100, True: 4}
"""The factor by which spikes weaken before the table's errors call for fresh correlations."""
_DONE = 4
"""A kernel takes no further part once its floor is this many times the threshold."""
_HEARD = 0.05
"""A kernel hears what another leaves if they correlate by this much."""
_NEIGHBOURS = 0.3
"""A spike may move to wherever the kernels correlate by this much."""


class Pursuit:
    """A residual, the spikes taken from it so far, and the steps that change both.

    Correlations are kept up to date in float32 from a table, and only serve to choose spikes.
    Amplitudes and the energy come from the residual itself, in float64.

    Parameters
    ----------
    residual : array of shape (planes, *shape, channels)
        Of a size near 1. Each plane is coded separately.
    kernels : Dictionary
    refine : bool
        Whether spikes are revised. If not, this is the textbook algorithm.
    nonnegative : bool
    floors : array of shape (kernels, planes), optional
        The amplitude that a spike must pass.
    allowed : slice, optional
        The positions along the first axis that spikes may take, give or take a block.
    events : Events, optional
        Spikes that have already been taken from the residual.
    workers : int or None

    Attributes
    ----------
    count : int
        Of spikes.
    energy : float
        Of the residual.
    top : float
        The strongest correlation above its floor that the last `grow` left, or 0.
    """

    def __init__(
        self,
        residual: Array,
        kernels: Dictionary,
        *,
        refine: bool,
        nonnegative: bool = False,
        floors: Array | None = None,
        allowed: slice | None = None,
        events: Events | None = None,
        workers: int | None = 1,
    ) -> None:
        self.kernels, self.refine, self._workers = kernels, refine, workers
        if floors is not None:
            # What stays under one kernel's floor must not be chased by its quieter neighbours.
            shares = peaks_of(kernels.overlaps(_TOLERANCE[refine]))
            shares[shares < _HEARD] = 0
            floors = np.column_stack([(shares * plane).max(axis=1) for plane in floors.T])
        self.floors, self._aside, self.top = floors, 0.0, 0.0
        self._grid = grid = Grid(kernels, len(residual), residual.shape[1:-1])
        self._overlaps = grid.overlaps(_TOLERANCE[refine])
        # The last run of an update is rounded up to whole tiles, so one block is spare.
        correlations = np.zeros(len(kernels) * grid.size + BLOCK, np.float32)
        sizes = [correlations.size // BLOCK]
        while len(sizes) == 1 or sizes[-1] > 1:
            sizes.append(-(-sizes[-1] // _loops.FAN))
        levels = np.cumsum([0, *(size * _loops.FAN for size in sizes[1:])])
        self._search = _loops.Search(
            residual=grid.lay_out(residual),
            observed=grid.lay_out(1.0, np.float32),
            correlations=correlations,
            bits=correlations.view(np.int32),
            floors=self._floors(floors, allowed),
            tree=np.zeros(levels[-1] + 1, np.int32),
            levels=levels,
            n_sites=grid.size,
            n_channels=kernels.n_channels,
            block=BLOCK,
            mask=-1 if nonnegative else 2**31 - 1,
        )
        self._indices, self._amplitudes, self.count = np.empty(0, np.int64), np.empty(0), 0
        if events is not None:
            self._indices = grid.sites(events.channel, events.position)
            self._indices += events.kernel.astype(np.int64) * grid.size
            self._amplitudes, self.count = events.amplitude.copy(), len(events.amplitude)
        self.refresh()

    def _floors(self, floors: Array | None, allowed: slice | None) -> Array:
        grid = self._grid
        blocks = np.zeros((len(self.kernels), grid.n_planes, grid.plane_size // BLOCK), np.float32)
        if floors is not None:
            blocks[...] = floors[..., np.newaxis]
        if allowed is not None:
            row = math.prod(grid.padded[1:])
            start, stop = (row * (end + grid.origin[0]) for end in (allowed.start, allowed.stop))
            blocks[..., : start // BLOCK] = blocks[..., -(-stop // BLOCK) :] = np.inf
        return np.append(blocks, np.float32(np.inf))

    @cached_property
    def _neighbours(self) -> Runs:
        return self._grid.overlaps(_NEIGHBOURS)

    @cached_property
    def _later_overlaps(self) -> Runs:
        return self._grid.overlaps(_LATER_TOLERANCE)

    @cached_property
    def _impulses(self) -> Runs:
        return self._grid.impulses()

    @property
    def amplitudes(self) -> Array:
        """The spikes' amplitudes."""
        return self._amplitudes[: self.count]

    @property
    def residual(self) -> Array:
        """What is left of the signal, of shape (planes, *shape, channels)."""
        return self._grid.samples(self._search.residual)

    def events(self) -> Events:
        """Return the spikes: in the order found, unless they have been revised."""
        kernel, sites = np.divmod(self._indices[: self.count], self._grid.size)
        return Events(kernel.astype(np.int32), *self._grid.locate(sites), self.amplitudes.copy())

    def refresh(self) -> None:
        """Compute the correlations and the energy afresh, which undoes the table's errors."""
        self.energy = self._aside + float(self._search.residual @ self._search.residual)
        self._correlate(whole(self._grid.stacked(self._search.residual).shape[:-1]))
        self._fresh_until = 0.0
        self.grow(math.inf)
        self._fresh_until = self.top / _RANGE[self.refine]

    def shield(self, threshold: float) -> None:
        """Set aside what would mislead the kernels whose floors let them go to `threshold`."""
        changed = False
        for plane, floors in enumerate(() if self.floors is None else self.floors.T):
            active = floors <= _DONE * max(threshold, floors.min())
            part = distraction(
                self.residual[plane], self.kernels, active, max(threshold, floors.min())
            )
            if part is not None:
                self._aside += float(np.sum(part * (2 * self.residual[plane] - part)))
                self.residual[plane] -= part
                changed = True
        if changed:
            self.refresh()

    def _correlate(self, region: Region) -> None:
        """Compute the correlations in a region of the stacked planes."""
        residual = self._grid.stacked(self._search.residual)
        maps = self._search.correlations[:-BLOCK].reshape(-1, *residual.shape[:-1])
        self.kernels.correlator.apply(residual, region, out=maps[:, *region], workers=self._workers)
        *rows, last = region
        corners = np.mgrid[: len(maps), *rows, last.start : last.start + 1]
        starts = np.ravel_multi_index(tuple(corners), maps.shape).ravel()
        _loops.rescan(self._search, starts, np.full_like(starts, last.stop - last.start), 0)

    def grow(self, threshold: float, energy: float = 0.0, count: float = math.inf) -> None:
        """Add spikes down to `threshold`, but only until `energy` is left or there are `count`."""
        if self._fresh_until and self.top < self._fresh_until:
            self.refresh()
        while True:
            if self.count == len(self._indices):
                spare = np.zeros(self.count + 1024, np.int64)
                self._indices = np.concatenate([self._indices, spare])
                self._amplitudes = np.concatenate([self._amplitudes, spare])
            late = not self.refine and self.count >= _STRONGEST
            room = int(max(min(len(self._indices), count), self.count))
            self.count, removed, self.top, overhangs = _loops.grow(
                self._search,
                self._grid.rows,
                self._later_overlaps if late else self._overlaps,
                self._indices[:room],
                self._amplitudes,
                self.count,
                threshold,
                self.energy - energy,
                not self.refine,
            )
            self.energy -= removed
            if overhangs:
                self._mend(self._indices[self.count - 1], self._amplitudes[self.count - 1])
            elif self.count < len(self._indices):
                return

    def _mend(self, index: int, amplitude: float) -> None:
        """Correct the correlations around an overhanging spike."""
        if _loops.mend(self._search, self._grid.rows, self._impulses, index, amplitude):
            return
        stacked = self._grid.stacked(self._search.residual).shape[:-1]
        spans = zip(
            np.unravel_index(index % self._grid.size, stacked), self.kernels.reach, strict=True
        )
        self._correlate(tuple(slice(at + 1 - reach, at + reach) for at, reach in spans))

    def revise(self, threshold: float, energy: float = math.inf, *, restless: bool = False) -> None:
        """Choose every spike again. Drop those below `threshold`, while at most `energy` is left.

        A `restless` revision may raise the energy, and so gets out of poor arrangements.
        """
        self._tidy()
        self.energy -= _loops.revise(
            self._search,
            self._grid.rows,
            self._overlaps,
            self._neighbours,
            self._indices,
            self._amplitudes,
            threshold,
            energy - self.energy,
            restless,
        )
        kept = self._amplitudes != 0
        self._indices, self._amplitudes = self._indices[kept], self._amplitudes[kept]
        self.count = len(self._indices)

    def _tidy(self) -> None:
        """Sort the spikes by site, which suits the cache, and merge twins."""
        kernel, sites = np.divmod(self._indices[: self.count], self._grid.size)
        order = (sites * len(self.kernels) + kernel).argsort(kind="stable")
        indices, distinct = self._indices[order], np.ones(self.count, bool)
        distinct[1:] = indices[1:] != indices[:-1]
        (firsts,) = distinct.nonzero()
        self._indices = indices[firsts]
        self._amplitudes = np.add.reduceat(self._amplitudes[order], firsts)
