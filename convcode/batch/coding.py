"""Jobs that turn sounds, time series and images into sparse codes, and back."""

import math
import warnings
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np

from convcode.batch.job import Job, Result, Task
from convcode.core.checks import check_choice, check_integer, check_number
from convcode.core.types import Array
from convcode.files import exports
from convcode.files.find import UnreadableFile
from convcode.files.images import IMAGE_SUFFIXES, OUTPUT_SUFFIXES, read_image, write_images
from convcode.files.images_types import Image
from convcode.files.models import load, save
from convcode.files.sounds import (
    RECORDING_SUFFIXES,
    SOUND_FORMATS,
    SOUND_SUFFIXES,
    Recording,
    open_recording,
    write_npy,
    write_sound,
)
from convcode.files.tables import SeriesOptions
from convcode.sparse import Dictionary, SparseCode, gammatones
from convcode.sparse.auditory import SLOWEST_SOUND_HZ, check_design
from convcode.sparse.basis import basis_pursuit, check_penalty, check_settings
from convcode.sparse.matching import check_rules, matching_pursuit

FIGURES = (".png", ".pdf", ".svg", ".jpg", ".jpeg")
RAVEN, AUDACITY = ".selections.txt", ".labels.txt"
ENDINGS = (".npz", ".csv", RAVEN, AUDACITY, *FIGURES)


class Coder(Protocol):
    """A pursuit with its settings, as a frozen dataclass."""

    def __call__(
        self, signal: Array | Recording, kernels: Dictionary, task: Task
    ) -> SparseCode: ...


@dataclass(frozen=True)
class Matching:
    """The settings of `convcode.matching_pursuit`."""

    snr_db: float | None = None
    threshold: float | None = None
    n_spikes: int | None = None
    above_background: float | None = None
    refine: bool = True
    nonnegative: bool = False

    def __post_init__(self) -> None:
        check_rules(self.snr_db, self.threshold, self.n_spikes, self.above_background)

    def __call__(self, signal: Array | Recording, kernels: Dictionary, task: Task) -> SparseCode:
        return matching_pursuit(
            signal,
            kernels,
            **vars(self),
            channel_axis=-1 if len(signal.shape) > kernels.n_axes else None,
            workers=task.workers,
            progress=task.progress,
        )


@dataclass(frozen=True)
class Basis:
    """The settings of `convcode.basis_pursuit`.

    By default `smooth` is the kernels' size for images and stacks. 0 sets no slow part aside.
    """

    penalty: float | None = None
    relative_penalty: float | None = None
    nonnegative: bool = False
    stride: int | None = None
    smooth: int | None = None
    prior: Literal["laplace", "cauchy"] = "laplace"
    tolerance: float = 1e-3
    certify: bool = False

    def __post_init__(self) -> None:
        check_penalty(self.penalty, self.relative_penalty)
        check_settings(self.prior, None, self.tolerance, self.certify)
        check_integer("stride", 1 if self.stride is None else self.stride)
        check_integer("smooth", self.smooth or 0, at_least=0)

    def __call__(self, signal: Array | Recording, kernels: Dictionary, task: Task) -> SparseCode:
        usual = kernels.reach if kernels.n_axes > 1 else None
        settings: dict[str, Any] = vars(self).copy()
        settings["smooth"] = usual if self.smooth is None else self.smooth or None
        return basis_pursuit(
            signal,
            kernels,
            **settings,
            channel_axis=-1 if len(signal.shape) > kernels.n_axes else None,
            workers=task.workers,
            progress=task.progress,
        )


@dataclass(frozen=True)
class Gammatones:
    """The settings of `convcode.gammatones`, which are made for each file's own rate."""

    n_kernels: int | None = None
    band: tuple[float, float] | None = None
    bandwidth: float = 1.0

    def __post_init__(self) -> None:
        check_design(self.n_kernels, self.band, self.bandwidth)


