"""The inner loops of matching pursuit, on the flat arrays of a `Grid`.

Indices are made unsigned, since numba's check for negative ones keeps loops from vectorising.
Magnitudes are compared by the bits of their float32 values, whose maximum vectorises too.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64

from convcode.core.jit import compiled
from convcode.core.types import Array
from convcode.sparse.grid import BLOCK, Runs

FAN = 32
"""The children of each node in the tree of maxima."""
LEAST_OBSERVED = 0.1
"""An overhanging kernel is fitted as if this much of its energy were observed, at the least."""

_MENDED_DIRECTLY = 768
"""For more overhanging samples than this, fresh correlations by FFT are cheaper."""

# Spikes fitted around one another hold each other in place. A restless revision loosens them:
_GRIP = 0.72
"""It looks for a better place with only this much of the spike put back,"""
_SETBACK = 0.6
"""moves there even at a loss of this many squared thresholds,"""
_OVERSHOOT = 1.4
"""and corrects amplitudes by this multiple of their error."""
_WORTHWHILE = 0.004
"""A change that gains fewer squared thresholds than this is not made."""


class Search(NamedTuple):
    """The residual, its correlations with every kernel at every site, and their maxima."""

    residual: Array
    observed: Array
    """1 where `residual` is a sample of the signal, 0 in its margins."""
    correlations: Array
    bits: Array
    """`correlations` viewed as int32."""
    floors: Array
    """For each block of correlations, the float32 magnitude that a spike there must pass."""
    tree: Array
    """The bits of each block's maximum, and then levels of upper bounds on `FAN` nodes each."""
    levels: Array
    """Where each level of the tree begins."""
    n_sites: int
    n_channels: int
    block: int
    """`BLOCK`. Given as a constant, its loops would be unrolled and not vectorised."""
    mask: int
    """Clears the sign bit, unless amplitudes must be positive."""


@compiled
def add_kernels(out: Array, rows: Runs, kernel: Array, starts: Array, amplitude: Array) -> None:
    """Add scaled kernels to `out`."""
    for n in range(len(kernel)):
        scale = amplitude[n]
        for run in range(rows.first[kernel[n]], rows.first[kernel[n] + 1]):
            at, source = uint64(starts[n] + rows.offset[run]), uint64(rows.start[run])
            for i in range(uint64(rows.length[run])):
                out[at + i] += scale * rows.values[source + i]


@compiled
def _largest(bits: Array, start: int | uint64, count: int, mask: int) -> np.int32:
    peak = np.int32(0)
    for i in range(uint64(count)):
        peak = max(peak, np.int32(bits[uint64(start) + i] & mask))
    return peak


