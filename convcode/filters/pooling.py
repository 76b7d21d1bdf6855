"""Averaging and subsampling responses, a tile at a time."""

from collections.abc import Sequence

import numpy as np

from convcode.conv.borders import whole
from convcode.conv.tiles import Region
from convcode.core.types import Array


def reduced_shape(shape: Sequence[int], cell: Sequence[int]) -> tuple[int, ...]:
    """Return the number of cells along each axis, counting an incomplete last one."""
    return tuple(-(-length // size) for length, size in zip(shape, cell, strict=True))


def put_samples(out: Array, tile: Array, region: Region, step: Sequence[int]) -> None:
    """Copy every `step`-th sample of a signal from a tile of it. Both have one leading axis."""
    pairs = list(zip(region, step, strict=True))
    picked = tile[:, *(slice(-span.start % n, None, n) for span, n in pairs)]
    out[:, *(slice(-(-span.start // n), -(-span.stop // n)) for span, n in pairs)] = picked


def add_means(
    out: Array, tile: Array, region: Region, cell: Sequence[int], shape: Sequence[int]
) -> None:
    """Add a tile's share to the means over cells of a signal. Both have one leading axis."""
    place = []
    for axis in reversed(range(len(region))):
        span, size = region[axis], cell[axis]
        starts = np.arange(span.start - span.start % size, span.stop, size)
        counts = np.minimum(starts + size, shape[axis]) - starts
        tile = np.add.reduceat(tile, np.maximum(starts - span.start, 0), axis + 1)
        tile /= counts.reshape(-1, *[1] * (tile.ndim - axis - 2))
        place.append(slice(span.start // size, span.start // size + len(starts)))
    out[:, *reversed(place)] += tile


def pooled(response: Array, cell: Sequence[int]) -> Array:
    """Return the means of one response over cells that span its leading axes."""
    shape = response.shape[: len(cell)]
    out = np.zeros((1, *reduced_shape(shape, cell), *response.shape[len(cell) :]), response.dtype)
    add_means(out, response[np.newaxis], whole(shape), cell, shape)
    result: Array = out[0]
    return result


def grid_means(response: Array, count: int) -> Array:
    """Return the means of a channels-last image in `count` × `count` nearly equal parts."""
    for axis in (0, 1):
        edges = np.arange(count + 1) * response.shape[axis] // count
        sums = np.add.reduceat(response, edges[:-1], axis, np.float64)
        response = sums / np.diff(edges).reshape(-1, *[1] * (2 - axis))
    return response
