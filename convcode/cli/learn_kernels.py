"""``convcode learn kernels``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from convcode.cli.common import Inputs, Output, Overwrite, Workers, learn
from convcode.cli.signals import SIGNALS, SignalOptions

if TYPE_CHECKING:
    from convcode.sparse import Dictionary
    from convcode.sparse.learning import Start

Flag = Annotated[bool, Parameter(negative=())]

LENGTH_SAMPLES, SIDE_PIXELS = 100, 8


def kernels(
    inputs: Inputs,
    /,
    *,
    output: Output,
    n_kernels: int = 32,
    length: float | None = None,
    max_length: float | None = None,
    resize: bool = True,
    kernel_size: int | None = None,
    init: str = "data",
    n_steps: int | None = None,
    snr: float = 20.0,
    above_background: float = 4.0,
    zero_mean: Flag = False,
    nonnegative: Flag = False,
    joint_channels: Annotated[
        bool, Parameter(name=["--joint-channels", "--color"], negative=())
    ] = False,
    seed: int = 0,
    signals: SignalOptions = SIGNALS,
    workers: Workers = None,
    overwrite: Overwrite = False,
) -> int:
    """Learn kernels from sounds, time series or images, for 'convcode spikegram' and 'encode'.

    An interrupted run resumes when the same command is repeated.

    Parameters
    ----------
    n_kernels
        How many to learn.
    length
        What the kernels of sounds and series start with, in milliseconds. By default 100 samples.
    max_length
        What they may grow to, in milliseconds. By default eight times --length.
    resize
        Let them grow and shrink.
    kernel_size
        The side of an image's kernels in pixels, by default 8.
    init
        What to start from: data, noise, gammatones, or a file of kernels.
    n_steps
        The number of updates.
    snr
        Code each excerpt up to this signal-to-noise ratio, in dB.
    above_background
        Learn from spikes this many times stronger than the steady background.
    zero_mean
        Keep kernels free of DC, so that they ignore a wandering baseline.
    nonnegative
        Keep amplitudes positive.
    joint_channels
        Let each kernel span all channels or colours. Otherwise images are taken as grey.
    seed
        The same seed gives the same kernels.
    """
    from convcode.files import ImageFolder
    from convcode.sparse import learn_dictionary

    folder, start = signals.open(inputs, color=joint_channels), _start(init)
    shape: tuple[int, ...]
    if isinstance(folder, ImageFolder):
        if (length, max_length) != (None, None):
            raise ValueError("--length and --max-length are for sounds; use --kernel-size")
        shape, longest = (SIDE_PIXELS if kernel_size is None else kernel_size,) * 2, None
    else:
        if kernel_size is not None:
            raise ValueError("--kernel-size is for images; give --length in milliseconds")
        longest = _samples("--max-length", max_length, folder.sample_rate)
        default = min(LENGTH_SAMPLES, longest or LENGTH_SAMPLES)
        shape = (_samples("--length", length, folder.sample_rate) or default,)
    return learn(
        lambda progress, checkpoint: learn_dictionary(
            folder,
            n_kernels,
            shape,
            init=start,
            n_steps=n_steps,
            max_length=longest,
            resize=resize,
            zero_mean=zero_mean,
            joint_channels=joint_channels,
            snr_db=snr,
            above_background=above_background,
            nonnegative=nonnegative,
            random_state=seed,
            workers=workers,
            progress=progress,
            checkpoint=checkpoint,
        ),
        [*folder.paths, *([] if isinstance(start, str) else [Path(init)])],
        output,
        overwrite,
    )


def _samples(option: str, milliseconds: float | None, sample_rate: float) -> int | None:
    from convcode.core.checks import check_number

    if milliseconds is None:
        return None
    return round(
        check_number(option, milliseconds, at_least=2000 / sample_rate) * sample_rate / 1000
    )


def _start(init: str) -> "Start | Dictionary":
    from convcode.batch.coding import read_dictionary
    from convcode.sparse.learning import STARTS

    for start in STARTS:
        if init == start:
            return start
    if not Path(init).exists():
        raise ValueError(f"init is {init!r}, which is no file; pass one, or {', '.join(STARTS)}")
    return read_dictionary(Path(init))
