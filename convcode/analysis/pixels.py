"""First- and second-order statistics of images.

`images` is one image or an iterable of them, of any sizes. Each channel counts as an image.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from convcode.core.channels import channels_last
from convcode.core.checks import check_array, check_integer, check_number
from convcode.core.types import Array

Images: TypeAlias = Array | Iterable[ArrayLike]

_BINS_PER_OCTAVE = 4
_OCTAVES = 16
_AMPLE_COUNT = 1000  # a bin with fewer Fourier coefficients is noisy, and counts less in the fit


class Histogram(NamedTuple):
    """A distribution of intensities."""

    edges: Array
    shares: Array
    """Of all pixels, between each two edges."""

    @property
    def entropy(self) -> float:
        """In bits a pixel, at this width of bin."""
        shares = self.shares[self.shares > 0]
        return float(-shares @ np.log2(shares))


class Spectrum(NamedTuple):
    """Power averaged over orientation, and the line fitted to it on logarithmic axes."""

    frequencies: Array
    """In cycles per pixel."""
    power: Array
    """White noise has its variance at every frequency."""
    slope: float
    """About −2 for natural images."""
    intercept: float
    """The fitted power is ``exp(intercept) * frequency**slope``."""


def intensity_histogram(images: Images, *, n_bins: int = 256) -> Histogram:
    """Count intensities in at most `n_bins` equal bins, from the lowest to the highest.

    Each bin holds the same number of levels of an integer image, so no bin is favoured.

    Examples
    --------
    >>> intensity_histogram(np.array([[0, 1], [2, 3]])).entropy
    2.0
    """
    n_bins = check_integer("n_bins", n_bins)
    images = list(images) if isinstance(images, Iterator) else images  # they are read twice
    limits = [(plane.min(), plane.max(), plane.dtype.kind == "f") for plane in _planes(images)]
    low, high = float(min(row[0] for row in limits)), float(max(row[1] for row in limits))
    if any(row[2] for row in limits):
        edges = np.histogram_bin_edges([low, high], n_bins)
    else:
        width = -(-(high - low + 1) // n_bins)
        edges = np.arange(low, high + width + 0.5, width) - 0.5
    span = (edges[0], edges[-1])
    counts = np.sum([np.histogram(1 * p, len(edges) - 1, span)[0] for p in _planes(images)], axis=0)
    return Histogram(edges, counts / counts.sum())


def equalize(image: ArrayLike) -> Array:
    """Replace each value by its rank, scaled into 0..1, so that the histogram is flat.

    Equal values stay equal, and all channels share one mapping.

    Examples
    --------
    >>> equalize([1, 10, 100, 1000])
    array([0.125, 0.375, 0.625, 0.875])
    """
    array = check_array("image", image)
    _, levels, counts = np.unique(array, return_inverse=True, return_counts=True)
    ranks: Array = (counts.cumsum() - counts / 2) / array.size
    return ranks[levels]


def pixel_correlations(images: Images, *, max_distance: int = 32) -> Array:
    """Return the correlation of two pixels by their offset, about each image's own mean.

    Returns
    -------
    ndarray of shape (2 * max_distance + 1, 2 * max_distance + 1)
        Offset zero is in the middle. Only pairs that lie within one image count.

    Examples
    --------
    >>> stripes = np.tile([0.0, 1.0], (8, 4))
    >>> pixel_correlations(stripes, max_distance=1)[1].round(6)
    array([-1.,  1., -1.])
    """
    reach = check_integer("max_distance", max_distance)
    offsets = np.arange(-reach, reach + 1)
    products, pairs = np.zeros((2, len(offsets), len(offsets)))
    for plane in _planes(images):
        if min(plane.shape) <= reach:
            raise ValueError(
                f"max_distance is {reach} but an image has shape {plane.shape}; "
                f"pass at most {min(plane.shape) - 1}"
            )
        padded = [fft.next_fast_len(size + reach, real=True) for size in plane.shape]
        power = np.abs(fft.rfft2(_centred(plane), padded)) ** 2
        products += fft.irfft2(power, padded)[np.ix_(offsets, offsets)]
        pairs += np.outer(*(size - np.abs(offsets) for size in plane.shape))
    covariance: Array = products / pairs
    if covariance[reach, reach] == 0:
        raise ValueError("images are flat, so nothing correlates; pass images that vary")
    return covariance / float(covariance[reach, reach])


def power_spectrum(images: Images, *, band: tuple[float, float] = (0.02, 0.35)) -> Spectrum:
    """Return the mean radial power spectrum, in quarter octaves, and its slope.

    Parameters
    ----------
    images : array or iterable of arrays
        Each is tapered by a Hann window, so that its borders add no power.
    band : (float, float)
        The frequencies to fit the slope to, in cycles per pixel. By default this leaves out the
        lowest, of which an image has few, and the highest, where blur and noise rule.

    Examples
    --------
    >>> noise = np.random.default_rng(0).normal(size=(256, 256))
    >>> abs(power_spectrum(noise).slope) < 0.1
    True
    """
    low = check_number("the start of band", band[0], above=0)
    high = check_number("the end of band", band[1], above=low)
    n_bins = _BINS_PER_OCTAVE * _OCTAVES
    totals = np.zeros((3, n_bins))
    for plane in _planes(images):
        height, width = plane.shape
        window = np.outer(np.hanning(height + 2)[1:-1], np.hanning(width + 2)[1:-1])
        power = np.abs(fft.rfft2(_centred(plane, window) * window)) ** 2 / np.square(window).sum()
        radius = np.hypot(fft.fftfreq(height)[:, np.newaxis], fft.rfftfreq(width))
        # The window blurs together the frequencies below two cycles an image.
        used = (radius >= max(2 / min(height, width), 2.0**-_OCTAVES)) & (radius < 0.5)
        octaves = np.log2(radius[used])
        bins = (_BINS_PER_OCTAVE * (octaves + _OCTAVES)).astype(np.intp)
        totals += [np.bincount(bins, weights, n_bins) for weights in (None, octaves, power[used])]
    counts, octaves, power = totals[:, totals[0] > 0]
    frequencies, power = 2 ** (octaves / counts), power / counts
    fitted = (frequencies >= low) & (frequencies <= high) & (power > 0)
    if fitted.sum() < 2:
        raise ValueError(
            f"band is {band}, where the images have too little power to fit a slope; "
            "pass a wider band, or larger images that vary"
        )
    trust = np.sqrt(np.minimum(counts[fitted], _AMPLE_COUNT))
    slope, intercept = np.polyfit(np.log(frequencies[fitted]), np.log(power[fitted]), 1, w=trust)
    return Spectrum(frequencies, power, float(slope), float(intercept))


def _planes(images: Images) -> Iterator[Array]:
    image = None
    for image in [images] if isinstance(images, np.ndarray) else images:
        yield from np.moveaxis(channels_last("an image", image, None), -1, 0)
    if image is None:
        raise ValueError("images is empty; pass at least one image")


def _centred(plane: Array, weights: Array | None = None) -> Array:
    shifted: Array = plane - np.float64(plane[0, 0])  # exactly zero if the plane is flat
    return shifted - float(np.average(shifted, weights=weights))