@compiled
def rescan(search: Search, starts: Array, lengths: Array, shift: int) -> None:
    """Bring the tree up to date with runs of changed correlations.

    Nodes above the leaves are only ever raised here. `_strongest` lowers those that it meets.
    """
    bits, tree, levels, floors = search.bits, search.tree, search.levels, search.floors
    for run in range(len(starts)):
        start = uint64(starts[run] + shift)
        stop = start + uint64(lengths[run] + BLOCK - 1)
        for block in range(start // uint64(BLOCK), stop // uint64(BLOCK)):
            peak = _largest(bits, block * uint64(BLOCK), search.block, search.mask)
            if peak <= np.float32(floors[block]).view(np.int32):
                tree[block] = 0
                continue
            tree[block] = peak
            node = uint64(block)
            for level in range(1, len(levels)):
                node //= uint64(FAN)
                if tree[uint64(levels[level]) + node] >= peak:
                    break
                tree[uint64(levels[level]) + node] = peak


@compiled
def _strongest(search: Search) -> int:
    """Return the index of the largest correlation above its floor, or -1."""
    tree, levels = search.tree, search.levels
    top = len(levels) - 1
    level, node = top, 0
    while level > 0:
        children = levels[level - 1] + node * FAN
        peak = _largest(tree, children, search.block * FAN // BLOCK, search.mask)
        if peak < tree[levels[level] + node]:
            tree[levels[level] + node] = peak
            if level < top:
                level, node = level + 1, node // FAN
                continue
        if peak == 0:
            return -1
        child = 0
        while tree[children + child] != peak:
            child += 1
        level, node = level - 1, node * FAN + child
    index = node * BLOCK
    while search.bits[index] & search.mask != tree[node]:
        index += 1
    return index


@compiled
def _project(search: Search, rows: Runs, index: int) -> tuple[float, float]:
    """Return a placed kernel's exact correlation with the residual, and its observed energy."""
    kernel, site = divmod(index, search.n_sites)
    residual, observed, values = search.residual, search.observed, rows.values
    product = energy = 0.0
    for run in range(rows.first[kernel], rows.first[kernel + 1]):
        at, source = uint64(site * search.n_channels + rows.offset[run]), uint64(rows.start[run])
        for i in range(uint64(rows.length[run])):
            product += residual[at + i] * values[source + i]
            energy += observed[at + i] * values[source + i] * values[source + i]
    return product, energy


@compiled
def _subtract(search: Search, rows: Runs, index: int, amplitude: float) -> None:
    """Take a placed kernel from the residual alone."""
    kernel, site = divmod(index, search.n_sites)
    residual, observed, values = search.residual, search.observed, rows.values
    for run in range(rows.first[kernel], rows.first[kernel + 1]):
        at, source = uint64(site * search.n_channels + rows.offset[run]), uint64(rows.start[run])
        for i in range(uint64(rows.length[run])):
            residual[at + i] -= amplitude * observed[at + i] * values[source + i]


@compiled
def _spread(correlations: Array, overlaps: Runs, owner: int, site: int, amplitude: float) -> None:
    values, scale = overlaps.values, np.float32(amplitude)
    for run in range(overlaps.first[owner], overlaps.first[owner + 1]):
        at, source = uint64(site + overlaps.offset[run]), uint64(overlaps.start[run])
        for i in range(uint64(overlaps.length[run])):
            correlations[at + i] -= scale * values[source + i]


@compiled
def _propagate(search: Search, overlaps: Runs, index: int, amplitude: float) -> None:
    """Take a placed kernel from the correlations. Where two kernels overhang this is inexact."""
    kernel, site = divmod(index, search.n_sites)
    _spread(search.correlations, overlaps, kernel, site, amplitude)
    first, last = overlaps.first[kernel], overlaps.first[kernel + 1]
    rescan(search, overlaps.offset[first:last], overlaps.length[first:last], site)


@compiled
def mend(search: Search, rows: Runs, impulses: Runs, index: int, amplitude: float) -> bool:
    """Give the correlations back each overhanging sample of a spike, unless there are too many."""
    kernel, site = divmod(index, search.n_sites)
    first, last, n_channels = rows.first[kernel], rows.first[kernel + 1], search.n_channels
    overhanging = 0
    for run in range(first, last):
        for i in range(rows.length[run]):
            overhanging += search.observed[site * n_channels + rows.offset[run] + i] == 0
    if overhanging > _MENDED_DIRECTLY:
        return False
    offsets, lengths = impulses.offset[: impulses.first[1]], impulses.length[: impulses.first[1]]
    for run in range(first, last):
        at = site * n_channels + rows.offset[run]
        for i in range(rows.length[run]):
            if search.observed[at + i] == 0:
                place, channel = divmod(at + i, n_channels)
                value = -amplitude * rows.values[rows.start[run] + i]
                _spread(search.correlations, impulses, channel, place, value)
        rescan(search, offsets, lengths + rows.length[run] // n_channels, at // n_channels)
    return True


@compiled
def grow(
    search: Search,
    rows: Runs,
    overlaps: Runs,
    indices: Array,
    amplitudes: Array,
    count: int,
    threshold: float,
    surplus: float,
    textbook: bool,
) -> tuple[int, float, float, bool]:
    """Add the strongest spike, again and again.

    It stops at `threshold`, when `surplus` energy is gone or when `indices` is full. The textbook
    algorithm also stops after a spike that overhangs, so that the caller can mend the correlations.
    Returns the new count, the energy removed, the strongest correlation left, and whether it
    stopped for an overhang.
    """
    removed = 0.0
    one = np.ones(1, np.int64)
    while True:
        index = _strongest(search)
        if index < 0:
            return count, removed, 0.0, False
        product, energy = _project(search, rows, index)
        stored = search.correlations[index]
        if abs(np.float32(product) - stored) > 0.01 * abs(stored):
            search.correlations[index] = product
            rescan(search, one, one, index - 1)
            continue
        if abs(product) < threshold or removed >= surplus or count == len(indices):
            return count, removed, abs(product), False
        amplitude = product if textbook else _fit(search, product, energy)
        _subtract(search, rows, index, amplitude)
        _propagate(search, overlaps, index, amplitude)
        removed += _gain(amplitude, product, energy)
        indices[count], amplitudes[count] = index, amplitude
        count += 1
        if textbook and energy < 1 - 1e-9:
            return count, removed, abs(product), True


@compiled
def _best_neighbour(search: Search, neighbours: Runs, index: int, amplitude: float) -> int:
    """Return the strongest place near a spike, were `amplitude` of it put back in the residual."""
    kernel, site = divmod(index, search.n_sites)
    correlations, values, scale = search.correlations, neighbours.values, np.float32(amplitude)
    best = abs(correlations[index] + scale)
    for run in range(neighbours.first[kernel], neighbours.first[kernel + 1]):
        at, source = uint64(site + neighbours.offset[run]), uint64(neighbours.start[run])
        peak = np.int32(0)
        for i in range(uint64(neighbours.length[run])):
            value = np.float32(correlations[at + i] + scale * values[source + i])
            peak = max(peak, np.int32(value.view(np.int32) & search.mask))
        if peak <= np.float32(best * 1.00001).view(np.int32):
            continue
        for i in range(uint64(neighbours.length[run])):
            value = correlations[at + i] + scale * values[source + i]
            strength = value if search.mask < 0 else abs(value)
            if strength > best and strength > search.floors[(at + i) // uint64(BLOCK)]:
                best, index = strength, np.int64(at + i)  # type: ignore[assignment]
    return index


@compiled
def _fit(search: Search, product: float, energy: float) -> float:
    """Return the least-squares amplitude, given what `_project` returned."""
    return (max(product, 0.0) if search.mask < 0 else product) / max(energy, LEAST_OBSERVED)


@compiled
def _gain(amplitude: float, product: float, energy: float) -> float:
    """Return the energy that a spike removes, given what `_project` returned."""
    return amplitude * (2 * product - amplitude * energy)


@compiled
def revise(
    search: Search,
    rows: Runs,
    overlaps: Runs,
    neighbours: Runs,
    indices: Array,
    amplitudes: Array,
    threshold: float,
    slack: float,
    restless: bool,
) -> float:
    """Choose each spike again among its neighbours, given all the others.

    A spike that has fallen below `threshold` or its floor gets amplitude 0, while the energy added
    in all stays within `slack`. Returns the energy removed.
    """
    removed = 0.0
    for n in range(len(indices)):
        old, amplitude = indices[n], amplitudes[n]
        least = max(threshold, search.floors[old // BLOCK]) ** 2
        if restless and least > 4 * threshold**2:
            continue  # its kernel reached its floor long ago
        new = _best_neighbour(search, neighbours, old, amplitude * (_GRIP if restless else 1.0))
        _subtract(search, rows, old, -amplitude)
        product, energy = _project(search, rows, old)
        held = _gain(amplitude, product, energy)
        fitted = _fit(search, product, energy)
        gain = _gain(fitted, product, energy)
        if new != old:
            product_there, energy_there = _project(search, rows, new)
            fitted_there = _fit(search, product_there, energy_there)
            gain_there = _gain(fitted_there, product_there, energy_there)
            if gain_there > gain + least * (-_SETBACK if restless else _WORTHWHILE):
                fitted, gain = fitted_there, gain_there
            else:
                new = old
        if gain < least and held - removed <= slack:
            new, fitted, gain = old, 0.0, 0.0
        elif new == old and gain <= held + _WORTHWHILE * least and amplitude**2 >= least:
            fitted, gain = amplitude, held
        elif new == old and restless and search.mask > 0:
            fitted = amplitude + _OVERSHOOT * (fitted - amplitude)
            gain = _gain(fitted, product, energy)
        _subtract(search, rows, new, fitted)
        if new != old:
            _propagate(search, overlaps, old, -amplitude)
            _propagate(search, overlaps, new, fitted)
        elif fitted != amplitude:
            _propagate(search, overlaps, old, fitted - amplitude)
        indices[n], amplitudes[n] = new, fitted
        removed += gain - held
    return removed