@dataclass(frozen=True, kw_only=True)
class Encode(Job):
    """Code each file, and write its code, tables and figures.

    An input that is a saved code is not coded again, but written in the forms asked for.

    Attributes
    ----------
    kernels : Dictionary or Gammatones
        Kernels of one axis take sounds and series, of two images, and of three stacks.
    coder : Coder
    endings : tuple of str
        What to write: ``.npz``, ``.csv``, ``.selections.txt`` for Raven, ``.labels.txt`` for
        Audacity, or the suffix of a figure.
    series : SeriesOptions
    start, end : float, optional
        The stretch to code, in seconds from the start of the file.
    resample : float, optional
        In Hz.
    gap, min_spikes
        See `convcode.analysis.sound_events`.
    """

    kernels: Dictionary | Gammatones = field(default_factory=Gammatones)
    coder: Coder = field(default_factory=Matching)
    endings: tuple[str, ...] = (".npz",)
    series: SeriesOptions = field(default_factory=SeriesOptions)
    start: float | None = None
    end: float | None = None
    resample: float | None = None
    gap: float = 0.05
    min_spikes: int = 3

    def __post_init__(self) -> None:
        for ending in self.endings:
            check_choice("an ending", ending, ENDINGS)
        start = check_number("start", self.start or 0, at_least=0)
        if self.end is not None:
            check_number("end", self.end, above=start)
        if self.resample is not None:
            check_number("resample", self.resample, above=0)
        check_number("gap", self.gap, at_least=0)
        check_integer("min_spikes", self.min_spikes)
        timed = (self.start, self.end, self.resample, self.series) != (*[None] * 3, SeriesOptions())
        if self._n_axes > 1 and (timed or {RAVEN, AUDACITY} & {*self.endings}):
            raise ValueError(
                "the kernels are for images; leave out the options for sounds and time series"
            )

    @property
    def _n_axes(self) -> int:
        return self.kernels.n_axes if isinstance(self.kernels, Dictionary) else 1

    @property
    def suffixes(self) -> Collection[str]:
        return RECORDING_SUFFIXES if self._n_axes == 1 else IMAGE_SUFFIXES

    @property
    def formats(self) -> Collection[str]:
        return (".npz", ".csv", ".txt", *FIGURES)

    def outputs(self, source: Path) -> tuple[str, ...]:
        return self.endings

    def run(self, task: Task) -> Result:
        if task.source.suffix.lower() == ".npz":
            signal, code = None, read_code(task.source)
            if (self.start, self.end) != (None, None):
                code = code.between(self.start, self.end)
        else:
            signal = self._read(task.source)
            code = self.coder(signal, self._kernels_for(signal), task)
        for ending, path in zip(self.endings, task.outputs, strict=False):
            if ending == ".npz":
                save(path, code)
            elif ending == ".csv":
                exports.write_spikes(path, code)
            elif ending in FIGURES:
                _draw(path, code, signal, task.name)
            else:
                from convcode.analysis import sound_events

                write = exports.write_raven if ending == RAVEN else exports.write_audacity
                write(path, sound_events(code, gap=self.gap, min_spikes=self.min_spikes))
        return Result(code.summary())

    def _read(self, source: Path) -> Array | Recording:
        suffix = source.suffix.lower()
        if suffix not in self.suffixes and suffix in IMAGE_SUFFIXES | SOUND_SUFFIXES:
            kind = "a sound" if suffix in SOUND_SUFFIXES else "an image"
            raise ValueError(f"is {kind}; use 'convcode encode' with kernels learned from such")
        if self._n_axes > 1:
            return _pixels(source, self._n_axes)
        recording = open_recording(source, self.series).between(self.start, self.end)
        return recording if self.resample is None else recording.resampled(self.resample)

    def _kernels_for(self, signal: Array | Recording) -> Dictionary:
        if isinstance(self.kernels, Dictionary):
            return self.kernels
        assert isinstance(signal, Recording)
        return gammatones(sample_rate=signal.sample_rate, **vars(self.kernels))


