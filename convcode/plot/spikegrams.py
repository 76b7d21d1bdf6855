"""The spikegram, alone and between its waveform and its residual."""

import numpy as np
from matplotlib import colormaps, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure, SubFigure

from convcode.analysis.spikes import check_series
from convcode.core.checks import check_choice
from convcode.core.types import Array
from convcode.plot.figures import axes_or_new, new_figure
from convcode.sparse import Dictionary, SparseCode
from convcode.sparse.source import Signal, check_signal

MAX_CHANNELS = 4
"""A figure shows this many of the channels that are coded separately."""

_COLUMNS = 1200
_FEW = 5000
"""Up to this many spikes are all drawn, and stay vectors in a PDF."""
_RANGE_DB = 50
_COLORS = ListedColormap(colormaps["magma_r"](np.linspace(0.12, 1, 256)))


def spikegram(code: SparseCode, ax: Axes | None = None, *, channel: int | None = None) -> Axes:
    """Draw spikes by time and centre frequency, with size and colour for amplitude.

    Where a kernel has several spikes in one of 1,200 columns of a long code, the strongest stands
    for them. To zoom in, draw ``code.between(start, end)``.

    Parameters
    ----------
    code : SparseCode
        Of a sound or time series.
    ax : Axes, optional
        Where to draw, by default in a new figure.
    channel : int, optional
        The one to draw, by default all. Sizes and colours are the same for each.

    Returns
    -------
    Axes
    """
    strength, time = np.abs(check_series(code).amplitude), code.time
    largest, shown = strength.max(initial=0) or 1.0, np.arange(len(code))
    if channel is not None:
        check_choice("channel", channel, range(code.n_channels // code.dictionary.n_channels))
        shown = shown[code.channel == channel]
    many = len(shown) > _FEW
    if many:
        column = (_COLUMNS * (time[shown] - code.start_time) / code.duration).clip(0, _COLUMNS - 1)
        cell = code.kernel[shown].astype(np.int64) * _COLUMNS + column.astype(np.int64)
        peaks = np.zeros(len(code.dictionary) * _COLUMNS)
        np.maximum.at(peaks, cell, strength[shown])
        tops = np.flatnonzero(strength[shown] == peaks[cell])
        shown = shown[tops[np.unique(cell[tops], return_index=True)[1]]]
    shown = shown[np.argsort(strength[shown])]
    relative = np.maximum(strength[shown] / largest, 1e-10)
    frequencies, decibels = code.dictionary.frequencies, 20 * np.log10(relative)
    widest = np.clip(500 / np.sqrt(len(shown) + 1) ** 0.75, 8, 60)
    ax = axes_or_new(ax)
    ax.scatter(
        time[shown],
        frequencies[code.kernel[shown]],
        s=0.8 + widest * relative**0.7,
        c=decibels,
        cmap=_COLORS,
        vmin=np.clip(decibels.min(initial=0) if channel is None else -_RANGE_DB, -_RANGE_DB, -20),
        vmax=0,
        linewidths=0,
        rasterized=many,
    )
    ax.set(yscale="log", xlabel=time_label(code), xlim=code.start_time + np.r_[0, code.duration])
    used = frequencies[np.unique(code.kernel)] if len(code) else frequencies
    ax.set_ylim(used.min() / 1.25, used.max() * 1.25)
    label_frequencies(ax.yaxis, code.dictionary)
    return ax


def spikegram_figure(code: SparseCode, signal: Signal | None = None) -> Figure:
    """Return a figure of the waveform, the spikegram and the residual, for up to four channels.

    Parameters
    ----------
    code : SparseCode
        Of a sound or time series.
    signal : array or Recording, optional
        What was coded. Without it the waveform is the reconstruction, and there is no residual.

    Returns
    -------
    Figure
    """
    figure = new_figure(10, height_of(check_series(code)) + 0.8 * (signal is not None))
    draw_panels(figure, code, signal)
    figure.suptitle(code.summary())
    return figure


def height_of(code: SparseCode) -> float:
    """Return the inches that `draw_panels` needs without a residual."""
    return 2.4 + 2.3 * min(code.n_channels // code.dictionary.n_channels, MAX_CHANNELS)


def draw_panels(figure: Figure | SubFigure, code: SparseCode, signal: Signal | None) -> None:
    """Fill a figure with the waveform, a spikegram for each channel, and perhaps the residual."""
    n_planes = min(code.n_channels // code.dictionary.n_channels, MAX_CHANNELS)
    heights = [1, *[3] * n_planes, *[1] * (signal is not None)]
    axes = list(figure.subplots(len(heights), sharex=True, height_ratios=heights))
    for channel, ax in enumerate(axes[1 : n_planes + 1]):
        spikegram(code, ax, channel=channel if n_planes > 1 else None).set_xlabel("")
        if n_planes > 1:
            ax.set_ylabel(f"channel {channel + 1}\n{ax.get_ylabel()}")
    if code.n_channels > MAX_CHANNELS:
        axes[0].set_title(f"The first {MAX_CHANNELS} of {code.n_channels} channels", size="medium")
    label = "amplitude (dB re strongest)"
    figure.colorbar(
        axes[1].collections[0], ax=axes[1 : n_planes + 1], label=label, pad=0.01, aspect=30
    )
    times, outlines = _outlines(code, signal)
    names = ["reconstruction"] if signal is None else ["signal", "residual"]
    for ax, name, outline in zip((axes[0], axes[-1]), names, outlines, strict=False):
        colors = ["0.2"] if outline.shape[-1] == 1 else ["C0", "C1", "C2", "C3"]
        for values, color in zip(np.moveaxis(outline, -1, 0), colors, strict=False):
            opacity = 1 if len(colors) == 1 else 0.6
            ax.plot(np.repeat(times, 2), values.ravel(), color=color, lw=0.6, alpha=opacity)
        ax.set_ylabel(name)
    if signal is not None:
        reach = max(np.ptp(axes[0].get_ylim()) / 2, np.abs(outlines[1]).max())
        axes[-1].set_ylim(-reach, reach)
    axes[-1].set_xlabel(time_label(code))
    figure.align_ylabels()


def _outlines(code: SparseCode, signal: Signal | None) -> tuple[Array, Array]:
    """Return the times of some columns, and the least and greatest value of each trace in them.

    The shape is (traces, columns, 2, channels). Only a block is in memory at a time.
    """
    samples = None
    if signal is not None:
        samples, _ = check_signal("signal", signal, code.dictionary, code.channel_axis)
        if samples.shape != code.shape:
            raise ValueError(f"signal has shape {samples.shape}; pass the one coded, {code.shape}")
    width = -(-code.shape[0] // (2 * _COLUMNS))
    times = code.start_time + np.arange(0, code.shape[0], width) / (code.sample_rate or 1.0)
    shape = (1 + (signal is not None), len(times), min(code.n_channels, MAX_CHANNELS))
    low, high, done = np.full(shape, np.inf), np.full(shape, -np.inf), 0
    for block in code.blocks():
        original = block if samples is None else samples[done : done + len(block)]
        starts = np.unique(np.r_[0, np.arange(-done % width, len(block), width)])
        columns = (done + starts) // width
        for lows, highs, trace in zip(low, high, (original, original - block), strict=False):
            values = trace.reshape(len(block), -1)[:, :MAX_CHANNELS]
            lows[columns] = np.minimum(lows[columns], np.minimum.reduceat(values, starts))
            highs[columns] = np.maximum(highs[columns], np.maximum.reduceat(values, starts))
        done += len(block)
    return times, np.stack([low, high], axis=2)


def time_label(code: SparseCode, name: str = "time") -> str:
    """Return the label of an axis of time, with its unit."""
    return f"{name} ({'s' if code.sample_rate else 'samples'})"


def label_frequencies(axis: Axis, kernels: Dictionary, name: str = "centre frequency") -> None:
    """Give a logarithmic axis its name and unit, and ticks in plain numbers."""
    axis.set_label_text(f"{name} ({'Hz' if kernels.sample_rate else 'cycles per sample'})")
    low, high = axis.get_view_interval()
    steps = (1.0,) if high > 3000 * low else (1.0, 2.0, 5.0) if high > 5 * low else range(1, 10)
    axis.set_major_locator(ticker.LogLocator(subs=steps))
    axis.set_major_formatter(lambda x, _: f"{x / 1000:g}k" if x >= 1000 else f"{x:g}")
    axis.set_minor_formatter(ticker.NullFormatter())
