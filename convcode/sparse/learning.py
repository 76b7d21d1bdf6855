"""Learning the kernels that code a set of signals with the fewest spikes."""

import math
import os
from collections.abc import Sequence
from dataclasses import asdict
from typing import Literal, TypeAlias, get_args

import numpy as np

from convcode.core.checkpoint import Checkpoint, fingerprint
from convcode.core.checks import check_choice, check_integer, check_number, check_shape
from convcode.core.threads import resolve_workers, serial_blas
from convcode.core.types import Progress, RandomState
from convcode.sparse.auditory import SLOWEST_SOUND_HZ, gammatones
from convcode.sparse.basis import check_penalty, check_stride
from convcode.sparse.basis_learning import BasisMethod
from convcode.sparse.dictionary import MAX_KERNELS, Dictionary
from convcode.sparse.excerpts import Excerpts
from convcode.sparse.learner import Learner, Plan
from convcode.sparse.matching import check_rules
from convcode.sparse.matching_learning import MatchingMethod
from convcode.sparse.source import Signal, Source, Stored, check_signal, rate_of

Start: TypeAlias = Literal["data", "noise", "gammatones"]
STARTS: tuple[Start, ...] = get_args(Start)

_FEWEST_GAMMATONES = 16
_SPARES = 3
"""Matching pursuit from a random start learns this many more kernels, and drops the worst."""
_RATE = 16000
"""Signals without a sample rate start from the gammatones of this one."""


