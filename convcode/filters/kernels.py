"""The kernels of early vision, as plain arrays.

Frequencies are in cycles per pixel. An orientation is the direction in which a grating varies, in
radians from the axis of columns towards the axis of rows: 0 is vertical stripes and π/2
horizontal ones, as in scikit-image and OpenCV.
"""

import math

import numpy as np

from convcode.core.checks import check_integer, check_number
from convcode.core.types import Array

MAX_KERNEL_SAMPLES = 2**24
_WIDTH_AT_HALF_HEIGHT = 2 * math.sqrt(2 * math.log(2))


def gaussian_kernel(sigma: float, *, n_axes: int = 2, truncate: float = 4.0) -> Array:
    """Return a Gaussian of `sigma` pixels that sums to 1, cut at `truncate` times `sigma`.

    Examples
    --------
    >>> gaussian_kernel(1.0).shape
    (9, 9)
    """
    sigma = check_number("sigma", sigma, above=0)
    reach = sigma * check_number("truncate", truncate, above=0)
    return _gaussian(sigma, _offsets([reach] * check_integer("n_axes", n_axes), "a smaller sigma"))


def center_surround_kernel(sigma: float = 1.0, *, ratio: float = 3.0) -> Array:
    """Return an on-centre difference of Gaussians, which sums to 0.

    Parameters
    ----------
    sigma : float
        The width of the centre in pixels.
    ratio : float
        How many times wider the surround is. Each Gaussian sums to 1.
    """
    sigma = check_number("sigma", sigma, above=0)
    surround = sigma * check_number("ratio", ratio, above=1)
    offsets = _offsets([4 * surround] * 2, "a smaller sigma")
    return _gaussian(sigma, offsets) - _gaussian(surround, offsets)


def gabor_kernel(
    frequency: float,
    orientation: float = 0.0,
    *,
    bandwidth: float = 1.0,
    aspect: float = 1.0,
    truncate: float = 3.0,
) -> Array:
    """Return a complex Gabor: an even and an odd kernel in quadrature, both of zero sum.

    A grating of the preferred frequency and orientation gives a response whose magnitude is the
    grating's amplitude and whose angle is its local phase.

    Parameters
    ----------
    frequency : float
        In cycles per pixel, below 0.5.
    orientation : float
        In radians; 0 prefers vertical stripes.
    bandwidth : float
        The full width of the frequency tuning at half height, in octaves.
    aspect : float
        The envelope's length along the stripes over its width across them.
    truncate : float
        Where the envelope is cut, in standard deviations.

    Examples
    --------
    >>> gabor_kernel(1 / 8).shape
    (29, 29)
    """
    frequency = _check_frequency("frequency", frequency)
    orientation = check_number("orientation", orientation)
    width = _envelope_width(frequency, bandwidth)
    length = width * check_number("aspect", aspect, above=0)
    truncate = check_number("truncate", truncate, at_least=1)
    cos, sin = math.cos(orientation), math.sin(orientation)
    spreads = [math.hypot(width * sin, length * cos), math.hypot(width * cos, length * sin)]
    y, x = _offsets([truncate * spread for spread in spreads], "a higher frequency")
    across, along = x * cos + y * sin, y * cos - x * sin
    envelope = np.exp(-0.5 * ((across / width) ** 2 + (along / length) ** 2))
    return 2 * _balanced(envelope, np.exp(2j * np.pi * frequency * across))


