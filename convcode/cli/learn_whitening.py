"""``convcode learn whitening``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from convcode.cli.common import Inputs, Output, Overwrite, Workers, learn

if TYPE_CHECKING:
    from convcode.files import ImageFolder, SoundFolder

SOUND_RMS = 0.01
"""Whitened sound has high peaks, so this level of −40 dB leaves them room below full scale."""


def whitening(
    inputs: Inputs,
    /,
    *,
    output: Output,
    size: int | None = None,
    cutoff: float | None = None,
    log: Annotated[bool, Parameter(negative=())] = False,
    kind: Literal["images", "sounds"] | None = None,
    sample_rate: float | None = None,
    resample: float | None = None,
    workers: Workers = None,
    overwrite: Overwrite = False,
) -> int:
    """Learn the zero-phase kernel that whitens these images or sounds.

    Apply it with 'convcode filter whiten --model FILE'.

    Parameters
    ----------
    size
        The kernel's side, an odd number, by default 63 for images and 1029 for sounds.
    cutoff
        Roll the gain off around this frequency, in cycles per sample, to keep noise down.
    log
        Whiten the logarithm of intensity. The model remembers this.
    kind
        Which files to learn from, if the inputs hold both.
    sample_rate
        In Hz, for time series that have no time column.
    resample
        Bring sounds to this rate in Hz.
    """
    from convcode import files
    from convcode.filters import learn_whitening

    if (sample_rate, resample) != (None, None) and kind == "images":
        raise ValueError("--sample-rate and --resample are for sounds; leave them out")
    signals: ImageFolder | SoundFolder
    if (sample_rate, resample) != (None, None) or (kind or _kind_of(inputs)) == "sounds":
        if log:
            raise ValueError("--log is for images; leave it out for sounds")
        series = files.SeriesOptions(sample_rate)
        signals = files.SoundFolder(inputs, resample=resample, series=series)
        rate, n_axes, rms = signals.sample_rate, 1, SOUND_RMS
    else:
        signals, rate, n_axes, rms = files.ImageFolder(inputs, color=False), None, 2, 1.0
    return learn(
        lambda progress, checkpoint: learn_whitening(
            signals,
            size=size,
            cutoff=cutoff,
            rms=rms,
            log_intensity=log,
            sample_rate=rate,
            n_axes=n_axes,
            workers=workers,
            progress=progress,
            checkpoint=checkpoint,
        ),
        signals.paths,
        output,
        overwrite,
    )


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
