"""The jobs of `convcode filter`: exact responses, a table of features, or pictures."""

import math
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from convcode.batch.filter_models import DominantOrientation, FilterModel
from convcode.batch.job import Job, Result, Task
from convcode.core.checks import check_choice, check_integer, check_number
from convcode.core.types import Array
from convcode.files.images import IMAGE_SUFFIXES, read_headers, read_images, write_images
from convcode.files.images_types import MAX_PIXELS, Image
from convcode.files.responses import RESPONSE_SUFFIXES, Bands, write_bands
from convcode.filters import intensity
from convcode.filters.pooling import grid_means, pooled, reduced_shape
from convcode.plot.filters_pictures import (
    band_columns,
    fitting_step,
    montage_picture,
    orientation_picture,
    white_level,
)

_MONTAGE_PIXELS = 2**24


@dataclass(frozen=True)
class _ImageJob(Job):
    """What the jobs share: how an image becomes the signals that a model filters."""

    model: FilterModel
    luminance: bool = True
    """Whether RGB is reduced to luminance. Other channels are always filtered separately."""
    log_intensity: bool = False
    max_pixels: float = MAX_PIXELS

    def __post_init__(self) -> None:
        check_number("max_pixels", self.max_pixels, at_least=1)
        if self._n_axes not in (2, 3):
            raise ValueError(f"the kernels have {self._n_axes} axis; pass kernels for images")

    @property
    def suffixes(self) -> Collection[str]:
        return IMAGE_SUFFIXES

    @property
    def _n_axes(self) -> int:
        return 2 if self.model.filters is None else self.model.filters.n_axes

    @property
    def _mixes_channels(self) -> bool:
        return self.model.filters is not None and self.model.filters.channels

    def _n_outputs(self, n_channels: int, color: bool) -> int:
        return 1 if self._mixes_channels or (color and self.luminance) else n_channels

    def _read(self, source: Path) -> list[Image]:
        """Read a file's images. For kernels in space and time, time is the stack's last axis."""
        images = read_images(source, max_pixels=self.max_pixels)
        for index, image in enumerate(images):
            if image.alpha is not None and image.alpha.min() < (image.white or 1):
                warnings.warn("transparent pixels were filtered as if opaque", stacklevel=2)
            if self._n_axes == 3 and not image.axes:
                raise ValueError("is one picture; motion needs a stack of frames (TIFF or .npy)")
            if self._n_axes == 3 and "T" in image.axes:
                pixels = np.moveaxis(image.pixels, image.axes.index("T"), -4)
                axes = image.axes.replace("T", "") + "T"
                images[index] = replace(image, pixels=pixels, axes=axes, alpha=None)
        return images

    def _stack(self, image: Image) -> tuple[int, ...]:
        """Return the shape of the axes along which signals are filtered separately."""
        return image.pixels.shape[: -1 - self._n_axes]

    def _signal(self, image: Image, index: tuple[int, ...]) -> Array:
        signal: Array = image.pixels[index]
        if image.color and self.luminance and not self._mixes_channels:
            signal = intensity.luminance(signal)[..., np.newaxis]
        bank_takes_it = self.model.filters is not None and self.model.filters.log_intensity
        return (
            intensity.log_intensity(signal) if self.log_intensity and not bank_takes_it else signal
        )

    def _full_scale(self, image: Image) -> int:
        """Return what to divide bands by, so that files of different bit depths compare."""
        return (image.white or 1) if self.model.keeps_units and not self.log_intensity else 1


