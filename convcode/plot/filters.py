"""Figures of filter banks, their responses and whitening kernels."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from convcode.core.checks import check_array, check_integer, check_number
from convcode.core.types import Array
from convcode.filters.bank import FilterBank
from convcode.filters.cells import Orientation
from convcode.filters.whitening import Whitening
from convcode.plot.figures import axes_or_new, new_figure
from convcode.plot.filters_pictures import (
    band_columns,
    fitting_step,
    montage_picture,
    orientation_picture,
    white_level,
)
from convcode.plot.mosaics import mosaic

_MAX_DRAWN = 256
_GAIN_POINTS = 225
_MAX_PIXELS = 2**22
"""Matplotlib takes about 50 bytes a pixel to draw, so larger pictures are subsampled."""


def montage(
    responses: ArrayLike,
    ax: Axes | None = None,
    *,
    n_columns: int | None = None,
    scale: float | None = None,
) -> Axes:
    """Draw a bank's responses side by side, on one grey scale.

    Parameters
    ----------
    responses : array of shape (n_kernels, height, width) or (n_kernels, height, width, 3)
        Zero is black, or mid-grey if any response is negative. Of complex responses the real
        part is drawn.
    ax : Axes, optional
        Where to draw, by default in a new figure.
    n_columns : int, optional
        Responses in a row.
    scale : float, optional
        The response drawn as white, by default the 99.5th percentile of their magnitudes.

    Returns
    -------
    Axes
    """
    panels = check_array("responses", responses, allow_complex=True).real
    if panels.ndim < 3 or panels.shape[3:] not in ((), (3,)):
        raise ValueError(f"responses has shape {panels.shape}; pass (n_kernels, height, width)")
    step = fitting_step(math.prod(panels.shape[:3]), _MAX_PIXELS)
    picture = montage_picture(
        panels.reshape(*panels.shape[:3], -1)[:, ::step, ::step],
        _scale(panels, scale),
        signed=bool(panels.min() < 0),
        n_columns=None if n_columns is None else check_integer("n_columns", n_columns),
    )
    ax = axes_or_new(ax)
    ax.imshow(picture, cmap="gray", vmin=0, vmax=255)
    ax.set_axis_off()
    return ax


def orientation_map(
    found: Orientation, ax: Axes | None = None, *, scale: float | None = None
) -> Axes:
    """Draw orientation as hue and energy as brightness, with a key of lines in those hues.

    Parameters
    ----------
    found : Orientation
        What `convcode.filters.dominant_orientation` gives for a grey image.
    ax : Axes, optional
        Where to draw, by default in a new figure.
    scale : float, optional
        The energy of full brightness, by default the 99.5th percentile.

    Returns
    -------
    Axes
    """
    if found.energy.ndim != 2:
        raise ValueError(f"found has shape {found.energy.shape}; pass the map of a grey image")
    ax = axes_or_new(ax)
    (height, width), step = found.energy.shape, fitting_step(found.energy.size, _MAX_PIXELS)
    angle, energy = found.orientation[::step, ::step], found.energy[::step, ::step]
    picture = orientation_picture(angle, energy, _scale(found.energy, scale))
    ax.imshow(picture, extent=(-0.5, width - 0.5, height - 0.5, -0.5))
    ax.set_axis_off()
    key = ax.inset_axes((0.84, 0.0, 0.16, 0.16), aspect=1, anchor="SE", xticks=[], yticks=[])
    key.set_facecolor("black")
    angles = np.arange(8) * np.pi / 8
    for angle, color in zip(angles, orientation_picture(angles, np.ones(8), 1) / 255, strict=True):
        key.plot([-np.sin(angle), np.sin(angle)], [-np.cos(angle), np.cos(angle)], color=color)
    return ax


def bank_overview(bank: FilterBank) -> Figure:
    """Draw a bank's kernels and the frequencies that they pass."""
    figure = new_figure(10, 4.6)
    left, right = figure.subplots(1, 2, width_ratios=(1.3, 1))
    shown = bank[:_MAX_DRAWN]
    if bank.n_axes == 1:
        for row, kernel in enumerate(shown.kernels):
            left.plot(row + 0.45 * kernel.real / (np.abs(kernel).max() or 1), color="C0", lw=0.7)
            _plot_gain(right, kernel, bank.sample_rate)
        left.set(xlabel="sample", ylabel="kernel")
    else:
        middles = [k[tuple(n // 2 for n in k.shape[: bank.n_axes - 2])] for k in shown.kernels]
        mosaic(middles, left, n_columns=band_columns(shown, len(shown)))
        gains = (_gain(kernel) for kernel in middles)
        _show_gain(right, np.max([gain / (gain.max() or 1) for gain in gains], axis=0))
        right.set_title("Greatest relative gain of any kernel")
    part = f"The first {len(shown)} of " if len(shown) < len(bank) else ""
    left.set_title(f"{part}{len(bank)} kernels{', middle frame' if bank.n_axes > 2 else ''}")
    return figure


def whitening_overview(whitening: Whitening) -> Figure:
    """Draw the centre of a whitening kernel, and its gain."""
    figure = new_figure(9, 4)
    left, right = figure.subplots(1, 2)
    kernel = whitening.kernel[tuple(n // 2 for n in whitening.kernel.shape[:-2])]
    reach = min(min(kernel.shape) // 2, 40 if kernel.ndim == 1 else 7)
    centre = kernel[tuple(slice(n // 2 - reach, n // 2 + reach + 1) for n in kernel.shape)]
    if kernel.ndim == 1:
        left.plot(np.arange(-reach, reach + 1), centre, ".-")
        left.set_xlabel("sample")
        _plot_gain(right, kernel, whitening.sample_rate)
    else:
        mosaic([centre], left)
        _show_gain(right, _gain(kernel))
    left.set_title(f"Centre of the kernel, of size {'×'.join(map(str, whitening.kernel.shape))}")
    right.set_title("Gain on log intensity" if whitening.log_intensity else "Gain")
    return figure


def _scale(values: Array, scale: float | None) -> float:
    if scale is not None:
        return check_number("scale", scale, above=0)
    return white_level(values) or 1


def _gain(kernel: Array) -> Array:
    """Return the centred gain of a 2-D kernel at ±f together, over all its channels."""
    size = max(_GAIN_POINTS, *kernel.shape[:2]) | 1
    spectrum = np.fft.fftshift(np.fft.fft2(np.atleast_3d(kernel), (size, size), (0, 1)), (0, 1))
    picks = np.linspace(0, size - 1, _GAIN_POINTS).round().astype(int)
    gain = np.linalg.norm(spectrum[np.ix_(picks, picks)], axis=-1)
    result: Array = np.maximum(gain, gain[::-1, ::-1])
    return result


def _show_gain(ax: Axes, gain: Array) -> None:
    shown = ax.imshow(gain, extent=(-0.5, 0.5, 0.5, -0.5), cmap="magma", vmin=0)
    ax.figure.colorbar(shown, cax=ax.inset_axes((1.03, 0, 0.04, 1)))
    ax.set(xlabel="cycles per pixel, across", ylabel="cycles per pixel, down")


def _plot_gain(ax: Axes, kernel: Array, sample_rate: float | None) -> None:
    size = max(4096, 4 * len(kernel))
    spectrum = np.fft.fft(kernel.reshape(len(kernel), -1), size, axis=0)[1 : size // 2]
    gain = np.linalg.norm(spectrum, axis=1)
    decibels = 20 * np.log10(np.maximum(gain, 1e-4 * gain.max() or 1e-30))
    ax.semilogx(np.arange(1, size // 2) * (sample_rate or 1) / size, decibels, color="C0", lw=0.9)
    ax.set(xlabel="Hz" if sample_rate else "cycles per sample", ylabel="gain (dB)")
