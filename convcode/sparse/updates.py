"""How learning changes a kernel: its gradient, its length, and a fresh start."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import uniform_filter

from convcode.conv.borders import extend
from convcode.core.types import Array
from convcode.sparse.dictionary import Dictionary
from convcode.sparse.grid import Events
from convcode.sparse.segments import peaks_of

_FAINT = 0.0006
"""A kernel's end is cut off where its power is this share of that where its energy lies."""
_SHORTEST = 8
_SPARE, _BUSY = 0.5, 10
"""A kernel that correlates so well with another makes way for one with so many times its spikes."""
_WORTH_MOVING = 1.015
"""A window moves if it then holds this many times the energy."""
_TWINS = 0.95
"""Two kernels that correlate this well at some shift do the work of one."""


class Evidence(NamedTuple):
    """What the code of a batch says about each kernel."""

    gradients: list[Array]
    """``Σ_i a_i · residual under spike i``, in the kernel's shape with a last axis of channels."""
    energies: Array
    """``Σ_i a_i²``, which is the curvature along that gradient."""
    counts: Array
    """Of spikes."""


def evidence(kernels: Dictionary, events: Events, residual: Array) -> Evidence:
    """Return the evidence in a code whose residual has shape (planes, *shape, channels)."""
    margins = np.array(kernels.reach) - 1
    padded = np.pad(residual, [(0, 0), *zip(margins, margins, strict=True), (0, 0)])
    gradients = []
    for k, plane in enumerate(kernels.planes):
        own = events.take(events.kernel == k)
        windows = sliding_window_view(padded, plane.shape, axis=tuple(range(1, padded.ndim)))
        under = windows[own.channel, *(own.position + margins).T, 0]
        gradients.append(np.tensordot(own.amplitude, under, 1))
    energies = np.bincount(events.kernel, events.amplitude**2, len(kernels))
    return Evidence(gradients, energies, np.bincount(events.kernel, minlength=len(kernels)))


def pooled(parts: Sequence[Evidence]) -> Evidence:
    """Return the evidence of several batches together."""
    gradients, energies, counts = zip(*parts, strict=True)
    summed = [np.sum(each, axis=0) for each in zip(*gradients, strict=True)]
    return Evidence(summed, np.sum(energies, axis=0), np.sum(counts, axis=0))


def resized(plane: Array, longest: int, room: float = 0.15) -> Array:
    """Trim a kernel of one axis, and give each end `room` times its length to grow into."""
    power = (plane**2).sum(axis=1) / (plane**2).sum()
    # The stretch kept is the one whose energy most exceeds a price per sample.
    worth = np.cumsum(np.r_[0, power - _FAINT * (power @ power)])
    stop = int(np.argmax(worth - np.minimum.accumulate(worth)))
    start = int(np.argmin(worth[: stop + 1]))
    if stop - start > longest:
        start = int(np.argmax(worth[longest:] - worth[:-longest]))
        stop = start + longest
    length = stop - start
    spare = max(2 * math.ceil(room * length), min(_SHORTEST, len(plane)) - length)
    spare = min(spare, longest - length)
    return np.pad(plane[start:stop], [(spare // 2, spare - spare // 2), (0, 0)])


def surroundings(kernels: Dictionary, events: Events, residual: Array) -> Evidence:
    """Return the `evidence` in windows that reach past every end of each kernel."""
    margins = np.array(kernels.reach) // 3 + 1
    wide = [
        np.pad(plane, [*zip(margins, margins, strict=True), (0, 0)]) for plane in kernels.planes
    ]
    moved = events._replace(position=events.position - margins)
    return evidence(Dictionary(wide, channels=True), moved, residual)


def recentred(plane: Array, gradient: Array, energy: float) -> Array:
    """Move a kernel's window to where it holds most, given the gradient of its `surroundings`."""
    margins = (np.array(gradient.shape) - plane.shape) // 2
    inside = tuple(map(slice, margins, margins + plane.shape))
    # A penalty leaves part of each amplitude in the residual. Weak spikes say little beyond it.
    wide: Array = gradient / (energy + abs(np.vdot(gradient[inside], plane)) or 1)
    wide[inside] = plane
    for axis, size in enumerate(plane.shape[:-1]):
        power = (np.moveaxis(wide, axis, 0) ** 2).reshape(wide.shape[axis], -1).sum(axis=1)
        held = np.convolve(power, np.ones(size), "valid")
        held[margins[axis]] *= _WORTH_MOVING
        wide = wide.take(held.argmax() + np.arange(size), axis)
    return wide


def twins(kernels: Dictionary, energies: Array, signed: bool) -> Array:
    """Tell which kernels repeat one that is used more. If `signed`, a negative is no repeat."""
    alike = peaks_of(kernels.overlaps(_TWINS), signed) > _TWINS
    return np.asarray((alike & (energies[:, np.newaxis] < energies)).any(axis=1))


def rebalanced(kernels: Dictionary, counts: Array) -> tuple[int, int] | None:
    """Return a kernel that others can stand in for and a much busier one, if there are such."""
    overlaps = peaks_of(kernels.overlaps(_SPARE))
    np.fill_diagonal(overlaps, 0)
    spare = np.where(overlaps.max(axis=1) > _SPARE, counts, np.inf)
    idle, busy = int(spare.argmin()), int(counts.argmax())
    return (idle, busy) if counts[busy] > _BUSY * spare[idle] else None


def stretched(plane: Array, factor: float) -> Array:
    """Return a kernel of one axis, made longer and lower by `factor`, in the same window."""
    times = np.arange(len(plane))
    centre = np.average(times, weights=(plane**2).sum(axis=1))
    return np.asarray(np.sinc((centre + (times - centre) / factor)[:, np.newaxis] - times) @ plane)


def crowding(kernels: Dictionary, events: Events, shape: tuple[int, ...]) -> Array:
    """Count the spikes near each sample of a batch. They crowd where a kernel is missing."""
    counts = np.zeros((*shape[:-1], 1))
    centres = (events.position + kernels.sizes[events.kernel] // 2).clip(
        0, np.array(shape[1:-1]) - 1
    )
    np.add.at(counts, (events.channel, *centres.T), 1)
    window = (1, *np.median(kernels.sizes, axis=0).astype(int).tolist(), 1)
    return np.asarray(uniform_filter(counts, window) * math.prod(window))


def piece(planes: Array, guide: Array, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Return a tapered piece of `planes`, centred where `guide` is likely to be large."""
    weights = (guide**2).sum(axis=-1).ravel()
    if weights.any():
        pick = rng.choice(len(weights), p=weights / weights.sum())
        plane, *centre = np.unravel_index(pick, guide.shape[:-1])
        spans = zip(centre, shape, strict=True)
        region = tuple(slice(at - size // 2, at - size // 2 + size) for at, size in spans)
        cut = extend(planes[plane], region, "edge")
        cut = cut - cut.mean(axis=tuple(range(len(shape))))
        if cut.any():
            tapers = np.ix_(*(np.sin(np.pi * (np.arange(size) + 0.5) / size) for size in shape))
            tapered: Array = cut * math.prod(tapers, start=np.ones(shape))[..., np.newaxis]
            return tapered
    return rng.standard_normal((*shape, planes.shape[-1]))
