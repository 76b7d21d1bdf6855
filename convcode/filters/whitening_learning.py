"""Learning a whitening kernel from the mean power spectrum of images or sounds."""

import math
import os
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from convcode.conv.borders import grid
from convcode.conv.tiles import tiles
from convcode.core.channels import with_channels_last
from convcode.core.checkpoint import Checkpoint, fingerprint
from convcode.core.checks import check_array, check_integer, check_number
from convcode.core.threads import thread_map
from convcode.core.types import Array, Progress
from convcode.filters import intensity
from convcode.filters.whitening import (
    Whitening,
    check_kernel_size,
    radial_frequency,
    roll_off,
    zero_phase_kernel,
)

_DEFAULT_SIZES = {1: 1029, 2: 63}
_BATCH_SAMPLES = 2**17
_CHUNK = 2**20
EMPTY_BAND = 1e-7
"""Frequencies with less than this fraction of the mean power are suppressed, not amplified."""


def learn_whitening(
    signals: Sequence[Any],
    *,
    size: int | None = None,
    cutoff: float | None = None,
    rms: float = 1.0,
    log_intensity: bool = False,
    sample_rate: float | None = None,
    n_axes: int | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> Whitening:
    """Learn the zero-phase kernel that makes these signals white, with zero mean.

    Its gain is one over the root of their power spectrum, which is averaged over half-overlapping
    Hann windows. That is ZCA for a stationary signal. The signals are read once, in pieces.

    Parameters
    ----------
    signals : sequence of arrays
        Images or sounds of any sizes, in the same units. Channels count as separate signals.
    size : int, optional
        The kernel's side, an odd number: 63 for images and 1029 for sounds, or less if the first
        signal is smaller. Signals smaller than the kernel are left out, with a warning.
    cutoff : float, optional
        Multiply the gain by ``exp(−(|f| / cutoff)⁴)``, f in cycles per sample, to keep noise down.
    rms : float
        The root mean square of these signals once whitened.
    log_intensity : bool
        Whether to whiten the logarithm of images. The model remembers this.
    sample_rate : float, optional
        The rate of sounds in Hz. The model remembers this too.
    n_axes : int, optional
        1 for sounds and 2 for images. By default signals are sounds if `sample_rate` is given or
        the first has the shape of a mono or stereo sound.
    workers : int, optional
        Threads, by default one for each core.
    progress : callable, optional
        Called as ``progress(signals done, total)``.
    checkpoint : path, optional
        A file from which an interrupted run goes on.

    Examples
    --------
    >>> sound = np.convolve(np.random.default_rng(0).normal(size=50_000), [5, 4, 3])
    >>> white = learn_whitening([sound], size=255).apply(sound)
    >>> np.abs(np.corrcoef(white[1:], white[:-1])).round(1)
    array([[1., 0.],
           [0., 1.]])
    """
    if len(signals) == 0:
        raise ValueError("signals is empty; pass a list of images or sounds")
    if np.isscalar(signals[0]) or (isinstance(signals, np.ndarray) and _is_one_image(signals)):
        raise ValueError("signals looks like one signal; pass a list of them, such as [image]")
    first = check_array("signals[0]", signals[0][:_CHUNK])
    if n_axes is None:
        n_axes = 1 if sample_rate is not None or first.ndim == 1 or first.shape[1] <= 2 else 2
    n_axes = check_integer("n_axes", n_axes)
    if size is None:
        size = max(min(_DEFAULT_SIZES.get(n_axes, 15), min(first.shape[:n_axes]) - 1 | 1), 3)
    side, rms = check_kernel_size(size, n_axes), check_number("rms", rms, above=0)
    if cutoff is not None:
        cutoff = check_number("cutoff", cutoff, at_least=1 / side)

    def measure(index: int) -> tuple[Array | float, int]:
        whole, sums = signals[index], []
        for (span,), *_ in tiles([max(len(whole), 1)], max(_CHUNK, 8 * side)):
            part = whole[span]
            # A sound with its axis of channels is not to be mistaken for a stack.
            axis = 1 if n_axes == 1 and np.ndim(part) == 2 and len(part) >= side else None
            part = with_channels_last(f"signals[{index}]", part, n_axes, axis)[0]
            sums.append(
                _summed_power(intensity.log_intensity(part) if log_intensity else part, side)
            )
        return sum(power for power, _ in sums), sum(count for _, count in sums)

    frequency = radial_frequency(side, n_axes)
    settings = {"size": side, "log_intensity": log_intensity}
    saved = Checkpoint(checkpoint, settings | {"signals": [len(signals), fingerprint([first])]})
    state = saved.load() or {"power": 0 * frequency, "windows": 0, "done": 0, "left_out": 0}
    for power, n_windows in thread_map(measure, range(state["done"], len(signals)), workers):
        state["power"] += power
        state["windows"] += n_windows
        state["left_out"] += n_windows == 0
        state["done"] += 1
        saved.save_if_due(lambda: state)
        if progress:
            progress(state["done"], len(signals))
    saved.remove()

    if not state["windows"]:
        raise ValueError(f"size is {side}, larger than every signal; pass a smaller size")
    if state["left_out"]:
        warnings.warn(
            f"left out {state['left_out']} of {len(signals)} signals, which are smaller than the "
            f"kernel's size of {side}",
            stacklevel=2,
        )
    kernel = rms * _whitening_kernel(state["power"] / state["windows"], frequency, cutoff)
    return Whitening(kernel, log_intensity=log_intensity, sample_rate=sample_rate)


def _is_one_image(signals: Array) -> bool:
    return signals.ndim == 2 or (signals.ndim == 3 and signals.shape[-1] <= 4)


def _summed_power(signal: Array, size: int) -> tuple[Array | float, int]:
    """Return the sum of the periodograms of a signal's windows, and their number."""
    n_axes = signal.ndim - 1
    if min(signal.shape[:-1]) < size:
        return 0.0, 0
    taper = _outer_power(np.hanning(size + 2)[1:-1], n_axes)
    taper /= np.linalg.norm(taper)
    total: Array | float = 0.0
    count = 0
    for plane in np.moveaxis(signal, -1, 0):
        mean = plane.mean(dtype=np.float64)
        windows = sliding_window_view(plane, taper.shape)[(slice(None, None, size // 2),) * n_axes]
        batch = (*[1] * (n_axes - 1), max(_BATCH_SAMPLES // taper.size, 1))
        for region in grid(windows.shape[:n_axes], batch):
            pieces = (windows[region] - mean).reshape(-1, *taper.shape)
            pieces *= taper
            spectra = np.fft.rfftn(pieces, axes=range(1, n_axes + 1))
            total = total + (spectra.real**2 + spectra.imag**2).sum(axis=0)
            count += len(pieces)
    return total, count


def _whitening_kernel(power: Array, frequency: Array, cutoff: float | None) -> Array:
    """Return the kernel of zero sum that flattens `power`, scaled to give a variance of 1."""
    mean_power = power[frequency > 0].mean()
    if not mean_power > 0:
        raise ValueError("every signal is constant; pass signals that vary")
    gain = np.sqrt(power) / (power + EMPTY_BAND * mean_power)
    gain[frequency == 0] = 0
    if cutoff is not None:
        gain *= roll_off(frequency, cutoff)
    kernel = zero_phase_kernel(gain)
    # Cut off abruptly, the estimate's noise would ring in the gain and push its low parts below 0.
    distance = np.abs(np.linspace(-1, 1, len(kernel) + 2)[1:-1])
    taper = _outer_power(np.sin(np.pi * np.minimum(1 - distance, 0.5)) ** 2, kernel.ndim)
    kernel = taper * (kernel - np.average(kernel, weights=taper))
    amplitude = np.abs(np.fft.rfftn(kernel)) * np.sqrt(power)
    result: Array = kernel / np.linalg.norm(zero_phase_kernel(amplitude))
    return result


def _outer_power(window: Array, n_axes: int) -> Array:
    return math.prod(np.ix_(*[window] * n_axes), start=np.ones(()))
