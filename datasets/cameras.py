"""A simulated camera, to develop and test blind denoising without fitting to a real test set."""

import io

import numpy as np
from PIL import Image
from scipy.ndimage import convolve, gaussian_filter

from convcode.core.types import Array
from convcode.mrf.statistics import OPPONENT

_BAYER = np.array([[0, 1], [1, 2]])
_CROSS = np.array([[0, 1, 0], [1, 4, 1], [0, 1, 0]]) / 4
_TENT = np.outer([1, 2, 1], [1, 2, 1]) / 4


def photograph(scene: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return a noisy uint8 JPEG of a 0..255 RGB scene from a random camera, and its ideal."""
    photons = np.exp(rng.uniform(np.log(150), np.log(1500)))
    balance = np.array([rng.uniform(1.5, 2.3), 1, rng.uniform(1.3, 2)])
    blur, chroma_blur, sharpening = rng.uniform([0.3, 0.7, 0], [0.9, 2.5, 0.8])
    sites = np.tile(_BAYER, np.array(scene.shape[:2]) // 2 + 1)[: len(scene), : scene.shape[1]]
    sites = sites[..., None] == np.arange(3)
    light = np.sum(sites * (scene / 255) ** 2.2 / balance, axis=2) * photons

    def develop(counts: Array) -> Array:
        mosaic = sites * counts[..., None] / photons * balance
        green = convolve(mosaic[..., 1], _CROSS, mode="mirror")
        red, blue = (
            green + convolve(mosaic[..., c] - sites[..., c] * green, _TENT, mode="mirror")
            for c in (0, 2)
        )
        linear = np.stack([red, green, blue], axis=2).clip(0, 1)
        planes = 255 * np.minimum(12 * linear, linear ** (1 / 2.2)) @ OPPONENT.T
        for channel, width in enumerate((blur, chroma_blur, chroma_blur)):
            planes[..., channel] = gaussian_filter(planes[..., channel], width)
        planes[..., 0] += sharpening * (planes[..., 0] - gaussian_filter(planes[..., 0], 1.5))
        return np.clip(planes @ OPPONENT, 0, 255)

    noisy = develop(rng.poisson(light) + rng.normal(0, rng.uniform(0.5, 2), light.shape))
    file = io.BytesIO()
    options = {"quality": int(rng.integers(88, 99)), "subsampling": int(rng.integers(3))}
    Image.fromarray(noisy.round().astype(np.uint8)).save(file, "JPEG", **options)
    return np.asarray(Image.open(file)), develop(light)
