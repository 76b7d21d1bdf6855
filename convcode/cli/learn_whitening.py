"""``convcode learn whitening``."""

from typing import Annotated

from cyclopts import Parameter

from convcode.cli.common import Inputs, Output, Overwrite, Workers, learn
from convcode.cli.signals import SIGNALS, SignalOptions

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
    signals: SignalOptions = SIGNALS,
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
    """
    from convcode.files import ImageFolder
    from convcode.filters import learn_whitening

    folder = signals.open(inputs)
    rate = None if isinstance(folder, ImageFolder) else folder.sample_rate
    if log and rate:
        raise ValueError("--log is for images; leave it out for sounds")
    return learn(
        lambda progress, checkpoint: learn_whitening(
            folder,
            size=size,
            cutoff=cutoff,
            rms=SOUND_RMS if rate else 1.0,
            log_intensity=log,
            sample_rate=rate,
            n_axes=1 if rate else 2,
            workers=workers,
            progress=progress,
            checkpoint=checkpoint,
        ),
        folder.paths,
        output,
        overwrite,
    )
