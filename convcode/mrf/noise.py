"""A model of an image's noise, and the change of variables that makes such noise white."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from convcode.core.types import Array
from convcode.mrf.statistics import OPPONENT

_DECLIPPING_GRID = 512


@dataclass(frozen=True, eq=False)
class Response:
    """How one channel's noise depends on brightness.

    Attributes
    ----------
    levels : array
        Rising pixel values. Beyond them the noise stays as at the ends.
    deviations : array
        The noise's standard deviation at each level, before any clipping.
    floor, ceiling : float or None
        The values at which the noise was clipped, if it was.
    """

    levels: Array
    deviations: Array
    floor: float | None = None
    ceiling: float | None = None

    @property
    def is_even(self) -> bool:
        """Whether the noise is the same at every brightness."""
        return bool(np.ptp(self.deviations) == 0)

    @cached_property
    def _curve(self) -> tuple[Array, Array]:
        """The integral of 1 / deviation, at the levels and at one point far past each end."""
        far = 1e6 * (self.deviations[[0, -1]])
        levels = np.concatenate(
            [[self.levels[0] - far[0]], self.levels, [self.levels[-1] + far[1]]]
        )
        deviations = np.pad(self.deviations, 1, "edge")
        steps = 2 * np.diff(levels) / (deviations[1:] + deviations[:-1])
        return levels, np.concatenate([[0], np.cumsum(steps)]) - steps[0]

    def stabilise(self, values: Array) -> Array:
        """Map pixel values so that the noise has unit variance at every brightness."""
        if self.is_even:
            even: Array = (values - self.levels[0]) / self.deviations[0]
            return even
        return np.interp(values, *self._curve)

    def estimate(self, stabilised: Array) -> Array:
        """Return the clean values whose noisy versions have the given mean when stabilised."""
        values: Array = (
            stabilised * self.deviations[0] + self.levels[0]
            if self.is_even
            else np.interp(stabilised, self._curve[1], self._curve[0] + self._bias)
        )
        if self.floor is not None or self.ceiling is not None:
            values += np.interp(values, *self._declipping)
        return values

    @cached_property
    def _bias(self) -> Array:
        """What the curve's bend takes from a mean: a quarter of the variance's slope.

        It fades out at the lowest level, where a count of no photons has no spread.
        """
        full = np.gradient(self.deviations**2, self.levels) / 4
        above = (self.levels - self.levels[0]) / np.maximum(
            np.abs(full), np.finfo(float).tiny ** 0.5
        )
        return np.pad(full * -np.expm1(-0.46 * above), 1, "edge")

    @cached_property
    def _declipping(self) -> tuple[Array, Array]:
        """The means of clipped Gaussian noise, and what to add to each to undo the clipping."""
        from scipy.special import ndtr

        clean = np.linspace(self.levels[0], self.levels[-1], _DECLIPPING_GRID)
        deviations = np.interp(clean, self.levels, self.deviations)
        means = clean.copy()
        for limit, sign in ((self.floor, 1), (self.ceiling, -1)):
            if limit is not None:
                z = sign * (clean - limit) / deviations
                excess = np.exp(-z * z / 2) / np.sqrt(2 * np.pi) - z * ndtr(-z)
                means += sign * deviations * excess
        means = np.maximum.accumulate(means)
        # Means nearer a limit than any clean value could give go to the limit itself.
        ends = clean[[0, -1]]
        return np.r_[ends[0], means, ends[1]], np.r_[0, clean - means, 0]


@dataclass(frozen=True, eq=False, repr=False)
class Noise:
    """How an image's noise depends on brightness, colour channel and spatial frequency.

    `estimate_noise` measures it, and ``denoise(other, noise=noise)`` reuses it on images from
    the same camera and settings.

    Attributes
    ----------
    sigma : float
        The standard deviation over the whole image, in its units. 0 if no noise was found.
    color : bool
        Whether the channels are red, green and blue.
    responses : tuple of Response
        Each channel's dependence on brightness, or None for a channel without noise.
    frequencies : array of shape (n_bands,)
        In cycles per pixel.
    spectra : array of shape (n_channels, n_bands)
        The power of the stabilised noise that denoising assumes at each frequency, which is 1 for
        white noise. For RGB the rows are brightness, red − blue and magenta − green.
    """

    sigma: float
    color: bool
    responses: tuple[Response | None, ...]
    frequencies: Array
    spectra: Array

    @classmethod
    def white(cls, sigma: float, lowest: Array, color: bool) -> "Noise":
        """Return white noise on channels whose values start at about `lowest`."""
        responses = tuple(
            Response(np.array([float(level)]), np.array([sigma])) if sigma else None
            for level in lowest
        )
        return cls(sigma, color, responses, np.array([0.25]), np.ones((len(lowest), 1)))

    @property
    def is_white(self) -> bool:
        """Whether neighbouring pixels' noise is independent."""
        return not np.ptp(self.spectra, axis=1).any()

    def __str__(self) -> str:
        if self.sigma == 0:
            return "no measurable noise"
        found = [response for response in self.responses if response is not None]
        parts = [f"{'white' if self.is_white else 'correlated'} noise of sigma {self.sigma:.3g}"]
        if not all(response.is_even for response in found):
            deviations = np.concatenate([response.deviations for response in found])
            parts.append(f"from {deviations.min():.3g} to {deviations.max():.3g} with brightness")
        if any((response.floor, response.ceiling) != (None, None) for response in found):
            parts.append("clipped")
        return ", ".join(parts)

    def __repr__(self) -> str:
        return f"<Noise: {self}>"

    def stabilise(self, image: Array) -> Array:
        """Return a float64 ``(height, width, channels)`` image with noise of even strength."""
        result = np.zeros(image.shape)
        for channel, response in enumerate(self.responses):
            if response is not None:
                result[..., channel] = response.stabilise(image[..., channel].astype(np.float64))
        return result

    def estimate(self, stabilised: Array, image: Array) -> Array:
        """Map a denoised, stabilised image back to pixel values, in place."""
        for channel, response in enumerate(self.responses):
            plane = stabilised[..., channel]
            plane[:] = image[..., channel] if response is None else response.estimate(plane)
        return stabilised

    def filter(self, image: Array, exponent: float) -> Array:
        """Filter a float32 image by a power of the spectrum: −1/2 whitens, 1/2 undoes that."""
        if (self.spectra == 1).all():
            return image
        basis = (OPPONENT if self.color else np.eye(image.shape[2])).astype(np.float32)
        planes = image @ basis.T
        if self.is_white:
            planes *= self.spectra[:, 0] ** exponent
        else:
            from scipy.fft import dctn, idctn

            # The cosine transform filters with reflected borders.
            down, across = (np.arange(n, dtype=np.float32) / (2 * n) for n in image.shape[:2])
            radius = np.hypot(down[:, None], across)
            for channel, spectrum in enumerate(self.spectra):
                gain = np.exp(exponent * np.interp(radius, self.frequencies, np.log(spectrum)))
                planes[..., channel] = idctn(dctn(planes[..., channel]) * gain.astype(np.float32))
        filtered: Array = planes @ basis
        return filtered