def log_gabor_kernel(
    frequency: float,
    orientation: float = 0.0,
    *,
    bandwidth: float = 1.5,
    angular_width: float = math.pi / 4,
) -> Array:
    """Return a complex log-Gabor, whose tuning is Gaussian in log frequency and in angle.

    It is scaled as `gabor_kernel` is, sums to zero, and is cut where 99.9% of its energy is kept.

    Parameters
    ----------
    frequency, orientation : float
        As for `gabor_kernel`.
    bandwidth, angular_width : float
        The full widths of the tuning at half height, in octaves and radians.
    """
    frequency = _check_frequency("frequency", frequency)
    orientation = check_number("orientation", orientation)
    bandwidth = check_number("bandwidth", bandwidth, above=0, at_most=4)
    angular_width = check_number("angular_width", angular_width, above=0, at_most=math.pi)
    periods = 3 * max(1 / bandwidth, 2 ** (bandwidth - 1), 1 / angular_width)
    y, x = _offsets([periods / frequency] * 2, "a higher frequency")
    size = x.size
    waves = (x + 1j * y) / size * np.exp(-1j * orientation)
    octaves = np.log2(np.maximum(np.abs(waves), 1e-12) / frequency)
    distance = (octaves / bandwidth) ** 2 + (np.angle(waves) / angular_width) ** 2
    gain = np.exp(-0.5 * _WIDTH_AT_HALF_HEIGHT**2 * distance)
    for offsets in (x, y):  # A step in the gain at the Nyquist frequency would ring.
        gain *= np.sin(np.pi / 2 * np.clip((0.5 - np.abs(offsets) / size) / 0.1, 0, 1)) ** 2
    kernel = np.fft.fftshift(np.fft.ifft2(np.fft.ifftshift(gain)))

    rings = np.maximum(np.abs(x), np.abs(y))
    energy = np.bincount(rings.ravel(), np.abs(kernel.ravel()) ** 2).cumsum()
    radius = max(int(np.searchsorted(energy, 0.999 * energy[-1])), 1)
    kept = (slice(size // 2 - radius, size // 2 + radius + 1),) * 2
    kernel = kernel[kept] - kernel[kept].mean()
    carrier = np.exp(2j * np.pi * frequency * (x * np.cos(orientation) + y * np.sin(orientation)))
    result: Array = 2 * kernel / np.vdot(carrier[kept], kernel).real
    return result


def motion_kernel(
    frequency: float, direction: float = 0.0, speed: float = 1.0, *, bandwidth: float = 1.0
) -> Array:
    """Return a complex Gabor in space and time, of shape (frames, height, width).

    It is scaled as `gabor_kernel` is, and ignores both still images and uniform flicker.

    Parameters
    ----------
    frequency : float
        The spatial frequency in cycles per pixel.
    direction : float
        Of the preferred motion, in radians: 0 is rightwards and π/2 downwards.
    speed : float
        In pixels per frame.
    bandwidth : float
        In octaves, of both spatial and temporal frequency.
    """
    spatial = gabor_kernel(frequency, direction, bandwidth=bandwidth)
    speed = check_number("speed", speed, above=0)
    rate = _check_frequency("frequency × speed", frequency * speed)
    width = _envelope_width(rate, bandwidth)
    t = _offsets([3 * width, *(size // 2 for size in spatial.shape)], "a higher speed")[0]
    return spatial * _balanced(np.exp(-0.5 * (t / width) ** 2), np.exp(-2j * np.pi * rate * t))


def _check_frequency(name: str, value: object) -> float:
    frequency = check_number(name, value, above=0)
    if frequency >= 0.5:
        raise ValueError(
            f"{name} is {frequency:g}; pass cycles per sample, below 0.5 (1/8 is a period of 8)"
        )
    return frequency


def _envelope_width(frequency: float, bandwidth: float) -> float:
    """Return the σ of a Gabor whose tuning is `bandwidth` octaves wide at half height."""
    ratio = 2 ** check_number("bandwidth", bandwidth, at_least=0.01, at_most=4)
    return _WIDTH_AT_HALF_HEIGHT / (4 * math.pi * frequency) * (ratio + 1) / (ratio - 1)


def _balanced(envelope: Array, carrier: Array) -> Array:
    """Return a windowed carrier with zero sum and a gain of 1 for that carrier."""
    kernel = envelope * (carrier - np.average(carrier, weights=envelope))
    result: Array = kernel / np.vdot(carrier, kernel).real
    return result


def _gaussian(sigma: float, offsets: tuple[Array, ...]) -> Array:
    kernel: Array = np.exp(-0.5 * sum((offset / sigma) ** 2 for offset in offsets))
    kernel /= kernel.sum()
    return kernel


def _offsets(reaches: list[float], fix: str) -> tuple[Array, ...]:
    """Return an open grid of distances from the centre, out to at least `reaches`."""
    sizes = [2 * reach + 1 for reach in reaches]
    if math.prod(sizes) > MAX_KERNEL_SAMPLES:
        raise ValueError(
            f"the kernel would span {' × '.join(f'{size:.0f}' for size in sizes)} samples, and the "
            f"limit is {MAX_KERNEL_SAMPLES:,} in all; pass {fix}"
        )
    return np.ix_(*(np.arange(-math.ceil(reach), math.ceil(reach) + 1) for reach in reaches))
