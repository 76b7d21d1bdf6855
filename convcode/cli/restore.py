"""``convcode denoise``, ``inpaint``, ``deblur`` and ``upscale``."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from convcode.cli.common import BATCH, BatchOptions, Inputs, MaxPixels, Output, run_job


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of every restoration."""

    prior: Annotated[str, Parameter(help="default, fast, or a file from `convcode learn mrf`.")] = (
        "default"
    )
    figure: Annotated[
        bool, Parameter(help="Also draw before, after and their difference.", negative=())
    ] = False
    format: Annotated[
        str | None,
        Parameter(help="The format of the outputs in a folder. By default one that loses nothing."),
    ] = None
    max_pixels: MaxPixels = None

    def for_job(self) -> dict[str, Any]:
        """Return the options as a job takes them."""
        from convcode.files.images_types import MAX_PIXELS

        return {
            "prior": _prior(self.prior),
            "figure": self.figure,
            "format": self.format and f".{self.format.lower().lstrip('.')}",
            "max_pixels": MAX_PIXELS if self.max_pixels is None else self.max_pixels,
        }


OPTIONS = Options()


def _prior(name: str) -> Any:
    from convcode.files.models import kind_of, load

    if name in ("default", "fast"):
        return name
    if not Path(name).exists():
        raise ValueError(f"prior is {name!r}, which is no file; pass default, fast or a saved MRF")
    if (kind := kind_of(prior := load(name))) != "mrf":
        raise ValueError(f"{name} holds a saved {kind}; pass a prior from `convcode learn mrf`")
    return prior


def denoise(
    inputs: Inputs,
    /,
    *,
    output: Output,
    sigma: float | None = None,
    strength: float = 1.0,
    options: Options = OPTIONS,
    batch: BatchOptions = BATCH,
) -> int:
    """Remove noise from images. With no options, it is measured in each one.

    Parameters
    ----------
    sigma
        The standard deviation of white noise, in the file's own units, such as 0 to 255.
    strength
        Below 1 keeps some grain.
    """
    from convcode.batch import Denoise

    job = Denoise(sigma=sigma, strength=strength, **options.for_job())
    return run_job(job, inputs, output, batch)


def inpaint(
    inputs: Inputs,
    /,
    *,
    output: Output,
    mask: Path | None = None,
    value: float | None = None,
    sigma: float = 0.0,
    options: Options = OPTIONS,
    batch: BatchOptions = BATCH,
) -> int:
    """Fill in scratches, text, dead pixels and NaNs.

    Parameters
    ----------
    mask
        An image of the same size: white where pixels are missing, and black elsewhere.
    value
        Also fill pixels that have this value in every channel.
    sigma
        The standard deviation of white noise to remove as well, in the file's own units.
    """
    from convcode.batch import Inpaint
    from convcode.files.images_inputs import read_mask

    shared = options.for_job()
    missing = None if mask is None else read_mask(mask, max_pixels=shared["max_pixels"])
    job = Inpaint(mask=missing, value=value, sigma=sigma, **shared)
    return run_job(job, inputs, output, batch)


def deblur(
    inputs: Inputs,
    /,
    *,
    output: Output,
    psf: Path | None = None,
    gaussian: float | None = None,
    sigma: float | None = None,
    options: Options = OPTIONS,
    batch: BatchOptions = BATCH,
) -> int:
    """Undo a known blur, given by --psf or --gaussian.

    Parameters
    ----------
    psf
        An image or .npy file of a blurred point, centred, on black.
    gaussian
        The standard deviation of a Gaussian blur, in pixels.
    sigma
        The standard deviation of the noise, in the file's own units. By default it is measured.
    """
    from convcode.batch import Deblur
    from convcode.core.checks import check_number
    from convcode.files.images_inputs import read_psf
    from convcode.filters import gaussian_kernel

    if (psf is None) == (gaussian is None):
        raise ValueError("name the blur with either --psf FILE or --gaussian PIXELS")
    if psf is not None:
        kernel = read_psf(psf)
    else:
        kernel = gaussian_kernel(check_number("gaussian", gaussian, above=0, at_most=100))
    return run_job(Deblur(psf=kernel, sigma=sigma, **options.for_job()), inputs, output, batch)


def upscale(
    inputs: Inputs,
    /,
    *,
    output: Output,
    factor: int = 2,
    sigma: float = 0.0,
    options: Options = OPTIONS,
    batch: BatchOptions = BATCH,
) -> int:
    """Enlarge images.

    Parameters
    ----------
    factor
        How many times as long each side becomes.
    sigma
        The standard deviation of white noise to remove as well, in the file's own units.
    """
    from convcode.batch import Upscale

    return run_job(Upscale(factor=factor, sigma=sigma, **options.for_job()), inputs, output, batch)
