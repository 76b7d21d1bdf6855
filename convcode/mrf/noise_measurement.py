"""Measuring an image's noise in small blocks: its dependence on brightness, then its spectrum."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from convcode.core.channels import channels_last, is_rgb
from convcode.core.threads import serial_blas
from convcode.core.types import Array
from convcode.mrf import blocks as block
from convcode.mrf.blocks import Screen, band_powers, quietest, typical_power
from convcode.mrf.brightness import variance_curve
from convcode.mrf.noise import Noise, Response
from convcode.mrf.noise_spectrum import FREQUENCIES, SIDES, noise_spectra
from convcode.mrf.statistics import OPPONENT, check_mask

_N_BLOCKS = 8000
_FLAT = 1.7
"""A spectrum that falls by less than this factor over an octave or more may be white."""
_PLAIN, _TEXTURED = 1.3, 4.0
"""The most power at 0.14 cycles per pixel in the quiet blocks, relative to that of white noise."""
_PLAUSIBLE = 0.2
_LEAST_BLOCKS = 4
"""Of each size, to measure a spectrum. In a smaller image only white noise is found."""


class Survey(NamedTuple):
    """The blocks of one channel, or of red, green and blue, that can show noise."""

    blocks: Array
    screen: Screen
    responses: list[Response]
    """Up to a common factor."""
    maybe_white: bool
    span: float

    def level(self) -> float:
        """Return the root mean square of the blocks' `deviations`."""
        return float(np.sqrt(np.mean(self.deviations(self.blocks) ** 2)))

    def extents(self) -> Array:
        """Return the image's range and the step between its values, in the units of `powers`."""
        return np.array([extent / self.level() for extent in (self.span, self.screen.quantum)])

    def powers(self, blocks: Array, like: Array | None = None) -> Array:
        """Return band powers of brightness and of colour, with the noise evened out.

        It is evened out for the brightness of the blocks `like`, by default the same ones.
        """
        like = blocks if like is None else like
        gains = 1 / self.deviations(like) / np.sqrt(self.screen.kept_variance(like))
        even = (blocks - blocks[..., :1, :1]) * gains[..., None, None]
        powers = band_powers(_opponent(even))
        if even.shape[1] > 1:
            powers = np.stack([powers[:, 0], powers[:, 1:].mean(axis=1)], axis=1)
        return powers

    def deviations(self, blocks: Array) -> Array:
        """Return each block's and channel's noise level, up to the common factor."""
        means = zip(blocks.mean(axis=(2, 3)).T, self.responses, strict=True)
        return np.stack([np.interp(mean, r.levels, r.deviations) for mean, r in means], axis=1)

    def white_level(self) -> tuple[float, float]:
        """Return the stabilised noise's variance if it is white, and the power two octaves down."""
        even = np.stack([r.stabilise(self.blocks[:, c]) for c, r in enumerate(self.responses)], 1)
        kept = self.screen.kept_variance(self.blocks).mean(axis=1)[:, None, None]
        powers = band_powers(_opponent(even)) / kept
        high = typical_power(powers[quietest(powers, [0, 1, 2, 3], 0.2)], [4, 5])
        low = typical_power(powers[quietest(powers, [0, 2, 3], 0.2)], [1])
        return float(np.exp(np.log(high + 1e-30).mean())), float(low.max())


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
    flat = np.ones((n_channels, len(FREQUENCIES)))
    none = Noise(0.0, n_channels == 3, (None,) * n_channels, FREQUENCIES, flat)
    found = survey(planes, masks)
    if found is None:
        return none
    spectra = _spectra(found, planes, masks)
    variance, low = found.white_level() if found.maybe_white else (0.0, np.inf)
    # Texture can hide the flatness of low bands. It is then enough that the networks find noise.
    plausible = spectra is None or spectra[0][0, 2:].mean() > _PLAUSIBLE * variance
    white = low < (_TEXTURED if plausible else _PLAIN) * variance
    level, responses = found.level(), found.responses
    if white:
        assumed = flat
    elif spectra is not None and spectra[0][0].any():
        measured, assumed = (one[[0, 1, 1][:n_channels]] for one in spectra)
        variance = _variance(np.maximum(measured, 1e-2 * assumed))
        assumed /= variance
        # Compression adds noise at every brightness, but not to the quiet blocks that show it.
        responses = [replace(r, deviations=np.sqrt(level * r.deviations)) for r in responses]
    else:
        return none
    scaled = tuple(replace(r, deviations=np.sqrt(variance) * r.deviations) for r in responses)
    return replace(none, sigma=float(np.sqrt(variance) * level), responses=scaled, spectra=assumed)


def _spectra(
    found: Survey, planes: Sequence[Array], masks: Sequence[Array | None]
) -> tuple[Array, Array] | None:
    """Return what `noise_spectra` finds, or None if the image is too small."""
    powers = [found.powers(found.blocks)]
    for side in SIDES[-2::-1]:
        larger = block.sample(planes, masks, side, _N_BLOCKS * block.SIDE**2 // side**2)
        larger = larger[found.screen.sort(larger)[0]]
        if len(larger) < _LEAST_BLOCKS:
            return None
        powers.insert(0, found.powers(larger))
    return noise_spectra(powers, found.extents())


def survey(planes: Sequence[Array], masks: Sequence[Array | None]) -> Survey | None:
    """Sample blocks and measure how their noise follows brightness. None if they have none."""
    blocks = block.sample(planes, masks, block.SIDE, _N_BLOCKS)
    if len(blocks) == 0:
        return None
    screen = Screen.of(blocks)
    usable, drawn = screen.sort(blocks)
    if usable.sum() <= drawn.sum():
        return None
    blocks = blocks[usable]
    span = (min(float(p.min()) for p in planes), max(float(p.max()) for p in planes))
    unit = span[1] - span[0]
    powers = band_powers(blocks / unit) / screen.kept_variance(blocks)[..., None]
    means = blocks.mean(axis=(2, 3)) / unit
    quiet = powers[quietest(powers, [0, 1, 2], 0.2)]
    white = typical_power(quiet, [3]).sum() < _FLAT * typical_power(quiet, [5]).sum()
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
    responses = [
        Response(
            unit * levels,
            unit * np.sqrt(np.maximum(variances, 1e-6 * greatest)),
            screen.floor,
            screen.ceiling,
        )
        for levels, variances in curves
    ]
    return Survey(blocks, screen, responses, bool(white), unit)


def _opponent(blocks: Array) -> Array:
    if blocks.shape[1] == 1:
        return blocks
    rotated: Array = OPPONENT @ blocks.reshape(*blocks.shape[:2], -1)
    return rotated.reshape(blocks.shape)


def _variance(spectra: Array) -> float:
    """Return the variance of noise with these spectra, averaged over channels."""
    axis = (np.arange(32) + 0.5) / 64
    radius = np.hypot(axis[:, None], axis)
    return float(np.mean([np.exp(np.interp(radius, FREQUENCIES, np.log(s))) for s in spectra]))
