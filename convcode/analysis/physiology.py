"""Measuring model cells from outside, with gratings and noise.

`cells` is any function from stimuli of shape ``(n, n_pixels)``, one flattened picture a row, to
responses of shape ``(n,)`` or ``(n, n_cells)``: a patch model's `transform` or `pool` is one.
Frequencies are in cycles per pixel. An orientation is the direction in which a grating varies, in
radians from the axis of columns towards the axis of rows, so 0 is vertical stripes.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from convcode.core.checks import check_array, check_integer, check_number, check_shape
from convcode.core.types import Array, RandomState

Cells: TypeAlias = Callable[[Array], ArrayLike]

_N_ORIENTATIONS = 36
_FREQUENCIES_PER_OCTAVE = 8
_N_SEARCH_PHASES = 8
_N_PHASES = 32
_BATCH_VALUES = 2**20


class Tuning(NamedTuple):
    """Responses to gratings, less the response to a blank. Each cell has a row or a value."""

    orientations: Array
    frequencies: Array
    phases: Array
    by_orientation: Array
    """At the cell's best frequency, as a root mean square over phase."""
    by_frequency: Array
    """At the cell's best orientation, likewise."""
    by_phase: Array
    """At the cell's best orientation and frequency."""

    @property
    def best_orientation(self) -> Array:
        return np.asarray(self.orientations[self.by_orientation.argmax(1)])

    @property
    def best_frequency(self) -> Array:
        return np.asarray(self.frequencies[self.by_frequency.argmax(1)])

    @property
    def best_phase(self) -> Array:
        return np.asarray(self.phases[self.by_phase.argmax(1)])

    @property
    def f1_f0(self) -> Array:
        """The modulation by a drifting grating, at its own frequency, over the mean response.

        It is π/2 for a half-wave rectified filter, a simple cell, and near 0 for a complex cell.
        Where the mean response is zero it is infinite, or NaN if the cell is silent.
        """
        harmonics = np.abs(np.fft.rfft(self.by_phase, axis=1))
        with np.errstate(divide="ignore", invalid="ignore"):
            ratio: Array = 2 * harmonics[:, 1] / harmonics[:, 0]
        return ratio

    @property
    def modulation(self) -> Array:
        """(highest − lowest) / (highest + lowest) over phase: 0 if phase does not matter.

        It is stricter than `f1_f0`, which is 0 for any cell that ignores the sign of contrast.
        """
        with np.errstate(divide="ignore", invalid="ignore"):
            depth: Array = np.ptp(self.by_phase, axis=1) / np.abs(
                self.by_phase.max(1) + self.by_phase.min(1)
            )
        return depth


def grating(
    shape: tuple[int, int], frequency: ArrayLike, orientation: ArrayLike, phase: ArrayLike = 0.0
) -> Array:
    """Return cos(2π frequency · distance + phase), with distance measured from the middle.

    The three parameters broadcast, and their shape comes before `shape` in the result.

    Examples
    --------
    >>> grating((1, 5), frequency=0.25, orientation=0).round(6) + 0
    array([[-1.,  0.,  1.,  0., -1.]])
    """
    rows, columns = (np.arange(size) - (size - 1) / 2 for size in check_shape("shape", shape, 2))
    named = {"frequency": frequency, "orientation": orientation, "phase": phase}
    f, angle, offset = (
        check_array(name, np.expand_dims(value, (-2, -1))) for name, value in named.items()
    )
    distance = columns * np.cos(angle) + rows[:, np.newaxis] * np.sin(angle)
    waves: Array = np.cos(2 * np.pi * f * distance + offset)
    return waves


