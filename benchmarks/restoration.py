"""The inverse problems beside the usual methods: ``python -m benchmarks.restoration [NAME]``."""

import sys
from functools import partial

import numpy as np
from PIL import Image
from scipy.ndimage import convolve
from skimage.restoration import inpaint_biharmonic, wiener

import convcode as cc
from benchmarks.common import at_least, print_table
from benchmarks.pictures import load, noisy, scores
from convcode.core.types import Array

_MARGIN = 1.2


def inpainting(clean: list[Array]) -> tuple[Array, Array]:
    """Half the pixels are missing at random."""
    rng = np.random.default_rng(0)
    inputs = [np.where(rng.random(image.shape) < 0.5, np.nan, image) for image in clean]
    return (
        scores(lambda x: cc.inpaint(x, np.isnan(x), workers=1), inputs, clean),
        scores(lambda x: inpaint_biharmonic(np.nan_to_num(x), np.isnan(x)), inputs, clean),
    )


def deblurring(clean: list[Array]) -> tuple[Array, Array]:
    """A Gaussian blur of 1.6 pixels. The Wiener filter gets each image's best balance."""
    psf = cc.filters.gaussian_kernel(1.6)
    inputs = noisy([convolve(image, psf) for image in clean], 2.55)

    def filtered(image: Array, balance: float) -> Array:
        return wiener(np.pad(image, 32, "symmetric"), psf, balance, clip=False)[32:-32, 32:-32]

    tried = [scores(partial(filtered, balance=b), inputs, clean) for b in np.geomspace(1e-3, 1, 13)]
    ours = scores(partial(cc.deblur, psf=psf, sigma=2.55, workers=1), inputs, clean)
    return ours, np.max(tried, axis=0)


def upscaling(clean: list[Array]) -> tuple[Array, Array]:
    """The image was halved by Pillow's antialiased bicubic filter."""

    def resized(image: Array, factor: float) -> Array:
        size = [round(factor * n) for n in image.shape[::-1]]
        return np.asarray(Image.fromarray(np.float32(image)).resize(size, Image.Resampling.BICUBIC))

    clean = [image[: len(image) // 2 * 2, : image.shape[1] // 2 * 2] for image in clean]
    inputs = [resized(image, 0.5) for image in clean]
    return (
        scores(partial(cc.upscale, factor=2, workers=1), inputs, clean),
        scores(partial(resized, factor=2), inputs, clean),
    )


def rows(names: list[str]):
    """Yield the table's row for each problem named, or for all."""
    for problem, peer in (
        (inpainting, "biharmonic"),
        (deblurring, "Wiener"),
        (upscaling, "bicubic"),
    ):
        if names and problem.__name__ not in names:
            continue
        ours, theirs = (found.mean() for found in problem(load("bsd68")))
        gain = ours - theirs
        yield (
            problem.__name__,
            ours,
            peer,
            theirs,
            f"{gain:.2f}",
            f"{_MARGIN} {at_least(gain, _MARGIN)}",
        )


if __name__ == "__main__":
    print_table(("BSD68", "convcode, dB", "Peer", "dB", "Gain", "Target"), rows(sys.argv[1:]))
