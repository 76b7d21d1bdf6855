"""Basis pursuit: the code that best trades the residual against a penalty on amplitudes."""

import math
import warnings
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from convcode.core.checks import check_choice, check_number, check_shape
from convcode.core.threads import resolve_workers, serial_blas
from convcode.core.types import Progress
from convcode.sparse.code import SparseCode
from convcode.sparse.dictionary import Dictionary
from convcode.sparse.lattice import Lattice
from convcode.sparse.problem import Problem
from convcode.sparse.source import Signal, Stored

RELATIVE_PENALTY = 0.05
MIN_RELATIVE_PENALTY = 1e-8
MIN_TOLERANCE = 1e-10
MAX_CAUCHY_COEFFICIENTS = 2**26

SINGLE_PRECISION = 1e-4
"""Smaller tolerances, and penalties below this share of the signal, are worked out in float64."""
_PROGRESS_STEPS = 1000


def basis_pursuit(
    signal: Signal,
    kernels: Dictionary,
    penalty: float | None = None,
    *,
    relative_penalty: float | None = None,
    nonnegative: bool = False,
    missing: ArrayLike | None = None,
    stride: int | tuple[int, ...] | None = None,
    smooth: int | tuple[int, ...] | None = None,
    fit_offset: bool | None = None,
    prior: Literal["laplace", "cauchy"] = "laplace",
    cauchy_scale: float | None = None,
    tolerance: float = 1e-3,
    certify: bool = False,
    sample_rate: float | None = None,
    channel_axis: int | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> SparseCode:
    """Find the code that minimises ``|residual|²/2 + penalty · Σ |amplitude|``.

    This is convolutional basis pursuit denoising, or the lasso (Chen, Donoho and Saunders 1998).
    The residual counts observed samples only. Kernels may overhang the ends; nothing wraps around.

    Parameters
    ----------
    signal : array or Recording
        A series, an image or a movie, with as many axes as the kernels and perhaps a last axis of
        channels. It is solved whole, in about 25 bytes a sample and 130 a spike.
    kernels : Dictionary
    penalty : float, optional
        In the signal's units. At the optimum no kernel correlates with the residual more strongly.
    relative_penalty : float, optional
        The penalty as a share of the smallest one that gives an empty code. It is 0.05 if neither
        is given.
    nonnegative : bool
        Whether amplitudes must be positive.
    missing : array of bool, optional
        True where a sample is unknown, with or without the axis of channels. The signal may hold
        anything there, NaN included, and the reconstruction fills it in.
    stride : int or tuple of int, optional
        Kernels lie at multiples of this only; by default the dictionary's. A stride equal to their
        size is Olshausen and Field's (1996) model of separate patches.
    smooth : int or tuple of int, optional
        First set aside the signal's slow part: a cubic spline with knots this many samples apart,
        which the code keeps. The kernels' size suits photographs and wandering baselines.
    fit_offset : bool, optional
        Whether a constant for each channel is fitted with the amplitudes, free of penalty. By
        default it is if the signal has a pedestal: a mean five standard errors from zero.
    prior : "laplace" or "cauchy"
        The Cauchy prior charges ``penalty · s · log(1 + (amplitude / s)²)``. It shrinks large
        amplitudes less and makes none exactly zero, so memory is about 140 bytes for every kernel
        at every position. The result is the local minimum reached from the Laplace code.
    cauchy_scale : float, optional
        That s, in the signal's units. By default the penalty divided by the coefficients per
        sample. With a much larger one, many small amplitudes share the work, and converge slowly.
    tolerance : float
        How far above the optimum the objective may end, as a share of it.
    certify : bool
        Whether a duality gap must prove the tolerance, which takes several times as long.
        Otherwise the distance is estimated from the last gains.
    sample_rate : float, optional
        The signal's, in Hz. It must agree with the kernels'.
    channel_axis : int, optional
        Where the channels are, if not last.
    workers : int, optional
        Threads, by default one per core. The result does not depend on their number.
    progress : callable, optional
        Called as ``progress(done, total)``.

    Returns
    -------
    SparseCode
        With the ``penalty`` that was used and, if `certify`, the proven ``gap``.

    Warns
    -----
    UserWarning
        If 200,000 sweeps over the coefficients do not reach the tolerance.

    Examples
    --------
    >>> kernels = Dictionary([[1, 0, -1], [1, -2, 1]])
    >>> series = SparseCode(kernels, (40,), [0, 1], [5, 20], [3.0, -2.0]).reconstruct()
    >>> code = basis_pursuit(series, kernels, penalty=0.1)
    >>> code.kernel, code.position, code.amplitude.round(2)
    (array([0, 1], dtype=int32), array([ 5, 20]), array([ 2.9, -1.9]))
    """
    from convcode.sparse.descent import Descent
    from convcode.sparse.rounds import minimise, relax

    weight, relative = check_penalty(penalty, relative_penalty)
    check_settings(prior, cauchy_scale, tolerance, certify)
    cauchy = prior == "cauchy"
    workers = resolve_workers(workers)
    reached = 0

    def report(excess: float) -> None:
        nonlocal reached
        left = math.log(max(excess / tolerance, 1)) / math.log(100 / tolerance)
        reached = max(reached, round(_PROGRESS_STEPS * (1 - min(left, 1))))
        if progress:
            progress(reached, _PROGRESS_STEPS)

    with serial_blas():
        problem = Problem(signal, kernels, missing, sample_rate, channel_axis)
        source, kernels = problem.source, problem.source.kernels
        stride = check_stride(stride, kernels)
        if not relative:
            weight /= source.scale
            if source.energy and weight < MIN_RELATIVE_PENALTY:
                raise ValueError(
                    f"penalty is {penalty:g}, and the signal varies by about {source.scale:.1g}; "
                    f"pass at least {MIN_RELATIVE_PENALTY * source.scale:.1g}"
                )
        planes, fit_offset = problem.prepare(smooth, fit_offset)
        share = weight if relative else weight / max(planes.max(), -planes.min(), 1)
        precise = certify or min(tolerance, share) < SINGLE_PRECISION
        shape = source.shape[: kernels.n_axes]
        lattice = Lattice(
            kernels, len(planes), shape, stride, np.float64 if precise else np.float32
        )
        if cauchy and lattice.n_coefficients > MAX_CAUCHY_COEFFICIENTS:
            raise ValueError(
                f'prior is "cauchy", which keeps all {lattice.n_coefficients:,} coefficients, and '
                f"the limit is {MAX_CAUCHY_COEFFICIENTS:,}; pass a stride or a smaller signal"
            )
        descent = Descent(
            lattice,
            planes,
            problem.observed,
            nonnegative=nonnegative,
            fit_offset=fit_offset,
            workers=workers,
        )
        del planes
        weight, excess = minimise(
            descent,
            weight,
            relative=relative,
            tolerance=max(tolerance, 0.01) if cauchy else tolerance,
            certify=certify,
            report=(lambda _: None) if cauchy else report,
        )
        if cauchy and weight and descent.energy:
            per_sample = max(len(kernels) / (math.prod(stride) * kernels.n_channels), 1)
            scale = weight / per_sample if cauchy_scale is None else cauchy_scale / source.scale
            _, excess = relax(descent, weight, scale, tolerance, report)
    report(0)
    if excess > tolerance:
        warnings.warn(
            f"stopped {excess:.2g} from the optimum, short of the tolerance of {tolerance:g}; "
            "raise the penalty or the tolerance",
            stacklevel=2,
        )
    events = descent.events()
    return SparseCode(
        kernels,
        source.shape,
        events.kernel,
        events.position,
        events.amplitude * source.scale,
        channel=events.channel,
        offset=problem.offset + descent.offset.ravel() * source.scale,
        baseline=problem.baseline,
        start_time=signal.start_time if isinstance(signal, Stored) else 0.0,
        snr_db=_decibels(source.energy, descent.energy),
        penalty=weight * source.scale,
        gap=excess if certify else None,
        channel_axis=channel_axis,
        dtype=problem.dtype,
    )


def check_penalty(
    penalty: float | None, relative_penalty: float | None, default: float = RELATIVE_PENALTY
) -> tuple[float, bool]:
    """Return the penalty that was given, or the default, and whether it is a relative one."""
    if penalty is None:
        share = default if relative_penalty is None else relative_penalty
        return check_number(
            "relative_penalty", share, at_least=MIN_RELATIVE_PENALTY, at_most=1
        ), True
    if relative_penalty is not None:
        raise ValueError(
            f"penalty is {penalty!r} and relative_penalty is {relative_penalty!r}; pass only one"
        )
    return check_number("penalty", penalty, above=0), False


def check_stride(stride: int | tuple[int, ...] | None, kernels: Dictionary) -> tuple[int, ...]:
    """Return a stride for each axis, by default the dictionary's."""
    steps = check_shape("stride", kernels.stride if stride is None else stride, kernels.n_axes)
    if any(step > size for step, size in zip(steps, kernels.reach, strict=True)):
        raise ValueError(
            f"stride is {steps}, which leaves samples out; pass at most the kernels' size, "
            f"{kernels.reach}"
        )
    return steps


def check_settings(prior: str, cauchy_scale: float | None, tolerance: float, certify: bool) -> None:
    """Check the prior and the rule for stopping."""
    check_number("tolerance", tolerance, at_least=MIN_TOLERANCE, at_most=1)
    cauchy = check_choice("prior", prior, ["laplace", "cauchy"]) == "cauchy"
    if cauchy_scale is not None:
        check_number("cauchy_scale", cauchy_scale, above=0)
        if not cauchy:
            raise ValueError(f'cauchy_scale is {cauchy_scale:g}; pass prior="cauchy" too')
    if cauchy and certify:
        raise ValueError(
            'certify is True, but the Cauchy prior is not convex; pass prior="laplace"'
        )


def _decibels(signal: float, residual: float) -> float:
    if signal and residual:
        return 10 * math.log10(signal / residual)
    return -math.inf if residual else math.inf
