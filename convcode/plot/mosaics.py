"""Many small kernels in one picture."""

import math
from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from convcode.core.checks import check_array, check_integer
from convcode.plot.figures import axes_or_new


def mosaic(
    kernels: Iterable[ArrayLike],
    ax: Axes | None = None,
    *,
    n_columns: int | None = None,
    group: int = 1,
    shared_scale: bool = False,
) -> Axes:
    """Draw kernels row by row, with zero as mid-grey.

    Parameters
    ----------
    kernels : iterable of arrays, each (h, w) or (h, w, channels)
        Of any sizes. Three channels are drawn as colour, other counts side by side. Of a complex
        kernel the real part is drawn.
    ax : Axes, optional
        Where to draw, by default in a new figure.
    n_columns : int, optional
        Kernels in a row. By default the mosaic is about square.
    group : int
        This many consecutive kernels stand together, such as those of one subspace.
    shared_scale : bool
        Whether all kernels share one grey scale. By default each fills the range.

    Returns
    -------
    Axes
    """
    cells = [_cell(kernel) for kernel in kernels]
    if not cells:
        raise ValueError("kernels is empty; pass at least one kernel")
    group = check_integer("group", group)
    height, width = (max(cell.shape[axis] for cell in cells) for axis in (0, 1))
    if n_columns is None:
        n_columns = group * math.ceil(math.sqrt(len(cells) * height / width) / group)
    n_columns = min(check_integer("n_columns", n_columns), len(cells))
    gap = max(1, height // 16)
    lefts = [c * (width + gap) + (group > 1) * 2 * gap * (c // group) for c in range(n_columns)]
    picture = np.ones((-(-len(cells) // n_columns) * (height + gap) - gap, lefts[-1] + width, 3))
    largest = max(np.abs(cell).max() for cell in cells)
    for index, cell in enumerate(cells):
        top, left = index // n_columns * (height + gap), lefts[index % n_columns]
        scale = (largest if shared_scale else np.abs(cell).max()) or 1.0
        dy, dx = height - cell.shape[0], width - cell.shape[1]
        centred = np.pad(cell, [(dy // 2, dy - dy // 2), (dx // 2, dx - dx // 2), (0, 0)])
        picture[top : top + height, left : left + width] = 0.5 + 0.5 * centred / scale
    ax = axes_or_new(ax)
    ax.imshow(picture, interpolation="nearest")
    ax.set_axis_off()
    return ax


def _cell(kernel: ArrayLike) -> np.ndarray:
    """Return a kernel as ``(height, width, 1 or 3)``."""
    array = check_array("a kernel", kernel, allow_complex=True).real.astype(float)
    if array.ndim not in (2, 3):
        raise ValueError(f"a kernel has shape {array.shape}; pass (h, w) or (h, w, channels)")
    array = np.atleast_3d(array)
    return array if array.shape[2] == 3 else array.swapaxes(1, 2).reshape(len(array), -1, 1)
