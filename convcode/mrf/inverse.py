"""Inpainting, deblurring and upscaling: one solver, with a data term for each.

The solver alternates between agreeing with the data and denoising, at a noise level that falls
from step to step (half-quadratic splitting).
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from convcode.conv.tiles import Region, Tile
from convcode.core.channels import channels_last, is_rgb, restore_layout
from convcode.core.checks import check_array, check_integer, check_number
from convcode.core.types import Array, Progress
from convcode.mrf.degradations import Blur, Degradation, Holes, Shrinking
from convcode.mrf.field import MRF
from convcode.mrf.filling import CELL, Filler
from convcode.mrf.noise_measurement import measure
from convcode.mrf.restorer import Denoiser, restore_tiles
from convcode.mrf.shipped import resolve_prior
from convcode.mrf.statistics import check_dtype, check_mask

MAX_FACTOR = 8
MAX_PSF = 129
_HALO = 16
_SAMPLED_TILES = 9
_LEAST_NOISE = 0.003
"""In standard deviations of the image: data are never taken as more exact than this."""


class _Schedule(NamedTuple):
    """The denoiser's first and last noise level, in standard deviations of the image."""

    first: float
    last: float
    n_steps: int
    trust: tuple[float, float]
    """How much the denoised image weighs against the data at the first and the last step,
    relative to the ratio of variances."""
    momentum: float
    n_final: int
    """With the default prior, the steps that use it. The fast one serves for those before."""


_INPAINTING = _Schedule(0.4, 0.02, 12, (0.03, 0.03), 0.5, 4)
_DEBLURRING = _Schedule(3.0, 0.05, 7, (0.4, 0.12), 0.6, 3)
_UPSCALING = _Schedule(0.5, 0.015, 8, (0.3, 0.3), 0.6, 4)


