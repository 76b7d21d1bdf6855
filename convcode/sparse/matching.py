"""Matching pursuit: a signal as spikes, found greedily."""

import math
import warnings
from functools import partial

from convcode.core.checks import check_integer, check_number
from convcode.core.threads import resolve_workers, serial_blas
from convcode.core.types import Progress
from convcode.sparse.auditory import gammatones
from convcode.sparse.chunks import ChunkedPursuit
from convcode.sparse.code import SparseCode
from convcode.sparse.dictionary import Dictionary
from convcode.sparse.grid import no_events
from convcode.sparse.pursuit import Pursuit
from convcode.sparse.source import Signal, Source, rate_of
from convcode.sparse.spectra import Background
from convcode.sparse.stopping import Goal, Watch, pursue

ABOVE_BACKGROUND = 5.0
"""Gaussian noise passes this many times its RMS about once in 100,000 samples, in any kernel."""
MAX_SNR_DB = 140.0
WHOLE_CORRELATIONS = 2**25
"""A signal with more float32 correlations than this is coded in chunks."""

_BACKGROUND_SAMPLES = 2**20
_TRIAL_SHARE = 1 / 8
_PROGRESS_STEPS = 1000
_LITTLE_ENERGY_DB, _LITTLE_SPIKES_PER_SAMPLE = 0.5, 5e-4


