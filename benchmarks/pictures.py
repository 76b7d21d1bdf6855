"""What the benchmarks of restoration share: test sets, noise, PSNR and the BM3D peer."""

from collections.abc import Callable, Iterable
from functools import cache

import numpy as np
from PIL import Image

from convcode.core.threads import thread_map
from convcode.core.types import Array
from datasets import fetch


@cache
def load(name: str) -> list[Array]:
    """Return a set of images, such as ``"bsd68"``, on the scale 0..255."""
    return [np.asarray(Image.open(path), float) for path in fetch(f"images/{name}")]


def noisy(images: Iterable[Array], sigma: float) -> list[Array]:
    """Add Gaussian noise, neither clipped nor rounded."""
    rng = np.random.default_rng(0)
    return [rng.normal(image, sigma) for image in images]


def psnr(result: Array, clean: Array) -> float:
    """Return the PSNR of a result clipped to 0..255, at most that of rounding to 8 bits."""
    return float(10 * np.log10(255**2 / max(np.mean((result.clip(0, 255) - clean) ** 2), 1 / 12)))


def scores(restore: Callable[[Array], Array], inputs: list[Array], clean: list[Array]) -> Array:
    """Return the PSNR of each restored input. Inputs are restored side by side."""
    results = thread_map(restore, inputs, None)
    return np.array([psnr(*pair) for pair in zip(results, clean, strict=True)])


def run_bm3d(image: Array, sigma: float) -> Array:
    """Run PyPI's BM3D on one thread, in its colour form for RGB."""
    import bm3d

    profile = bm3d.BM3DProfile()
    profile.num_threads = 1
    return (bm3d.bm3d_rgb if image.ndim == 3 else bm3d.bm3d)(image, sigma, profile)
