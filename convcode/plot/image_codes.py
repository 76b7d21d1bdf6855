"""Sparse codes and dictionaries of images and movies."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from convcode.core.types import Array
from convcode.plot.figures import axes_or_new, new_figure
from convcode.plot.mosaics import mosaic
from convcode.sparse import Dictionary, SparseCode

MAX_DOTS = 20_000
"""Of a larger code, only the strongest spikes are drawn."""
MAX_FRAMES = 12


def image_kernels(kernels: Dictionary, ax: Axes | None = None) -> Axes:
    """Draw the kernels of images, or those of movies as rows of frames.

    Parameters
    ----------
    kernels : Dictionary
        Three channels are drawn as colour, and other counts side by side.
    ax : Axes, optional
        Where to draw, by default in a new figure.

    Returns
    -------
    Axes
    """
    if kernels.n_axes not in (2, 3):
        raise ValueError(f"kernels is {kernels}; pass kernels of two or three axes")
    # A last axis of three that is not stated to be channels is still more likely colour than width.
    if kernels.n_axes == 2 or (not kernels.channels and np.all(kernels.sizes[:, -1] == 3)):
        return mosaic(kernels.kernels, ax)
    return mosaic(map(_film_strip, kernels.planes), ax)


def _film_strip(plane: Array) -> Array:
    frames = plane[:: math.ceil(len(plane) / MAX_FRAMES)]
    return np.hstack(list(frames))


def spike_map(code: SparseCode, ax: Axes | None = None) -> Axes:
    """Draw an image's spikes at their kernels' centres, sized by amplitude and coloured by kernel.

    Parameters
    ----------
    code : SparseCode
        Of an image, or of a movie, whose frames are drawn on top of one another.
    ax : Axes, optional
        Where to draw, by default in a new figure.

    Returns
    -------
    Axes
    """
    n_axes = code.dictionary.n_axes
    if n_axes < 2:
        raise ValueError(f"code is {code}; pass the code of an image, or use spikegram")
    shown = code.select(np.argsort(np.abs(code.amplitude))[-MAX_DOTS:])
    centres = shown.position + (shown.dictionary.sizes[shown.kernel] - 1) / 2
    strength = np.abs(shown.amplitude)
    areas = 1200 / math.sqrt(max(len(shown), 100)) * strength / strength.max(initial=1e-300)
    ax = axes_or_new(ax)
    x, y = centres[:, -1], centres[:, -2]
    dots = ax.scatter(x, y, areas, shown.kernel, cmap="turbo", linewidths=0, rasterized=True)
    dots.set_clim(0, len(code.dictionary))
    height, width = code.shape[n_axes - 2 : n_axes]
    ax.set(xlim=(-0.5, width - 0.5), ylim=(height - 0.5, -0.5), aspect=1, xticks=[], yticks=[])
    strongest = f"The strongest {len(shown):,} of " * (len(shown) < len(code))
    ax.set_title(f"{strongest}{len(code):,} spikes")
    return ax


def code_overview(code: SparseCode) -> Figure:
    """Return a figure of an image's reconstruction, its spikes and the kernels."""
    n_axes = code.dictionary.n_axes
    height, width = code.shape[n_axes - 2 : n_axes]
    figure = new_figure(13, 0.6 + 4.8 * min(max(height / width, 0.6), 1.3))
    picture, spikes, kernels = figure.subplots(1, 3, width_ratios=(3, 3, 2))
    _draw_reconstruction(code, picture)
    spike_map(code, spikes)
    image_kernels(code.dictionary, kernels).set_title(f"{len(code.dictionary)} kernels")
    return figure


def _draw_reconstruction(code: SparseCode, ax: Axes) -> None:
    """Draw an image, or a movie's middle frame. Channels other than three are averaged."""
    title = "Reconstruction" + ("" if code.snr_db is None else f", {code.snr_db:.1f} dB")
    if code.dictionary.n_axes == 3:
        frame, rate = code.shape[0] // 2, code.sample_rate or 1.0
        code = code.between(*(code.start_time + n / rate for n in (frame, frame + 1)))
        title += f", frame {frame}"
    image = np.concatenate(list(code.blocks()))
    n_axes = code.dictionary.n_axes
    image = image.reshape(*code.shape[n_axes - 2 : n_axes], -1)
    image = image if image.shape[-1] == 3 else image.mean(axis=-1)
    low, high = np.percentile(image, [0.1, 99.9])
    ax.imshow(np.clip((image - low) / (high - low or 1), 0, 1), cmap="gray", vmin=0, vmax=1)
    ax.set(title=title, xticks=[], yticks=[])


def kernels_overview(kernels: Dictionary) -> Figure:
    """Return a figure of a dictionary for images or movies."""
    figure = new_figure(7, 7)
    image_kernels(kernels, figure.add_subplot()).set_title(repr(kernels).strip("<>"))
    return figure
