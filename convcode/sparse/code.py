"""A signal as a list of events."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from convcode.core.checks import check_array, check_number, check_shape
from convcode.core.types import Array, State
from convcode.sparse.baseline import Baseline
from convcode.sparse.dictionary import Dictionary
from convcode.sparse.grid import Events, from_planes, render

MAX_SAMPLES = 2**36
"""The largest signal that a code may stand for: 18 days of one channel at 44.1 kHz."""

_BLOCK_SAMPLES = 2**20
_COLUMNS = ("kernel", "position", "amplitude", "channel", "offset")
_SETTINGS = ("shape", "start_time", "snr_db", "penalty", "gap", "channel_axis", "dtype")


class SparseCode:
    """A signal as ``offset + Σ_i amplitude_i · kernel_i(t − position_i)``.

    The pursuits return one. Each event, or spike, has an entry in each of the arrays.

    Parameters
    ----------
    dictionary : Dictionary
    shape : tuple of int
        The signal's, with any axis of channels last.
    kernel : array of int, shape (n,)
        Indices into the dictionary.
    position : array of int, shape (n,) for one axis or (n, n_axes)
        Where each kernel's first sample lies. It is negative if the kernel overhangs the start.
    amplitude : array of shape (n,)
        In the signal's units.
    channel : array of int, shape (n,), optional
        The channel of each event, where kernels code the channels separately. Otherwise 0.
    offset : float or array with a value for each channel
        The signal's mean.
    baseline : Baseline, optional
        A spline that is added too: the slow part that ``basis_pursuit(smooth=...)`` set aside.
    start_time : float
        The time of the first sample, in seconds.
    snr_db : float, optional
        The energy of the signal without its mean, over that of the residual, in decibels.
    penalty, gap : float, optional
        Of basis pursuit: the penalty used, and a proven bound on objective / optimum − 1.
    channel_axis : int, optional
        Where `reconstruct` puts the channels.
    dtype : str
        The name of the signal's type, which an image file of the reconstruction takes.

    Attributes
    ----------
    dictionary, shape, kernel, position, amplitude, channel, offset
        As above. The arrays are read-only.
    baseline, start_time, snr_db, penalty, gap, dtype
        As above.

    Examples
    --------
    >>> code = SparseCode(Dictionary([[3, 4]]), (4,), [0, 0], [-1, 2], [5.0, 10.0])
    >>> len(code), code.reconstruct()
    (2, array([4., 0., 6., 8.]))
    """

    def __init__(
        self,
        dictionary: Dictionary,
        shape: tuple[int, ...],
        kernel: ArrayLike,
        position: ArrayLike,
        amplitude: ArrayLike,
        *,
        channel: ArrayLike | None = None,
        offset: ArrayLike = 0.0,
        baseline: Baseline | None = None,
        start_time: float = 0.0,
        snr_db: float | None = None,
        penalty: float | None = None,
        gap: float | None = None,
        channel_axis: int | None = None,
        dtype: str = "float64",
    ) -> None:
        self.shape = check_shape("shape", shape)
        check_number("the number of samples in shape", math.prod(self.shape), at_most=MAX_SAMPLES)
        self.dictionary = dictionary = dictionary.for_signal(self.shape)
        n_axes = dictionary.n_axes
        self.n_channels = math.prod(self.shape[n_axes:])
        self.amplitude = _column("amplitude", amplitude, np.float64, (np.size(amplitude),))
        count = len(self.amplitude)
        self.kernel = _column("kernel", kernel, np.int32, (count,), 0, len(dictionary))
        channel = np.zeros(count, np.int32) if channel is None else channel
        n_planes = self.n_channels // dictionary.n_channels
        self.channel = _column("channel", channel, np.int32, (count,), 0, n_planes)
        self.position = _column(
            "position",
            position,
            np.int64,
            (count,) if n_axes == 1 else (count, n_axes),
            1 - np.array(dictionary.reach),
            np.array(self.shape[:n_axes]),
        )
        offset = check_array("offset", np.atleast_1d(offset)).astype(np.float64)
        self.offset = np.broadcast_to(offset, (self.n_channels,)).reshape(self.shape[n_axes:])
        if baseline is not None and not baseline.covers(self.shape):
            raise ValueError(f"baseline does not cover shape {self.shape}; pass one fitted to it")
        self.baseline = baseline
        self.penalty, self.gap = (None if x is None else float(x) for x in (penalty, gap))
        self.start_time = check_number("start_time", start_time)
        self.snr_db = None if snr_db is None else float(snr_db)
        if channel_axis not in (None, *range(-len(self.shape), len(self.shape))):
            raise ValueError(
                f"channel_axis is {channel_axis!r}; pass an axis of shape {self.shape}"
            )
        self.channel_axis, self.dtype = channel_axis, np.dtype(dtype).name

    def __len__(self) -> int:
        return len(self.amplitude)

    def __repr__(self) -> str:
        return f"<SparseCode of {self.summary()}>"

    def summary(self) -> str:
        """Return the code's size and fidelity in a line."""
        seconds = f"{self.duration:.4g}" if self.duration < 1000 else f"{self.duration:,.0f}"
        extent = f"{seconds} s" if self.sample_rate else f"{'×'.join(map(str, self.shape))} samples"
        fidelity = f", SNR {self.snr_db:.1f} dB" if len(self) and self.snr_db is not None else ""
        fidelity += "" if self.penalty is None else f", penalty {self.penalty:.3g}"
        fidelity += "" if self.gap is None else f", gap {self.gap:.2g}"
        return f"{len(self):,} spike{'s' * (len(self) != 1)} in {extent}{fidelity}"

    @property
    def sample_rate(self) -> float | None:
        """In Hz. Without one, times are in samples and frequencies in cycles per sample."""
        return self.dictionary.sample_rate

    @property
    def duration(self) -> float:
        """The signal's length along its first axis, in seconds."""
        return self.shape[0] / (self.sample_rate or 1.0)

    @property
    def time(self) -> Array:
        """When each kernel's envelope peaks, in seconds."""
        samples: Array = self.events.position[:, 0] + self.dictionary.peaks[self.kernel]
        return self.start_time + samples / (self.sample_rate or 1.0)

    @property
    def frequency(self) -> Array:
        """The centre frequency of each spike's kernel, in Hz."""
        frequency: Array = self.dictionary.frequencies[self.kernel]
        return frequency

    @property
    def events(self) -> Events:
        """The four arrays together, with positions of shape (n, n_axes)."""
        position = self.position.reshape(len(self), self.dictionary.n_axes)
        return Events(self.kernel, self.channel, position, self.amplitude)

    @cached_property
    def _ordered(self) -> Events:
        in_order = np.all(np.diff(self.events.position[:, 0]) >= 0)
        return self.events if in_order else self.events.ordered()

    def reconstruct(self) -> Array:
        """Return the signal that the code stands for, as float64 of the signal's shape."""
        signal, done = np.empty(self.shape), 0
        for block in self.blocks():
            signal[done : done + len(block)] = block
            done += len(block)
        return signal if self.channel_axis is None else np.moveaxis(signal, -1, self.channel_axis)

    def blocks(self) -> Iterator[Array]:
        """Yield the reconstruction a stretch at a time, with channels last."""
        step = max(_BLOCK_SAMPLES // math.prod(self.shape[1:]), 4 * self.dictionary.reach[0])
        for start in range(0, self.shape[0], step):
            span = slice(start, min(start + step, self.shape[0]))
            planes = render(self.dictionary, self.shape, self._ordered, span)
            slow = 0 if self.baseline is None else self.baseline.render(self.shape, span)
            block = from_planes(planes, self.shape) + (self.offset + slow)
            yield np.exp(block) if self.dictionary.log_intensity else block

    def select(self, which: ArrayLike | slice) -> Self:
        """Return a code of the same signal with only the spikes that a mask or indices pick."""
        index = which if isinstance(which, slice) else np.asarray(which)
        return self._with(self.events.take(index))

    def between(self, start: float | None = None, end: float | None = None) -> Self:
        """Return the code of the stretch from `start` to `end`, in seconds on the scale of `time`.

        It holds every spike that reaches into the stretch, so it reconstructs that part exactly.
        """
        rate, first = self.sample_rate or 1.0, self.start_time
        start = first if start is None else check_number("start", start)
        end = first + self.duration if end is None else check_number("end", end)
        low = max(round((start - first) * rate), 0)
        high = min(round((end - first) * rate), self.shape[0])
        if low >= high:
            raise ValueError(
                f"start is {start:g} and end is {end:g}; pass a stretch of the code's "
                f"{first:g} to {first + self.duration:g} s"
            )
        begins = self.events.position[:, 0]
        reaching = (begins < high) & (begins + self.dictionary.sizes[self.kernel, 0] > low)
        return self._with(
            self.events.take(reaching).shifted(-low),
            shape=(high - low, *self.shape[1:]),
            start_time=first + low / rate,
            baseline=self.baseline and self.baseline._replace(start=self.baseline.start + low),
        )

    def _with(self, events: Events, **changes: Any) -> Self:
        settings = {name: getattr(self, name) for name in (*_SETTINGS, "offset", "baseline")}
        settings |= {"snr_db": None, "gap": None, **changes}
        return type(self)(self.dictionary, **events._asdict(), **settings)

    def to_state(self) -> State:
        """Return what `convcode.save` writes."""
        state = {name: getattr(self, name) for name in (*_COLUMNS, *_SETTINGS)}
        spline = {} if self.baseline is None else self.baseline._asdict()
        return self.dictionary.to_state() | state | spline

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild a code from `to_state`'s result."""
        fields = {name: state[name] for name in (*_COLUMNS, *_SETTINGS)}
        if "knots" in state:
            knots = check_array("knots", state["knots"])
            spacing = check_shape("spacing", state["spacing"])
            fields["baseline"] = Baseline(knots, spacing, int(state["start"]))
        return cls(Dictionary.from_state(state), **fields)


def _column(
    name: str,
    values: ArrayLike,
    dtype: type[np.number],
    shape: tuple[int, ...],
    low: Array | float = -math.inf,
    high: Array | float = math.inf,
) -> Array:
    """Return a read-only copy of one value for each spike, from `low` up to but not `high`."""
    array = np.asarray(values)
    if array.size != math.prod(shape) or len(np.atleast_1d(array)) != shape[0]:
        raise ValueError(f"{name} has shape {array.shape}; pass {shape}, as amplitude suggests")
    array = array.reshape(shape)
    if array.size:
        check_array(name, array)
        if np.issubdtype(dtype, np.integer) and array.dtype.kind not in "iu":
            raise ValueError(f"{name} has dtype {array.dtype}; pass whole numbers")
        if np.any(array.min(axis=0) < low) or np.any(array.max(axis=0) >= high):
            raise ValueError(
                f"{name} ranges from {array.min(axis=0)} to {array.max(axis=0)}; "
                f"pass values from {low} to {high - 1}"
            )
    array = array.astype(dtype)
    array.flags.writeable = False
    return array
