"""Jobs that restore image files: every plane, at its own bit depth, with alpha left alone."""

import math
import warnings
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from convcode import mrf
from convcode.batch.job import Job, Result, Task
from convcode.core.checks import all_finite, check_choice, check_integer, check_number
from convcode.core.types import Array, Progress
from convcode.files.images import (
    IMAGE_SUFFIXES,
    LOSSLESS_SUFFIX,
    OUTPUT_SUFFIXES,
    check_writable,
    read_headers,
    read_images,
    write_images,
)
from convcode.files.images_types import MAX_PIXELS, Image

if TYPE_CHECKING:
    from convcode.mrf import MRF

_MEASURED_PLANES = 16
"""The most planes of a stack that its noise is measured in."""

_Place: TypeAlias = tuple[Any, ...]
"""The index of a plane in `Image.pixels`: its place in the stack, ``...``, and its channels."""
_Restorer: TypeAlias = Callable[[_Place, dict[str, Any]], Array]


class _Series(NamedTuple):
    """The planes of one channel of a stack, or its RGB planes: those with one noise model."""

    label: str
    places: list[_Place]


def _series(image: Image) -> Iterator[_Series]:
    *stack, _, _, n_channels = image.pixels.shape
    axis = image.axes.find("C")
    channels = [slice(None)] if image.color else range(n_channels)
    groups = [(c, channel) for c in range(stack[axis] if axis >= 0 else 1) for channel in channels]
    for number, (c, channel) in enumerate(groups, 1):
        places = [(*at, ..., channel) for at in np.ndindex(*stack) if axis < 0 or at[axis] == c]
        yield _Series(f"channel {number}: " if len(groups) > 1 else "", places)


