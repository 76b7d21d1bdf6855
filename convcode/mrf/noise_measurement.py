"""Measuring an image's noise in its quietest blocks.

Texture also fills quiet blocks, and is told from noise in two ways. Its strength varies from
block to block, in all bands together. And its power keeps rising toward low frequencies, where
that of noise levels off, because a camera only blurs noise that began white.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from convcode.core.channels import channels_last, is_rgb
from convcode.core.threads import serial_blas
from convcode.core.types import Array
from convcode.mrf import blocks as block
from convcode.mrf.blocks import Screen, band_powers, quietest, typical_power
from convcode.mrf.brightness import variance_curve
from convcode.mrf.noise import Noise, Response
from convcode.mrf.statistics import OPPONENT, check_mask

FREQUENCIES = np.r_[block.FREQUENCIES[1] / 4, block.FREQUENCIES[1] / 2, block.FREQUENCIES[1:]]

_N_BLOCKS = 8000
_FLAT = 1.7
"""A spectrum that falls by less than this from 0.34 cycles per pixel to its end is white."""
_LEVELLING = (0.5, 0.75, 0.85)
"""Each of the three lowest bands of noise rises by at most this power of the rise before it."""
_DEPTH = 1e-3
"""The least power in any band, relative to the greatest."""
_SURELY_NOISE, _SURELY_TEXTURE = 0.55, 0.8


def estimate_noise(
    image: ArrayLike | Sequence[Array],
    *,
    color: bool | None = None,
    channel_axis: int | None = None,
    mask: ArrayLike | Sequence[Array | None] | None = None,
) -> Noise:
    """Measure how an image's noise depends on spatial frequency, channel and brightness.

    Flat, saturated and drawn regions are left out. Where the quietest regions look like texture
    rather than noise, or the image is under 8 pixels a side, little or no noise is reported.

    Parameters
    ----------
    image : array of shape (height, width) or (height, width, channels)
        Or a list of such arrays that share one noise model, such as the frames of a movie.
    color : bool, optional
        Three channels are red, green and blue unless this is False.
    channel_axis : int, optional
        The axis of channels, if not the last.
    mask : boolean array of shape (height, width), optional
        False where pixels do not count. With a list of images, a list of masks.

    Returns
    -------
    Noise
        With the overall standard deviation as ``sigma``, in the image's units.

    Examples
    --------
    >>> noise = estimate_noise(np.random.default_rng(0).normal(100, 5, (256, 256)))
    >>> round(noise.sigma), noise.is_white
    (5, True)
    """
    several = isinstance(image, list | tuple) and all(getattr(i, "ndim", 0) > 1 for i in image)
    images: Any = image if several and len(image) else [image]  # type: ignore[arg-type]
    masks: Any = mask if several and mask is not None else [mask] * len(images)
    planes = [channels_last("image", one, channel_axis) for one in images]
    if len({plane.shape[2] for plane in planes}) > 1 or len(masks) != len(planes):
        raise ValueError("image is a list; give each image the same channels, and one mask or none")
    visible = [
        None if one is None else check_mask("mask", one, plane)
        for one, plane in zip(masks, planes, strict=True)
    ]
    return measure(planes, visible, is_rgb(planes[0], color))


def measure(planes: Sequence[Array], masks: Sequence[Array | None], rgb: bool) -> Noise:
    """Do the work of `estimate_noise` on checked, channels-last images."""
    groups = [slice(None)] if rgb else [slice(c, c + 1) for c in range(planes[0].shape[2])]
    with serial_blas():
        parts = [_measure_group([plane[..., group] for plane in planes], masks) for group in groups]
    return Noise(
        sigma=float(np.sqrt(np.mean([part.sigma**2 for part in parts]))),
        color=rgb,
        responses=tuple(response for part in parts for response in part.responses),
        frequencies=FREQUENCIES,
        spectra=np.concatenate([part.spectra for part in parts]),
    )


def _measure_group(planes: Sequence[Array], masks: Sequence[Array | None]) -> Noise:
    """Measure one channel, or red, green and blue together."""
    n_channels = planes[0].shape[2]
    basis = OPPONENT if n_channels == 3 else np.eye(1)
    flat = np.ones((n_channels, len(FREQUENCIES)))
    noise = Noise(0.0, n_channels == 3, (None,) * n_channels, FREQUENCIES, flat)
    blocks = block.sample(planes, masks, block.SIDE, _N_BLOCKS)
    if len(blocks) == 0:
        return noise
    screen = Screen.of(blocks)
    usable, drawn = screen.sort(blocks)
    if usable.sum() <= drawn.sum():
        return noise
    blocks = blocks[usable]
    span = (min(float(p.min()) for p in planes), max(float(p.max()) for p in planes))
    responses = _responses(blocks, screen, span)
    if responses is None:
        return noise

    def powers_of(blocks: Array) -> Array:
        even = np.stack([r.stabilise(blocks[:, c]) for c, r in enumerate(responses)], axis=1)
        rotated = (basis @ even.reshape(*even.shape[:2], -1)).reshape(even.shape)
        powers: Array = (
            band_powers(rotated) / screen.kept_variance(blocks).mean(axis=1)[:, None, None]
        )
        return powers

    fine = powers_of(blocks)
    measured = [_floor(fine, band) for band in range(1, 6)]
    for factor in (2, 4):
        larger = block.sample(planes, masks, factor * block.SIDE, _N_BLOCKS // factor**2)
        larger = larger[screen.sort(larger)[0]]
        measured.insert(0, _floor(powers_of(larger), 1) if len(larger) else 4 * measured[0])
    floors = np.maximum(np.array(measured).T, _DEPTH * 1e-3)
    levels = typical_power(fine[quietest(fine, [0, 1, 2, 3], 0.2)], [4, 5])
    spectra = np.array([_noise_spectrum(*pair) for pair in zip(floors, levels, strict=True)])
    spectra = np.maximum(spectra, _DEPTH * spectra.max())
    if np.ptp(np.log(spectra)) < np.log(1.25):
        spectra = flat * np.exp(np.log(spectra).mean())

    variance = _variance(spectra)
    scale = _confidence(fine[:, :1], floors[0]) * np.sqrt(variance)
    if not scale > 0:
        return noise
    spectra = spectra / variance if np.ptp(spectra) else flat
    responses = [replace(r, deviations=scale * r.deviations) for r in responses]
    means = blocks.mean(axis=(2, 3))
    squares = [np.interp(means[:, c], r.levels, r.deviations) ** 2 for c, r in enumerate(responses)]
    sigma = float(np.sqrt(np.mean(squares)))
    return replace(noise, sigma=sigma, responses=tuple(responses), spectra=spectra)


def _responses(blocks: Array, screen: Screen, span: tuple[float, float]) -> list[Response] | None:
    """Return each channel's dependence on brightness, up to a common factor."""
    unit = span[1] - span[0]
    powers = band_powers(blocks / unit) / screen.kept_variance(blocks)[..., None]
    means = blocks.mean(axis=(2, 3)) / unit
    top = typical_power(powers[quietest(powers, [0, 1, 2], 0.2)], [3]).sum()
    white = top < _FLAT * typical_power(powers[quietest(powers, [0, 1, 2], 0.2)], [5]).sum()
    scaled = (span[0] / unit, span[1] / unit)
    if white:
        curves = [
            variance_curve(means[:, c], powers[:, c], scaled, True) for c in range(len(means.T))
        ]
    else:  # processing has mixed the channels, and one curve keeps grey noise grey
        curves = [variance_curve(means.mean(1), powers.mean(1), scaled, False)] * len(means.T)
    greatest = max(variances.max() for _, variances in curves)
    if not greatest > 0:
        return None
    return [
        Response(
            unit * levels,
            unit * np.sqrt(np.maximum(variances, 1e-6 * greatest)),
            screen.floor,
            screen.ceiling,
        )
        for levels, variances in curves
    ]


