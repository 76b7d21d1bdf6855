"""The kernels of sounds and time series, and the statistics of their spikes."""

import math
from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from convcode import analysis
from convcode.analysis.fidelity import RateCurve
from convcode.plot import image_codes
from convcode.plot.figures import axes_or_new, new_figure, plain
from convcode.plot.spikegrams import draw_panels, height_of, label_frequencies, time_label
from convcode.sparse import Dictionary, SparseCode
from convcode.sparse.auditory import SLOWEST_SOUND_HZ, erb

_MAX_DRAWN = 128


def kernel_waveforms(kernels: Dictionary, ax: Axes | None = None) -> Axes:
    """Draw kernels of one axis row by row, each filling its cell, with its frequency and length.

    Of more than 128, an even selection is drawn.
    """
    frequencies, rate = kernels.frequencies, kernels.sample_rate
    shown = np.linspace(0, len(kernels) - 1, min(len(kernels), _MAX_DRAWN)).round().astype(int)
    n_columns = math.ceil(math.sqrt(len(shown)))
    ax = axes_or_new(ax)
    for place, k in enumerate(shown):
        plane, (row, column) = kernels.planes[k], divmod(place, n_columns)
        across = column + np.linspace(0.04, 0.96, len(plane))
        for channel, values in enumerate(plane.T / np.abs(plane).max()):
            ax.plot(across, 0.36 * values - row, color=f"C{channel}", lw=0.8)
        seconds = len(plane) / (rate or 1)
        length = f"{1000 * seconds:.3g} ms" if seconds < 1 else f"{seconds:,.4g} s"
        label = f"{frequencies[k]:,.4g}" if frequencies[k] < 1000 else f"{frequencies[k]:,.0f}"
        label += f" Hz, {length}" if rate else f", {len(plane)} samples"
        size = min(42 / n_columns, 10)
        ax.text(column + 0.5, 0.41 - row, label, ha="center", size=size, color="0.3")
    ax.set(xlim=(0, n_columns), ylim=(-row - 0.45, 0.6))
    ax.set_axis_off()
    return ax


def bandwidths(kernels: Dictionary, ax: Axes | None = None) -> Axes:
    """Draw each kernel's bandwidth against its centre frequency, for sounds beside the ear's."""
    frequencies = kernels.frequencies
    ax = axes_or_new(ax)
    ax.loglog(frequencies, kernels.bandwidths, "o", ms=4, label="kernels")
    if (kernels.sample_rate or 0) >= SLOWEST_SOUND_HZ:
        line = np.geomspace(frequencies.min() / 1.2, frequencies.max() * 1.2)
        ax.loglog(line, erb(line), color="0.5", lw=1, zorder=1, label="human auditory filters")
        ax.legend(frameon=False)
    label_frequencies(ax.xaxis, kernels)
    label_frequencies(ax.yaxis, kernels, "equivalent rectangular bandwidth")
    return ax


def spike_rates(code: SparseCode, ax: Axes | None = None) -> Axes:
    """Draw each kernel's rate of spikes against its centre frequency."""
    rates, frequencies = analysis.spike_rates(code), code.dictionary.frequencies
    ax = axes_or_new(ax)
    ax.vlines(frequencies, 0, rates, color="C0", lw=1)
    ax.semilogx(frequencies, rates, "o", ms=3)
    ax.set(ylabel=f"spikes a {'second' if code.sample_rate else 'sample'}", ylim=(0, None))
    label_frequencies(ax.xaxis, code.dictionary)
    return ax


def spike_intervals(code: SparseCode, ax: Axes | None = None) -> Axes:
    """Draw a histogram of each kernel's intervals between spikes, scaled to its own peak."""
    intervals, rate = analysis.spike_intervals(code), code.sample_rate or 1.0
    order = np.argsort(code.dictionary.frequencies)
    longest = max(2, rate * max(each.max(initial=0) for each in intervals))
    edges = (np.unique(np.geomspace(1, longest + 2, 60).round()) - 0.5) / rate
    counts = np.array([np.histogram(intervals[k], edges)[0] for k in order]) / np.diff(
        np.log(edges)
    )
    octaves = np.log2(code.dictionary.frequencies[order])
    rows = np.r_[octaves[0] - 0.2, (octaves[1:] + octaves[:-1]) / 2, octaves[-1] + 0.2]
    ax = axes_or_new(ax)
    shares = counts / np.maximum(counts.max(axis=1, keepdims=True), 1e-9)
    ax.pcolormesh(edges, 2**rows, shares, cmap="Blues", vmin=0, vmax=1, rasterized=True)
    ax.set(xscale="log", yscale="log", xlabel=time_label(code, "interval between spikes"))
    label_frequencies(ax.yaxis, code.dictionary)
    return ax


def rate_fidelity(curves: Mapping[str, RateCurve], ax: Axes | None = None) -> Axes:
    """Draw the curves that `convcode.analysis.rate_fidelity` returned."""
    ax = axes_or_new(ax)
    for name, curve in curves.items():
        ax.plot(curve.bits_per_second / 1000, curve.snr_db, "o-", ms=3, label=plain(name))
    ax.set(xlabel="rate (kbit/s)", ylabel="SNR (dB)", xlim=(0, None), ylim=(0, None))
    ax.legend(frameon=False)
    return ax


def dictionary_overview(kernels: Dictionary) -> Figure:
    """Draw a dictionary's kernels, and for those of one axis their bandwidths."""
    if kernels.n_axes > 1:
        return image_codes.kernels_overview(kernels)
    figure = new_figure(12, 5.5)
    left, right = figure.subplots(1, 2, width_ratios=(1.8, 1))
    kernel_waveforms(kernels, left)
    bandwidths(kernels, right)
    figure.suptitle(repr(kernels).removeprefix("<Dictionary of ").removesuffix(">"))
    return figure


def code_overview(code: SparseCode) -> Figure:
    """Draw a code: for a sound or series, its spikegram with its rates and intervals."""
    if code.dictionary.n_axes > 1:
        return image_codes.code_overview(code)
    figure = new_figure(10, height_of(code) + 3)
    top, bottom = figure.subfigures(2, squeeze=False, height_ratios=(height_of(code), 3))[:, 0]
    draw_panels(top, code, None)
    left, right = bottom.subplots(1, 2)
    spike_rates(code, left)
    spike_intervals(code, right)
    figure.suptitle(code.summary())
    return figure
