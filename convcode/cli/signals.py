"""The options for reading time series, and the inputs of a command that learns from any signal."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

if TYPE_CHECKING:
    from convcode.files import ImageFolder, SeriesOptions, SoundFolder


@Parameter(name="*", group="Inputs")
@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """How to read time series.

    Parameters
    ----------
    sample_rate
        In Hz, for time series that have no time column.
    column
        A column or channel to read, by name or by number from 1. Repeat it for several.
    time_column
        The column of times, if neither its name nor its dates make that clear.
    decimal
        The decimal mark, if the table leaves it open.
    """

    sample_rate: float | None = None
    column: Annotated[tuple[str, ...], Parameter(name=["--column", "--channel"])] = ()
    time_column: str | None = None
    decimal: Literal[".", ","] | None = None

    def series(self) -> "SeriesOptions":
        """Return the options as the readers take them."""
        from convcode.files import SeriesOptions

        return SeriesOptions(self.sample_rate, self.column, self.time_column, self.decimal)


TABLES = TableOptions()


@Parameter(name="*", group="Inputs")
@dataclass(frozen=True, kw_only=True)
class SignalOptions:
    """How to read the inputs.

    Parameters
    ----------
    kind
        Which files to learn from, if the inputs hold both.
    resample
        Bring sounds to this rate in Hz.
    """

    kind: Literal["images", "sounds"] | None = None
    resample: float | None = None
    tables: TableOptions = TABLES

    def open(self, inputs: list[Path], *, color: bool = False) -> "ImageFolder | SoundFolder":
        """Return the images, grey unless `color`, or the sounds among `inputs`."""
        from convcode import files

        has_rate = self.resample is not None or self.tables != TABLES
        if has_rate and self.kind == "images":
            raise ValueError(
                "--sample-rate, --column and --resample are for sounds; leave them out"
            )
        if has_rate or (self.kind or _kind_of(inputs)) == "sounds":
            return files.SoundFolder(inputs, resample=self.resample, series=self.tables.series())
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
