"""Gain control: dividing responses by the activity around them."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from convcode.core.channels import with_channels_last
from convcode.core.checks import check_array, check_number
from convcode.core.types import Array
from convcode.filters.bank import FilterBank
from convcode.filters.kernels import gaussian_kernel

RELATIVE_SEMISATURATION = 0.25
"""The default semisaturation, as a fraction of the root mean square of the pool."""


def normalize_responses(
    responses: ArrayLike,
    *,
    sigma: float = 4.0,
    semisaturation: float | None = None,
    channel_axis: int | None = None,
    workers: int | None = None,
) -> Array:
    """Normalise a bank's responses divisively, across kernels and across space.

    Each response r becomes ``r / sqrt(c² + G ∗ Σ_k |r_k|²)``, with G a Gaussian that sums to 1.

    Parameters
    ----------
    responses : array of shape (n_kernels, ...)
        Real or complex, from `FilterBank.apply` or `FilterBank.complex_cells`.
    sigma : float
        The width of G in samples. With 0, only the kernels at one position share a pool.
    semisaturation : float, optional
        c, in the units of the responses. By default it is a quarter of the pool's root mean square,
        so that the result ignores the signal's overall contrast. Give it to compare contrasts
        between signals.
    channel_axis : int, optional
        An axis of one kernel's response that holds channels. Each has its own pool. By default
        only responses to RGB, of shape (n_kernels, height, width, 3), have one.
    workers : int, optional
        Threads, by default one for each core.

    Returns
    -------
    array
        Of the same shape, without units.

    Examples
    --------
    >>> normalize_responses([[3.0], [4.0]], sigma=0, semisaturation=1e-9)
    array([[0.6],
           [0.8]])
    """
    array = check_array("responses", responses, allow_complex=True)
    if array.ndim < 2:
        raise ValueError(f"responses has shape {array.shape}; pass shape (n_kernels, ...)")
    if channel_axis is None and array.ndim == 4 and array.shape[-1] == 3:
        channel_axis = -1
    gain = divisive_gain(array, sigma, semisaturation, channel_axis, workers)
    result: Array = array * gain.astype(np.result_type(array.real, np.float32))
    return result


def normalize_contrast(
    image: ArrayLike,
    *,
    sigma: float = 4.0,
    semisaturation: float | None = None,
    channel_axis: int | None = None,
    workers: int | None = None,
) -> Array:
    """Take away an image's local mean and divide by its local contrast.

    With ``d = image − G ∗ image``, the result is ``d / sqrt(c² + G ∗ d²)``. Channels share one
    gain, from their mean d², which keeps the balance between colours.

    Parameters
    ----------
    image : array of shape (height, width) or (height, width, channels)
    sigma : float
        The width of the Gaussian G in pixels.
    semisaturation : float, optional
        c, in the image's units: weaker contrast than this is not amplified further. By default it
        is a quarter of the root mean square of d.
    channel_axis, workers : int, optional
        As for `FilterBank.apply`.

    Returns
    -------
    float32 array
        Of the image's shape, without units.
    """
    array, axis = with_channels_last("image", image, 2, channel_axis)
    high_pass = _high_pass(check_number("sigma", sigma, above=0))
    detail: Array = high_pass.apply(array, channel_axis=-1, workers=workers)[0]
    shares = (channel / array.shape[-1] ** 0.5 for channel in np.moveaxis(detail, -1, 0))
    detail *= divisive_gain(shares, sigma, semisaturation, None, workers)[..., np.newaxis]
    return detail[..., 0] if axis is None else np.moveaxis(detail, -1, axis)


def divisive_gain(
    responses: Iterable[Array],
    sigma: float,
    semisaturation: float | None,
    channel_axis: int | None,
    workers: int | None,
) -> Array:
    """Return the factor of `normalize_responses`, holding one response at a time."""
    sigma = check_number("sigma", sigma, at_least=0)
    if semisaturation is not None:
        semisaturation = check_number("semisaturation", semisaturation, above=0)
    # In float32, the rounding error of a strong pool would swamp the weak ones near it.
    squares = (np.square(np.abs(response), dtype=np.float64) for response in responses)
    pool = next(squares)
    for square in squares:
        pool += square
    if sigma:
        blur = _blur(sigma, pool.ndim - (channel_axis is not None))
        pool = blur.apply(pool, channel_axis=channel_axis, dtype=np.float64, workers=workers)[0]
        np.maximum(pool, 0, out=pool)
    if semisaturation is None:
        semisaturation = RELATIVE_SEMISATURATION * np.sqrt(pool.mean()) or 1.0
    pool += semisaturation**2
    gain: Array = np.reciprocal(np.sqrt(pool, out=pool), out=pool)
    return gain


@lru_cache(maxsize=2)
def _blur(sigma: float, n_axes: int) -> FilterBank:
    return FilterBank([gaussian_kernel(sigma, n_axes=n_axes)])


@lru_cache(maxsize=2)
def _high_pass(sigma: float) -> FilterBank:
    kernel = -gaussian_kernel(sigma)
    kernel.flat[kernel.size // 2] += 1
    return FilterBank([kernel])
