"""``convcode learn kernels``."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from convcode.cli.common import Inputs, Output, Overwrite, Workers, learn
from convcode.cli.signals import SIGNALS, SignalOptions
from convcode.cli.spikegram import Method

if TYPE_CHECKING:
    from convcode.core.types import Array, Progress
    from convcode.sparse import Dictionary
    from convcode.sparse.learning import Start

Flag = Annotated[bool, Parameter(negative=())]

SIDE_PIXELS = 8
LENGTH_SECONDS, SHORTEST, LONGEST = 0.00625, 100, 300
"""The length that kernels start with, and the samples that it is held between."""


def kernels(
    inputs: Inputs,
    /,
    *,
    output: Output,
    n_kernels: int = 32,
    method: Method | None = None,
    length: float | None = None,
    max_length: float | None = None,
    resize: bool | None = None,
    kernel_size: int | None = None,
    init: str | None = None,
    n_steps: int | None = None,
    snr: float | None = None,
    above_background: float | None = None,
    penalty: float | None = None,
    relative_penalty: float | None = None,
    stride: int | None = None,
    smooth: int | None = None,
    whiten: Flag = False,
    log: Flag = False,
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
    method
        By default basis pursuit for images or if its options are given, else matching pursuit.
    length
        What the kernels of sounds and series start with, in milliseconds. By default 6.25, but
        100 to 300 samples.
    max_length
        What they may grow to, in milliseconds. By default eight times --length.
    resize
        Let them grow and shrink, as they do by default under matching pursuit.
    kernel_size
        The side of an image's kernels in pixels, by default 8.
    init
        What to start from: data, noise, gammatones, or a file of kernels. By default gammatones
        for 16 or more kernels of sounds, else data.
    n_steps
        The number of updates.
    snr
        For matching pursuit: code each excerpt up to this signal-to-noise ratio, by default 20 dB.
    above_background
        For matching pursuit: learn from spikes this many times the background, by default 4.
        With 0 the background is learned too, which suits coding to an SNR.
    penalty
        For basis pursuit: what a unit of amplitude costs, in the files' units.
    relative_penalty
        The penalty as a share of the smallest that gives an empty code: 0.1 if neither is given.
    stride
        For basis pursuit: place kernels at multiples of this only. Their size gives patches.
    smooth
        For basis pursuit: leave out the slow part, a spline with knots this many samples apart, as
        'convcode encode' does. By default the kernels' size for images; 0 leaves out nothing.
    whiten
        Learn from whitened images, in place of --smooth.
    log
        Learn from the logarithm of the intensity. The kernels remember it.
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
    asked = any(value is not None for value in (penalty, relative_penalty, stride, smooth))
    usual = asked or isinstance(folder, ImageFolder)
    by_basis = usual if method is None else method == "basis-pursuit"
    if asked and not by_basis:
        raise ValueError(
            "--penalty, --relative-penalty, --stride and --smooth are for basis pursuit"
        )
    if by_basis and (snr, above_background) != (None, None):
        raise ValueError("--snr and --above-background need --method matching-pursuit")
    rules = {"snr_db": snr, "above_background": above_background}
    given: dict[str, Any] = {name: value for name, value in rules.items() if value is not None}
    data: Sequence[Any] = folder
    shape: tuple[int, ...]
    if isinstance(folder, ImageFolder):
        if (length, max_length) != (None, None):
            raise ValueError("--length and --max-length are for sounds; use --kernel-size")
        shape, longest = (SIDE_PIXELS if kernel_size is None else kernel_size,) * 2, None
        if start is not None and not isinstance(start, str):
            log, shape = log or start.log_intensity, start.reach
            start = start.replace(log_intensity=False)
        if smooth is None and by_basis and not whiten:
            smooth = max(shape)
        data = _Prepared(folder, log, whiten)
    else:
        if whiten or log:
            raise ValueError("--whiten and --log are for images; leave them out for sounds")
        if kernel_size is not None:
            raise ValueError("--kernel-size is for images; give --length in milliseconds")
        longest = _samples("--max-length", max_length, folder.sample_rate)
        default = min(
            max(round(LENGTH_SECONDS * folder.sample_rate), SHORTEST), longest or LONGEST, LONGEST
        )
        shape = (_samples("--length", length, folder.sample_rate) or default,)

    def learner(progress: "Progress", checkpoint: Path) -> "Dictionary":
        return learn_dictionary(
            data,
            n_kernels,
            shape,
            method="basis_pursuit" if by_basis else "matching_pursuit",
            init=start,
            n_steps=n_steps,
            max_length=longest,
            resize=resize,
            zero_mean=zero_mean,
            joint_channels=joint_channels,
            penalty=penalty,
            relative_penalty=relative_penalty,
            stride=stride,
            smooth=smooth or None,
            nonnegative=nonnegative,
            random_state=seed,
            workers=workers,
            progress=progress,
            checkpoint=checkpoint,
            **given,
        ).replace(log_intensity=log)

    sources = [*folder.paths, *([Path(init)] if init and not isinstance(start, str) else [])]
    return learn(learner, sources, output, overwrite)


class _Prepared(Sequence["Array"]):
    """Images, each of which has its logarithm taken or is whitened when it is read."""

    def __init__(self, images: Sequence["Array"], log: bool, whiten: bool) -> None:
        self._images, self._log, self._whiten = images, log, whiten

    def __len__(self) -> int:
        return len(self._images)

    def __getitem__(self, index: Any) -> Any:
        from convcode import filters

        image = filters.log_intensity(self._images[index]) if self._log else self._images[index]
        return filters.whiten(image) if self._whiten else image


def _samples(option: str, milliseconds: float | None, sample_rate: float) -> int | None:
    from convcode.core.checks import check_number

    if milliseconds is None:
        return None
    return round(
        check_number(option, milliseconds, at_least=2000 / sample_rate) * sample_rate / 1000
    )


def _start(init: str | None) -> "Start | Dictionary | None":
    from convcode.batch.coding import read_dictionary
    from convcode.sparse.learning import STARTS

    if init is None:
        return None
    for start in STARTS:
        if init == start:
            return start
    if not Path(init).exists():
        raise ValueError(f"init is {init!r}, which is no file; pass one, or {', '.join(STARTS)}")
    return read_dictionary(Path(init))
