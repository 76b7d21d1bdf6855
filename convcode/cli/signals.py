"""Opening the inputs of a command that learns from either images or sounds."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from cyclopts import Parameter

if TYPE_CHECKING:
    from convcode.files import ImageFolder, SoundFolder


@Parameter(name="*", group="Inputs")
@dataclass(frozen=True, kw_only=True)
class SignalOptions:
    """How to read the inputs.

    Parameters
    ----------
    kind
        Which files to learn from, if the inputs hold both.
    sample_rate
        In Hz, for time series that have no time column.
    resample
        Bring sounds to this rate in Hz.
    """

    kind: Literal["images", "sounds"] | None = None
    sample_rate: float | None = None
    resample: float | None = None

    def open(self, inputs: list[Path], *, color: bool = False) -> "ImageFolder | SoundFolder":
        """Return the images, grey unless `color`, or the sounds among `inputs`."""
        from convcode import files

        has_rate = (self.sample_rate, self.resample) != (None, None)
        if has_rate and self.kind == "images":
            raise ValueError("--sample-rate and --resample are for sounds; leave them out")
        if has_rate or (self.kind or _kind_of(inputs)) == "sounds":
            series = files.SeriesOptions(self.sample_rate)
            return files.SoundFolder(inputs, resample=self.resample, series=series)
        return files.ImageFolder(inputs, color=color)


SIGNALS = SignalOptions()


def _kind_of(inputs: list[Path]) -> str:
    from convcode.files import IMAGE_SUFFIXES, SOUND_SUFFIXES, find_files

    paths = find_files(inputs, IMAGE_SUFFIXES | SOUND_SUFFIXES)
    n_images = sum(path.suffix.lower() in IMAGE_SUFFIXES for path in paths)
    if 0 < n_images < len(paths):
        raise ValueError(
            f"the inputs hold {n_images} images and {len(paths) - n_images} other files; "
            "choose with --kind images or --kind sounds"
        )
    return "images" if n_images else "sounds"
