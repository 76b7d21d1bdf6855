"""Responses as 8-bit pictures, pixel for pixel. NumPy alone draws them, to keep batches quick."""

import math

import numpy as np

from convcode.core.types import Array
from convcode.filters.bank import FilterBank

_GAP = 4
_WHITE_QUANTILE = 0.995


def white_level(values: Array) -> float:
    """Return the magnitude that few values pass, or the greatest if nearly all are zero."""
    magnitudes = np.abs(values.flat[:: values.size // 2**18 | 1])
    largest = max(float(values.max()), -float(values.min()))
    level = float(np.quantile(magnitudes, _WHITE_QUANTILE))
    return level if level > 1e-4 * largest else largest


def fitting_step(n_pixels: int, limit: int) -> int:
    """Return the step along rows and columns that leaves at most about `limit` pixels."""
    return math.ceil(math.sqrt(n_pixels / limit))


def band_columns(bank: FilterBank | None, n_bands: int) -> int | None:
    """Return the length of row that puts each of a bank's frequencies on its own, if it has any."""
    if bank is None or bank.frequencies is None or bank.n_axes != 2:
        return None
    n_rows = len(np.unique(bank.frequencies))
    return n_bands // n_rows if n_rows > 1 and n_bands % n_rows == 0 else None


def montage_picture(panels: Array, scale: float, *, signed: bool, n_columns: int | None) -> Array:
    """Lay out panels of shape (n, height, width, 1 or 3) in rows, with `scale` as white.

    Black is zero, or with `signed` it is ``−scale`` and zero is mid-grey.
    """
    count, height, width, n_channels = panels.shape
    n_columns = n_columns or math.ceil(math.sqrt(count))
    shape = (-(-count // n_columns) * (height + _GAP), n_columns * (width + _GAP), n_channels)
    picture = np.full(shape, 255, np.uint8)
    for index, panel in enumerate(panels):
        top, left = index // n_columns * (height + _GAP), index % n_columns * (width + _GAP)
        levels = (panel / scale + 1) / 2 if signed else panel / scale
        picture[top : top + height, left : left + width] = _bytes(levels)
    return picture[:-_GAP, :-_GAP]


def orientation_picture(orientation: Array, energy: Array, scale: float) -> Array:
    """Colour by orientation, from red for vertical through green and blue, and light by energy."""
    phases = np.float32(2 * np.pi / 3) * np.arange(3, dtype=np.float32)
    hues = np.clip(0.5 + np.cos(2 * orientation[..., np.newaxis] - phases), 0, 1)
    return _bytes(hues * np.minimum(energy / scale, 1)[..., np.newaxis])


def _bytes(levels: Array) -> Array:
    pixels: Array = np.rint(255 * np.clip(levels, 0, 1)).astype(np.uint8)
    return pixels