class _Solver:
    """The alternation, set up for one image. `read` gives a region of it as float64."""

    def __init__(
        self,
        pixels: Array,
        read: Callable[[Region], Array],
        sigma: float,
        schedule: _Schedule,
        prior: str | MRF,
        rgb: bool,
    ) -> None:
        self.denoiser = Denoiser(resolve_prior(prior, rgb), rgb)
        early = Denoiser(resolve_prior("fast", rgb), rgb) if prior == "default" else self.denoiser
        n_early = schedule.n_steps - schedule.n_final
        self._denoisers = [early] * n_early + [self.denoiser] * schedule.n_final
        pieces = self.denoiser.tiles(pixels.shape, multiple=CELL)
        samples = [read(tile.core) for tile in pieces[:: -(-len(pieces) // _SAMPLED_TILES)]]
        values = np.concatenate([sample.reshape(-1, sample.shape[2]) for sample in samples])
        self._unit = max(float(np.sqrt(values.var(axis=0).mean())), sigma)
        self._contrasts = self.denoiser.contrasts(samples, sigma)
        self._read, self._schedule, self._sigma = read, schedule, sigma

    def __call__(self, region: Region, degrade: Callable[[Array], Degradation]) -> Array:
        """Return the float64 restoration of what was observed in `region`."""
        observed = self._read(region)
        mean, unit = observed.mean(axis=(0, 1)), self._unit or float(observed.std()) or 1.0
        data = degrade(((observed - mean) / unit).astype(np.float32))
        first, last, n_steps, trust, momentum, _ = self._schedule
        noise = max(self._sigma / unit, _LEAST_NOISE)
        levels = np.geomspace(max(first, 2 * noise), np.hypot(last, noise), n_steps).tolist()
        weights = (np.geomspace(*trust, n_steps) * (noise / np.array(levels)) ** 2).tolist()
        image = previous = data.guess()
        for step, (level, denoiser) in enumerate(zip(levels, self._denoisers, strict=True)):
            ahead, previous = image + momentum * (image - previous), image
            noisy = data.reconcile(ahead, weights[step]) / level
            # Turning every other step keeps the traces of a strided field from adding up.
            turn = _turned if step % 2 and denoiser.field.is_conditional else np.asarray
            image = level * turn(denoiser(turn(noisy), self._contrasts / (unit * level)))
        if self._sigma == 0:
            image = data.reconcile(image, weights[-1])
        result: Array = image * np.float64(unit) + mean
        return result


def inpaint(
    image: ArrayLike,
    missing: ArrayLike,
    *,
    sigma: float = 0.0,
    prior: str | MRF = "default",
    color: bool | None = None,
    channel_axis: int | None = None,
    dtype: DTypeLike | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Array:
    """Fill in missing pixels: scratches, text, dead pixels or NaNs.

    Edges and textures are continued across gaps of up to about ten pixels. Wider holes are
    filled smoothly.

    Parameters
    ----------
    image : array of shape (height, width) or (height, width, channels)
        Its missing pixels may hold anything, NaN included.
    missing : boolean array of shape (height, width)
    sigma : float
        The noise in the known pixels. With 0 they come back exactly as they are.
    prior, color, channel_axis, dtype, workers, progress
        As for `denoise`.

    Returns
    -------
    array
        Of the image's shape.

    Examples
    --------
    >>> ramp = np.add.outer(np.arange(16.0), np.arange(16.0))
    >>> ramp[8, 8] = np.nan
    >>> round(float(inpaint(ramp, np.isnan(ramp))[8, 8]))
    16
    """
    pixels = channels_last("image", image, channel_axis, finite=False)
    holes = check_mask("missing", missing, pixels)
    sigma = check_number("sigma", sigma, at_least=0)
    if holes.all():
        raise ValueError("missing is True everywhere; it must be False where pixels are known")
    if not (np.isfinite(pixels).all(axis=2) | holes).all():
        raise ValueError("image holds NaN or infinite values outside missing; add them to missing")
    out = np.empty(pixels.shape, check_dtype(dtype, pixels.dtype))
    solve = _Solver(pixels, Filler(pixels, holes), sigma, _INPAINTING, prior, is_rgb(pixels, color))

    def restore(tile: Tile) -> Array:
        if sigma:
            return solve(tile.padded, partial(Holes, missing=holes[tile.padded]))
        result = pixels[tile.padded].astype(np.float64)
        if holes[tile.core].any():
            region, inner = _around(holes[tile.padded], tile.padded)
            solved = solve(region, partial(Holes, missing=holes[region]))
            np.copyto(result[inner], solved, where=holes[region][..., None])
        return result

    restore_tiles(restore, solve.denoiser.tiles(pixels.shape, _HALO, CELL), out, workers, progress)
    return restore_layout(out, np.ndim(image), channel_axis)


def _around(holes: Array, region: Region) -> tuple[Region, Region]:
    """Return the part of `region` near its holes: in the image, and within the region."""
    inner = []
    for axis in (0, 1):
        found = np.flatnonzero(holes.any(axis=1 - axis))
        start = max(found[0] // CELL - 2, 0) * CELL
        inner.append(slice(start, min((found[-1] // CELL + 3) * CELL, holes.shape[axis])))
    spans = zip(region, inner, strict=True)
    return tuple(slice(a.start + b.start, a.start + b.stop) for a, b in spans), tuple(inner)


def deblur(
    image: ArrayLike,
    psf: ArrayLike,
    *,
    sigma: float | None = None,
    prior: str | MRF = "default",
    color: bool | None = None,
    channel_axis: int | None = None,
    dtype: DTypeLike | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Array:
    """Undo a known blur.

    The scene is taken to go on past the borders, as it does in a photograph.

    Parameters
    ----------
    image : array of shape (height, width) or (height, width, channels)
    psf : array of shape (height, width)
        The point spread function, of at most 129 pixels a side, centred as for
        ``scipy.ndimage.convolve``. It is scaled to sum to 1.
    sigma : float, optional
        The standard deviation of the image's noise, by default as measured.
    prior, color, channel_axis, dtype, workers, progress
        As for `denoise`.

    Returns
    -------
    array
        Of the image's shape.

    Examples
    --------
    >>> blurred = np.tile(np.clip(np.arange(-14, 18) / 3, 0, 1), (32, 1))
    >>> deblur(blurred, np.ones((1, 3)), sigma=0.002)[16, 14:18].round() + 0
    array([0., 0., 1., 1.])
    """
    pixels = channels_last("image", image, channel_axis)
    rgb = is_rgb(pixels, color)
    kernel = check_array("psf", psf).astype(np.float64)
    if kernel.ndim != 2 or max(kernel.shape) > MAX_PSF:
        raise ValueError(f"psf has shape {kernel.shape}; pass two axes of at most {MAX_PSF} pixels")
    if not kernel.sum() > 0.1 * np.abs(kernel).sum():
        raise ValueError(f"psf sums to {kernel.sum():g}; pass a blur, whose sum is well above 0")
    out = np.empty(pixels.shape, check_dtype(dtype, pixels.dtype))
    sigma = measure([pixels], [None], rgb).sigma if sigma is None else sigma
    sigma = check_number("sigma", sigma, at_least=0)
    solve = _Solver(pixels, partial(_read, pixels), sigma, _DEBLURRING, prior, rgb)
    blur = partial(Blur, psf=kernel / kernel.sum())
    pieces = solve.denoiser.tiles(pixels.shape, _HALO + 2 * max(kernel.shape))
    down, across = (n // 2 for n in kernel.shape)  # the scene reaches this far past the tile
    restore_tiles(lambda t: solve(t.padded, blur)[down:, across:], pieces, out, workers, progress)
    return restore_layout(out, np.ndim(image), channel_axis)


def upscale(
    image: ArrayLike,
    factor: int,
    *,
    sigma: float = 0.0,
    prior: str | MRF = "default",
    color: bool | None = None,
    channel_axis: int | None = None,
    dtype: DTypeLike | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Array:
    """Enlarge an image to the likeliest one that antialiased bicubic shrinking turns back into it.

    Parameters
    ----------
    image : array of shape (height, width) or (height, width, channels)
    factor : int
        From 1 to 8.
    sigma : float
        The standard deviation of the image's noise.
    prior, color, channel_axis, dtype, workers, progress
        As for `denoise`.

    Returns
    -------
    array
        With `factor` times the height and the width.

    Examples
    --------
    >>> upscale(np.eye(8), 2).shape
    (16, 16)
    """
    pixels = channels_last("image", image, channel_axis)
    factor = check_integer("factor", factor)
    check_number("factor", factor, at_most=MAX_FACTOR)
    sigma = check_number("sigma", sigma, at_least=0)
    height, width, n_channels = pixels.shape
    out = np.empty((factor * height, factor * width, n_channels), check_dtype(dtype, pixels.dtype))
    solve = _Solver(pixels, partial(_read, pixels), sigma, _UPSCALING, prior, is_rgb(pixels, color))

    def restore(tile: Tile) -> Array:
        region = tuple(slice(span.start // factor, span.stop // factor) for span in tile.padded)
        return solve(region, partial(Shrinking, factor=factor))

    restore_tiles(
        restore, solve.denoiser.tiles(out.shape, 8 * factor, factor), out, workers, progress
    )
    return restore_layout(out, np.ndim(image), channel_axis)


def _turned(image: Array) -> Array:
    """Mirror an image in its second diagonal, which doing so again undoes."""
    return np.ascontiguousarray(image[::-1, ::-1].swapaxes(0, 1))


def _read(pixels: Array, region: Region) -> Array:
    return pixels[region].astype(np.float64)
