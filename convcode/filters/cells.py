"""Maps of what the cells of early vision report about an image or a movie."""

import math
from typing import NamedTuple, Unpack

import numpy as np
from numpy.typing import ArrayLike

from convcode.conv.borders import grid
from convcode.core.types import Array
from convcode.filters.bank import FilterBank, Options
from convcode.filters.designs import gabor_bank, motion_bank
from convcode.filters.kernels import center_surround_kernel

_CACHED_PIXELS = 2**14


class Orientation(NamedTuple):
    """The strongest oriented structure at each pixel. Every field has the image's shape."""

    orientation: Array
    """In radians from 0 to π; 0 is vertical stripes."""
    phase: Array
    """In radians from −π to π, growing along `orientation`: 0 on a light bar, ±π on a dark one."""
    frequency: Array
    """That of the strongest kernel, in cycles per pixel."""
    energy: Array
    """The strongest kernel's complex-cell response, in the image's units."""


def center_surround(
    image: ArrayLike, sigma: float = 1.0, *, ratio: float = 3.0, **options: Unpack[Options]
) -> Array:
    """Filter an image as on-centre retinal ganglion cells do, by a difference of Gaussians.

    Parameters
    ----------
    image : array of shape (height, width) or (height, width, channels)
    sigma, ratio : float
        The width of the centre in pixels, and how many times wider the surround is.
    **options
        As for `FilterBank.apply`.

    Returns
    -------
    array
        Of the image's shape, and signed: off-centre cells give the negative part.
    """
    bank = FilterBank([center_surround_kernel(sigma, ratio=ratio)])
    result: Array = bank.apply(image, **options)[0]
    return result


def dominant_orientation(
    image: ArrayLike, bank: FilterBank | None = None, **options: Unpack[Options]
) -> Orientation:
    """Find the orientation, phase and frequency of the strongest complex cell at each pixel.

    Orientation is read between the bank's steps, from the population vector ``Σ E exp(2iθ)`` of
    the cells at the strongest frequency.

    Parameters
    ----------
    image : array of shape (height, width) or (height, width, channels)
    bank : FilterBank, optional
        Quadrature pairs with ``frequencies`` and ``orientations``, by default ``gabor_bank()``.
    **options
        As for `FilterBank.apply`.

    Examples
    --------
    >>> y, x = np.mgrid[:128, :128]
    >>> grating = np.cos(2 * np.pi * (x * np.cos(0.7) + y * np.sin(0.7)) / 8)
    >>> round(float(dominant_orientation(grating).orientation[64, 64]), 1)
    0.7
    """
    bank = gabor_bank() if bank is None else bank
    if bank.frequencies is None or bank.orientations is None:
        raise ValueError(
            "bank has no frequencies and orientations; pass gabor_bank() or log_gabor_bank(), or "
            "give them to FilterBank"
        )
    maps = np.empty((4, *np.shape(image)), options.get("dtype", np.float32))
    for region, responses in bank.iter_tiles(image, **options):
        shape = responses.shape[1:]
        for part in grid(shape, (_CACHED_PIXELS // math.prod(shape[1:]) + 1, *shape[1:])):
            found = _strongest(responses[:, *part], bank.frequencies, bank.orientations)
            maps[:, *region][:, *part] = found
        del responses  # before the next tile is computed
    return Orientation(*maps)


def _strongest(responses: Array, frequencies: Array, orientations: Array) -> Orientation:
    energies = np.abs(responses)
    energy = energies.max(axis=0)
    ranks = np.arange(len(energies), dtype=np.min_scalar_type(len(energies)))
    winner = ((energies == energy) * ranks.reshape(-1, *[1] * energy.ndim)).max(axis=0)
    frequency = frequencies[winner]
    doubled = np.array([np.cos(2 * orientations), np.sin(2 * orientations)], energies.dtype)
    vector = np.zeros((2, *energy.shape), energies.dtype)
    for value in np.unique(frequencies):
        band = frequencies == value
        np.copyto(
            vector, np.tensordot(doubled[:, band], energies[band], 1), where=frequency == value
        )
    orientation = np.arctan2(-vector[1], -vector[0]) / 2 + np.pi / 2
    phase = np.angle(np.take_along_axis(responses, winner[np.newaxis], axis=0)[0])
    # Where the estimate has wrapped past 0 or π, the winner's phase runs the other way.
    phase *= np.copysign(1, np.cos(orientation - orientations.astype(phase.dtype)[winner]))
    return Orientation(orientation, phase, frequency, energy)


def motion_energy(
    movie: ArrayLike,
    bank: FilterBank | None = None,
    *,
    opponent: bool = False,
    **options: Unpack[Options],
) -> Array:
    """Return the responses of direction-selective complex cells (Adelson and Bergen's model).

    Parameters
    ----------
    movie : array of shape (frames, height, width) or (frames, height, width, channels)
        Or a list of frames. It is reflected in time too, so that within half a kernel of either
        end the opposite direction responds as well.
    bank : FilterBank, optional
        By default ``motion_bank()``: eight directions at one pixel per frame.
    opponent : bool
        Whether to subtract from each cell the one that prefers the opposite direction, which
        cancels flicker.
    **options
        As for `FilterBank.apply`.

    Returns
    -------
    array of shape (n_kernels, *movie.shape)
        In the movie's units: a drifting grating gives its amplitude in the cell tuned to it.
    """
    bank = motion_bank() if bank is None else bank
    if bank.n_axes != 3:
        raise ValueError(f"bank has kernels with {bank.n_axes} axes; pass a motion_bank()")
    opposites = _opposites(bank) if opponent else []
    energy = bank.complex_cells(movie, **options)
    for index, other in enumerate(opposites):
        if index < other:
            energy[index] -= energy[other]
            np.negative(energy[index], out=energy[other])
    return energy


def _opposites(bank: FilterBank) -> list[int]:
    """Return, for each kernel, the one that is its half-turn in space."""
    opposites = []
    for name, kernel in zip(bank.names, bank.kernels, strict=True):
        turned, tolerance = kernel[:, ::-1, ::-1], 1e-9 * np.abs(kernel).max()
        for index, other in enumerate(bank.kernels):
            if other.shape == turned.shape and np.allclose(other, turned, atol=tolerance):
                opposites.append(index)
                break
        else:
            raise ValueError(
                f"no kernel prefers the direction opposite to {name}; for opponent energy pass a "
                "bank with an even number of directions"
            )
    return opposites
