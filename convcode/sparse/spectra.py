"""What a signal's spectrum says about coding it: its background, and what no kernel can reach."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from convcode.conv.borders import extend
from convcode.conv.fft import FFTConvolver
from convcode.core.types import Array
from convcode.sparse.dictionary import Dictionary

_QUIET = 0.1
"""The background at a frequency is read from this quantile of its power over time."""
_LEAST_RANK = 4
"""Of few frames a higher quantile is read, since the very quietest vary too much."""
_MOSTLY = 2 / 3
"""Digital silence is the background if it fills this much of a signal. Otherwise it is ignored."""
_BELOW_OWN, _BELOW_ALL = 1e-4, 4e-8
"""The least power of the background: relative to a kernel's mean response, and to the signal's."""
_IN_BAND = 0.25
"""The power gain that a kernel needs at a frequency. An impulse has 1 everywhere."""
_FAR_SKIRT = 3e-3
"""What a kernel hears at a lower power gain than this is no part of its background."""
_FAINT = 0.05
"""A leak with an RMS of this share of the threshold does no harm."""
_LOUD = 10
"""A loud band of the background has this many times the power that most bands stay under."""
_MAX_FRAMES = 1000


def _frame_shape(size: Sequence[int], shape: tuple[int, ...]) -> tuple[int, ...]:
    """Return powers of two that hold `size`, unless that leaves the signal too few frames."""
    share = 4 if len(shape) == 1 else 2
    return tuple(
        min(1 << (max(wanted, 16) - 1).bit_length(), 1 << max(n // share, 1).bit_length() - 1)
        for wanted, n in zip(size, shape, strict=True)
    )


def _window(frame: tuple[int, ...], power: int) -> Array:
    """Return a power of the sine window, which is 1 in the middle of the frame."""
    tapers = (np.cos(np.pi * (np.arange(size) - size // 2) / size) ** power for size in frame)
    return math.prod(np.ix_(*tapers), start=np.ones(frame))


def _periodograms(excerpts: Array, frame: tuple[int, ...], limit: float) -> tuple[Array, Array]:
    """Return the power spectra of at most `limit` frames, and which of the frames are silent.

    `excerpts` is (excerpts, *shape, channels) and the spectra (frames, *frequencies, channels),
    scaled so that white noise has its variance at every frequency.
    """
    axes = tuple(range(1, len(frame) + 1))
    windows = sliding_window_view(excerpts, frame, axis=axes)
    hops = (slice(None, None, max(size // 2, 1)) for size in frame)
    windows = np.moveaxis(windows[:, *hops], len(frame) + 1, -1)
    total = math.prod(layout := windows.shape[: len(frame) + 1])
    picks = np.linspace(0, total - 1, int(min(total, limit))).astype(int)
    frames = windows[np.unravel_index(picks, layout)]
    silent = np.ptp(frames, axis=axes).max(axis=-1) == 0
    # The sidelobes of this window fall fast enough to keep loud wind out of quiet bands.
    window = _window(frame, 4)
    spectra = np.fft.rfftn(frames * (window / np.linalg.norm(window))[..., np.newaxis], axes=axes)
    return spectra.real**2 + spectra.imag**2, silent


@lru_cache(maxsize=32)
def _gains(kernels: Dictionary, members: tuple[int, ...], frame: tuple[int, ...]) -> Array:
    """Return some kernels' power gains in the bins of a frame: (kernels, *frequencies, channels).

    A kernel longer than the frame has finer detail, which is averaged over each bin.
    """
    axes = tuple(range(1, len(frame) + 1))
    longest = kernels.sizes[list(members)].max(axis=0).tolist()
    factors = [-(-length // size) | 1 for length, size in zip(longest, frame, strict=True)]
    fine = tuple(slice(0, factor * size) for factor, size in zip(factors, frame, strict=True))
    padded = np.array([extend(kernels.planes[k], fine, "constant") for k in members])
    gains: Array = np.abs(np.fft.fftn(padded, axes=axes)) ** 2
    for axis, factor in zip(axes, factors, strict=True):
        centred = np.moveaxis(np.roll(gains, factor // 2, axis), axis, -1)
        gains = np.moveaxis(
            centred.reshape(*centred.shape[:-1], -1, factor).mean(axis=-1), -1, axis
        )
    return gains[..., : frame[-1] // 2 + 1, :]


def _bin_weights(frame: tuple[int, ...]) -> Array:
    """Return the weights that average over all frequencies, given the non-negative ones."""
    weights = np.full((frame[-1] // 2 + 1, 1), 2 / math.prod(frame))
    weights[[0, -1]] /= 2
    return weights


class Background:
    """The steady part of a signal, as any kernel would respond to it.

    Each kernel is judged on frames about as long as itself, so that short ones find the pauses
    between calls or beats and long ones resolve low frequencies.

    Parameters
    ----------
    excerpts : array of shape (excerpts, planes, *shape, channels)
    """

    def __init__(self, excerpts: Array) -> None:
        self._excerpts = excerpts
        self._least = _BELOW_ALL * np.mean(excerpts**2)
        self._spectra: dict[tuple[int, ...], Array] = {}

    def levels(self, kernels: Dictionary) -> Array:
        """Return the RMS response of each kernel to each plane's background: (kernels, planes)."""
        powers = np.empty((len(kernels), self._excerpts.shape[1]))
        frames = [_frame_shape(size, self._excerpts.shape[2:-1]) for size in kernels.sizes.tolist()]
        for frame in set(frames):
            members = [k for k, own in enumerate(frames) if own == frame]
            gains = _gains(kernels, tuple(members), frame).reshape(len(members), -1)
            spectra = self._spectrum(frame) * _bin_weights(frame)
            powers[members] = (gains * (gains > _FAR_SKIRT)) @ spectra.reshape(len(spectra), -1).T
        levels: Array = np.sqrt(np.maximum(powers, self._least))
        return levels

    def _spectrum(self, frame: tuple[int, ...]) -> Array:
        if frame not in self._spectra:
            planes = self._excerpts.swapaxes(0, 1)
            self._spectra[frame] = np.array([self.measure(plane, frame) for plane in planes])
        return self._spectra[frame]

    @staticmethod
    def measure(excerpts: Array, frame: tuple[int, ...]) -> Array:
        """Return the background's power in the bins of a frame, given one plane's excerpts."""
        power, silent = _periodograms(excerpts, frame, _MAX_FRAMES)
        least: Array = _BELOW_OWN * power.mean(axis=0)
        if silent.mean() > _MOSTLY:
            return least
        power = power[~silent]
        rank = max(int(_QUIET * len(power)), min(_LEAST_RANK, len(power) // 2))
        # In Gaussian noise a bin's power is exponential, whose order statistics have this mean.
        expected = np.sum(1 / (len(power) - np.arange(rank + 1)))
        quiet: Array = np.maximum(np.partition(power, rank, axis=0)[rank] / expected, least)
        return quiet


class Split(NamedTuple):
    """A residual's energy, divided by whether the kernels can reach it."""

    outside: float
    """The share of the energy that lies outside every kernel's band."""
    leak: float
    """The largest RMS response of a kernel to that share."""
    frequency: float
    """Where it is strongest, in cycles per sample along the last axis."""


def _all_gains(kernels: Dictionary, shape: tuple[int, ...]) -> tuple[tuple[int, ...], Array]:
    """Return a frame that resolves every kernel, and their gains summed over channels."""
    frame = _frame_shape([max(size, 64) for size in kernels.reach], shape)
    return frame, _gains(kernels, tuple(range(len(kernels))), frame).sum(axis=-1, keepdims=True)


def _power(planes: Array, frame: tuple[int, ...]) -> Array:
    """Return each frequency's part in the mean power."""
    spectrum = _periodograms(planes, frame, math.inf)[0].mean(axis=0).mean(axis=-1, keepdims=True)
    power: Array = spectrum * _bin_weights(frame)
    return power


def _leak(gains: Array, power: Array) -> float:
    return math.sqrt((gains.reshape(len(gains), -1) @ power.ravel()).max())


def split(residual: Array, kernels: Dictionary) -> Split:
    """Measure the part of a residual, of shape (planes, *shape, channels), that is out of band."""
    frame, gains = _all_gains(kernels, residual.shape[1:-1])
    beyond = gains.max(axis=0) < _IN_BAND
    if not beyond.any():
        return Split(0.0, 0.0, 0.0)
    power = _power(residual, frame)
    outside = power * beyond
    strongest = int(np.unravel_index(outside.argmax(), outside.shape)[-2]) / frame[-1]
    return Split(float(outside.sum() / (power.sum() or 1.0)), _leak(gains, outside), strongest)


def distraction(plane: Array, kernels: Dictionary, active: Array, threshold: float) -> Array | None:
    """Return the part of a residual that the `active` kernels hear only through their far skirts.

    Loud wind leaks into every kernel so, and spikes that chased it would never end. The result is
    None if the leak is faint beside `threshold`.
    """
    frame, gains = _all_gains(kernels, plane.shape[:-1])
    gains = gains[active]
    beyond = gains.max(axis=0) < _FAR_SKIRT
    if not beyond.any() or _leak(gains, beyond * _power(plane[None], frame)) < _FAINT * threshold:
        return None
    return _filtered(plane, beyond[..., 0], frame)


def hushed(plane: Array, length: int, above_background: float) -> Array:
    """Turn down the bands of a series, of shape (n, channels), that a loud background fills.

    They are brought near the level of the other bands, unless events make up most of their power.
    """
    frame = _frame_shape([length], plane.shape[:-1])
    background = Background.measure(plane[np.newaxis], frame).sum(axis=-1)
    background[:2] = background[:3].max()  # near 0 Hz power varies more, so it reads too low
    usual = _LOUD * np.quantile(background, 0.8)
    if not 0 < usual < background.max():
        return plane
    power = _periodograms(plane[np.newaxis], frame, _MAX_FRAMES)[0].mean(axis=0).sum(axis=-1)
    background = np.maximum(background, usual)
    eventful = np.clip(3 * power / (above_background**2 * background) - 1, 0, 1)
    return _filtered(plane, np.maximum(np.sqrt(usual / background), eventful), frame)


def _filtered(plane: Array, gain: Array, frame: tuple[int, ...]) -> Array:
    """Apply a gain in each bin of a frame, with zero phase."""
    taps = np.fft.fftshift(np.fft.irfftn(gain, frame, range(len(frame)))) * _window(frame, 2)
    passing = FFTConvolver([taps], origins=[np.array(frame) // 2], dtype=np.float64)
    # An odd reflection continues the wind's slope, so the ends get no kink to code.
    margins = [*((size, size) for size in frame), (0, 0)]
    padded = np.pad(plane, margins, "reflect", reflect_type="odd")
    inside = tuple(slice(size, size + n) for size, n in zip(frame, plane.shape, strict=False))
    return np.stack([passing.apply(each, inside)[0] for each in np.moveaxis(padded, -1, 0)], -1)