def learn_dictionary(
    signals: Sequence[Signal],
    n_kernels: int = 32,
    kernel_shape: int | tuple[int, ...] = (100,),
    *,
    method: Literal["matching_pursuit", "basis_pursuit"] = "matching_pursuit",
    init: Start | Dictionary | None = None,
    n_steps: int | None = None,
    max_length: int | None = None,
    resize: bool | None = None,
    zero_mean: bool = False,
    joint_channels: bool = False,
    snr_db: float = 20.0,
    above_background: float = 4.0,
    penalty: float | None = None,
    relative_penalty: float | None = None,
    stride: int | tuple[int, ...] | None = None,
    smooth: int | tuple[int, ...] | None = None,
    nonnegative: bool = False,
    sample_rate: float | None = None,
    channel_axis: int | None = None,
    random_state: RandomState = None,
    workers: int | None = None,
    progress: Progress | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> Dictionary:
    """Learn kernels in which some signals have sparse codes.

    Each step codes random excerpts and moves every kernel along ``Σ_i a_i r_i / Σ_i a_i²``, where
    r_i is the residual under its spike i (Smith and Lewicki 2006). Kernels of one axis grow and
    shrink as the energy in their ends demands. Unused kernels and duplicates start again from data
    that is coded badly. From a random start, matching pursuit learns three spare kernels and drops
    the least useful ones on the way. Each signal counts equally, however long it is and, unless
    `penalty` is given, however loud. Photographs need whitening first, or `smooth`.

    Parameters
    ----------
    signals : sequence of arrays or recordings
        It may be lazy, as `convcode.files.SoundFolder` is: only a bounded part is in memory.
    n_kernels : int
    kernel_shape : int or tuple of int
        The size that kernels start with along each axis, without channels.
    method : "matching_pursuit" or "basis_pursuit"
        How excerpts are coded.
    init : "data", "noise", "gammatones" or Dictionary, optional
        What kernels start as. The last two bring their own sizes, and a dictionary its own count.
        By default pieces of the data, but gammatones for 16 or more kernels of a sound that are
        learned by matching pursuit and may change their length.
    n_steps : int, optional
        The number of updates, by default 200 for basis pursuit. For matching pursuit it is 400, or
        100 from gammatones, which gain nothing from more.
    max_length : int, optional
        The most samples that a kernel grows to, by default eight times `kernel_shape`.
    resize : bool, optional
        Whether kernels of one axis grow and shrink; others never do. By default they do under
        matching pursuit, or if `max_length` is given.
    zero_mean : bool
        Whether kernels are kept free of DC, so that they ignore a wandering baseline.
    joint_channels : bool
        Whether each kernel spans all channels. Otherwise each channel is a signal of its own.
    snr_db, above_background : float
        Excerpts are coded until the first of these rules is met; see `matching_pursuit`. With
        ``above_background=0`` the background is learned too, which suits coding to an SNR.
    penalty, relative_penalty : float, optional
        For `basis_pursuit`: in the signals' units, or as a share of the smallest penalty that
        leaves the code of a few excerpts empty, by default 0.1.
    stride : int or tuple of int, optional
        For `basis_pursuit`; the dictionary keeps it. `kernel_shape` gives a model of patches.
    smooth : int or tuple of int, optional
        For `basis_pursuit`: the spacing of a spline that is taken from each excerpt.
    nonnegative : bool
        Whether amplitudes must be positive.
    sample_rate : float, optional
        In Hz. Recordings know theirs.
    channel_axis : int, optional
        Where the channels are, if not last.
    random_state : int or numpy.random.Generator, optional
    workers : int, optional
        Threads, by default one per core. The result does not depend on their number.
    progress : callable, optional
        Called as ``progress(steps done, n_steps)``.
    checkpoint : path, optional
        A file that lets an interrupted call go on when it is repeated. It is deleted at the end.

    Returns
    -------
    Dictionary
        Kernels of one axis are in order of centre frequency.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> pulse = np.sin(np.arange(24)) * np.hanning(24)
    >>> series = np.convolve(rng.random(8000) < 0.005, pulse) + rng.normal(0, 0.02, 8023)
    >>> learned = learn_dictionary([series], 1, 24, n_steps=20, random_state=0).kernels[0]
    >>> bool(np.abs(np.correlate(learned, pulse, "full")).max() > 0.99 * np.linalg.norm(pulse))
    True
    """
    if isinstance(signals, Stored) or not hasattr(signals, "__len__") or not len(signals):
        raise ValueError(f"signals is {signals!r}; pass a list of one or more signals")
    by_basis = (
        check_choice("method", method, ["matching_pursuit", "basis_pursuit"]) == "basis_pursuit"
    )
    shape = check_shape("kernel_shape", kernel_shape)
    check_rules(snr_db, None, None, None)
    above_background = check_number("above_background", above_background, at_least=0)
    workers = resolve_workers(workers)
    rate = rate_of(signals[0], sample_rate)
    rng = np.random.default_rng(random_state)
    seed = int(rng.integers(2**63))
    n_kernels = len(init) if isinstance(init, Dictionary) else check_integer("n_kernels", n_kernels)
    check_number("n_kernels", n_kernels, at_most=MAX_KERNELS)
    if init is None:
        free = not by_basis and len(shape) == 1 and resize is not False and not joint_channels
        many = n_kernels >= _FEWEST_GAMMATONES
        init = "gammatones" if free and many and (rate or _RATE) >= SLOWEST_SOUND_HZ else "data"
    coder: BasisMethod | MatchingMethod = MatchingMethod(
        snr_db, above_background, nonnegative, refining=init == "gammatones"
    )
    if by_basis:
        weight, relative = check_penalty(penalty, relative_penalty, default=0.1)
        coder = BasisMethod(weight, relative, smooth, nonnegative)
    elif any(value is not None for value in (penalty, relative_penalty, stride, smooth)):
        raise ValueError('penalty, relative_penalty, stride and smooth need method="basis_pursuit"')
    if n_steps is None:
        n_steps = 200 if by_basis else 100 if init == "gammatones" else 400
    n_steps = check_integer("n_steps", n_steps)
    n_spares = _SPARES if not by_basis and init in ("data", "noise") else 0
    n_first = min(n_kernels + n_spares, MAX_KERNELS)
    kernels = _first_kernels(
        signals[0], init, n_first, shape, rate, joint_channels, channel_axis, rng
    )
    if isinstance(init, Dictionary):
        shape = tuple(np.median(kernels.sizes, axis=0).astype(int).tolist())
    longest = 8 * shape[0] if max_length is None else check_integer("max_length", max_length)
    if max_length is not None and longest < shape[0]:
        raise ValueError(f"max_length is {longest}; pass at least kernel_shape's {shape[0]}")
    steps = check_stride(stride if by_basis else 1, kernels)
    kernels = kernels.replace(stride=steps, channels=kernels.channels)
    resize = not by_basis or max_length is not None if resize is None else resize
    if resize and len(shape) == 1 and kernels.stride != 1:
        raise ValueError(f"stride is {stride}, so kernels cannot grow; omit resize and max_length")
    longest_or_fixed = longest if resize and len(shape) == 1 else None
    plan = Plan(n_kernels, shape, n_steps, longest_or_fixed, zero_mean, kernels.stride == 1)

    first, _ = check_signal("signals[0]", signals[0], kernels, channel_axis)
    settings = asdict(plan) | asdict(coder) | {
        "init": fingerprint(init.kernels) if isinstance(init, Dictionary) else init,
        "joint_channels": kernels.channels,
        "stride": steps,
        "sample_rate": rate,
        "random_state": None if random_state is None else seed,
        "signals": [len(signals), first.shape, fingerprint([first[: 2**16]])],
    }  # fmt: skip
    saved = Checkpoint(checkpoint, settings)
    state = saved.load()
    seed = seed if state is None else state["seed"]
    # A stride leaves fewer positions to learn from, and makes them cheaper to code.
    excerpt = plan.excerpt_shape(coder.excerpt_samples * math.isqrt(math.prod(steps)))
    clearance = None if by_basis else above_background
    excerpts = Excerpts(signals, kernels, excerpt, coder.pool_size, seed, channel_axis, clearance)
    learner = Learner(kernels, plan, coder, excerpts, seed, workers)
    with serial_blas():
        if state is None:
            learner.begin(from_data=init == "data")
        else:
            learner.resume(state)
        while learner.done < n_steps:
            learner.step()
            saved.save_if_due(learner.to_state)
            if progress:
                progress(learner.done, n_steps)
    saved.remove()
    return learner.result()


def _first_kernels(
    signal: Signal,
    init: Start | Dictionary,
    n_kernels: int,
    shape: tuple[int, ...],
    rate: float | None,
    joint_channels: bool,
    channel_axis: int | None,
    rng: np.random.Generator,
) -> Dictionary:
    """Return the kernels to start from, with noise standing in for pieces of the data."""
    if isinstance(init, Dictionary):
        return Source(
            signal[:1] if isinstance(signal, Stored) else signal, init, rate, channel_axis
        ).kernels
    check_choice("init", init, STARTS)
    if init == "gammatones":
        if len(shape) > 1 or joint_channels:
            raise ValueError(
                'init is "gammatones", which need one axis and separate channels; '
                'pass these, or init="data"'
            )
        return Dictionary(gammatones(n_kernels, rate or _RATE).kernels, rate)
    separate = Dictionary([np.ones(shape)], channels=False)
    checked, _ = check_signal("signals[0]", signal, separate, channel_axis)
    if any(size > n for size, n in zip(shape, checked.shape, strict=False)):
        raise ValueError(f"kernel_shape is {shape}; pass one within signals[0], {checked.shape}")
    channels = checked.shape[len(shape) :] if joint_channels else ()
    noise = rng.standard_normal((n_kernels, *shape, *channels))
    return Dictionary(noise, rate, channels=bool(channels))
