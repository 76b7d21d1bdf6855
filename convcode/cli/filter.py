"""``convcode filter``: early-vision models and whitening, file by file."""

import os
import re
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import App, Parameter

from convcode.cli.common import BATCH, BatchOptions, Inputs, Output, run_job
from convcode.cli.terminal import count, say

if TYPE_CHECKING:
    from convcode.batch.filter_models import FilterModel
    from convcode.filters import FilterBank

app = App(name="filter", help="Apply filters and early-vision models to images.")

Numbers = Annotated[tuple[str, ...], Parameter(consume_multiple=True, negative=())]
Flag = Annotated[bool, Parameter(negative=())]


@Parameter(name="*", group="Input and output")
@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """How images are read, and what is kept of their responses.

    Parameters
    ----------
    channels
        What to do with RGB. Oriented and custom kernels, and tables, take luminance by default;
        the other filters keep the channels separate.
    log
        Filter the logarithm of intensity.
    format
        Of the exact float32 results in a folder, by default tif. An output ending in .csv is
        instead one table of each band's mean magnitude, with a row per image.
    pool
        Average the responses over cells of this many pixels a side.
    step
        Keep every step-th row and column of the responses.
    grid
        For a table: take means in grid by grid parts of each image.
    picture
        Write PNG pictures for viewing, not exact results. An output ending in .png implies this.
    scale
        For pictures: the response drawn as white, as a fraction of full scale. By default one
        scale is measured for the whole batch.
    max_pixels
        Refuse files with more pixels than this.
    """

    channels: Literal["luminance", "separate"] | None = None
    log: Flag = False
    format: Literal["tif", "npy", "wav"] | None = None
    pool: int | None = None
    step: int | None = None
    grid: int | None = None
    picture: Flag = False
    scale: float | None = None
    max_pixels: float | None = None

    def given(self, *names: str) -> dict[str, Any]:
        """Return those of the named options that the user set."""
        values = {name: getattr(self, name) for name in names}
        return {name: v for name, v in values.items() if v is not None and v is not False}

    def refuse(self, purpose: str, *names: str) -> None:
        """Refuse options that would be ignored."""
        for name in self.given(*names):
            raise ValueError(
                f"--{name.replace('_', '-')} does not apply to {purpose}; leave it out"
            )


@Parameter(name="*", group="Kernels")
@dataclass(frozen=True, kw_only=True)
class BankOptions:
    """A bank of quadrature pairs.

    Parameters
    ----------
    frequencies
        In cycles per pixel, as decimals or fractions.
    n_orientations
        Evenly spaced, starting with vertical stripes.
    bandwidth
        In octaves at half height, by default 1 for Gabors and 1.5 for log-Gabors.
    log_gabor
        Use log-Gabors.
    """

    frequencies: Numbers = ("1/4", "1/8", "1/16", "1/32")
    n_orientations: int = 6
    bandwidth: float | None = None
    log_gabor: Flag = False

    def build(self) -> "FilterBank":
        from convcode.filters import gabor_bank, log_gabor_bank

        width = {} if self.bandwidth is None else {"bandwidth": self.bandwidth}
        frequencies = _numbers("frequencies", self.frequencies)
        if self.log_gabor:
            return log_gabor_bank(frequencies, self.n_orientations, **width)
        return gabor_bank(frequencies, self.n_orientations, **width)


FILES, BANK = FileOptions(), BankOptions()


