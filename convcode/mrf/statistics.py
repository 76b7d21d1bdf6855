"""What restoration and learning need to know about images: contrast, colour and range."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from convcode.core.types import Array

OPPONENT = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])
"""Orthonormal rows that turn RGB into brightness, red − blue and magenta − green."""

_MAX_SAMPLES = 2**20


def contrast(images: Iterable[ArrayLike]) -> float:
    """Return the root mean square difference between neighbouring pixels.

    Parameters
    ----------
    images : iterable of arrays, each (height, width) or (height, width, channels)
        Each counts equally. Of a large image, evenly spaced rows are read.

    Examples
    --------
    >>> contrast([np.array([[0, 3], [3, 0]])])
    3.0
    """
    return float(np.sqrt(np.mean([_mean_square_difference(np.asarray(i)) for i in images])))


def _mean_square_difference(image: Array) -> float:
    step = max(image.size // _MAX_SAMPLES, 1)
    rows = image[::step].astype(np.float64)
    below = image[1::step]
    differences = [np.diff(rows, axis=1), below - rows[: len(below)]]
    count = sum(part.size for part in differences)
    return float(sum(np.vdot(part, part) for part in differences) / max(count, 1))


def check_dtype(dtype: DTypeLike | None, default: np.dtype[np.generic]) -> np.dtype[np.generic]:
    """Return the dtype of a restored image."""
    result = default if dtype is None else np.dtype(dtype)
    if result.kind not in "biuf":
        raise ValueError(f"dtype is {result}; pass an integer or floating-point type")
    return result


def cast(values: Array, dtype: np.dtype[np.generic]) -> Array:
    """Convert restored values to `dtype`: integers are rounded and clipped, floats are not."""
    if dtype.kind == "b":
        return values > 0.5
    if dtype.kind != "f":
        limits = np.iinfo(dtype.name)
        # The largest 64-bit integers round up as floats, and would wrap around.
        top = np.nextafter(float(limits.max), 0) if limits.bits == 64 else limits.max
        values = np.clip(np.rint(values), limits.min, top)
    return values.astype(dtype)


def check_mask(name: str, mask: ArrayLike, pixels: Array) -> Array:
    """Return a boolean array with one value for each pixel of a channels-last image."""
    array = np.asarray(mask)
    if array.dtype != bool or array.shape != pixels.shape[:2]:
        raise ValueError(
            f"{name} has dtype {array.dtype} and shape {array.shape}; "
            f"pass booleans of shape {pixels.shape[:2]}"
        )
    return array
