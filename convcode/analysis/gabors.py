"""Describing a receptive field by the Gabor function that fits it best."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft
from scipy.optimize import least_squares

from convcode.core.checks import check_array
from convcode.core.types import Array

_HALF_HEIGHT = math.sqrt(2 * math.log(2)) / (2 * math.pi)  # times 1/σ: the spectrum's half width
_SMALLEST_SIGMA = 0.3
_FFT_PADDING = 4
_FEW_CYCLES = 0.25


class GaborFit(NamedTuple):
    """amplitude · exp(−u²/2 width² − v²/2 length²) · cos(2π frequency u + phase).

    u runs across the stripes and v along them, in pixels from (`row`, `column`).
    """

    row: float
    column: float
    orientation: float
    """The direction of u, from 0 to π; 0 is vertical stripes, as for `grating`."""
    frequency: float
    """In cycles per pixel."""
    width: float
    length: float
    phase: float
    amplitude: float
    explained: float
    """The share of the field's energy that the fit explains."""

    @property
    def frequency_bandwidth(self) -> float:
        """The full width at half height, in octaves; infinite if the band reaches frequency 0."""
        half = _HALF_HEIGHT / self.width
        if half >= self.frequency:
            return math.inf
        return math.log2((self.frequency + half) / (self.frequency - half))

    @property
    def orientation_bandwidth(self) -> float:
        """The full width at half height, in radians."""
        return 2 * math.atan2(_HALF_HEIGHT / self.length, self.frequency)

    def render(self, shape: tuple[int, ...]) -> Array:
        """Return the fitted function as a picture."""
        wave = _wave(np.array(self[:6]), *np.indices(shape))[0]
        picture: Array = (self.amplitude * np.exp(1j * self.phase) * wave).real
        return picture


def fit_gabor(field: ArrayLike) -> GaborFit:
    """Fit a Gabor function to a grey receptive field ``(height, width)``, by least squares.

    An edge is fitted about equally well by ever slower and stronger waves. So that its frequency
    stays meaningful, less than a quarter of a cycle in one `width` is mildly penalised.

    Examples
    --------
    >>> rows, columns = np.indices((16, 16)) - 8
    >>> fit = fit_gabor(np.exp(-(rows**2 + columns**2) / 18) * np.sin(2 * np.pi * 0.2 * rows))
    >>> round(fit.frequency, 2), round(np.degrees(fit.orientation)), round(fit.width, 1)
    (0.2, 90, 3.0)
    """
    picture = check_array("field", field).astype(np.float64)
    if picture.ndim != 2 or min(picture.shape) < 3:
        raise ValueError(f"field has shape {picture.shape}; pass (height, width), each at least 3")
    scale = float(np.linalg.norm(picture))
    if scale == 0:
        raise ValueError("field is zero everywhere; pass a receptive field")
    target = picture.ravel() / scale
    rows, columns = np.indices(picture.shape).reshape(2, -1)

    def residual(values: Array) -> Array:
        difference = (complex(*values[6:]) * _wave(values, rows, columns)[0]).real - target
        return np.append(difference, max(_FEW_CYCLES - values[3] * values[4], 0))

    def jacobian(values: Array) -> Array:
        _, _, angle, frequency, width, length = values[:6]
        wave, u, v = _wave(values, rows, columns)
        by_u, by_v = 2j * np.pi * frequency - u / width**2, -v / length**2
        cos, sin = np.cos(angle), np.sin(angle)
        by_place = [-sin * by_u - cos * by_v, sin * by_v - cos * by_u, v * by_u - u * by_v]
        by_shape = [2j * np.pi * u, u * u / width**3, v * v / length**3]
        geometry = complex(*values[6:]) * wave * np.array(by_place + by_shape)
        is_slow = frequency * width < _FEW_CYCLES
        by_cycles = np.array([0, 0, 0, -width, -frequency, 0, 0, 0]) * is_slow
        return np.vstack([np.vstack([geometry.real, wave.real, -wave.imag]).T, by_cycles])

    height, width = picture.shape
    lower = [-1, -1, -np.inf, 0, _SMALLEST_SIGMA, _SMALLEST_SIGMA, -np.inf, -np.inf]
    upper = [height, width, np.inf, 0.75, *[2 * max(height, width)] * 2, np.inf, np.inf]
    start = _first_guess(picture / scale)
    best = least_squares(residual, start, jacobian, (lower, upper), ftol=1e-5, max_nfev=60)
    half_turns, angle = divmod(best.x[2], np.pi)
    weight = complex(best.x[6], best.x[7] * (-1) ** half_turns)  # turning by π negates the phase
    explained = 1 - best.fun[:-1] @ best.fun[:-1]
    values = *best.x[:2], angle, *best.x[3:6], np.angle(weight), abs(weight) * scale, explained
    return GaborFit(*map(float, values))


def _wave(values: Array, rows: Array, columns: Array) -> tuple[Array, Array, Array]:
    """Return the complex Gabor with the first six values of a `GaborFit`, and u and v."""
    row, column, angle, frequency, width, length = values[:6]
    turned = (columns - column + 1j * (rows - row)) * np.exp(-1j * angle)
    u, v = turned.real, turned.imag
    return np.exp(2j * np.pi * frequency * u - ((u / width) ** 2 + (v / length) ** 2) / 2), u, v


def _first_guess(picture: Array) -> Array:
    """Take the carrier from the spectrum's peak, and the envelope from the energy's moments."""
    height, width = (_FFT_PADDING * size for size in picture.shape)
    spectrum = np.abs(fft.rfft2(picture, (height, width)))
    down, across = np.unravel_index(spectrum.argmax(), spectrum.shape)
    carrier = complex(across / width, fft.fftfreq(height)[down])
    grid: Array = np.indices(picture.shape)
    rows, columns = grid
    # A high power, so that background noise counts little.
    weights = picture**4 / np.sum(picture**4)
    guess = np.array(
        [np.vdot(weights, rows), np.vdot(weights, columns), np.angle(carrier), 0, 1, 1]
    )
    guess[3] = max(abs(carrier), 1 / max(height, width))
    spreads = [2 * np.sqrt(np.vdot(weights, x * x)) for x in _wave(guess, rows, columns)[1:]]
    guess[4:] = np.clip(spreads, 2 * _SMALLEST_SIGMA, max(picture.shape))
    wave = _wave(guess, rows, columns)[0].ravel()
    weight = np.linalg.lstsq(np.column_stack([wave.real, -wave.imag]), picture.ravel())[0]
    return np.concatenate([guess, weight])
