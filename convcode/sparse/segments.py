"""Kernels and their cross-correlations as runs of values along the last axis.

In this form one inner loop serves any number of axes, and skips what is negligible.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from convcode.conv.fft import FFTConvolver
from convcode.core.types import Array

TILE = 32
"""Runs of cross-correlations are whole tiles long, which is what vector units handle best."""
MAX_OVERLAPS = 2**29
"""The most cross-correlations that are computed for one dictionary."""


class Segments(NamedTuple):
    """For each kernel, some runs of values and where each begins."""

    first: Array
    """Kernel k owns the runs ``first[k]:first[k + 1]``."""
    start: Array
    length: Array
    """Run i is ``values[start[i]:start[i] + length[i]]``."""
    target: Array
    """The kernel that a run of cross-correlations is with."""
    lag: Array
    """How far along each axis a run begins from the owner's first sample."""
    values: Array


def rows_of(planes: Sequence[Array]) -> Segments:
    """Return each row of each kernel as a run, its channels interleaved."""
    lags = [np.argwhere(np.ones((*plane.shape[:-2], 1))) for plane in planes]
    counts = [len(lag) for lag in lags]
    length = np.repeat([math.prod(plane.shape[-2:]) for plane in planes], counts)
    return Segments(
        np.cumsum([0, *counts]),
        np.cumsum(length) - length,
        length,
        np.zeros_like(length),
        np.concatenate(lags),
        np.concatenate([plane.ravel() for plane in planes]),
    )


def impulses_of(planes: Sequence[Array]) -> Segments:
    """Return what `overlaps_of` would if the owners were an impulse in each channel."""
    n_channels = planes[0].shape[-1]
    flipped = [np.flip(plane[..., [channel]]) for channel in range(n_channels) for plane in planes]
    rows = rows_of(flipped)
    owner = np.repeat(np.arange(len(flipped)), np.diff(rows.first))
    return rows._replace(
        first=rows.first[:: len(planes)].copy(),
        target=owner % len(planes),
        lag=rows.lag + 1 - np.array([plane.shape[:-1] for plane in flipped])[owner],
        values=rows.values.astype(np.float32),
    )


def overlaps_of(planes: Sequence[Array], tolerance: float) -> Segments:
    """Return ``Σ_u g_k[u + lag] · g_j[u]`` for all k and j, in the tiles that pass `tolerance`."""
    sizes = np.array([plane.shape[:-1] for plane in planes])
    n_values = int((sizes[:, np.newaxis] + sizes - 1).prod(axis=2, dtype=float).sum())
    if n_values > MAX_OVERLAPS:
        raise ValueError(
            f"these kernels have {n_values:,} cross-correlations, and the limit is "
            f"{MAX_OVERLAPS:,}; use fewer or smaller kernels"
        )
    octaves = np.log2(sizes.prod(axis=1)).astype(int)
    groups = [np.flatnonzero(octaves == octave) for octave in np.unique(octaves)]
    parts = [
        _overlaps_with(planes, sizes, targets, tolerance)
        for group in groups
        for targets in np.array_split(group, len(group) // 16 + 1)
    ]
    owner, length, target, lag, values = map(np.concatenate, zip(*parts, strict=True))
    start = np.cumsum(length) - length
    order = np.argsort(owner, kind="stable")
    first = np.searchsorted(owner[order], np.arange(len(planes) + 1))
    return Segments(first, start[order], length[order], target[order], lag[order], values)


def peaks_of(table: Segments, signed: bool = False) -> Array:
    """Return the greatest cross-correlation of each pair in a table, by size unless `signed`."""
    n_kernels, order = len(table.first) - 1, np.argsort(table.start)
    owner = np.repeat(np.arange(n_kernels), np.diff(table.first))
    tops = np.maximum.reduceat(table.values if signed else np.abs(table.values), table.start[order])
    peaks = np.zeros((n_kernels, n_kernels))
    np.maximum.at(peaks, (owner[order], table.target[order]), tops)
    return peaks


def _overlaps_with(
    planes: Sequence[Array], sizes: Array, targets: Array, tolerance: float
) -> tuple[Array, ...]:
    """Lay all kernels end to end, and correlate that with a few kernels of like size."""
    margin = sizes[targets].max(axis=0) - 1
    cells = margin + sizes
    cells[:, 1:] = cells[:, 1:].max(axis=0)
    # A spare tile of zeros ends each row, so that no run goes on into the next.
    cells[:, -1] += TILE + -cells[:, -1] % TILE
    corners = np.cumsum(cells[:, 0]) - cells[:, 0]
    laid = np.zeros((cells[:, 0].sum(), *cells[0, 1:], planes[0].shape[-1]), np.float32)
    for plane, size, corner in zip(planes, sizes, corners, strict=True):
        laid[corner:][tuple(map(slice, margin, margin + size))] = plane
    correlator = FFTConvolver.correlating([planes[j] for j in targets], channels=True)
    table = correlator.apply(laid)
    tiles = table.reshape(-1, TILE)
    kept = (np.abs(tiles) > tolerance).view(np.uint64).any(axis=1)
    edges = TILE * np.flatnonzero(np.diff(kept, prepend=False, append=False))
    member, *place = np.unravel_index(edges[::2], table.shape)
    owner = np.searchsorted(corners, place[0], side="right") - 1
    lag = np.column_stack([place[0] - corners[owner], *place[1:]]) - margin
    return owner, edges[1::2] - edges[::2], targets[member], lag, tiles[kept].ravel()