@dataclass(frozen=True)
class Reconstruct(Job):
    """Write the signal that each saved code stands for.

    Attributes
    ----------
    suffix : str, optional
        By default ``.wav`` for sounds, ``.npy`` for slower series and ``.tif`` for images.
    start, end : float, optional
        The stretch to write, in seconds.
    """

    suffix: str | None = None
    start: float | None = None
    end: float | None = None

    def __post_init__(self) -> None:
        if self.suffix is not None:
            check_choice("the format", self.suffix, self.formats)

    @property
    def suffixes(self) -> Collection[str]:
        return (".npz",)

    @property
    def formats(self) -> Collection[str]:
        return (*SOUND_FORMATS, ".csv", *OUTPUT_SUFFIXES)

    def outputs(self, source: Path) -> tuple[str, ...]:
        if self.suffix is not None:
            return (self.suffix,)
        with suppress(OSError, ValueError):  # `run` names the cause
            code = read_code(source)
            if code.dictionary.n_axes in (2, 3):
                return (".tif",)
            if (code.sample_rate or 0) >= SLOWEST_SOUND_HZ and not (code.sample_rate or 0) % 1:
                return (".wav",)
        return (".npy",)

    def output_bytes(self, source: Path) -> int:
        # Some formats compress, so guess low: a run that would fit must not be refused.
        return math.prod(read_code(source).shape) // 10

    def run(self, task: Task) -> None:
        code, (path,) = read_code(task.source), task.outputs
        if (self.start, self.end) != (None, None):
            code = code.between(self.start, self.end)
        n_axes = code.dictionary.n_axes
        if path.suffix == ".npy":
            write_npy(path, code.blocks(), code.shape)
        elif n_axes in (2, 3) and path.suffix in OUTPUT_SUFFIXES:
            write_images(path, _image(code, path.suffix))
        elif n_axes == 1 and path.suffix == ".csv":
            exports.write_series(path, code)
        elif n_axes == 1 and path.suffix in SOUND_FORMATS and code.sample_rate:
            write_sound(path, code.blocks, code.sample_rate)
        else:
            fitting = ".tif" if n_axes > 1 else ".wav, .csv" if code.sample_rate else ".csv"
            raise ValueError(
                f"is the code of a signal that {path.suffix} cannot hold; write {fitting} or .npy"
            )


def read_dictionary(path: Path) -> Dictionary:
    """Load a saved dictionary, or that of a saved code."""
    kernels = getattr(model := load(path), "dictionary", model)
    if not isinstance(kernels, Dictionary):
        raise UnreadableFile(
            path, f"holds a {type(model).__name__}; pass kernels from 'convcode learn kernels'"
        )
    return kernels


def read_code(path: Path) -> SparseCode:
    """Load a file that must hold a sparse code."""
    if not isinstance(code := load(path), SparseCode):
        raise UnreadableFile(path, f"holds a {type(code).__name__}, which is no sparse code")
    return code


def _pixels(source: Path, n_axes: int) -> Array:
    image = read_image(source)
    if len(image.axes) + 2 != n_axes:
        raise ValueError(
            f"has {len(image.axes) + 2} axes and the kernels {n_axes}; "
            "use kernels of two axes for a picture, and of three for a stack"
        )
    if image.alpha is not None and image.alpha.min() != (image.white or 1):
        warnings.warn("its transparency is not coded", stacklevel=2)
    return image.pixels


def _image(code: SparseCode, suffix: str) -> Image:
    """Return a reconstruction in float32 for TIFF, else rounded to the type that was coded."""
    n_axes, dtype = code.dictionary.n_axes, np.dtype(code.dtype)
    pixels = np.concatenate([*code.blocks()]).reshape(*code.shape[:n_axes], -1)
    if suffix in (".tif", ".tiff") or dtype.kind not in "iu":
        dtype = np.dtype(np.float32)
    else:
        pixels = pixels.round().clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    return Image(pixels.astype(dtype), color=code.n_channels == 3, axes="Q" * (n_axes - 2))


def _draw(path: Path, code: SparseCode, signal: Array | Recording | None, name: str) -> None:
    from convcode import plot
    from convcode.plot.figures import plain

    if code.dictionary.n_axes == 1:
        figure = plot.spikegram_figure(code, signal)
    else:
        figure = plot.overview(code)
    figure.suptitle(f"{plain(name)}\n{figure.get_suptitle()}".strip())
    plot.save_figure(figure, path)
