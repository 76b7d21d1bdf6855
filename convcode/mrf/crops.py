"""Training images, held in bounded memory and in common units, to draw crops from."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from convcode.conv.direct import reflect
from convcode.core.channels import LUMINANCE, channels_last, is_rgb
from convcode.core.types import Array

MAX_VALUES = 2**27
"""The most samples kept of a training set, at two bytes each."""
_WINDOW = 256


class TrainingSet:
    """Images of any sizes and units, each centred and divided by its own `spread`.

    A set too large to keep is represented by random windows of each image, and by evenly spaced
    images if even that is too much.

    Parameters
    ----------
    images : sequence of arrays
        Grey or RGB. The channels of any other image count as separate grey images.
    color : bool or None
        Whether to keep RGB or take luminance. None follows the first image.
    spread : callable
        Measures an image; one that measures 0 is left out.
    prepare : callable
        Applied to each image or window first.
    """

    def __init__(
        self,
        images: Sequence[ArrayLike],
        color: bool | None,
        spread: Callable[[Array], float],
        rng: np.random.Generator,
        prepare: Callable[[Array], Array] = np.asarray,
    ) -> None:
        if isinstance(images, np.ndarray) and (images.ndim < 3 or images.shape[2:] == (3,)):
            raise ValueError(f"images has shape {images.shape}; pass a list, such as [image]")
        if len(images) == 0:
            raise ValueError("images is empty; pass at least one image")
        chosen = range(0, len(images), -(-len(images) * 3 * _WINDOW**2 // MAX_VALUES))
        self.images: list[Array] = []
        spreads, room = [], MAX_VALUES
        for n_done, index in enumerate(chosen):
            image = channels_last(f"images[{index}]", images[index], None)
            color = is_rgb(image, None) if color is None else color
            for window in _windows(image, room // (len(chosen) - n_done), rng):
                for plane in _planes(window, color, index):
                    plane = prepare(plane)
                    plane = plane - plane.mean(axis=(0, 1))
                    if np.ptp(plane, axis=(0, 1)).any() and (size := spread(plane)) > 0:
                        self.images.append((plane / size).astype(np.float16))
                        spreads.append(size)
                        room -= plane.size
        if not self.images:
            raise ValueError("every one of images is constant; pass images with some contrast")
        self.unit = float(np.median(spreads))
        self.n_channels = int(self.images[0].shape[2])

    def crop(self, size: int, rng: np.random.Generator) -> Array:
        """Return a random float32 square. A smaller image is reflected to fill it."""
        image = self.images[rng.integers(len(self.images))]
        top, left = (rng.integers(max(length - size, 0) + 1) for length in image.shape[:2])
        crop = image[top : top + size, left : left + size].astype(np.float32)
        if crop.shape[:2] != (size, size):
            crop = reflect(crop[None], (0, size - crop.shape[0]), (0, size - crop.shape[1]))[0]
        return crop

    def crops(self, n: int, size: int, rng: np.random.Generator) -> Array:
        """Return `n` random squares as a batch."""
        return np.stack([self.crop(size, rng) for _ in range(n)])


def _windows(image: Array, quota: int, rng: np.random.Generator) -> list[Array]:
    if image.size <= quota:
        return [image]
    n_windows = max(quota // image[:_WINDOW, :_WINDOW].size, 1)
    corners = rng.integers(
        np.maximum(np.array(image.shape[:2]) - _WINDOW, 0) + 1, size=(n_windows, 2)
    )
    return [image[top : top + _WINDOW, left : left + _WINDOW] for top, left in corners]


def _planes(image: Array, color: bool, index: int) -> list[Array]:
    """Return an image as the float64 RGB or grey images that a field is to model."""
    if is_rgb(image, None):
        return [image.astype(np.float64) if color else image @ LUMINANCE[:, None]]
    if color:
        raise ValueError(
            f"images[{index}] is not RGB, but the prior is in colour; "
            "leave it out, or pass color=False for a grey prior"
        )
    return [image[..., [channel]].astype(np.float64) for channel in range(image.shape[2])]
