"""An image before and after restoration, and the difference between them."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from numpy.typing import ArrayLike

from convcode.core.channels import channels_last
from convcode.core.types import Array
from convcode.plot.figures import DPI, new_figure, plain

_PANEL = 600
"""The longer side of a panel, in pixels of the figure."""
_DETAIL = 200
"""The side of the magnified part, in pixels of the image."""


def comparison(
    before: ArrayLike, after: ArrayLike, *, title: str = "", subtitle: str = ""
) -> Figure:
    """Draw before, after and what was removed, with a magnified part of each if they are large.

    Parameters
    ----------
    before, after : array, shape (height, width) or (height, width, 3)
        In the same units. `after` may be a whole number of times as large. NaN is drawn black.
    title, subtitle : str
        Drawn as they are.

    Returns
    -------
    Figure
    """
    old = channels_last("before", before, None, finite=False)
    new = channels_last("after", after, None)
    height, width, n_channels = new.shape
    factor = height // len(old)
    if (height, width, n_channels) != (*np.multiply(old.shape[:2], factor), old.shape[2]):
        raise ValueError(f"before has shape {old.shape} and after {new.shape}; pass one picture")
    if n_channels not in (1, 3):
        raise ValueError(f"after has {n_channels} channels; pass a grey or an RGB image")

    def views(rows: Array, columns: Array) -> tuple[Array, Array]:
        coarse = old[np.ix_(rows // factor, columns // factor)]
        return coarse.astype(float), new[np.ix_(rows, columns)].astype(float)

    # Every few pixels, not their average, so that noise keeps its strength.
    step = -(-max(height, width) // _PANEL)
    panels = [views(np.arange(0, height, step), np.arange(0, width, step))]
    top, left = (height - _DETAIL) // 2, (width - _DETAIL) // 2
    if min(height, width) >= 2 * _DETAIL:
        panels.append(views(top + np.arange(_DETAIL), left + np.arange(_DETAIL)))

    low, high = (0, 255) if new.dtype == np.uint8 else np.percentile(panels[0][1], [0.1, 99.9])
    sizes = np.abs(_finite(panels[0][0] - panels[0][1]))
    limit = np.percentile(sizes[sizes > 0], 99.5) if sizes.any() else 1.0
    shapes = [min(max(len(a) / a.shape[1], 0.15), 1.6) for a, _ in panels]
    side = _PANEL / DPI
    figure = new_figure(3 * side + 0.3, side * sum(shapes) + 0.95)
    grid = figure.subplots(len(panels), 3, squeeze=False, height_ratios=shapes)
    for axes, (a, b) in zip(grid, panels, strict=True):
        scaled = [(view - low) / ((high - low) or 1) for view in (a, b)]
        for ax, picture in zip(axes, [*scaled, 0.5 + _finite(a - b) / (2 * limit)], strict=True):
            rgb = np.broadcast_to(_finite(picture).clip(0, 1), (*picture.shape[:2], 3))
            ax.imshow(rgb, interpolation="nearest")
            ax.set_axis_off()
    names = ("Before", "After", f"Removed (mid-grey is 0, white is {limit:.3g})")
    for ax, name in zip(grid[0], names, strict=True):
        ax.set_title(name)
    if len(panels) > 1:
        corner, span = (left / step, top / step), _DETAIL / step
        grid[0, 0].add_patch(Rectangle(corner, span, span, fill=False, color="yellow"))
    figure.suptitle("\n".join(map(plain, filter(None, (title, subtitle)))))
    return figure


def _finite(values: Array) -> Array:
    return np.nan_to_num(values, nan=0, posinf=0, neginf=0)
