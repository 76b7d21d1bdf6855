"""Bits against SNR, for a sound's spike code and for orthogonal transforms of it."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from convcode.core.checks import check_array, check_number
from convcode.core.types import Array
from convcode.sparse import Dictionary, SparseCode, matching_pursuit

_FRAME_SECONDS = 0.032
_DEAD_ZONE = 0.6
"""Of a step. A little more than rounding's half saves more bits than it costs in SNR."""
_MAX_BANDS = 32


class RateCurve(NamedTuple):
    """What one way of coding reaches, from coarse to fine."""

    bits_per_second: Array
    snr_db: Array


def rate_fidelity(
    sound: ArrayLike,
    kernels: Dictionary | None = None,
    *,
    sample_rate: float | None = None,
    snrs_db: Sequence[float] = (5, 10, 15, 20, 25, 30),
    workers: int | None = None,
) -> dict[str, RateCurve]:
    """Measure the bits that spike, Fourier and wavelet codes of a sound need for an SNR.

    All codes are counted alike. Amplitudes are quantised in even steps, and the SNR is that after
    quantising. For each kernel or band, the bits are the entropy of the amplitudes and of the
    intervals between them: that of their octaves, plus the bits that place them within an octave.

    Parameters
    ----------
    sound : array of shape (n,)
    kernels : Dictionary, optional
        By default `gammatones`. The bits that describe them are not counted.
    sample_rate : float, optional
        In Hz, if the kernels have none.
    snrs_db : sequence of float
        Where to measure, roughly.
    workers : int, optional
        Threads, by default one per core.

    Returns
    -------
    dict of RateCurve
        For ``"Spikes"``; ``"Fourier"``, a cosine transform of the whole sound; ``"Short-time
        Fourier"``, an MDCT in hops of 32 ms; and ``"Wavelet"``, with Daubechies' db8.
    """
    import pywt
    from scipy.fft import dct

    samples = check_array("sound", sound).astype(np.float64)
    if samples.ndim != 1 or not np.ptp(samples):
        raise ValueError(f"sound has shape {samples.shape}; pass one channel that is not constant")
    snrs = sorted(check_number("an SNR in snrs_db", snr, above=0) for snr in snrs_db)
    if not snrs:
        raise ValueError("snrs_db is empty; pass at least one SNR")
    samples -= samples.mean()
    samples /= samples.std()
    codes = [
        matching_pursuit(samples, kernels, snr_db=snr, sample_rate=sample_rate, workers=workers)
        for snr in snrs
    ]
    hop = max(round(_FRAME_SECONDS * (codes[0].sample_rate or 0) / 2) * 2, 32)
    levels = min(pywt.dwt_max_level(len(samples), "db8"), 12)
    padded = np.pad(samples, (0, -len(samples) % 2**levels))
    transforms = {
        "Fourier": np.array_split(dct(samples, norm="ortho"), _MAX_BANDS),
        "Short-time Fourier": [b.ravel() for b in np.split(_mdct(samples, hop), _edges(hop), 1)],
        "Wavelet": pywt.wavedec(padded, "db8", "periodization", levels),
    }
    points = {"Spikes": [_spike_point(code, samples) for code in codes]}
    for name, bands in transforms.items():
        points[name] = [_transform_point(bands, snr) for snr in snrs]
    return {
        name: RateCurve(np.array(curve)[:, 0] / codes[0].duration, np.array(curve)[:, 1])
        for name, curve in points.items()
    }


def _edges(hop: int) -> Array:
    return np.linspace(0, hop, _MAX_BANDS + 1)[1:-1].astype(int)


def _mdct(samples: Array, hop: int) -> Array:
    """Return the orthonormal MDCT with a sine window, of shape (frames, hop)."""
    from scipy.fft import dct

    padded = np.pad(samples, (hop, hop + -len(samples) % hop))
    frames = np.lib.stride_tricks.sliding_window_view(padded, 2 * hop)[::hop]
    a, b, c, d = np.split(frames * np.sin(np.pi * (np.arange(2 * hop) + 0.5) / (2 * hop)), 4, 1)
    return np.asarray(dct(np.hstack([-c[:, ::-1] - d, a - b[:, ::-1]]), 4, norm="ortho"))


def _spike_point(code: SparseCode, samples: Array) -> tuple[float, float]:
    """Return the bits and the SNR of a code whose amplitudes are quantised."""
    # No spike is much weaker than this, so the first level lies half a step above it.
    step = np.quantile(np.abs(code.amplitude), 0.05) if len(code) else 1.0
    levels, values = _quantised(code.amplitude, step, 0.75)
    coarse = SparseCode(code.dictionary, code.shape, code.kernel, code.position, values)
    start = code.position + code.dictionary.reach[0]
    owns = ((code.kernel == k) & (levels != 0) for k in range(len(code.dictionary)))
    bits = _bits((start[own], levels[own]) for own in owns)
    return bits, _snr_db(samples, coarse.reconstruct())


def _transform_point(bands: Sequence[Array], snr_db: float) -> tuple[float, float]:
    """Return the bits and the SNR at the step that reaches `snr_db`."""
    values = np.concatenate(bands)

    def reached(step: float) -> float:
        return _snr_db(values, _quantised(values, step)[1])

    coarse = 2 * np.abs(values).max()
    fine = 1e-12 * coarse
    for _ in range(16):
        step = math.sqrt(coarse * fine)
        coarse, fine = (coarse, step) if reached(step) >= snr_db else (step, fine)
    levels = [_quantised(band, fine)[0] for band in bands]
    return _bits((np.flatnonzero(band), band[band != 0]) for band in levels), reached(fine)


def _quantised(values: Array, step: float, dead_zone: float = _DEAD_ZONE) -> tuple[Array, Array]:
    """Return the signed level of each value, and the middle of that level."""
    levels = np.sign(values) * np.floor(np.abs(values) / step + 1 - dead_zone)
    return levels, step * (levels + np.sign(levels) * (dead_zone - 0.5))


def _bits(bands: Iterable[tuple[Array, Array]]) -> float:
    """Return the bits for the positions and the signed levels in each band."""
    return sum(
        _entropy(np.diff(np.sort(positions), prepend=-1)) + _entropy(np.abs(levels)) + len(levels)
        for positions, levels in bands
    )


def _entropy(numbers: Array) -> float:
    """Return the bits for some whole numbers. Octaves keep a few from seeming cheap to code."""
    octaves = np.frexp(numbers)[1]
    counts = np.unique(octaves, return_counts=True)[1]
    return float(np.maximum(octaves - 1, 0).sum() - counts @ np.log2(counts / len(numbers)))


def _snr_db(exact: Array, coarse: Array) -> float:
    error = np.sum((exact - coarse) ** 2)
    return 10 * math.log10(np.sum(exact**2) / error) if error else math.inf
