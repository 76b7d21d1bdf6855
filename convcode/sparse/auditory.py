"""Gammatone kernels, spaced as the ear's filters are."""

import math
from functools import lru_cache

import numpy as np

from convcode.core.checks import check_integer, check_number
from convcode.core.types import Array
from convcode.sparse.dictionary import MAX_KERNELS, Dictionary

MAX_LENGTH = 2**20
SLOWEST_SOUND_HZ = 8000.0
"""A signal of a lower sample rate is taken for a time series."""

_ERB_AT_ZERO, _ERB_SLOPE = 24.7, 24.7 * 4.37e-3
_LOWEST_HZ = 20.0
_HIGHEST = 0.45
"""Of the sample rate. The top kernel's skirt covers the rest of the band."""
_DECAYS = 14.7
"""After this many time constants the envelope has fallen to a thousandth of its peak."""


def gammatones(
    n_kernels: int | None = None,
    sample_rate: float = 16000,
    *,
    band: tuple[float, float] | None = None,
    bandwidth: float = 1.0,
) -> Dictionary:
    """Make gammatone kernels with centre frequencies evenly spaced on the ERB scale.

    A kernel is ``t³ exp(−2π 1.019 b t) cos(2π f t)``, where b is `bandwidth` times
    ``ERB(f) = 24.7 Hz + 0.108 f``. Below a sample rate of 8 kHz the 24.7 Hz and the lowest
    frequency shrink with the rate, so that slow time series get as many kernels as sounds do.

    Parameters
    ----------
    n_kernels : int, optional
        By default one for each b of the band: 32 at 16 kHz, 41 at 44.1 kHz, 57 at 250 kHz.
    sample_rate : float
        In Hz.
    band : (float, float), optional
        The lowest and highest centre frequency in Hz, by default 20 Hz and 0.45 of the sample
        rate.
    bandwidth : float
        In ERBs. Narrow kernels are long and suit whistles; wide ones are short and suit clicks.

    Returns
    -------
    Dictionary
        In order of frequency.

    Examples
    --------
    >>> gammatones(32, sample_rate=16000)
    <Dictionary of 32 kernels, 46 to 1368 samples at 16000 Hz>
    """
    rate = check_number("sample_rate", sample_rate, above=0)
    check_design(n_kernels, band, bandwidth)
    if band is None:
        band = (_LOWEST_HZ * min(rate / SLOWEST_SOUND_HZ, 1), _HIGHEST * rate)
    low, high = map(float, band)
    if high > rate / 2:
        raise ValueError(
            f"band is {low:g} to {high:g} Hz; pass a high frequency of at most {rate / 2:g} Hz, "
            "which is half the sample rate"
        )
    return _gammatones(n_kernels, rate, low, high, float(bandwidth))


def erb(frequency: Array) -> Array:
    """Return the equivalent rectangular bandwidth of the human ear's filters, in Hz."""
    return _ERB_AT_ZERO + _ERB_SLOPE * frequency


def check_design(n_kernels: int | None, band: tuple[float, float] | None, bandwidth: float) -> None:
    """Check the settings of `gammatones`, as far as that needs no sample rate."""
    check_number("bandwidth", bandwidth, at_least=0.01, at_most=8)
    if n_kernels is not None:
        check_number("n_kernels", check_integer("n_kernels", n_kernels), at_most=MAX_KERNELS)
    if band is not None:
        if np.shape(band) != (2,):
            raise ValueError(f"band is {band!r}; pass the lowest and the highest frequency in Hz")
        low = check_number("the low end of band", band[0], at_least=0)
        check_number("the high end of band", band[1], above=low)


@lru_cache(maxsize=4)
def _gammatones(
    n_kernels: int | None, rate: float, low: float, high: float, bandwidth: float
) -> Dictionary:
    """Cached, so that equal calls share the tables that a pursuit attaches to a dictionary."""
    corner = _ERB_AT_ZERO * min(rate / SLOWEST_SOUND_HZ, 1) / _ERB_SLOPE
    if n_kernels is None:
        erbs = math.log((high + corner) / (low + corner)) / _ERB_SLOPE
        n_kernels = max(math.ceil(erbs / bandwidth), 2)
    check_number("n_kernels", n_kernels, at_most=MAX_KERNELS)
    shifted = np.geomspace(low + corner, high + corner, n_kernels)
    if n_kernels == 1:
        shifted = np.sqrt(shifted * (high + corner))
    decays = 2 * np.pi * 1.019 * bandwidth * _ERB_SLOPE * shifted / rate
    if _DECAYS / decays[0] > MAX_LENGTH:
        raise ValueError(
            f"a gammatone of {low:g} Hz at {rate:g} Hz would be over {MAX_LENGTH:,} samples long; "
            "raise the low end of band, or bandwidth"
        )
    kernels = []
    for frequency, decay in zip(shifted - corner, decays, strict=True):
        t = np.arange(math.ceil(_DECAYS / decay), dtype=np.float64)
        kernels.append(t**3 * np.exp(-decay * t) * np.cos(2 * np.pi * frequency / rate * t))
    return Dictionary(kernels, rate)
