"""An image as its file describes it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from convcode.core.types import Array

MAX_PIXELS = 500_000_000
"""The most pixels, over all its planes, of a file that is read."""


@dataclass(frozen=True)
class TiffLayout:
    """What a TIFF file needs to come out as it went in."""

    flavor: Literal["plain", "imagej", "ome"] = "plain"
    axes: str = ""
    """The order of the axes in the file, such as ``"TZCYX"``."""
    fields: Mapping[str, Any] = field(default_factory=dict)
    """ImageJ's or OME's own metadata, as tifffile writes it."""
    tags: tuple[tuple[Any, ...], ...] = ()
    """Map coordinates, as tifffile's extra tags."""
    colormap: Array | None = None
    photometric: int | None = None
    compressed: bool = False


@dataclass(frozen=True)
class Metadata:
    """What a file holds beside its pixels."""

    resolution: tuple[float, float, int] | None = None
    """Pixels per unit across and down, and the unit: 1 for none, 2 for inch, 3 for centimetre."""
    icc_profile: bytes | None = None
    exif: bytes | None = None
    xmp: bytes | None = None
    bits: int | None = None
    """The bit depth, if it is less than the dtype's."""
    premultiplied: bool = False
    """Whether the colours are multiplied by alpha."""
    png_chunks: tuple[tuple[bytes, bytes], ...] = ()
    tiff: TiffLayout = TiffLayout()
    channel_axis: bool = False
    """Whether an array had an axis for its only channel."""


@dataclass(frozen=True)
class Image:
    """One picture, or a stack of them, upright and in the file's own units.

    Attributes
    ----------
    pixels : array, shape (*stack, height, width, channels)
        Always with an axis of channels, and without alpha.
    color : bool
        Whether the channels are red, green and blue.
    alpha : array, shape (*stack, height, width), or None
    axes : str
        A letter for each axis of the stack: ``T`` for time, ``Z`` for depth, ``C`` for channels
        that are each RGB, ``I`` or ``Q`` where the file does not say.
    metadata : Metadata
    """

    pixels: Array
    color: bool = False
    alpha: Array | None = None
    axes: str = ""
    metadata: Metadata = Metadata()

    def __post_init__(self) -> None:
        shape = self.pixels.shape
        if len(shape) != len(self.axes) + 3 or (self.color and shape[-1] != 3):
            wanted = ", ".join([*self.axes, "height", "width", "3" if self.color else "channels"])
            raise ValueError(f"pixels has shape {shape}; pass an array of shape ({wanted})")
        if self.alpha is not None and self.alpha.shape != shape[:-1]:
            raise ValueError(f"alpha has shape {self.alpha.shape}; pass one of {shape[:-1]}")

    @property
    def white(self) -> int | None:
        """The largest value that an integer image can hold, or None for floats."""
        if self.pixels.dtype.kind == "f":
            return None
        bits = self.metadata.bits
        return (1 << bits) - 1 if bits else int(np.iinfo(self.pixels.dtype).max)

    def samples(self) -> Array:
        """Return the pixels with alpha, if any, as their last channel."""
        if self.alpha is None:
            return self.pixels
        return np.concatenate([self.pixels, self.alpha[..., np.newaxis]], axis=-1)

    def enlarged(self, pixels: Array, alpha: Array | None, factor: float) -> "Image":
        """Return the image with new pixels, `factor` times as many a side over the same area."""
        old, tiff = self.metadata, self.metadata.tiff
        sizes = ("PhysicalSizeX", "PhysicalSizeY")
        fields = {
            name: float(value) / factor if name in sizes else value
            for name, value in tiff.fields.items()
            if name not in ("ROI", "Overlays")  # these and map coordinates count in pixels
        }
        resolution = old.resolution
        if resolution is not None:
            resolution = (resolution[0] * factor, resolution[1] * factor, resolution[2])
        metadata = replace(old, resolution=resolution, tiff=replace(tiff, fields=fields, tags=()))
        return replace(self, pixels=pixels, alpha=alpha, metadata=metadata)


class Header(NamedTuple):
    """What is known of an image before its pixels are decoded."""

    shape: tuple[int, ...]
    """That of `Image.pixels`."""
    dtype: np.dtype[Any]
    color: bool


class Stored(NamedTuple):
    """An image in an open file, as it lies there: not yet turned upright."""

    header: Header
    read: Callable[[], Image]
    orientation: int = 1


def split_alpha(samples: Array, channel: int | None) -> tuple[Array, Array | None]:
    """Return the other channels, and the alpha in `channel` if that is not None."""
    if channel is None:
        return samples, None
    return np.delete(samples, channel, axis=-1), samples[..., channel].copy()