@app.command(sort_key=0)
def whiten(
    inputs: Inputs,
    /,
    *,
    output: Output,
    cutoff: float | None = None,
    model: Path | None = None,
    undo: Flag = False,
    files: FileOptions = FILES,
    batch: BatchOptions = BATCH,
) -> int:
    """Flatten the spectrum of images, or with a learned kernel also of sounds.

    Parameters
    ----------
    cutoff
        Where the fixed ramp rolls off, by default at 0.4 cycles per pixel.
    model
        A kernel from 'convcode learn whitening', in place of the ramp.
    undo
        Turn whitened files back, apart from their mean. Repeat the options that whitened them.
    """
    from convcode.batch.filter_models import BankResponses, Unwhitening
    from convcode.files import load
    from convcode.filters.whitening import CUTOFF, Whitening

    if model is None:
        whitening = Whitening.ramp(CUTOFF if cutoff is None else cutoff, log_intensity=files.log)
    elif cutoff is not None:
        raise ValueError("--cutoff is for the fixed ramp; leave it out with --model")
    elif not isinstance(whitening := load(model), Whitening):
        raise ValueError(f"{model} holds a {type(whitening).__name__}; pass a learned whitening")
    elif files.log and not whitening.log_intensity:
        raise ValueError(f"{model} was learned without --log; leave it out, or learn again with it")
    if whitening.kernel.ndim == 1:
        from convcode.batch.filter_sounds import WhitenSoundJob

        files.refuse("sounds", "channels", "pool", "step", "grid", "picture", "scale", "max_pixels")
        job = WhitenSoundJob(whitening, undo, f".{files.format or 'wav'}")
        return run_job(job, inputs, output, batch)
    chosen = Unwhitening(whitening) if undo else BankResponses(whitening.to_filter_bank())
    return _run(chosen, inputs, output, replace(files, log=False), batch, oriented=False)


@app.command(sort_key=1)
def energy(
    inputs: Inputs,
    /,
    *,
    output: Output,
    normalize: Flag = False,
    sigma: float | None = None,
    semisaturation: float | None = None,
    bank: BankOptions = BANK,
    files: FileOptions = FILES,
    batch: BatchOptions = BATCH,
) -> int:
    """Map complex-cell responses: one band for each frequency and orientation.

    Parameters
    ----------
    normalize
        Normalise divisively, across bands and space.
    sigma
        With --normalize: the width of the pool, by default 4 pixels.
    semisaturation
        With --normalize: the response below which gain stops rising, in the file's units. By
        default it follows each image's contrast.
    """
    from convcode.batch.filter_models import BankResponses, ContrastGain

    if not normalize and (sigma, semisaturation) != (None, None):
        raise ValueError("--sigma and --semisaturation are for --normalize; add it")
    gain = ContrastGain(ContrastGain.sigma if sigma is None else sigma, semisaturation)
    model = BankResponses(bank.build(), energy=True, normalization=gain if normalize else None)
    return _run(model, inputs, output, files, batch, oriented=True)


@app.command(sort_key=2)
def gabor(
    inputs: Inputs,
    /,
    *,
    output: Output,
    bank: BankOptions = BANK,
    files: FileOptions = FILES,
    batch: BatchOptions = BATCH,
) -> int:
    """Map signed Gabor responses: an even and an odd band for each frequency and orientation."""
    from convcode.batch.filter_models import BankResponses

    return _run(BankResponses(bank.build()), inputs, output, files, batch, oriented=True)


@app.command(sort_key=3)
def orientation(
    inputs: Inputs,
    /,
    *,
    output: Output,
    bank: BankOptions = BANK,
    files: FileOptions = FILES,
    batch: BatchOptions = BATCH,
) -> int:
    """Map the strongest complex cell: four bands of orientation, phase, frequency and energy.

    Angles are in radians. A picture shows orientation as hue and energy as brightness.
    """
    from convcode.batch.filter_models import DominantOrientation

    return _run(DominantOrientation(bank.build()), inputs, output, files, batch, oriented=True)


@app.command(sort_key=4)
def motion(
    inputs: Inputs,
    /,
    *,
    output: Output,
    frequencies: Numbers = ("1/8",),
    n_directions: int = 8,
    speeds: Numbers = ("1",),
    files: FileOptions = FILES,
    batch: BatchOptions = BATCH,
) -> int:
    """Map motion energy in movies, given as TIFF stacks or .npy arrays of frames.

    Parameters
    ----------
    frequencies
        In cycles per pixel, as decimals or fractions.
    n_directions
        Evenly spaced: first rightwards, then turning downwards.
    speeds
        In pixels per frame.
    """
    from convcode.batch.filter_models import BankResponses
    from convcode.filters import motion_bank

    bank = motion_bank(
        _numbers("frequencies", frequencies), n_directions, _numbers("speeds", speeds)
    )
    return _run(BankResponses(bank, energy=True), inputs, output, files, batch, oriented=True)


