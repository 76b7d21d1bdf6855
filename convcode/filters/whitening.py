"""Flattening a signal's spectrum with a zero-phase kernel, and undoing that."""

import warnings
from functools import lru_cache
from typing import Self, Unpack

import numpy as np
from numpy.typing import ArrayLike

from convcode.core.channels import with_channels_last
from convcode.core.checks import check_array, check_integer, check_number
from convcode.core.types import Array, State
from convcode.filters.bank import FilterBank, Options
from convcode.filters.kernels import MAX_KERNEL_SAMPLES

CUTOFF = 0.4
_RADIAL_BINS = 2048


class Whitening:
    """A zero-phase kernel that flattens the spectrum of images or sounds.

    `Whitening.ramp` makes the fixed one for natural images, and `learn_whitening` fits one to data.

    Parameters
    ----------
    kernel : array
        Of odd sizes, and unchanged by reversing all its axes.
    log_intensity : bool
        Whether it applies to the logarithm of an image, which `apply` then takes.
    sample_rate : float, optional
        The rate in Hz of the sounds it is for.

    Examples
    --------
    >>> whitening = Whitening([-1.0, 2.0, -1.0])
    >>> whitening.undo(whitening.apply([1, 5, 2, 4]), mean=3).round(3)
    array([1., 5., 2., 4.], dtype=float32)
    """

    def __init__(
        self, kernel: ArrayLike, *, log_intensity: bool = False, sample_rate: float | None = None
    ) -> None:
        array = check_array("kernel", kernel).astype(float)
        peak = np.abs(array).max()
        if array.size % 2 == 0 or not peak or np.abs(array - np.flip(array)).max() > 1e-6 * peak:
            raise ValueError(
                f"kernel of shape {array.shape} is zero or not zero-phase; pass one of odd sizes "
                "that is symmetric about its centre"
            )
        self._bank = FilterBank(
            [array], names=["whitened"], log_intensity=log_intensity, sample_rate=sample_rate
        )
        self.kernel = self._bank.kernels[0]
        self.log_intensity, self.sample_rate = self._bank.log_intensity, self._bank.sample_rate

    def __repr__(self) -> str:
        return f"Whitening(kernel of {'×'.join(map(str, self.kernel.shape))})"

    @classmethod
    def ramp(cls, cutoff: float = CUTOFF, *, size: int = 129, log_intensity: bool = False) -> Self:
        """Return Olshausen and Field's filter for images, of gain ``|f| exp(−(|f| / cutoff)⁴)``.

        Parameters
        ----------
        cutoff : float
            In cycles per pixel. The roll-off keeps noise and aliasing from being amplified.
        size : int
            The kernel's side, an odd number. Below ``1 / size`` the gain is less than the ramp's.
        log_intensity : bool
            Whether to whiten the logarithm of images.
        """
        size = check_kernel_size(size, 2)
        frequency = radial_frequency(size, 2)
        gain = frequency * roll_off(frequency, check_number("cutoff", cutoff, at_least=1 / size))
        return cls(zero_phase_kernel(gain), log_intensity=log_intensity)

    def apply(self, signal: ArrayLike, **options: Unpack[Options]) -> Array:
        """Whiten each channel of a signal. The options are those of `FilterBank.apply`."""
        result: Array = self._bank.apply(signal, **options)[0]
        return result

    def undo(
        self,
        whitened: ArrayLike,
        *,
        mean: ArrayLike | None = None,
        stop_band: float = 0.01,
        channel_axis: int | None = None,
        workers: int | None = None,
    ) -> Array:
        """Return the signal that `apply`, with its default border, turned into `whitened`.

        The mean is lost, and so is drift that is many times slower than the kernel is long.
        The whole signal is solved for at once, in about 200 bytes a sample of one channel.

        Parameters
        ----------
        whitened : array
        mean : float or one for each channel, optional
            The mean to give the result. Otherwise that is 0, or with `log_intensity` the geometric
            mean is 1.
        stop_band : float
            The pass band ends where the gain has rolled off to this fraction of its peak. Higher
            frequencies stay out, since any change to `whitened` would be amplified there.
        channel_axis, workers : int, optional
            As for `FilterBank.apply`.

        Returns
        -------
        array
            Of the same shape: float32 unless the dtype of `whitened` needs float64.
        """
        array, axis = with_channels_last("whitened", whitened, self.kernel.ndim, channel_axis)
        means = None if mean is None else check_array("mean", np.ravel(mean))
        if means is not None and len(means) not in (1, array.shape[-1]):
            raise ValueError(f"mean has {len(means)} values; pass one, or one for each channel")
        stop_band = check_number("stop_band", stop_band, at_least=0, at_most=1)
        result = np.empty(array.shape, np.result_type(array, np.float32))
        for channel in range(array.shape[-1]):
            signal = _deconvolve(array[..., channel].astype(float), self.kernel, stop_band, workers)
            if self.log_intensity:
                np.exp(signal, out=signal)
            if means is not None and self.log_intensity:
                signal *= means[channel % len(means)] / signal.mean()
            elif means is not None:
                signal += means[channel % len(means)] - signal.mean()
            result[..., channel] = signal
        return result[..., 0] if axis is None else np.moveaxis(result, -1, axis)

    def to_filter_bank(self) -> FilterBank:
        """Return a bank of this one kernel."""
        return self._bank

    def to_state(self) -> State:
        """Return what `convcode.save` writes."""
        return {name: getattr(self, name) for name in ("kernel", "log_intensity", "sample_rate")}

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild a whitening from `to_state`."""
        return cls(
            state["kernel"], log_intensity=state["log_intensity"], sample_rate=state["sample_rate"]
        )


def whiten(
    image: ArrayLike,
    *,
    cutoff: float = CUTOFF,
    log_intensity: bool = False,
    **options: Unpack[Options],
) -> Array:
    """Whiten a natural image with the fixed filter ``|f| exp(−(|f| / cutoff)⁴)``.

    Parameters
    ----------
    image : array of shape (height, width) or (height, width, channels)
        Each channel is whitened separately.
    cutoff : float
        Where the ramp rolls off, in cycles per pixel.
    log_intensity : bool
        Whether to whiten the logarithm of the image.
    **options
        As for `FilterBank.apply`.

    Returns
    -------
    float32 array
        Of the image's shape, signed, and proportional to the image's contrast.

    Examples
    --------
    >>> float(np.abs(whiten(np.full((8, 8), 100))).max())
    0.0
    """
    return _ramp(check_number("cutoff", cutoff), bool(log_intensity)).apply(image, **options)


@lru_cache(maxsize=2)
def _ramp(cutoff: float, log_intensity: bool) -> Whitening:
    return Whitening.ramp(cutoff, log_intensity=log_intensity)


def check_kernel_size(size: object, n_axes: int) -> int:
    """Return `size` if it can be the side of a zero-phase kernel."""
    side = check_integer("size", size, at_least=3)
    if side % 2 == 0 or side**n_axes > MAX_KERNEL_SAMPLES:
        limit = round(MAX_KERNEL_SAMPLES ** (1 / n_axes))
        raise ValueError(f"size is {side}; pass an odd number below {limit:,}")
    return side


def radial_frequency(size: int, n_axes: int) -> Array:
    """Return |f| at each element of ``rfftn`` of an array with `n_axes` sides of `size`."""
    axes = np.ix_(*[np.fft.fftfreq(size)] * (n_axes - 1), np.fft.rfftfreq(size))
    frequency: Array = np.sqrt(sum(axis**2 for axis in axes))
    return frequency


def roll_off(frequency: Array, cutoff: float) -> Array:
    """Return the gain of the low-pass filter that limits whitening."""
    return np.exp(-((frequency / cutoff) ** 4))


def zero_phase_kernel(gain: Array) -> Array:
    """Return the centred kernel of odd size that has `gain` at the `radial_frequency` points."""
    shape = (2 * gain.shape[-1] - 1,) * gain.ndim
    return np.fft.fftshift(np.fft.irfftn(gain, shape, range(gain.ndim)))


def _inverse_gain(gain: Array, peak: float, stop_band: float) -> Array:
    """Return ``1 / gain`` at the cosine transform's frequencies, fading outside the pass band."""
    radius = np.sqrt(sum(axis**2 for axis in np.ix_(*(np.arange(n) / n for n in gain.shape))))
    ring = (radius * _RADIAL_BINS).astype(np.intp)
    greatest = np.zeros(ring.max() + 1)
    np.maximum.at(greatest, ring.ravel(), np.abs(gain).ravel() / peak)
    # A dip with high gain beyond it is no roll-off: the signal was strong there.
    from_here_on = np.maximum.accumulate(greatest[::-1])[::-1]
    passed = 1 / (1 + (stop_band / np.maximum(from_here_on, 1e-30)) ** 8)
    # A sound has far slower waves than an image, whose tiny gain would turn noise into drift.
    floor = peak * (1e-5 if gain.ndim == 1 else 1e-7)
    inverse: Array = passed[ring] * gain / (gain**2 + floor**2)
    inverse.flat[0] *= abs(gain.flat[0]) > floor
    return inverse


