"""Retrain shipped priors: ``python -m datasets.train_priors [NAME ...]``.

The data are the 25 GB82 images (CC0, Gianni Rosato) and the 24 Kodak images (released for
unrestricted use), each at four sizes. An interrupted run resumes from its checkpoint. The default
priors take about 70 (grey) and 20 (RGB) CPU minutes, and the fast ones under five each.
"""

import argparse
import time

import numpy as np
from PIL import Image

import convcode as cc
from convcode.cli.terminal import progress_bar
from convcode.filters import luminance
from convcode.mrf.shipped import prior_path
from datasets import fetch

SEED = 0
ZOOMS = (0.4, 0.55, 0.75, 1.0)

_DEFAULT = {"n_pools": 80, "n_scales": 3, "n_steps": 4}
_FAST = {"n_pools": 24, "n_scales": 2, "n_layers": 2, "n_steps": 2, "learning_rate": 0.6}
RECIPES = {
    "default_grey": _DEFAULT
    | {"n_kernels": 79, "n_layers": 4, "n_iterations": 26_000, "learning_rate": 0.4},
    "default_rgb": _DEFAULT
    | {"n_kernels": 125, "n_layers": 3, "n_iterations": 6_000, "learning_rate": 0.5},
    "fast_grey": _FAST | {"n_kernels": 31, "n_iterations": 8_000},
    "fast_rgb": _FAST | {"n_kernels": 61, "n_pools": 32, "n_iterations": 6_000},
}


def training_images(color: bool) -> list[np.ndarray]:
    """Return the training set, smallest first."""
    originals = [Image.open(path).convert("RGB") for path in fetch("images/train")]
    images = [
        np.asarray(image.resize([round(zoom * n) for n in image.size], Image.Resampling.BICUBIC))
        for zoom in ZOOMS
        for image in originals
    ]
    return images if color else [luminance(image) for image in images]


def train(recipe: str, workers: int | None) -> None:
    """Train one prior and write it into the package."""
    name, kind = recipe.split("_")
    path, start = prior_path(name, kind == "rgb"), time.process_time()
    with progress_bar(recipe) as progress:
        prior = cc.learn_mrf(
            training_images(kind == "rgb"),
            **RECIPES[recipe],
            kernel_shape=5,
            batch_size=4,
            crop_size=64,
            remove_noise=False,
            random_state=SEED,
            workers=workers,
            progress=progress,
            checkpoint=f"{recipe}.checkpoint.npz",
        )
    cc.save(path, prior)
    print(f"{recipe}: {(time.process_time() - start) / 60:.0f} CPU minutes")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipes", nargs="*", metavar="NAME", help=", ".join(RECIPES))
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    for recipe in options.recipes or RECIPES:
        train(recipe, options.workers)