@dataclass(frozen=True)
class FilterJob(_ImageJob):
    """Write each image's responses exactly, as float32 in the file's own units.

    The array has shape (*stack, bands, height, width, channels), less the axes of a single band
    and a single channel.

    Attributes
    ----------
    model : BankResponses, ContrastGain, DominantOrientation or Unwhitening
    luminance, log_intensity : bool
        Whether to reduce RGB to luminance, and whether to filter the logarithm.
    pool, step : int
        Average over cells of this side, or keep every `step`-th row and column.
    suffix : ".tif" or ".npy"
    """

    pool: int = 1
    step: int = 1
    suffix: str = ".tif"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("suffix", self.suffix, RESPONSE_SUFFIXES)
        if min(check_integer("pool", self.pool), check_integer("step", self.step)) > 1:
            raise ValueError(f"step is {self.step} and pool is {self.pool}; pass only one of them")
        if self.pool > 1 and isinstance(self.model, DominantOrientation):
            raise ValueError(f"pool is {self.pool}, but angles cannot be averaged; pass a step")

    @property
    def formats(self) -> Collection[str]:
        return RESPONSE_SUFFIXES

    def outputs(self, source: Path) -> tuple[str, ...]:
        return (self.suffix,)

    def output_bytes(self, source: Path) -> int:
        return sum(
            4
            * len(self.model.names)
            * math.prod((*shape[:-3], *reduced_shape(shape[-3:-1], [self.pool * self.step] * 2)))
            * self._n_outputs(shape[-1], color)
            for shape, _, color in read_headers(source, max_pixels=self.max_pixels)
        )

    def run(self, task: Task) -> Result:
        series = [self._bands(image, task) for image in self._read(task.source)]
        write_bands(task.outputs[0], series)
        return Result(", ".join(f"float32 {bands.shape}" for bands in series))

    def _bands(self, image: Image, task: Task) -> Bands:
        stack, names, factor = self._stack(image), self.model.names, self.pool * self.step
        n_channels = self._n_outputs(image.pixels.shape[-1], image.color)
        height, width = reduced_shape(image.pixels.shape[-3:-1], [factor] * 2)
        axes = list(zip(image.axes, image.pixels.shape, strict=False))
        if len(names) > 1:
            axes.insert(len(stack), ("Q" if "C" in image.axes else "C", len(names)))
        axes += [("Y", height), ("X", width), *[("S", n_channels)] * (n_channels > 1)]
        cell = (*[1] * (self._n_axes - 2), self.pool, self.pool)

        def parts() -> Iterator[Array]:
            for done, index in enumerate(np.ndindex(stack), 1):
                for band in self.model.bands(self._signal(image, index), task.workers):
                    yield pooled(band, cell) if self.pool > 1 else band[..., ::factor, ::factor, :]
                if task.progress and stack:
                    task.progress(done, math.prod(stack))

        resolution = image.metadata.resolution
        return Bands(
            tuple(size for _, size in axes),
            parts(),
            "".join(letter for letter, _ in axes),
            names,
            image.color and n_channels == 3,
            resolution and (resolution[0] / factor, resolution[1] / factor, resolution[2]),
        )


@dataclass(frozen=True)
class FeatureJob(_ImageJob):
    """Gather one table of each band's mean magnitude, with a row for each image.

    Stacks, and channels that are filtered separately, get a row for each plane and channel. Values
    are divided by the column ``full_scale``, so that 8-bit and 16-bit files compare.

    Attributes
    ----------
    model, luminance, log_intensity
        As for `FilterJob`.
    grid : int
        Take a mean in each of `grid` × `grid` parts of the image.
    """

    grid: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        check_integer("grid", self.grid)
        if isinstance(self.model, DominantOrientation):
            raise ValueError("a table holds means, and angles have none; use 'filter energy'")

    @property
    def formats(self) -> Collection[str]:
        return (".csv",)

    @property
    def tabular(self) -> bool:
        return True

    def outputs(self, source: Path) -> tuple[str, ...]:
        return ()

    def run(self, task: Task) -> Result:
        planes = (
            (image, index)
            for image in self._read(task.source)
            for index in np.ndindex(self._stack(image))
        )
        rows = [
            {"plane": plane, "channel": channel} | row
            for plane, (image, index) in enumerate(planes)
            for channel, row in enumerate(self._rows(image, index, task.workers))
        ]
        return Result(rows=rows)

    def _rows(self, image: Image, index: tuple[int, ...], workers: int) -> list[dict[str, object]]:
        height, width = image.pixels.shape[-3:-1]
        if min(height, width) < self.grid:
            raise ValueError(f"has {width} by {height} pixels, too few for a grid of {self.grid}")
        cells = [f"_r{row}c{column}" for row, column in np.ndindex(self.grid, self.grid)]
        names = [name + cell * (self.grid > 1) for name in self.model.names for cell in cells]
        scale = self._full_scale(image)
        means = [
            grid_means(np.abs(band).reshape(-1, *band.shape[-3:]).mean(axis=0), self.grid) / scale
            for band in self.model.bands(self._signal(image, index), workers)
        ]
        return [
            {"height": height, "width": width, "full_scale": scale}
            | {name: float(f"{mean:.7g}") for name, mean in zip(names, channel, strict=True)}
            for channel in np.reshape(means, (len(names), -1)).T
        ]