@app.command(sort_key=5)
def center_surround(
    inputs: Inputs,
    /,
    *,
    output: Output,
    sigma: float = 1.0,
    ratio: float = 3.0,
    files: FileOptions = FILES,
    batch: BatchOptions = BATCH,
) -> int:
    """Filter with an on-centre difference of Gaussians.

    Parameters
    ----------
    sigma
        The width of the centre in pixels.
    ratio
        How many times wider the surround is.
    """
    from convcode.batch.filter_models import BankResponses
    from convcode.filters import FilterBank, center_surround_kernel

    bank = FilterBank([center_surround_kernel(sigma, ratio=ratio)], names=["center_surround"])
    return _run(BankResponses(bank), inputs, output, files, batch, oriented=False)


@app.command(sort_key=6)
def normalize(
    inputs: Inputs,
    /,
    *,
    output: Output,
    sigma: float = 4.0,
    semisaturation: float | None = None,
    files: FileOptions = FILES,
    batch: BatchOptions = BATCH,
) -> int:
    """Take away the local mean and divide by the local contrast.

    Parameters
    ----------
    sigma
        The width of the neighbourhood in pixels.
    semisaturation
        The contrast below which gain stops rising, in the file's units. By default it follows each
        image's contrast.
    """
    from convcode.batch.filter_models import ContrastGain

    return _run(ContrastGain(sigma, semisaturation), inputs, output, files, batch, oriented=False)


@app.command(sort_key=7)
def custom(
    inputs: Inputs,
    /,
    *,
    output: Output,
    kernels: Annotated[str, Parameter(allow_leading_hyphen=True)],
    energy: Flag = False,
    files: FileOptions = FILES,
    batch: BatchOptions = BATCH,
) -> int:
    """Convolve with your own kernels, or those of a learned model.

    Parameters
    ----------
    kernels
        A saved bank, MRF, dictionary or patch model (.npz); real or complex kernels of shape (h, w)
        or (n, h, w) (.npy); a text or CSV file of rows; or the rows themselves, as in "1 0; 0 -1".
    energy
        Keep the magnitude of each response.
    """
    from convcode.batch.filter_models import BankResponses
    from convcode.files.kernels import parse_bank, read_bank

    is_typed = re.match(r"[][\s]*[-+−–]?[\d./]+[\s,;]", kernels) and not os.path.exists(kernels)  # noqa: PTH110
    bank = parse_bank(kernels) if is_typed else read_bank(kernels)
    sizes = dict.fromkeys("×".join(map(str, kernel.shape)) for kernel in bank.kernels)
    say(f"convolving with {count(len(bank), 'kernel')} of {', '.join(list(sizes)[:8])}")
    model = BankResponses(bank, energy=energy)
    return _run(model, inputs, output, files, batch, oriented=True)


def _run(
    model: "FilterModel",
    inputs: list[Path],
    output: Path,
    files: FileOptions,
    batch: BatchOptions,
    *,
    oriented: bool,
) -> int:
    """Run the job that the output's suffix and the options ask for."""
    from convcode.batch.filtering import FeatureJob, FilterJob, PictureJob

    suffix = "" if output.is_dir() else output.suffix.lower()
    channels = files.channels or ("luminance" if oriented or suffix == ".csv" else "separate")
    shared = {"luminance": channels == "luminance", "log_intensity": files.log}
    shared |= files.given("max_pixels")
    job: FeatureJob | FilterJob | PictureJob
    if suffix == ".csv":
        files.refuse("a table", "format", "pool", "step", "picture", "scale")
        job = FeatureJob(model, **shared, **files.given("grid"))
    elif files.picture or suffix in (".png", ".jpg", ".jpeg"):
        files.refuse("pictures", "format", "pool", "step", "grid")
        job = PictureJob(model, **shared, scale=files.scale)
    else:
        files.refuse("exact results", "grid", "scale")
        ending = f".{files.format or 'tif'}"
        job = FilterJob(model, **shared, **files.given("pool", "step"), suffix=ending)
    return run_job(job, inputs, output, batch)


def _numbers(name: str, words: tuple[str, ...]) -> list[float]:
    """Read decimals and fractions, separated by spaces or commas."""
    try:
        return [float(Fraction(part)) for word in words for part in word.replace(",", " ").split()]
    except (ValueError, ArithmeticError):
        raise ValueError(
            f"--{name} is {' '.join(words)}; pass numbers such as 0.125 or 1/8, after the inputs"
        ) from None
