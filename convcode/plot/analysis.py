"""Figures of signal statistics and of measured cells."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from convcode.analysis import GaborFit, Histogram, Spectrum, Tuning, conditional_histogram
from convcode.analysis import sparseness as measure_sparseness
from convcode.core.checks import check_array, check_choice
from convcode.plot.figures import axes_or_new, plain


def intensities(histogram: Histogram, ax: Axes | None = None) -> Axes:
    """Draw the result of `analysis.intensity_histogram`."""
    ax = axes_or_new(ax)
    ax.stairs(histogram.shares, histogram.edges, fill=True)
    ax.set(xlabel="intensity", ylabel="share of pixels")
    return ax


def correlation_decay(correlations: ArrayLike, ax: Axes | None = None) -> Axes:
    """Draw the result of `analysis.pixel_correlations` along rows, columns and the diagonal."""
    table = check_array("correlations", correlations)
    corner = table[len(table) // 2 :, len(table) // 2 :]
    steps = np.arange(len(corner))
    ax = axes_or_new(ax)
    ax.plot(steps, corner[0], label="horizontal")
    ax.plot(steps, corner[:, 0], label="vertical")
    ax.plot(steps * np.sqrt(2), np.diag(corner), label="diagonal")
    ax.set(xlabel="distance (pixels)", ylabel="correlation", xlim=(0, steps[-1]))
    ax.legend()
    return ax


def radial_spectrum(spectrum: Spectrum, ax: Axes | None = None) -> Axes:
    """Draw the result of `analysis.power_spectrum`, with its fitted line."""
    ax = axes_or_new(ax)
    (points,) = ax.loglog(spectrum.frequencies, spectrum.power, ".")
    fitted = np.exp(spectrum.intercept) * spectrum.frequencies**spectrum.slope
    label = f"slope {spectrum.slope:.2f}"
    ax.plot(spectrum.frequencies, fitted, color=points.get_color(), linewidth=1, label=label)
    ax.set(xlabel="frequency (cycles per pixel)", ylabel="power")
    ax.legend()
    return ax


def response_density(responses: ArrayLike, ax: Axes | None = None, *, label: str = "") -> Axes:
    """Draw the log density of a filter's responses beside a Gaussian of the same variance."""
    values = check_array("responses", responses).ravel().astype(np.float64)
    kurtosis = measure_sparseness(values).kurtosis
    counts, edges = np.histogram((values - values.mean()) / values.std(), 81, (-8, 8))
    middles = (edges[1:] + edges[:-1]) / 2
    density = np.where(counts > 0, counts / len(values) / (edges[1] - edges[0]), np.nan)
    ax = axes_or_new(ax)
    if not ax.lines:
        ax.plot(middles, np.exp(-(middles**2) / 2) / np.sqrt(2 * np.pi), "k:", label="Gaussian")
    ax.semilogy(middles, density, label=f"{plain(label)} (kurtosis {kurtosis:.1f})".strip())
    ax.set(xlabel="response (standard deviations)", ylabel="density", ylim=(1e-5, 5))
    ax.legend(fontsize="small", loc="lower center")
    return ax


def bow_tie(given: ArrayLike, other: ArrayLike, ax: Axes | None = None) -> Axes:
    """Draw how one filter's response spreads given another's. Each column is scaled to its peak."""
    edges, shares = conditional_histogram(given, other)
    peaks = shares.max(0)
    ax = axes_or_new(ax)
    ax.pcolormesh(edges, edges, shares / np.where(peaks > 0, peaks, 1), cmap="gray")
    ax.set(xlabel="response of one filter", ylabel="response of the other", aspect="equal")
    return ax


def tuning_curves(
    tuning: Tuning, ax: Axes | None = None, *, to: str = "phase", cells: Sequence[int] = (0,)
) -> Axes:
    """Draw the tuning of some cells, each scaled to its peak.

    Parameters
    ----------
    tuning : Tuning
        From `analysis.measure_tuning`.
    ax : Axes, optional
    to : {"phase", "orientation", "frequency"}
    cells : sequence of int
    """
    kinds = {
        "phase": (np.degrees(tuning.phases), tuning.by_phase, "degrees"),
        "orientation": (np.degrees(tuning.orientations), tuning.by_orientation, "degrees"),
        "frequency": (tuning.frequencies, tuning.by_frequency, "cycles per pixel"),
    }
    x, curves, unit = kinds[check_choice("to", to, kinds)]
    ax = axes_or_new(ax)
    for curve in curves[list(cells)]:
        ax.plot(x, curve / (np.abs(curve).max() or 1))
    ax.set(xlabel=f"{to} ({unit})", ylabel="response / peak")
    ax.update_datalim([(x[0], 0)])
    ax.autoscale_view()
    return ax


def gabor_tiling(fits: Sequence[GaborFit], ax: Axes | None = None) -> Axes:
    """Draw where Gabor fits lie in the frequency plane, shaded by how well they fit."""
    places = np.array([fit.frequency * np.exp(1j * fit.orientation) for fit in fits])
    quality = [fit.explained for fit in fits]
    ax = axes_or_new(ax)
    points = ax.scatter(places.real, places.imag, c=quality, s=14, vmin=0.5, vmax=1)
    ax.figure.colorbar(points, ax=ax, shrink=0.6, label="energy explained")
    ax.set(xlim=(-0.5, 0.5), ylim=(-0.02, 0.5), aspect="equal")
    ax.set(xlabel="horizontal frequency (cycles per pixel)", ylabel="vertical frequency")
    return ax