def _floor(powers: Array, band: int) -> Array:
    """Return each channel's power in one band, in the blocks that are quietest in the others."""
    guides = [other for other in range(powers.shape[2]) if other != band]
    return typical_power(powers[quietest(powers, guides, SHARE)], [band])


SHARE = 0.15


def _noise_spectrum(floor: Array, level: float) -> Array:
    """Return the part of a channel's measured `floor` that has the spectrum of noise."""
    levels_off = floor[0] < 1.3 * floor[2] and floor[2] > 1.5 * level
    if floor[4] < _FLAT * floor[6] and not levels_off:
        return np.full(len(floor), level)
    # Scenes have about five times the power an octave lower, and noise about the same.
    scene = max(floor[0] - 1.25 * floor[1], 0) / 3.75 * 5.0 ** np.array([1, 0, -1])
    spectrum = floor.copy()
    for band in (2, 1, 0):
        rise = max(spectrum[band + 1] / spectrum[band + 2], 1) ** _LEVELLING[band]
        spectrum[band] = min(floor[band], max(spectrum[band + 1] * rise, floor[band] - scene[band]))
    return spectrum


def _confidence(powers: Array, floor: Array) -> float:
    """Return 1 if the quiet blocks look like noise, falling to 0 as they look like texture."""
    quiet = powers[quietest(powers, [0, 1, 2], 0.25), 0]
    first, second = np.log(quiet[:, [3, 4]] + 0.05 * floor[[4, 5]]).T
    unevenness = np.mean((first - first.mean()) * (second - second.mean()))
    doubt = unevenness + np.log(np.clip(floor[0] / floor[2], 1, 16)) / 8
    global DEBUG
    DEBUG = (unevenness, doubt)
    return float(np.clip((_SURELY_TEXTURE - doubt) / (_SURELY_TEXTURE - _SURELY_NOISE), 0, 1))


def _variance(spectra: Array) -> float:
    """Return the variance of noise with these spectra, averaged over channels."""
    axis = (np.arange(32) + 0.5) / 64
    radius = np.hypot(axis[:, None], axis)
    return float(np.mean([np.exp(np.interp(radius, FREQUENCIES, np.log(s))) for s in spectra]))
