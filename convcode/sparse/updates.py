"""How learning changes a kernel: its gradient, its length, and a fresh start."""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from convcode.conv.borders import extend
from convcode.core.types import Array
from convcode.sparse.dictionary import Dictionary
from convcode.sparse.grid import Events

P = dict(w=0.3, faint=0.01, margin=0.15)
_SHORTEST = 8
_TWINS = 0.95
"""Two kernels that correlate this well at some shift do the work of one."""


class Evidence(NamedTuple):
    """What the code of a batch says about each kernel."""

    gradients: list[Array]
    """``Σ_i a_i · residual under spike i``, in the kernel's shape with a last axis of channels."""
    energies: Array
    """``Σ_i a_i²``, which is the curvature along that gradient."""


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
    return Evidence(gradients, np.bincount(events.kernel, events.amplitude**2, len(kernels)))


def focused(gradient: Array, plane: Array) -> Array:
    """Return the part of a gradient that lies near its kernel, in time and in frequency."""
    size = 2 << len(plane).bit_length()
    spectrum = np.fft.rfft(plane, size, axis=0)
    envelope = _spread(np.abs(np.fft.ifft(spectrum, size, axis=0)) ** 2)[: len(plane)]
    band = _spread(np.abs(np.fft.fft(plane, size, axis=0)) ** 2)[: size // 2 + 1] ** 2
    near = np.fft.irfft(band * np.fft.rfft(envelope * gradient, size, axis=0), size, axis=0)
    near = envelope * near[: len(plane)]
    return near - np.vdot(near, plane) * plane


def _spread(power: Array) -> Array:
    power = power.sum(axis=1)
    width = power.sum() ** 2 / (power @ power) * P["w"]
    blur = np.exp(-2 * (np.pi * width * np.fft.rfftfreq(len(power))) ** 2)
    smooth = np.fft.irfft(np.fft.rfft(power) * blur).clip(0)
    return (smooth / smooth.max())[:, np.newaxis] ** 0.25


def resized(plane: Array, longest: int) -> tuple[slice, tuple[int, int]]:
    """Return the part of a kernel of one axis to keep, and the zeros to add for it to grow into."""
    power = (plane**2).sum(axis=1) / (plane**2).sum()
    # The stretch kept is the one whose energy most exceeds a price per sample.
    worth = np.cumsum(np.r_[0, power - P["faint"] / len(power)])
    stop = int(np.argmax(worth - np.minimum.accumulate(worth)))
    start = int(np.argmin(worth[: stop + 1]))
    if stop - start > longest:
        start = int(np.argmax(worth[longest:] - worth[:-longest]))
        stop = start + longest
    length = stop - start
    spare = 2 * max(round(P["margin"] * length), 2)
    spare = min(max(spare, min(_SHORTEST, len(plane)) - length), longest - length)
    return slice(start, stop), (spare // 2, spare - spare // 2)


def twins(kernels: Dictionary, energies: Array) -> Array:
    """Tell which kernels repeat one that is used more."""
    table = kernels.overlaps(_TWINS)
    owner = np.repeat(np.arange(len(kernels)), np.diff(table.first))
    return np.isin(np.arange(len(kernels)), owner[energies[owner] < energies[table.target]])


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