def measure_tuning(
    cells: Cells, shape: tuple[int, ...], *, amplitude: float = 1.0, background: ArrayLike = 0.0
) -> Tuning:
    """Find each cell's best grating, and its tuning to orientation, frequency and phase there.

    Parameters
    ----------
    cells : callable
        From stimuli ``(n, n_pixels)`` to responses ``(n,)`` or ``(n, n_cells)``.
    shape : (height, width) or (height, width, channels)
        Of a stimulus. All channels show the same grating.
    amplitude : float
        Of the gratings, in the units that the cells expect.
    background : float or array of `n_pixels` values
        What the gratings are added to, such as a patch model's ``mean_``.

    Examples
    --------
    >>> field = grating((12, 12), 0.25, 0).ravel()
    >>> tuning = measure_tuning(lambda stimuli: np.maximum(stimuli @ field, 0), (12, 12))
    >>> tuning.best_frequency, tuning.best_orientation, tuning.f1_f0.round(1)
    (array([0.25]), array([0.]), array([1.6]))
    """
    sizes = check_shape("shape", shape)
    if len(sizes) not in (2, 3):
        raise ValueError(f"shape is {shape}; pass (height, width) or (height, width, channels)")
    respond = _evoked(cells, math.prod(sizes), amplitude, background)

    def drift(frequency: ArrayLike, orientation: float, phases: Array) -> Array:
        waves = grating((sizes[0], sizes[1]), np.expand_dims(frequency, -1), orientation, phases)
        stimuli = waves.repeat(math.prod(sizes[2:])).reshape(-1, math.prod(sizes))
        return respond(stimuli).reshape(*waves.shape[:-2], -1)

    orientations = np.arange(_N_ORIENTATIONS) * np.pi / _N_ORIENTATIONS
    n_steps = math.ceil(_FREQUENCIES_PER_OCTAVE * math.log2(max(sizes[:2])))
    frequencies = 0.5 * 2 ** (np.arange(-n_steps, 0) / _FREQUENCIES_PER_OCTAVE)
    phases = np.arange(_N_PHASES) * 2 * np.pi / _N_PHASES
    some = phases[:: _N_PHASES // _N_SEARCH_PHASES]
    power = [np.square(drift(frequencies, angle, some)).mean(1) for angle in orientations]
    strength = np.sqrt(power).transpose(2, 0, 1)  # cell, orientation, frequency
    each = np.arange(len(strength))
    best_angle, best_frequency = np.divmod(strength.reshape(len(each), -1).argmax(1), n_steps)
    by_phase = [
        drift(frequencies[best_frequency[cell]], orientations[best_angle[cell]], phases)[:, cell]
        for cell in each
    ]
    curves = strength[each, :, best_frequency], strength[each, best_angle], np.array(by_phase)
    return Tuning(orientations, frequencies, phases, *curves)


class ReceptiveField(NamedTuple):
    """What reverse correlation finds. Each array's first axis is the cells."""

    average: Array
    """``(n_cells, *shape)``: the linear receptive field, as response per unit of each pixel."""
    axes: Array
    """``(n_cells, n_axes, *shape)``: unit stimuli whose energy changes the response most."""
    gains: Array
    """``(n_cells, n_axes)``: the response per unit of that energy; negative if it suppresses."""


def reverse_correlation(
    cells: Cells,
    shape: tuple[int, ...],
    *,
    n_stimuli: int = 50_000,
    n_axes: int = 0,
    amplitude: float = 1.0,
    background: ArrayLike = 0.0,
    random_state: RandomState = None,
) -> ReceptiveField:
    """Map receptive fields with white noise, by the response-weighted average and covariance.

    A complex cell has no average; its filters show among the axes of the covariance.

    Parameters
    ----------
    cells : callable
        From stimuli ``(n, n_pixels)`` to responses ``(n,)`` or ``(n, n_cells)``.
    shape : tuple of int
        Of a stimulus: an image, a sound or a film.
    n_stimuli : int
        How many to show. Each is shown with its negative, which cancels much of the noise.
    n_axes : int
        How many axes of the covariance to return. It takes ``n_pixels²`` values for each cell.
    amplitude : float
        The noise's standard deviation.
    background : float or array of `n_pixels` values
        What the noise is added to.
    random_state : int or Generator, optional

    Examples
    --------
    >>> found = reverse_correlation(lambda x: x[:, 0] - 2 * x[:, 2], (3,), random_state=0)
    >>> found.average.round(1) + 0
    array([[ 1.,  0., -2.]])
    """
    shape = check_shape("shape", shape)
    size, n_pairs = math.prod(shape), check_integer("n_stimuli", n_stimuli, at_least=2) // 2
    check_number("n_axes", check_integer("n_axes", n_axes, at_least=0), at_most=size)
    respond = _evoked(cells, size, amplitude, background)
    rng = np.random.default_rng(random_state)
    n_cells = respond(np.zeros((1, size))).shape[1]
    average, level = np.zeros((n_cells, size)), None
    covariance = np.zeros((n_cells, size, size) if n_axes else (n_cells, 0, 0))
    step = max(_BATCH_VALUES // size, 256)
    for start in range(0, n_pairs, step):
        noise = rng.standard_normal((min(step, n_pairs - start), size))
        on, off = respond(noise), respond(-noise)
        average += (on - off).T @ noise / (2 * n_pairs * amplitude)
        if n_axes:
            even = (on + off) / 2
            level = even.mean(0) if level is None else level  # taking it off lowers the noise
            for total, weights in zip(covariance, (even - level).T, strict=True):
                total += (noise.T * weights) @ noise - weights.sum() * np.eye(size)
    gains, axes = np.linalg.eigh(covariance / (2 * n_pairs * amplitude**2))
    order = np.argsort(-np.abs(gains), axis=1)[:, :n_axes]
    axes = np.take_along_axis(axes.swapaxes(1, 2), order[..., np.newaxis], axis=1)
    return ReceptiveField(
        average.reshape(n_cells, *shape),
        axes.reshape(n_cells, n_axes, *shape),
        np.take_along_axis(gains, order, axis=1),
    )


def _evoked(
    cells: Cells, size: int, amplitude: float, background: ArrayLike
) -> Callable[[Array], Array]:
    """Return the function from unit stimuli to responses ``(n, n_cells)`` less a blank's."""
    check_number("amplitude", amplitude, above=0)
    blank = check_array("background", np.ravel(background))
    if len(blank) not in (1, size):
        raise ValueError(f"background has {len(blank)} values; pass one, or one for each of {size}")

    def respond(stimuli: Array) -> Array:
        responses = check_array("what cells returned", cells(blank + amplitude * stimuli))
        if len(responses) != len(stimuli):
            raise ValueError(
                f"cells returned shape {responses.shape} for {len(stimuli)} stimuli; "
                "return one row for each stimulus"
            )
        return responses.reshape(len(stimuli), -1).astype(np.float64)

    resting = respond(np.zeros((1, size)))
    return lambda stimuli: respond(stimuli) - resting