@dataclass(frozen=True, kw_only=True)
class RestoreJob(Job):
    """What the restoring jobs share.

    Parameters
    ----------
    prior : "default", "fast" or MRF
    format : str, optional
        The suffix of the outputs in a folder. By default one that loses nothing of each input.
    figure : bool
        Whether to draw before and after, as ``NAME.figure.png``.
    max_pixels : int
        The most pixels that a file may have.
    """

    prior: "str | MRF" = "default"
    format: str | None = None
    figure: bool = False
    max_pixels: int = field(default=MAX_PIXELS, compare=False)

    def __post_init__(self) -> None:
        check_integer("max_pixels", self.max_pixels)
        if self.format is not None:
            check_choice("format", self.format, OUTPUT_SUFFIXES)
        if isinstance(self.prior, str):
            check_choice("prior", self.prior, ("default", "fast"))

    @property
    def suffixes(self) -> Collection[str]:
        return IMAGE_SUFFIXES

    @property
    def formats(self) -> Collection[str]:
        return OUTPUT_SUFFIXES

    @property
    def scale(self) -> int:
        """How many times as long an output's sides are as the input's."""
        return 1

    def outputs(self, source: Path) -> tuple[str, ...]:
        suffix = self.format or LOSSLESS_SUFFIX.get(source.suffix.lower(), ".tif")
        suffix = source.suffix if source.suffix.lower() == suffix else suffix
        return (suffix, ".figure.png") if self.figure else (suffix,)

    def output_bytes(self, source: Path) -> int:
        headers = read_headers(source, max_pixels=self.max_pixels)
        raw = sum(math.prod(header.shape) * header.dtype.itemsize for header in headers)
        # Compression is unknown in advance, so guess low: a run that would fit must not be refused.
        guess = source.stat().st_size if self.format is None else raw // 10
        return self.scale**2 * (raw if self.outputs(source)[0] == ".npy" else min(raw, guess))

    def run(self, task: Task) -> Result:
        images = read_images(task.source, max_pixels=self.max_pixels / self.scale**2)
        check_writable(task.outputs[0].suffix, images)
        total, done = sum(image.pixels.size for image in images), 0

        def progress_of(plane: Array) -> Progress:
            nonlocal done
            start, done = done, done + plane.size

            def progress(step: int, steps: int) -> None:
                if task.progress is not None:
                    task.progress(start + plane.size * step // steps, total)

            return progress

        results, summaries = [], []
        for image in images:
            *stack, height, width, n_channels = image.pixels.shape
            shape = (*stack, height * self.scale, width * self.scale, n_channels)
            pixels = np.empty(shape, image.pixels.dtype)
            for series in _series(image):
                restore, summary = self.prepare(image, series.places)
                summaries.append(summary and series.label + summary)
                for place in series.places:
                    progress = progress_of(image.pixels[place])
                    options = {"prior": self.prior, "workers": task.workers, "progress": progress}
                    pixels[place] = restore(place, options)
            if image.metadata.bits:
                np.minimum(pixels, image.white or 0, out=pixels)
            results.append(self.assemble(image, pixels))
        write_images(task.outputs[0], results)
        text = "; ".join(filter(None, dict.fromkeys(summaries)))
        if task.outputs[1:]:
            _draw(images[0], results[0], task.name, summaries[0], task.outputs[1])
        return Result(text)

    @abstractmethod
    def prepare(self, image: Image, places: list[_Place]) -> tuple[_Restorer, str]:
        """Return a function from a plane's place and options to its restoration, and a summary."""

    def assemble(self, image: Image, pixels: Array) -> Image:
        """Return the image with its restored pixels."""
        return replace(image, pixels=pixels)


def _draw(before: Image, after: Image, name: str, summary: str, path: Path) -> None:
    """Draw the middle plane of the first channel."""
    from convcode.plot.figures import save_figure
    from convcode.plot.restoration import comparison

    places = next(_series(before)).places
    place = places[len(places) // 2]
    figure = comparison(before.pixels[place], after.pixels[place], title=name, subtitle=summary)
    save_figure(figure, path)


def _require_finite(image: Image) -> None:
    if not all_finite(image.pixels):
        raise ValueError("holds NaN or infinite values; fill them with `convcode inpaint` first")


def _check_sigma(sigma: float | None) -> None:
    if sigma is not None:
        check_number("sigma", sigma, at_least=0)


def _visible(image: Image, place: _Place) -> Array | None:
    """Return where a plane is not wholly transparent, or None if that is everywhere or nowhere."""
    visible = None if image.alpha is None else image.alpha[place[:-1]] > 0
    return visible if visible is not None and visible.any() and not visible.all() else None


@dataclass(frozen=True, kw_only=True)
class Denoise(RestoreJob):
    """Remove noise, by default as measured in each channel. See `convcode.denoise`."""

    sigma: float | None = None
    strength: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_sigma(self.sigma)
        check_number("strength", self.strength, at_least=0)

    def prepare(self, image: Image, places: list[_Place]) -> tuple[_Restorer, str]:
        _require_finite(image)
        noise = None
        if self.sigma is None:
            sample = places[:: -(-len(places) // _MEASURED_PLANES)]
            masks = None if image.alpha is None else [_visible(image, place) for place in sample]
            noise = mrf.estimate_noise([image.pixels[place] for place in sample], mask=masks)

        def restore(place: _Place, options: dict[str, Any]) -> Array:
            options |= {"sigma": self.sigma, "noise": noise, "strength": self.strength}
            return mrf.denoise(image.pixels[place], mask=_visible(image, place), **options)

        return restore, "" if noise is None else str(noise)


@dataclass(frozen=True, kw_only=True)
class Inpaint(RestoreJob):
    """Fill in NaNs, the pixels under `mask`, and those equal to `value`. See `convcode.inpaint`."""

    mask: Array | None = None
    value: float | None = None
    sigma: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_sigma(self.sigma)
        if self.mask is not None and (self.mask.ndim != 2 or self.mask.dtype != bool):
            raise ValueError(f"mask has shape {self.mask.shape}; pass booleans of (height, width)")

    def prepare(self, image: Image, places: list[_Place]) -> tuple[_Restorer, str]:
        height, width = image.pixels.shape[-3:-1]
        if self.mask is not None and self.mask.shape != (height, width):
            size = " by ".join(map(str, self.mask.shape[::-1]))
            raise ValueError(f"is {width} by {height} pixels, and the mask is {size}")

        def missing(place: _Place) -> Array:
            plane = np.atleast_3d(image.pixels[place])
            found: Array = ~np.isfinite(plane).all(axis=-1)
            if self.value is not None:
                found |= (plane == self.value).all(axis=-1)
            return found if self.mask is None else found | self.mask

        def restore(place: _Place, options: dict[str, Any]) -> Array:
            return mrf.inpaint(image.pixels[place], missing(place), sigma=self.sigma, **options)

        n_missing = sum(np.count_nonzero(missing(place)) for place in places)
        if not n_missing:
            warnings.warn("found nothing to fill; mark pixels by --mask or --value", stacklevel=1)
        share = n_missing / (len(places) * height * width)
        return restore, f"filled {n_missing:,} pixels ({share:.1%})"


@dataclass(frozen=True, kw_only=True)
class Deblur(RestoreJob):
    """Undo a blur by the kernel `psf`. See `convcode.deblur`."""

    psf: Array
    sigma: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_sigma(self.sigma)

    def prepare(self, image: Image, places: list[_Place]) -> tuple[_Restorer, str]:
        _require_finite(image)

        def restore(place: _Place, options: dict[str, Any]) -> Array:
            return mrf.deblur(image.pixels[place], self.psf, sigma=self.sigma, **options)

        return restore, ""


@dataclass(frozen=True, kw_only=True)
class Upscale(RestoreJob):
    """Enlarge by a whole `factor`. See `convcode.upscale`."""

    factor: int = 2
    sigma: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_sigma(self.sigma)
        check_integer("factor", self.factor)

    @property
    def scale(self) -> int:
        return self.factor

    def prepare(self, image: Image, places: list[_Place]) -> tuple[_Restorer, str]:
        _require_finite(image)

        def restore(place: _Place, options: dict[str, Any]) -> Array:
            return mrf.upscale(image.pixels[place], self.factor, sigma=self.sigma, **options)

        return restore, ""

    def assemble(self, image: Image, pixels: Array) -> Image:
        alpha = None
        if image.alpha is not None:
            from scipy.ndimage import zoom

            alpha = np.empty(pixels.shape[:-1], image.alpha.dtype)
            for at in np.ndindex(alpha.shape[:-2]):
                plane = image.alpha[at].astype(np.float64)
                plane = zoom(plane, self.factor, order=1, mode="nearest", grid_mode=True)
                alpha[at] = plane if alpha.dtype.kind == "f" else np.rint(plane)
        return image.enlarged(pixels, alpha, self.factor)
