"""Banks of quadrature pairs that tile frequency and orientation."""

import itertools
import math
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from convcode.core.checks import check_array, check_integer
from convcode.core.types import Array
from convcode.filters.bank import FilterBank
from convcode.filters.kernels import gabor_kernel, log_gabor_kernel, motion_kernel

FREQUENCIES = (1 / 4, 1 / 8, 1 / 16, 1 / 32)
MAX_ANGLES = 360


def gabor_bank(
    frequencies: ArrayLike = FREQUENCIES,
    n_orientations: int = 6,
    *,
    bandwidth: float = 1.0,
    aspect: float = 1.0,
    truncate: float = 3.0,
) -> FilterBank:
    """Return complex Gabors: all orientations of the first frequency, then of the next.

    Parameters
    ----------
    frequencies : sequence of float
        In cycles per pixel.
    n_orientations : int
        Evenly spaced over half a turn, starting with vertical stripes.
    bandwidth, aspect, truncate : float
        As for `gabor_kernel`.

    Examples
    --------
    >>> bank = gabor_bank([1 / 8], n_orientations=2)
    >>> stripes = np.tile(10 * np.cos(2 * np.pi * np.arange(64) / 8), (64, 1))
    >>> bank.complex_cells(stripes)[:, 32, 32].round(1)
    array([10.,  0.], dtype=float32)
    """
    design = partial(gabor_kernel, bandwidth=bandwidth, aspect=aspect, truncate=truncate)
    return _oriented(design, frequencies, _angles("n_orientations", n_orientations, math.pi))


def log_gabor_bank(
    frequencies: ArrayLike = FREQUENCIES, n_orientations: int = 6, *, bandwidth: float = 1.5
) -> FilterBank:
    """Return complex log-Gabors, in the order of `gabor_bank`.

    The angular tuning is 1.5 times as wide, at half height, as the spacing of orientations.

    Parameters
    ----------
    frequencies, n_orientations
        As for `gabor_bank`.
    bandwidth : float
        The full width of the frequency tuning at half height, in octaves.
    """
    angles = _angles("n_orientations", n_orientations, math.pi)
    width = 1.5 * math.pi / max(len(angles), 3)
    design = partial(log_gabor_kernel, bandwidth=bandwidth, angular_width=width)
    return _oriented(design, frequencies, angles)


def motion_bank(
    frequencies: ArrayLike = (1 / 8,),
    n_directions: int = 8,
    speeds: ArrayLike = (1.0,),
    *,
    bandwidth: float = 1.0,
) -> FilterBank:
    """Return Gabors in space and time, ordered by frequency, then speed, then direction.

    The bank's ``orientations`` hold the directions.

    Parameters
    ----------
    frequencies : sequence of float
        In cycles per pixel.
    n_directions : int
        Evenly spaced over a whole turn: first rightwards, and a quarter of the way, downwards.
    speeds : sequence of float
        In pixels per frame.
    bandwidth : float
        As for `motion_kernel`.
    """
    tunings = list(
        itertools.product(
            _distinct("frequencies", frequencies),
            _distinct("speeds", speeds),
            _angles("n_directions", n_directions, 2 * math.pi),
        )
    )
    return FilterBank(
        [motion_kernel(f, angle, speed, bandwidth=bandwidth) for f, speed, angle in tunings],
        names=[f"f{f:g}_v{speed:g}_d{math.degrees(angle):.4g}" for f, speed, angle in tunings],
        frequencies=[tuning[0] for tuning in tunings],
        orientations=[tuning[2] for tuning in tunings],
    )


def _oriented(
    design: Callable[[float, float], Array], frequencies: ArrayLike, angles: list[float]
) -> FilterBank:
    tunings = list(itertools.product(_distinct("frequencies", frequencies), angles))
    return FilterBank(
        itertools.starmap(design, tunings),
        names=[f"f{frequency:g}_o{math.degrees(angle):.4g}" for frequency, angle in tunings],
        frequencies=[tuning[0] for tuning in tunings],
        orientations=[tuning[1] for tuning in tunings],
    )


def _angles(name: str, count: int, turn: float) -> list[float]:
    if check_integer(name, count) > MAX_ANGLES:
        raise ValueError(f"{name} is {count}; pass at most {MAX_ANGLES}")
    return [turn * index / count for index in range(count)]


def _distinct(name: str, values: ArrayLike) -> list[float]:
    numbers: list[float] = check_array(name, np.ravel(values)).astype(float).tolist()
    if len({f"{number:g}" for number in numbers}) < len(numbers):
        raise ValueError(f"{name} is {numbers}; pass each value once")
    return numbers