def _deconvolve(whitened: Array, kernel: Array, stop_band: float, workers: int | None) -> Array:
    """Solve ``x + S⁻¹ A x = S⁻¹ whitened``, with S the kernel's mirror-symmetric part, A the rest.

    Under reflecting borders the cosine transform diagonalises S.
    """
    from scipy.fft import dctn, idctn
    from scipy.sparse.linalg import LinearOperator, gmres

    def convolve(bank: FilterBank, signal: Array) -> Array:
        response: Array = bank.apply(signal, dtype=np.float64, workers=workers)[0]
        return response

    mirrored = kernel
    for axis in range(kernel.ndim):
        mirrored = (mirrored + np.flip(mirrored, axis)) / 2
    impulse = np.zeros(whitened.shape)
    impulse.flat[0] = 1
    gain = dctn(convolve(FilterBank([mirrored]), impulse)) / dctn(impulse)
    inverse = _inverse_gain(gain, np.abs(np.fft.rfftn(kernel)).max(), stop_band)
    estimate: Array = idctn(inverse * dctn(whitened))
    if np.abs(kernel - mirrored).max() <= 1e-12 * np.abs(kernel).max():
        return estimate
    rest = FilterBank([kernel - mirrored])

    def product(flat: Array) -> Array:
        correction: Array = idctn(inverse * dctn(convolve(rest, flat.reshape(gain.shape))))
        return flat + correction.ravel()

    operator = LinearOperator((gain.size, gain.size), product, dtype=float)
    solution, unfinished = gmres(operator, estimate.ravel(), rtol=1e-6, restart=12, maxiter=20)
    if unfinished:
        error = np.linalg.norm(product(solution) - estimate.ravel()) / np.linalg.norm(estimate)
        warnings.warn(
            f"undoing the whitening stopped at a relative residual of {error:.1g}; "
            "parts of the result may be inexact",
            stacklevel=3,
        )
    return np.asarray(solution).reshape(gain.shape)