@dataclass(frozen=True)
class PictureJob(_ImageJob):
    """Draw each image's responses as an 8-bit PNG, on one scale for the whole batch.

    Bands lie side by side, but `DominantOrientation` is drawn as hue, with its energy as
    brightness. Of a stack or a movie, the middle plane is drawn.

    Attributes
    ----------
    model, luminance, log_intensity
        As for `FilterJob`.
    scale : float, optional
        The response drawn as white, as a fraction of a file's full scale. By default it is measured
        on a sample of the inputs.
    """

    scale: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.scale is not None:
            check_number("scale", self.scale, above=0)

    @property
    def formats(self) -> Collection[str]:
        return (".png", ".jpg", ".jpeg")

    def outputs(self, source: Path) -> tuple[str, ...]:
        return (".png",)

    def output_bytes(self, source: Path) -> int:
        """Count a byte for each pixel: grey pictures pack to less, coloured ones to more."""
        pixels = math.prod(read_headers(source, max_pixels=self.max_pixels)[0].shape[-3:-1])
        n_bands = 2 if isinstance(self.model, DominantOrientation) else len(self.model.names)
        return min(n_bands * pixels, max(_MONTAGE_PIXELS, 2 * pixels))

    def calibrated(self, sample: Sequence[Path]) -> Self:
        if self.scale is not None or len(sample) == 1:  # a lone file is measured as it is drawn
            return self
        levels = []
        for source in sample:
            with suppress(OSError, ValueError, MemoryError):  # the run itself will report the file
                levels.append(white_level(self._values(source, 1)[0]))
        return replace(self, scale=_rounded([level for level in levels if level]))

    def run(self, task: Task) -> Result:
        values, orientation = self._values(task.source, task.workers)
        scale = self.scale or _rounded([white_level(values)])
        if orientation is None:
            columns = band_columns(self.model.filters, len(self.model.names))
            picture = montage_picture(values, scale, signed=self.model.signed, n_columns=columns)
        else:
            picture = orientation_picture(orientation, values[0], scale)
        write_images(task.outputs[0], Image(picture, color=picture.shape[-1] == 3))
        return Result(f"a picture for viewing, at --scale {scale:g}")

    def _values(self, source: Path, workers: int) -> tuple[Array, Array | None]:
        """Return the panels to draw, and the orientation that colours them, if any."""
        image = self._read(source)[0]
        signal = self._signal(image, tuple(length // 2 for length in self._stack(image)))
        if isinstance(self.model, DominantOrientation):
            grey = signal.mean(axis=-1, keepdims=True)
            angle, *_, energy = (band[..., 0] for band in self.model.bands(grey, workers))
            return energy[np.newaxis] / self._full_scale(image), angle
        n_bands = len(self.model.names)
        n_pixels = n_bands * math.prod(signal.shape[-3:-1])
        step = fitting_step(n_pixels, _MONTAGE_PIXELS) if n_bands > 1 else 1
        panels: list[Array] = []
        for band in self.model.bands(signal, workers):
            plane = (band[len(band) // 2] if self._n_axes == 3 else band)[::step, ::step]
            plane = plane / self._full_scale(image)
            is_rgb = image.color and plane.shape[-1] == 3
            panels += [plane] if is_rgb else np.split(plane, plane.shape[-1], axis=-1)
        return np.array(panels), None


def _rounded(levels: list[float]) -> float:
    """Return a typical level on a coarse ladder, so that adding a file seldom changes it."""
    level = float(np.median(levels)) if any(levels) else 1.0
    return float(f"{2 ** (round(2 * math.log2(level)) / 2):.2g}")
