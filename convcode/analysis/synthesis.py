"""Random signals that share some statistics with a given one, to show what those capture."""

import math
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from convcode.core.channels import channels_last, restore_layout
from convcode.core.checks import check_number, check_shape
from convcode.core.types import Array, RandomState
from convcode.sparse import SparseCode

if TYPE_CHECKING:
    from convcode.patches import HorizontalProductModel
    from convcode.patches.pooled import PooledModel


def synthesize_first_order(
    image: ArrayLike, shape: tuple[int, int] | None = None, *, random_state: RandomState = None
) -> Array:
    """Return independent pixels with the image's histogram: its own pixels, shuffled.

    Parameters
    ----------
    image : array of shape (height, width) or (height, width, channels)
    shape : (height, width), optional
        Of the result, by default the image's. Channels and dtype are the image's.
    random_state : int or Generator, optional

    Examples
    --------
    >>> int(synthesize_first_order(np.eye(4, dtype=int), random_state=0).sum())
    4
    """
    source = channels_last("image", image, None)
    size = _size(shape, source)
    pixels = source.reshape(-1, source.shape[-1])
    rng = np.random.default_rng(random_state)
    picks = rng.permutation(np.resize(rng.permutation(len(pixels)), math.prod(size)))
    return restore_layout(pixels[picks].reshape(*size, -1), np.ndim(image), None)


def synthesize_second_order(
    image: ArrayLike, shape: tuple[int, int] | None = None, *, random_state: RandomState = None
) -> Array:
    """Return a Gaussian field with the image's mean and correlations, between channels too.

    It is white noise convolved with the image, so it has any size and does not wrap around.

    Parameters
    ----------
    image : array of shape (height, width) or (height, width, channels)
    shape : (height, width), optional
        Of the result, by default the image's.
    random_state : int or Generator, optional

    Returns
    -------
    ndarray of float64
        In the image's units, and not clipped to its range.
    """
    source = channels_last("image", image, None)
    height, width = _size(shape, source)
    mean = source.mean((0, 1), dtype=np.float64)
    kernel = (source - mean) / math.sqrt(math.prod(source.shape[:2]))
    padded = [fft.next_fast_len(n, real=True) for n in np.add((height, width), source.shape[:2])]
    noise = np.random.default_rng(random_state).standard_normal((*padded, 1))
    field = _filtered(kernel, fft.rfft2(noise, axes=(0, 1)), padded)
    return restore_layout(field[:height, :width] + mean, np.ndim(image), None)


def scramble_phase(
    image: ArrayLike, *, amount: float = 1.0, random_state: RandomState = None
) -> Array:
    """Return the image with random Fourier phases, and exactly its own Fourier amplitudes.

    Parameters
    ----------
    image : array of shape (height, width) or (height, width, channels)
        All channels get the same shifts of phase.
    amount : float
        From 0, which changes nothing, to 1. Each phase moves by up to ``amount * π``.
    random_state : int or Generator, optional

    Returns
    -------
    ndarray of float64
        In the image's units, and not clipped to its range.

    Examples
    --------
    >>> scrambled = scramble_phase(np.eye(8), random_state=0)
    >>> np.allclose(np.abs(np.fft.fft2(scrambled)), np.abs(np.fft.fft2(np.eye(8))))
    True
    """
    source = channels_last("image", image, None)
    amount = check_number("amount", amount, at_least=0, at_most=1)
    noise = np.random.default_rng(random_state).standard_normal((*source.shape[:2], 1))
    spectrum = fft.rfft2(noise, axes=(0, 1))
    # A coefficient that must stay real, such as the mean, keeps its phase.
    shifts = np.where(np.abs(spectrum.imag) > 1e-9, amount * np.angle(spectrum), 0)
    scrambled = _filtered(source.astype(np.float64), np.exp(1j * shifts), source.shape[:2])
    return restore_layout(scrambled, np.ndim(image), None)


def synthesize_from_model(
    model: "PooledModel | HorizontalProductModel | SparseCode",
    shape: tuple[int, ...],
    *,
    random_state: RandomState = None,
) -> Array:
    """Return an image or a sound drawn from a fitted model.

    Parameters
    ----------
    model : patch model or SparseCode
        A patch model tiles the result with independent samples. The events of a sparse code are
        drawn again at their own rate, with their kernels and amplitudes, at random positions.
    shape : (height, width) or (length,)
        Of the result, which adds an axis for any channels that the model has.
    random_state : int or Generator, optional
    """
    if isinstance(model, SparseCode):
        return _scatter(model, shape, np.random.default_rng(random_state))
    n_axes = min(len(model.patch_shape_), 2)
    size = check_shape("shape", shape, n_axes)
    grid = [-(-length // side) for length, side in zip(size, model.patch_shape_, strict=False)]
    tiled = model.sample(math.prod(grid), random_state=random_state)
    tiled = tiled.reshape(*grid, *model.patch_shape_)
    for _ in grid:
        tiled = np.concatenate(tiled, axis=n_axes - 1)
    return tiled[tuple(map(slice, size))]


def _scatter(code: SparseCode, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    n_axes, overhang = code.dictionary.n_axes, np.subtract(code.dictionary.reach, 1)
    size = check_shape("shape", shape, n_axes)
    rate = len(code) / math.prod(code.shape[:n_axes])
    picks = rng.choice(len(code), rng.poisson(rate * np.prod(size + overhang)))
    positions = rng.integers(-overhang, size, (len(picks), n_axes))
    return SparseCode(
        code.dictionary,
        size + code.shape[n_axes:],
        code.kernel[picks],
        positions[:, 0] if n_axes == 1 else positions,
        code.amplitude[picks],
        channel=code.channel[picks],
        offset=code.offset,
    ).reconstruct()


def _size(shape: tuple[int, int] | None, image: Array) -> tuple[int, ...]:
    return image.shape[:2] if shape is None else check_shape("shape", shape, 2)


def _filtered(image: Array, gains: Array, size: tuple[int, ...] | list[int]) -> Array:
    filtered: Array = fft.irfft2(fft.rfft2(image, size, axes=(0, 1)) * gains, size, axes=(0, 1))
    return filtered
