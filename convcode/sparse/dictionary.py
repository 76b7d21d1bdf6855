"""The kernels that a sparse code is made of."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from convcode.conv.fft import FFTConvolver
from convcode.core.checks import check_array, check_number, check_shape
from convcode.core.types import Array, State
from convcode.filters import FilterBank
from convcode.sparse.segments import Segments, impulses_of, overlaps_of, rows_of

MAX_KERNELS = 4096


class Dictionary:
    """Kernels of unit norm, which may differ in size.

    Parameters
    ----------
    kernels : iterable of arrays
        Real, with one number of axes. Each is copied and scaled to unit norm.
    sample_rate : float, optional
        In Hz, for the kernels of sounds and time series.
    channels : bool, optional
        Whether the kernels' last axis holds channels. By default it does if they have a sample
        rate and two axes, or if it is as long as the last axis of the signal that they code.
        Kernels without channels code each channel of a signal separately.
    stride : int or tuple of int
        The steps at which basis pursuit places the kernels, unless it is told otherwise.
    log_intensity : bool
        Whether the kernels describe the logarithm of an image. The pursuits then code that, and
        reconstructions undo it.

    Attributes
    ----------
    kernels : tuple of arrays
        Read-only, float64.
    sample_rate : float or None
    channels, log_intensity : bool
    stride : int or tuple of int
    n_axes : int
        The axes along which the kernels shift: 1 for sounds, 2 for images.
    sizes : array of shape (n_kernels, n_axes)

    Examples
    --------
    >>> kernels = Dictionary([[3, 4], [1, -1, 1, -1]])
    >>> len(kernels), kernels.kernels[0]
    (2, array([0.6, 0.8]))
    """

    def __init__(
        self,
        kernels: Iterable[ArrayLike],
        sample_rate: float | None = None,
        *,
        channels: bool | None = None,
        stride: int | tuple[int, ...] = 1,
        log_intensity: bool = False,
    ) -> None:
        self.kernels = tuple(_unit(f"kernels[{k}]", kernel) for k, kernel in enumerate(kernels))
        if not self.kernels:
            raise ValueError("kernels is empty; pass at least one kernel")
        check_number("the number of kernels", len(self.kernels), at_most=MAX_KERNELS)
        if sample_rate is not None:
            sample_rate = check_number("sample_rate", sample_rate, above=0)
        self.sample_rate, self.log_intensity = sample_rate, bool(log_intensity)
        steps = check_shape("stride", stride)
        self.stride = steps[0] if len(set(steps)) == 1 else steps
        first = self.kernels[0]
        if channels is None and sample_rate is not None:
            channels = first.ndim == 2
        self._stated_channels = channels
        self.channels = bool(channels)
        self.n_axes = first.ndim - self.channels
        if self.n_axes == 0:
            raise ValueError(
                f"channels is True but kernels[0] has shape {first.shape}; add an axis"
            )
        for k, kernel in enumerate(self.kernels):
            if kernel.ndim != first.ndim or (channels and kernel.shape[-1] != first.shape[-1]):
                raise ValueError(
                    f"kernels[{k}] has shape {kernel.shape} and kernels[0] {first.shape}; "
                    "pass kernels with the same axes and channels"
                )
        self.sizes = np.array([kernel.shape[: self.n_axes] for kernel in self.kernels])
        self._overlaps: dict[float, Segments] = {}

    def __len__(self) -> int:
        return len(self.kernels)

    def __repr__(self) -> str:
        low, high = ("×".join(map(str, size)) for size in (self.sizes.min(0), self.reach))
        sizes = low if low == high else f"{low} to {high}"
        channels = f", {self.n_channels} channels" * self.channels
        rate = f" at {self.sample_rate:g} Hz" if self.sample_rate else ""
        stride = f", stride {self.stride}" * (self.stride != 1)
        return f"<Dictionary of {len(self)} kernels, {sizes} samples{channels}{rate}{stride}>"

    @property
    def n_channels(self) -> int:
        """The channels that one kernel spans."""
        return int(self.kernels[0].shape[-1]) if self.channels else 1

    @cached_property
    def reach(self) -> tuple[int, ...]:
        """The largest size along each axis."""
        return tuple(self.sizes.max(axis=0).tolist())

    @cached_property
    def planes(self) -> tuple[Array, ...]:
        """The kernels with a last axis of channels, whether or not they have one of their own."""
        return tuple(k if self.channels else k[..., np.newaxis] for k in self.kernels)

    @cached_property
    def peaks(self) -> Array:
        """The sample at which each kernel's envelope along the first axis is highest."""
        peaks = []
        for plane in self.planes:
            n = len(plane)
            analytic = np.fft.ifft(np.fft.rfft(plane, 4 * n, axis=0), 4 * n, axis=0)[:n]
            peaks.append((np.abs(analytic.reshape(n, -1)) ** 2).sum(axis=1).argmax())
        return np.array(peaks)

    @property
    def frequencies(self) -> Array:
        """Each kernel's centre frequency: the mean over the half-power band of its main peak.

        In Hz, or in cycles per sample if there is no sample rate.
        """
        return self._bands[0]

    @property
    def bandwidths(self) -> Array:
        """Each kernel's equivalent rectangular bandwidth, in the unit of `frequencies`."""
        return self._bands[1]

    @cached_property
    def _bands(self) -> tuple[Array, Array]:
        if self.n_axes != 1:
            raise ValueError(f"the kernels have {self.n_axes} axes; frequencies need one, of time")
        centres, widths = [], []
        for plane in self.planes:
            size = 16 << len(plane).bit_length()
            power = (np.abs(np.fft.rfft(plane, size, axis=0)) ** 2).sum(axis=1)
            # A narrow peak, such as an offset's, can top the one that holds the energy.
            strong = np.where(power > power.max() / 10, power, 0)
            humps = np.cumsum(strong == 0)
            peak = np.argmax(strong * (humps == np.bincount(humps, strong).argmax()))
            excess = power - power[peak] / 2
            lobes = np.cumsum(excess <= 0)
            main = np.flatnonzero((lobes == lobes[peak]) & (excess > 0))
            centres.append(np.average(main, weights=excess[main]) / size)
            widths.append(np.trapezoid(power) / power[peak] / size)
        rate = self.sample_rate or 1.0
        return np.array(centres) * rate, np.array(widths) * rate

    def for_signal(self, shape: tuple[int, ...]) -> "Dictionary":
        """Return the kernels as they apply to a signal of `shape`, whose channels come last."""
        kernels = self
        if (
            self._stated_channels is None
            and len(shape) == self.n_axes > 1
            and np.all(self.sizes[:, -1] == shape[-1])
        ):
            kernels = self._with_channels
        extra = shape[kernels.n_axes :]
        if kernels.channels:
            fits = extra == (kernels.n_channels,)
        else:
            fits = len(shape) - kernels.n_axes in (0, 1)
        if not fits:
            last = (
                f"of {kernels.n_channels} channels" if kernels.channels else "of channels or none"
            )
            raise ValueError(
                f"signal has shape {shape} and the first kernel {self.kernels[0].shape}; pass a "
                f"signal with {kernels.n_axes} axes to shift along and a last axis {last}"
            )
        return kernels

    @cached_property
    def _with_channels(self) -> "Dictionary":
        return self.replace(channels=True)

    def replace(self, **changes: Any) -> "Dictionary":
        """Return a dictionary that differs in some of the constructor's arguments."""
        names = ("kernels", "sample_rate", "stride", "log_intensity")
        kept = {name: getattr(self, name) for name in names}
        arguments: dict[str, Any] = kept | {"channels": self._stated_channels} | changes
        return Dictionary(**arguments)

    @cached_property
    def correlator(self) -> FFTConvolver:
        """Correlates a signal that has a last axis of channels with every kernel, in float32."""
        return FFTConvolver.correlating(self.planes, channels=True)

    @cached_property
    def rows(self) -> Segments:
        """The kernels in the form that the inner loops read."""
        return rows_of(self.planes)

    @cached_property
    def impulses(self) -> Segments:
        """The cross-correlations of an impulse in each channel with every kernel."""
        return impulses_of(self.planes)

    def overlaps(self, tolerance: float) -> Segments:
        """Return the cross-correlations of all pairs of kernels, where they pass `tolerance`."""
        if tolerance not in self._overlaps:
            self._overlaps[tolerance] = overlaps_of(self.planes, tolerance)
        return self._overlaps[tolerance]

    def to_filter_bank(self) -> FilterBank:
        """Return the kernels as a bank of filters."""
        return FilterBank(
            self.kernels,
            channels=self.channels,
            sample_rate=self.sample_rate,
            log_intensity=self.log_intensity,
        )

    def to_state(self) -> State:
        """Return what `convcode.save` writes."""
        return {
            "kernel_values": np.concatenate([kernel.ravel() for kernel in self.kernels]),
            "kernel_shapes": np.array([kernel.shape for kernel in self.kernels]),
            "sample_rate": self.sample_rate,
            "channels": self._stated_channels,
            "stride": self.stride,
            "log_intensity": self.log_intensity,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild a dictionary from `to_state`'s result."""
        shapes = state["kernel_shapes"]
        check_number("the number of kernels", len(shapes), at_most=MAX_KERNELS)
        pieces = np.split(state["kernel_values"], np.cumsum(shapes.prod(axis=1))[:-1])
        kernels = [piece.reshape(shape) for piece, shape in zip(pieces, shapes, strict=True)]
        names = ("sample_rate", "channels", "stride", "log_intensity")
        return cls(kernels, **{name: state[name] for name in names})


def _unit(name: str, kernel: ArrayLike) -> Array:
    array = np.array(check_array(name, kernel), np.float64, order="C")
    if not array.any():
        raise ValueError(f"{name} is all zeros; leave it out")
    # Kernels that already have unit norm keep their bits, so that saving changes nothing.
    if not (np.abs(array).max() <= 1 and abs(np.linalg.norm(array) - 1) < 1e-14):
        array /= np.abs(array).max()
        array /= np.linalg.norm(array)
    array.flags.writeable = False
    return array
