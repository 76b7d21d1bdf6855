"""Masks and blur kernels, which users give as images."""

from pathlib import Path

import numpy as np

from convcode.core.checks import all_finite
from convcode.core.types import Array
from convcode.files.find import PathLike, UnreadableFile
from convcode.files.images import read_image
from convcode.files.images_types import MAX_PIXELS

_LOSSY = (".jpg", ".jpeg", ".jpe", ".jfif", ".webp")


def _read_plane(path: PathLike, max_pixels: float) -> Array:
    """Return the brightest channel of a single picture as it looks on black."""
    image = read_image(path, max_pixels=max_pixels)
    if image.axes:
        raise UnreadableFile(path, "holds a stack, where one plane is needed")
    if not all_finite(image.pixels):
        raise UnreadableFile(path, "holds NaN or infinite values")
    plane: Array = image.pixels.max(axis=-1)
    return plane if image.alpha is None else plane * (image.alpha / np.float32(image.white or 1))


def read_mask(path: PathLike, *, max_pixels: float = MAX_PIXELS) -> Array:
    """Return where a picture is not black. In a lossy format that is above half its maximum."""
    plane = _read_plane(path, max_pixels)
    mask: Array = plane > plane.max() / 2 if Path(path).suffix.lower() in _LOSSY else plane != 0
    if mask.all() or not mask.any():
        marked = "every" if mask.all() else "no"
        raise UnreadableFile(path, f"marks {marked} pixel; paint the missing ones white on black")
    return mask


def read_psf(path: PathLike) -> Array:
    """Return a picture of a blurred point as a kernel that sums to one."""
    plane = _read_plane(path, MAX_PIXELS).astype(np.float64)
    if plane.sum() <= 0:
        raise UnreadableFile(path, "does not sum to more than zero; give a bright point on black")
    return np.asarray(plane / plane.sum())