def matching_pursuit(
    signal: Signal,
    kernels: Dictionary | None = None,
    *,
    snr_db: float | None = None,
    threshold: float | None = None,
    n_spikes: int | None = None,
    above_background: float | None = None,
    refine: bool = True,
    nonnegative: bool = False,
    sample_rate: float | None = None,
    channel_axis: int | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> SparseCode:
    """Code a signal as ``mean + Σ_i a_i · g_i(t − τ_i)``, with as few spikes as can be found.

    The kernel that correlates best with the residual, at any position, is taken from it again
    and again (Mallat and Zhang 1993; Smith and Lewicki 2005). The pursuit stops at the first of the
    rules given. With none, it codes what stands above the signal's background.

    Parameters
    ----------
    signal : array or Recording
        With as many axes as the kernels, and perhaps a last axis of channels. A recording from
        `convcode.files.open_recording` is read in pieces, however long it is.
    kernels : Dictionary, optional
        By default `gammatones` for the sample rate.
    snr_db : float, optional
        Stop when the signal, without its mean, is this far above the residual.
    threshold : float, optional
        Stop when no spike of this amplitude is left, in the signal's units.
    n_spikes : int, optional
        Stop at this many spikes.
    above_background : float, optional
        Keep only spikes this many times stronger than their kernel's RMS response to the steady
        background of their channel. It is 5 if no rule is given.
    refine : bool
        Whether earlier spikes are moved, refitted and dropped as later ones arrive, which saves a
        quarter of them in speech. False gives the textbook algorithm.
    nonnegative : bool
        Whether amplitudes must be positive.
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
        Its ``snr_db`` is that of the true residual. Spikes are in order of position, but
        textbook ones of a signal that needs no chunks are in the order found.

    Warns
    -----
    UserWarning
        If little stands above the background, or if the pursuit ended early because what is left
        lies outside the kernels' band.

    Examples
    --------
    >>> import numpy as np
    >>> kernels = gammatones(8, sample_rate=8000, band=(500, 3000))
    >>> sound = SparseCode(kernels, (1000,), [2, 5], [100, 600], [1.0, -0.5]).reconstruct()
    >>> spikes = matching_pursuit(sound, kernels, snr_db=30)
    >>> spikes.kernel, spikes.position, spikes.amplitude.round(2)
    (array([2, 5], dtype=int32), array([100, 600]), array([ 1. , -0.5]))
    """
    check_rules(snr_db, threshold, n_spikes, above_background)
    workers = resolve_workers(workers)
    if kernels is None:
        rate = rate_of(signal, sample_rate)
        if rate is None:
            raise ValueError("kernels is None; pass a Dictionary, or sample_rate for gammatones")
        kernels = gammatones(sample_rate=rate)
    if snr_db is None and threshold is None and n_spikes is None and above_background is None:
        above_background = ABOVE_BACKGROUND
    reached = 0

    def report(fraction: float) -> None:
        nonlocal reached
        reached = max(reached, round(_PROGRESS_STEPS * min(fraction, 1)))
        if progress:
            progress(reached, _PROGRESS_STEPS)

    with serial_blas():
        source = Source(signal, kernels, sample_rate, channel_axis)
        if not source.energy:
            report(1)
            return source.code(no_events(source.kernels.n_axes), 0.0)
        goal = Goal(
            (threshold or 0.0) / source.scale,
            0.0 if snr_db is None else source.energy * 10 ** (-snr_db / 10) * (1 - 1e-9),
            math.inf if n_spikes is None else n_spikes,
        )
        floors = None
        if above_background is not None:
            background = Background(source.sample(_BACKGROUND_SAMPLES))
            floors = above_background * background.levels(source.kernels)
        start = partial(
            Pursuit, kernels=source.kernels, refine=refine, nonnegative=nonnegative, floors=floors
        )
        size = math.prod(source.shape)
        whole = WHOLE_CORRELATIONS * source.kernels.n_channels // len(source.kernels)
        if size <= whole:
            pursuit = start(source.read(), workers=workers)
            watch = Watch(pursuit, goal, source.energy)
            pursue(pursuit, goal, watch, report)
            events = pursuit.events()
            ordered = events.ordered()
            energy = source.residual_energy(ordered, slice(0, source.shape[0]))
            code = source.code(ordered if refine else events, energy)
        else:
            chunked = ChunkedPursuit(source, start, workers)
            watch = chunked.run(
                goal, source.sample(int(min(_TRIAL_SHARE * size, whole / 2))), report
            )
            code = source.code(chunked.events, chunked.energy)
    report(1)
    if notice := _notice(code, watch, snr_db, above_background is not None):
        warnings.warn(notice, stacklevel=2)
    return code


def check_rules(
    snr_db: float | None,
    threshold: float | None,
    n_spikes: int | None,
    above_background: float | None,
) -> None:
    """Check the stopping rules that are given."""
    if snr_db is not None:
        check_number("snr_db", snr_db, at_least=0, at_most=MAX_SNR_DB)
    if threshold is not None:
        check_number("threshold", threshold, above=0)
    if n_spikes is not None:
        check_integer("n_spikes", n_spikes, at_least=0)
    if above_background is not None:
        check_number("above_background", above_background, above=0)


def _notice(code: SparseCode, watch: Watch, snr_db: float | None, by_background: bool) -> str:
    """Say why a code holds less than its user may expect, if it does."""
    reached = code.snr_db or 0.0
    share = watch.split.outside * 10 ** (-reached / 10)
    beyond = f"{100 * share:.3g}% of the signal's energy lies outside the kernels' band"
    if code.sample_rate and code.dictionary.n_axes == 1:
        beyond += f", most of all near {watch.split.frequency * code.sample_rate:.0f} Hz"
    if watch.stalled:
        stopped = f"stopped at {reached:.1f} dB" + (f" of {snr_db:g}" if snr_db else "")
        if watch.split.outside > 0.1:
            return f"{stopped}: {beyond}; widen the band, add kernels or filter the signal"
        return f"{stopped}: what is left is outside what these kernels can code; add kernels"
    few = len(code) < _LITTLE_SPIKES_PER_SAMPLE * math.prod(code.shape)
    if by_background and few and reached < _LITTLE_ENERGY_DB:
        return (
            f"little stands above the background: {len(code)} spikes, with "
            f"{100 * (1 - 10 ** (-reached / 10)):.2g}% of the energy"
            + (f", and {beyond}" if share > 0.5 else "")
            + "; ask for an SNR to code steady sound too"
        )
    return ""
