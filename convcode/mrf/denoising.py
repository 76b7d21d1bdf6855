"""Removing noise from an image."""

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from convcode.conv.tiles import Tile
from convcode.core.channels import channels_last, is_rgb, restore_layout
from convcode.core.checks import check_number
from convcode.core.threads import resolve_workers
from convcode.core.types import Array, Progress
from convcode.mrf.field import MRF
from convcode.mrf.noise import Noise
from convcode.mrf.noise_measurement import measure
from convcode.mrf.restorer import Denoiser, restore_tiles
from convcode.mrf.shipped import resolve_prior
from convcode.mrf.statistics import cast, check_dtype, check_mask

_CONTRAST_TILES = 9
_BLOTCH = 8
"""The further margin that tiles need in correlated noise, in pixels."""
_RESOLUTION = 1e-7
"""Noise below this share of an image's range is lost in float32, and is left alone."""


def denoise(
    image: ArrayLike,
    *,
    sigma: float | None = None,
    noise: Noise | None = None,
    prior: str | MRF = "default",
    strength: float = 1.0,
    color: bool | None = None,
    channel_axis: int | None = None,
    mask: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Array:
    """Remove noise from an image with an MRF prior.

    Parameters
    ----------
    image : array of shape (height, width) or (height, width, channels)
        In any units. Scaling or offsetting it scales or offsets the result.
    sigma : float, optional
        The standard deviation of white noise, in the image's units.
    noise : Noise, optional
        A model from `estimate_noise`. With neither this nor `sigma`, the noise is measured in
        the image: how it depends on spatial frequency, channel and brightness.
    prior : "default", "fast" or MRF
    strength : float
        Below 1, the share of the noise to remove: 0.7 keeps 30% of the grain. Above 1, the noise
        is taken to be this many times as strong.
    color : bool, optional
        Three channels are red, green and blue unless this is False. Other channels are
        denoised one by one.
    channel_axis : int, optional
        The axis of channels, if not the last.
    mask : boolean array of shape (height, width), optional
        False where pixels are transparent or otherwise void. These are left out of the noise
        measurement and come back unchanged.
    dtype : dtype, optional
        Of the result, by default the image's. Integers are rounded and clipped, floats are not.
    workers : int, optional
        Threads, by default one for each core. The result does not depend on them.
    progress : callable, optional
        Called as ``progress(done, total)``.

    Returns
    -------
    array
        Of the image's shape.

    Examples
    --------
    >>> clean = np.zeros((64, 64))
    >>> clean[16:48, 16:48] = 100
    >>> noisy = clean + np.random.default_rng(0).normal(0, 20, clean.shape)
    >>> bool(np.std(denoise(noisy) - clean) < 5)
    True
    """
    pixels = channels_last("image", image, channel_axis)
    rgb = is_rgb(pixels, color)
    if isinstance(noise, Noise) and color is None:
        rgb = rgb and noise.color
    denoiser = Denoiser(resolve_prior(prior, rgb), rgb)
    strength = check_number("strength", strength, at_least=0)
    visible = None if mask is None else check_mask("mask", mask, pixels)
    out = np.empty(pixels.shape, check_dtype(dtype, pixels.dtype))
    workers = resolve_workers(workers)
    model = _noise_of(pixels, rgb, visible, sigma, noise)
    excess = np.float32(max(strength, 1))
    remove = denoiser if model.is_white else denoiser.at_two_scales

    def whitened(stabilised: Array) -> Array:
        centred = (stabilised - stabilised.mean(axis=(0, 1))).astype(np.float32)
        return model.filter(centred, -0.5) / excess

    def restore(tile: Tile) -> Array:
        part = pixels[tile.padded]
        stabilised = model.stabilise(part)
        noisy = whitened(stabilised)
        stabilised += excess * model.filter(remove(noisy, contrasts) - noisy, 0.5)
        result = model.estimate(stabilised, part)
        if strength < 1:
            result += (1 - strength) * (part - result)
        return (
            result if visible is None else np.where(visible[tile.padded][..., None], result, part)
        )

    span = float(pixels.max()) - float(pixels.min())
    if strength == 0 or span == 0 or model.sigma <= _RESOLUTION * span:
        out[:] = pixels if out.dtype == pixels.dtype else cast(pixels.astype(float), out.dtype)
    else:
        pieces = denoiser.tiles(pixels.shape, 0 if model.is_white else _BLOTCH)
        contrasts = np.zeros(pixels.shape[2])
        if not denoiser.field.is_conditional:
            sample = pieces[:: -(-len(pieces) // _CONTRAST_TILES)]
            contrasts = denoiser.contrasts(
                [whitened(model.stabilise(pixels[t.core])) for t in sample]
            )
        restore_tiles(restore, pieces, out, workers, progress)
    return restore_layout(out, np.ndim(image), channel_axis)


def _noise_of(
    pixels: Array, rgb: bool, visible: Array | None, sigma: float | None, noise: Noise | None
) -> Noise:
    if sigma is not None and noise is not None:
        raise ValueError(f"sigma is {sigma} and noise is given too; pass only one of them")
    if sigma is not None:
        return Noise.white(check_number("sigma", sigma, at_least=0), pixels[0, 0], rgb)
    if noise is None:
        return measure([pixels], [visible], rgb)
    if not isinstance(noise, Noise):
        raise ValueError(f"noise is {noise!r}; pass the result of estimate_noise, or use sigma")
    if (len(noise.responses), noise.color) != (pixels.shape[2], rgb):
        measured = "RGB" if noise.color else f"{len(noise.responses)} separate channels"
        raise ValueError(
            f"noise was measured on {measured}, unlike this image; measure it on one of this kind"
        )
    return noise
