"""Simulated cameras and noise, so that blind denoising is fitted to no real camera."""

import io

import numpy as np
from PIL import Image
from scipy.ndimage import convolve, gaussian_filter

from convcode.core.types import Array
from convcode.mrf.statistics import OPPONENT

_BAYER = np.array([[0, 1], [1, 2]])
_CROSS = np.array([[0, 1, 0], [1, 4, 1], [0, 1, 0]]) / 4
_TENT = np.outer([1, 2, 1], [1, 2, 1]) / 4


def log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    """Draw a number whose logarithm is uniform."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def jpeg(image: Array, lowest_quality: int, rng: np.random.Generator) -> Array:
    """Return a 0..255 RGB image after JPEG compression with random settings and alignment."""
    down, across = rng.integers(16, size=2)
    padded = np.pad(image.round().clip(0, 255), [(down, 0), (across, 0), (0, 0)], "edge")
    file = io.BytesIO()
    quality = int(rng.integers(lowest_quality, min(lowest_quality + 30, 99)))
    options = {"quality": quality, "subsampling": int(rng.integers(3))}
    Image.fromarray(padded.astype(np.uint8)).save(file, "JPEG", **options)
    return np.asarray(Image.open(file))[down:, across:]


def photograph(scene: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return a random camera's noisy uint8 picture of a 0..255 RGB scene, and its ideal.

    The camera counts photons behind a Bayer mosaic, interpolates, applies a tone curve, blurs the
    colours, may suppress faint detail, and sharpens. Most pictures are then compressed, some twice.
    """
    photons = log_uniform(80, 20_000, rng)
    balance = np.array([rng.uniform(1.3, 2.3), 1, rng.uniform(1.3, 2.5)])
    blur, sharpening, saturation = rng.uniform([0.2, 0, 1], [0.9, 1, 2])
    chroma_blur, toe = log_uniform(0.5, 4, rng), log_uniform(4, 16, rng)
    shoulder = rng.uniform(0, 0.9)
    sites = np.tile(_BAYER, np.array(scene.shape[:2]) // 2 + 1)[: len(scene), : scene.shape[1]]
    sites = sites[..., None] == np.arange(3)
    light = np.sum(sites * (scene / 255) ** 2.2 / balance, axis=2) * photons

    def develop(counts: Array) -> Array:
        mosaic = (sites * counts[..., None] / photons * balance).astype(np.float32)
        green = convolve(mosaic[..., 1], _CROSS, mode="mirror")
        red, blue = (
            green + convolve(mosaic[..., c] - sites[..., c] * green, _TENT, mode="mirror")
            for c in (0, 2)
        )
        linear = np.stack([red, green, blue], axis=2).clip(0, 1)
        tones = np.minimum(toe * linear, linear ** (1 / 2.2))
        planes = 255 * (tones + shoulder * tones**2 * (1 - tones)) @ OPPONENT.T
        planes[..., 0] = gaussian_filter(planes[..., 0], blur)
        planes[..., 1:] = saturation * gaussian_filter(planes[..., 1:], chroma_blur, axes=(0, 1))
        planes[..., 0] += sharpening * (planes[..., 0] - gaussian_filter(planes[..., 0], 1.5))
        return planes

    ideal = develop(light)
    noisy = develop(rng.poisson(light) + rng.normal(0, rng.uniform(0.3, 2), light.shape))
    if rng.random() < 0.5:
        detail = noisy[..., 0] - gaussian_filter(noisy[..., 0], rng.uniform(0.8, 2))
        threshold = rng.uniform(0.3, 1.5) * np.std(noisy[..., 0] - ideal[..., 0])
        noisy[..., 0] -= rng.uniform(0.4, 0.9) * detail / (1 + (detail / threshold) ** 2)
    picture = (noisy @ OPPONENT).round().clip(0, 255).astype(np.uint8)
    for chance, lowest_quality in ((0.7, 85), (0.55, 60)):
        picture = jpeg(picture, lowest_quality, rng) if rng.random() < chance else picture
    return picture, (ideal @ OPPONENT).clip(0, 255)


def grain(scene: Array, rng: np.random.Generator) -> Array:
    """Return an RGB scene with Gaussian noise: white, or of a random grain size and colour."""
    noise = rng.standard_normal(scene.shape)
    if rng.random() < 0.5:
        coarse = gaussian_filter(noise, log_uniform(0.35, 2.5, rng), axes=(0, 1))
        noise = coarse / coarse.std() + rng.choice([0, 0.3]) * rng.standard_normal(scene.shape)
        colour = rng.choice([1, 1, rng.random(), 0])
        noise = (noise * [1, colour, colour]) @ OPPONENT
    noisy = scene + log_uniform(2, 50, rng) * noise
    return jpeg(noisy, 70, rng) if rng.random() < 0.2 else noisy
