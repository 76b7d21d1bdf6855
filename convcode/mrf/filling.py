"""A smooth first guess at missing pixels, the same whichever tile asks for it."""

import numpy as np
from scipy.ndimage import uniform_filter

from convcode.conv.tiles import Region, tiles
from convcode.core.types import Array

CELL = 16
"""Holes wider than this are filled from a copy of the whole image, this many times smaller."""
_DEPTH = CELL.bit_length() - 1


class Filler:
    """Fills the holes of regions that start at multiples of `CELL`, from coarse to fine."""

    def __init__(self, image: Array, missing: Array) -> None:
        self._image, self._missing = image, missing
        sums = np.empty((*(-(-n // CELL) for n in missing.shape), image.shape[2] + 1))
        for tile in tiles(missing.shape, 64 * CELL, multiple=CELL):
            part = self._weighted(tile.core)
            for _ in range(_DEPTH):
                part = _halve(part)
            sums[_cells(tile.core)] = part
        self._coarse = _fill(sums)

    def __call__(self, region: Region) -> Array:
        """Return a region as float64, with its known pixels as they are."""
        return _fill(self._weighted(region), _DEPTH, self._coarse[_cells(region)])

    def _weighted(self, region: Region) -> Array:
        """Return the known values, with a last channel that counts them."""
        known = ~self._missing[region][..., None]
        return np.concatenate([np.where(known, self._image[region], 0), known], 2, dtype=float)


def _cells(region: Region) -> Region:
    return tuple(slice(span.start // CELL, -(-span.stop // CELL)) for span in region)


def _halve(sums: Array) -> Array:
    for axis in (0, 1):
        sums = np.add.reduceat(sums, np.arange(0, sums.shape[axis], 2), axis)
    return sums


def _fill(sums: Array, depth: int = -1, coarsest: Array | None = None) -> Array:
    """Return means where there are any, and the next coarser level's elsewhere."""
    values, counts = sums[..., :-1], sums[..., -1:]
    if counts.all():
        means: Array = values / counts
        return means
    if depth == 0 and coarsest is not None:
        return coarsest
    coarse = _fill(_halve(sums), depth - 1, coarsest)
    smooth = uniform_filter(coarse.repeat(2, 0).repeat(2, 1), (3, 3, 1))
    filled: Array = smooth[: len(sums), : sums.shape[1]]
    np.divide(values, counts, out=filled, where=counts > 0)
    return filled
