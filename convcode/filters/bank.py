"""A bank of kernels, and the linear and nonlinear responses of a signal to it."""

import cmath
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from convcode.conv.borders import BORDERS, Border
from convcode.conv.tiles import Region
from convcode.core.channels import with_channels_last
from convcode.core.checks import (
    check_array,
    check_choice,
    check_integer,
    check_number,
    check_shape,
)
from convcode.core.types import Array, State
from convcode.filters import intensity
from convcode.filters.engine import WORKING_SAMPLES, Engine, Filtering, Finish
from convcode.filters.pooling import add_means, put_samples, reduced_shape
from convcode.filters.signals import check_range

_TUNING = ("frequencies", "orientations")


class Options(TypedDict, total=False):
    """The keywords that every way of applying a bank takes; see `FilterBank.apply`."""

    border: Border
    channel_axis: int | None
    sample_rate: float | None
    dtype: DTypeLike
    workers: int | None


class FilterBank:
    """Kernels that are convolved with a signal together.

    A bank is a sequence: ``len(bank)`` counts its kernels and ``bank[2:5]`` is a smaller bank.

    Parameters
    ----------
    kernels : sequence of arrays
        Real or complex, of any shapes with one number of axes. A kernel's centre is the sample
        ``(size − 1) // 2``, as in ``scipy.signal.convolve(mode="same")``.
    channels : bool
        Whether the kernels' last axis holds channels, over which their responses are summed.
    names : sequence of str, optional
        One for each kernel, to label bands and columns.
    frequencies, orientations : sequence of float, optional
        What each kernel is tuned to, in cycles per sample and radians.
    log_intensity : bool
        Whether the kernels apply to the logarithm of a signal, which the bank then takes.
    sample_rate : float, optional
        The rate in Hz that kernels for sound were made for.

    Examples
    --------
    >>> FilterBank([[1, 0, -1], [1, 1]]).apply([0, 1, 4, 9])
    array([[ 1.,  4.,  8.,  5.],
           [ 0.,  1.,  5., 13.]], dtype=float32)
    """

    def __init__(
        self,
        kernels: Iterable[ArrayLike],
        *,
        channels: bool = False,
        names: Iterable[str] | None = None,
        frequencies: ArrayLike | None = None,
        orientations: ArrayLike | None = None,
        log_intensity: bool = False,
        sample_rate: float | None = None,
    ) -> None:
        self.kernels = _check_kernels(kernels, channels)
        self.channels, self.log_intensity = bool(channels), bool(log_intensity)
        self.n_axes = self.kernels[0].ndim - self.channels
        labels = (f"kernel{index}" for index in range(len(self))) if names is None else names
        self.names = tuple(map(str, labels))
        if len(set(self.names)) != len(self) or len(self.names) != len(self):
            raise ValueError(f"names is {self.names}; pass {len(self)} different names")
        self.frequencies = self._per_kernel("frequencies", frequencies)
        self.orientations = self._per_kernel("orientations", orientations)
        if sample_rate is not None:
            sample_rate = check_number("sample_rate", sample_rate, above=0)
        self.sample_rate = sample_rate
        self._engines: dict[np.dtype[Any], Engine] = {}

    def __len__(self) -> int:
        return len(self.kernels)

    def __getitem__(self, which: int | slice | Sequence[int]) -> "FilterBank":
        picks = np.atleast_1d(np.arange(len(self))[which])
        return FilterBank(
            [self.kernels[index] for index in picks],
            channels=self.channels,
            names=[self.names[index] for index in picks],
            frequencies=None if self.frequencies is None else self.frequencies[picks],
            orientations=None if self.orientations is None else self.orientations[picks],
            log_intensity=self.log_intensity,
            sample_rate=self.sample_rate,
        )

    def __repr__(self) -> str:
        largest = max((kernel.shape for kernel in self.kernels), key=np.prod)
        return f"FilterBank({len(self)} kernels of up to {'×'.join(map(str, largest))})"

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_engines": {}}

    def apply(
        self,
        signal: ArrayLike,
        *,
        step: int | Sequence[int] | None = None,
        pool: int | Sequence[int] | None = None,
        **options: Unpack[Options],
    ) -> Array:
        """Convolve a signal with every kernel.

        Parameters
        ----------
        signal : array
            With as many axes as the kernels, and perhaps one more of channels. Kernels without
            channels filter each channel separately.
        step : int or one for each axis, optional
            Keep every `step`-th response, starting with the first.
        pool : int or one for each axis, optional
            Average the responses over cells of this size; the last cell may be smaller. With
            `step` or `pool`, the responses at full size are never all in memory.
        border : {"symmetric", "reflect", "edge", "wrap", "constant"}
            How the signal goes on past its ends, as in `numpy.pad`. The default is "symmetric".
        channel_axis : int, optional
            The axis of channels, by default the last.
        sample_rate : float, optional
            The signal's rate in Hz, to be checked against the bank's.
        dtype : float32 or float64
            The precision of the computation and the result, by default float32.
        workers : int, optional
            Threads, by default one for each core. The result does not depend on their number.

        Returns
        -------
        array of shape (n_kernels, *signal.shape)
            In the signal's units, and complex if any kernel is. Kernels with channels leave no
            axis of channels.
        """
        return self._respond(signal, None, step, pool, options)

    def complex_cells(
        self,
        signal: ArrayLike,
        *,
        step: int | Sequence[int] | None = None,
        pool: int | Sequence[int] | None = None,
        **options: Unpack[Options],
    ) -> Array:
        """Return the energy model's responses, ``sqrt(even² + odd²)``.

        A complex kernel is a quadrature pair, its real part even and its imaginary part odd. A real
        kernel gives the magnitude of its response. The arguments are those of `apply`, and
        pooling follows the nonlinearity.
        """
        return self._respond(signal, np.abs, step, pool, options)

    def simple_cells(
        self,
        signal: ArrayLike,
        *,
        phase: float = 0.0,
        exponent: float = 1.0,
        semisaturation: float | None = None,
        step: int | Sequence[int] | None = None,
        pool: int | Sequence[int] | None = None,
        **options: Unpack[Options],
    ) -> Array:
        """Return the responses of linear-nonlinear cells: filtered, rectified and saturated.

        With ``r = max(0, Re(exp(−i·phase) · response))``, a cell gives ``rⁿ / (cⁿ + rⁿ)``, or
        ``rⁿ`` without `semisaturation`. The other arguments are those of `apply`.

        Parameters
        ----------
        phase : float
            The preferred phase in radians: 0 for a light bar, π for a dark one, ±π/2 for edges.
        exponent : float
            n.
        semisaturation : float, optional
            c, the linear response that gives half of the greatest output, in the signal's units.
        """
        turn = cmath.exp(-1j * check_number("phase", phase))
        exponent = check_number("exponent", exponent, above=0)
        if semisaturation is not None:
            semisaturation = check_number("semisaturation", semisaturation, above=0)

        def finish(responses: Array, out: Array) -> None:
            drive = np.maximum((responses * turn).real, 0)
            if semisaturation is None:
                out[...] = drive**exponent
            else:
                with np.errstate(divide="ignore", over="ignore"):
                    out[...] = 1 / (1 + (semisaturation / drive) ** exponent)

        return self._respond(signal, finish, step, pool, options)

    def iter_responses(
        self, signal: ArrayLike, *, energy: bool = False, **options: Unpack[Options]
    ) -> Iterator[Array]:
        """Yield the rows of `apply`, or with `energy` of `complex_cells`, one kernel at a time.

        Only as many are computed at once as fit in 2²⁵ samples, but at least one.
        """
        count = max(WORKING_SAMPLES // check_array("signal", signal, finite=False).size, 1)
        dtype = np.result_type(options.get("dtype", np.float32))
        if not energy and any(map(np.iscomplexobj, self.kernels)):
            dtype = np.result_type(dtype, 1j)
        for start in range(0, len(self), count):
            part = self if count >= len(self) else self[start : start + count]
            method = part.complex_cells if energy else part.apply
            yield from method(signal, **options).astype(dtype, copy=False)

    def iter_tiles(
        self, signal: ArrayLike, **options: Unpack[Options]
    ) -> Iterator[tuple[Region, Array]]:
        """Yield pairs ``(region, apply(signal)[:, *region])`` that cover the signal.

        A region is a slice for each axis of the signal.
        """
        filtering, axis = self._filtering(signal, None, **options)
        for region, tile in filtering.tiles():
            if axis is not None:
                region = (*region[:axis], slice(0, filtering.n_outputs), *region[axis:])
            yield region, _in_layout(tile, axis)

    def to_state(self) -> State:
        """Return what `convcode.save` writes."""
        state = {name: getattr(self, name) for name in _TUNING}
        state |= {f"kernel_{index}": kernel for index, kernel in enumerate(self.kernels)}
        return state | {
            "names": list(self.names),
            "channels": self.channels,
            "log_intensity": self.log_intensity,
            "sample_rate": self.sample_rate,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild a bank from `to_state`."""
        kernels = [state[f"kernel_{index}"] for index in range(len(state["names"]))]
        settings = ("names", "channels", "log_intensity", "sample_rate", *_TUNING)
        return cls(kernels, **{name: state[name] for name in settings})

    def _per_kernel(self, name: str, values: ArrayLike | None) -> Array | None:
        if values is None:
            return None
        array = check_array(name, values).astype(float)
        if array.shape != (len(self),):
            raise ValueError(f"{name} has shape {array.shape}; pass {len(self)} numbers")
        return array

    def _filtering(
        self,
        signal: ArrayLike,
        finish: Finish | None,
        *,
        border: Border = "symmetric",
        channel_axis: int | None = None,
        sample_rate: float | None = None,
        dtype: DTypeLike = np.float32,
        workers: int | None = None,
    ) -> tuple[Filtering, int | None]:
        """Check the arguments. Also return the axis that the channels of output belong on."""
        check_choice("border", border, BORDERS)
        precision = check_choice("dtype", np.dtype(dtype), (np.dtype("f4"), np.dtype("f8")))
        if workers is not None:
            check_integer("workers", workers)
        if sample_rate is not None and self.sample_rate not in (None, sample_rate):
            raise ValueError(
                f"sample_rate is {sample_rate:g} Hz but the kernels are for "
                f"{self.sample_rate:g} Hz; resample the signal"
            )
        array = check_array("signal", signal, finite=False)
        if self.log_intensity:
            array = intensity.log_intensity(array)
        check_range(array, precision)
        if self.channels and channel_axis is None and array.ndim > self.n_axes:
            channel_axis = -1
        array, axis = with_channels_last("signal", array, self.n_axes, channel_axis, finite=False)
        if self.channels and array.shape[-1] != self.kernels[0].shape[-1]:
            raise ValueError(
                f"the signal has {array.shape[-1]} channel(s) and the kernels have "
                f"{self.kernels[0].shape[-1]}; pass a signal with as many as the kernels"
            )
        if precision not in self._engines:
            self._engines[precision] = Engine(self.kernels, self.channels, precision)
        filtering = Filtering(self._engines[precision], array, border, finish, workers)
        return filtering, None if self.channels else axis

    def _respond(
        self, signal: ArrayLike, finish: Finish | None, step: object, pool: object, options: Options
    ) -> Array:
        filtering, axis = self._filtering(signal, finish, **options)
        if step is None and pool is None:
            return _in_layout(filtering.compute(), axis)
        if step is not None and pool is not None:
            raise ValueError(f"step is {step} and pool is {pool}; pass only one of them")
        name, size = ("step", step) if pool is None else ("pool", pool)
        cell = check_shape(name, size, self.n_axes)
        shape = (len(self), *reduced_shape(filtering.shape, cell), filtering.n_outputs)
        out = np.zeros(shape, filtering.dtype)
        for region, tile in filtering.tiles():
            if pool is None:
                put_samples(out, tile, region, cell)
            else:
                add_means(out, tile, region, cell, filtering.shape)
            del tile
        return _in_layout(out, axis)


def _in_layout(responses: Array, channel_axis: int | None) -> Array:
    """Move the last axis of responses to where the signal had its channels, or drop it."""
    if channel_axis is None:
        return responses[..., 0]
    return np.moveaxis(responses, -1, channel_axis + 1)


def _check_kernels(kernels: Iterable[ArrayLike], channels: bool) -> tuple[Array, ...]:
    """Return read-only copies in double precision."""
    checked = []
    for index, kernel in enumerate(kernels):
        if np.ndim(kernel) <= channels:
            raise ValueError(
                f"kernels[{index}] has shape {np.shape(kernel)}; pass a list of kernels, "
                "also if there is only one"
            )
        array = check_array(f"kernels[{index}]", kernel, allow_complex=True)
        checked.append(array.astype(complex if np.iscomplexobj(array) else float))
        checked[-1].flags.writeable = False
        first = checked[0]
        if array.ndim != first.ndim or (channels and array.shape[-1] != first.shape[-1]):
            raise ValueError(
                f"kernels[{index}] has shape {array.shape} and kernels[0] has {first.shape}; "
                f"pass kernels with one number of axes{' and of channels' if channels else ''}"
            )
    if not checked:
        raise ValueError("kernels is empty; pass at least one kernel")
    return tuple(checked)
