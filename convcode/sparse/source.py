"""The signal to be coded, read a stretch at a time."""

import math
from typing import Protocol, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from convcode.core.channels import MAX_IMPLICIT_CHANNELS
from convcode.core.checks import check_array, check_number
from convcode.core.types import Array
from convcode.filters.intensity import log_intensity
from convcode.sparse.code import SparseCode
from convcode.sparse.dictionary import Dictionary
from convcode.sparse.grid import Events, render, to_planes

_EXCERPT_SAMPLES = 2**13


@runtime_checkable
class Stored(Protocol):
    """A signal that is read when it is sliced, such as `convcode.files.Recording`."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def sample_rate(self) -> float: ...
    @property
    def start_time(self) -> float: ...
    def __getitem__(self, span: slice) -> Array: ...


Signal: TypeAlias = ArrayLike | Stored


def check_signal(
    name: str, signal: Signal, kernels: Dictionary, channel_axis: int | None
) -> tuple[Array | Stored, Dictionary]:
    """Return a signal with its channels last, and the kernels as they apply to it."""
    if isinstance(signal, Stored):
        return signal, kernels.for_signal(signal.shape)
    array = check_array(name, signal)
    if channel_axis is not None:
        if channel_axis not in range(-array.ndim, array.ndim) or array.ndim == 1:
            raise ValueError(
                f"channel_axis is {channel_axis!r} and {name} has shape {array.shape}; "
                "pass the axis of its channels, or None"
            )
        array = np.moveaxis(array, channel_axis, -1)
    kernels = kernels.for_signal(array.shape)
    usual = max(MAX_IMPLICIT_CHANNELS, len(array) if kernels.n_axes == 1 else 0)
    separate = not kernels.channels and array.ndim > kernels.n_axes
    if separate and channel_axis is None and array.shape[-1] > usual:
        raise ValueError(
            f"{name} has shape {array.shape}, so {array.shape[-1]} channels; "
            "name the axis of channels with channel_axis"
        )
    return array, kernels


def rate_of(signal: Signal, sample_rate: float | None) -> float | None:
    """Return the sample rate that the caller gave or that the signal knows."""
    own = signal.sample_rate if isinstance(signal, Stored) else None
    if sample_rate is None:
        return own
    if own not in (None, check_number("sample_rate", sample_rate, above=0)):
        raise ValueError(f"sample_rate is {sample_rate:g} but the recording's is {own:g}; omit it")
    return sample_rate


class Source:
    """A checked signal, with its mean removed and scaled to a size near 1.

    Attributes
    ----------
    kernels : Dictionary
        As they apply to this signal.
    shape : tuple of int
        With channels last.
    scale : float
        The signal's units in one of ours. It is a power of two, so scaling is exact.
    energy : float
        In our units.
    """

    def __init__(
        self,
        signal: Signal,
        kernels: Dictionary,
        sample_rate: float | None = None,
        channel_axis: int | None = None,
    ) -> None:
        if not isinstance(kernels, Dictionary):
            raise ValueError(f"kernels is a {type(kernels).__name__}; pass Dictionary(kernels)")
        rate = rate_of(signal, sample_rate)
        if (
            rate
            and kernels.sample_rate
            and not math.isclose(rate, kernels.sample_rate, rel_tol=1e-4)
        ):
            raise ValueError(
                f"sample_rate is {rate:g} Hz but the kernels' is {kernels.sample_rate:g} Hz; "
                "resample the signal, or use kernels made for its rate"
            )
        self._signal, kernels = check_signal("signal", signal, kernels, channel_axis)
        if rate and rate != kernels.sample_rate:
            kernels = kernels.replace(sample_rate=rate, channels=kernels.channels)
        self.dtype = self._signal[0:1].dtype.name
        if kernels.log_intensity:
            self._signal = log_intensity(self._signal[:])
        self.kernels, self.shape, self._channel_axis = kernels, self._signal.shape, channel_axis
        self._excerpt = max(_EXCERPT_SAMPLES // math.prod(self.shape[1:]), 8 * kernels.reach[0])
        self._survey()

    def _survey(self) -> None:
        """Find the mean and the energy in one pass, with no loss of precision on a pedestal."""
        n_channels = math.prod(self.shape[self.kernels.n_axes :])
        reference = np.asarray(self._signal[0:1], np.float64).reshape(-1, n_channels)[0]
        counts, means, energies = [], [], []
        for start in range(0, self.shape[0], 16 * self._excerpt):
            block = self._signal[start : start + 16 * self._excerpt]
            for first in range(0, len(block), self._excerpt):
                excerpt = block[first : first + self._excerpt].reshape(-1, n_channels)
                centred = np.subtract(excerpt.T, reference[:, np.newaxis], order="C")
                counts.append(len(excerpt))
                means.append(centred.mean(axis=1))
                centred -= means[-1][:, np.newaxis]
                energies.append(np.vdot(centred, centred))
        mean = np.average(means, axis=0, weights=counts)
        self._energies = energies + ((means - mean) ** 2).sum(axis=1) * counts
        self.offset = reference + mean
        power = self._energies.sum() / math.prod(self.shape)
        self.scale = 2.0 ** round(math.log2(power) / 2) if power else 1.0
        self.energy = float(self._energies.sum() / self.scale**2)

    def read(self, span: slice = slice(None)) -> Array:
        """Return a stretch along the first axis, as (planes, *shape, channels)."""
        samples = self._signal[span] - self.offset
        samples /= self.scale
        return to_planes(samples, self.kernels)

    def residual(self, events: Events, span: slice) -> Array:
        """Return a stretch of what some ordered events leave of the signal."""
        residual: Array = self.read(span) - render(self.kernels, self.shape, events, span)
        return residual

    def residual_energy(self, events: Events, span: slice) -> float:
        """Return the energy of `residual`."""
        return float(np.sum(self.residual(events, span) ** 2))

    def sample(self, n_samples: int) -> Array:
        """Return excerpts of about `n_samples` in all, as (excerpts, planes, *shape, channels).

        They are spread evenly from the quietest to the loudest, and so stand for the whole.
        """
        length = self._excerpt
        count = max(n_samples // (length * math.prod(self.shape[1:])), 8)
        if count * length >= self.shape[0]:
            return self.read()[np.newaxis]
        ranks = np.linspace(0, len(self._energies) - 1, count).round().astype(int)
        starts = np.sort(np.argsort(self._energies, kind="stable")[ranks]) * length
        starts = np.minimum(starts, self.shape[0] - length).tolist()
        return np.array([self.read(slice(start, start + length)) for start in starts])

    def code(self, events: Events, residual_energy: float) -> SparseCode:
        """Return events found in our units as the signal's code."""
        return SparseCode(
            self.kernels,
            self.shape,
            events.kernel,
            events.position,
            events.amplitude * self.scale,
            channel=events.channel,
            offset=self.offset,
            start_time=self._signal.start_time if isinstance(self._signal, Stored) else 0.0,
            snr_db=10 * math.log10(self.energy / residual_energy) if residual_energy else math.inf,
            channel_axis=self._channel_axis,
            dtype=self.dtype,
        )
