"""Denoising beside BM3D: ``python -m benchmarks.denoising [PART ...] [--every N]``.

convcode runs on whole test sets. BM3D takes ten minutes for each, so it runs on every Nth image,
and is compared on those.
"""

import argparse
import time
from functools import partial

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

import convcode as cc
from benchmarks.common import at_least, at_most, best_time, print_table
from benchmarks.pictures import load, noisy, psnr, run_bm3d, scores
from convcode.core.threads import serial_blas
from convcode.core.types import Array
from datasets import fetch

denoise = partial(cc.denoise, workers=1, dtype=float)


def white(every: int) -> None:
    """White noise, with its level given and measured."""

    def rows():
        for name, prior, sigma, target in (
            ("bsd68", "default", 15, 31.50),
            ("bsd68", "default", 25, 29.00),
            ("bsd68", "default", 50, 26.05),
            ("cbsd68", "default", 25, 31.10),
            ("bsd68", "fast", 25, 28.57),
            ("cbsd68", "fast", 25, 30.71),
        ):
            clean = load(name)
            inputs = noisy(clean, sigma)
            given = scores(partial(denoise, sigma=sigma, prior=prior), inputs, clean).mean()
            loss = given - scores(partial(denoise, prior=prior), inputs, clean).mean()
            verdicts = f"{target:.2f} {at_least(given, target)}", f"0.15 {at_most(loss, 0.15)}"
            yield name, prior, sigma, given, verdicts[0], f"{loss:.3f}", verdicts[1]

    print_table(("Set", "Prior", "σ", "dB", "Target", "Lost if σ is measured", "Target"), rows())


def speed(every: int) -> None:
    """One thread each at σ = 25, and the share of the processor's GEMM peak."""
    clean = load("bsd68")[::every]
    inputs, rows = noisy(clean, 25), []
    methods = {"bm3d": partial(run_bm3d, sigma=25)} | {
        prior: partial(denoise, sigma=25, prior=prior) for prior in ("default", "fast")
    }
    with serial_blas():
        square = np.ones((1024, 1024), np.float32)
        peak = 2 * 1024**3 / best_time(lambda: square @ square, 10)
        for (name, method), target in zip(methods.items(), (None, 10, 80), strict=True):
            method(inputs[0][:64, :64])
            start = time.perf_counter()
            found = [method(image) for image in inputs]
            seconds = (time.perf_counter() - start) / len(inputs)
            row = [name, np.mean(list(map(psnr, found, clean))), seconds, "", "", ""]
            if target:
                ratio = rows[0][2] / seconds
                share = _gemm_flops(name) * clean[0].size / seconds / peak
                row[3:] = ratio, f"{target} {at_least(ratio, target)}", f"{share:.0%}"
            rows.append(row)
    header = (f"{len(clean)} images", "dB", "Seconds", "Times bm3d", "Target")
    print_table((*header, f"Share of {peak / 1e9:.0f} GFLOP/s"), rows)


def _gemm_flops(prior: str) -> float:
    """Count the matrix products' operations for each pixel, forward and back, in all steps."""
    pyramid = cc.mrf.shipped_prior(prior).potential
    sizes = [
        s.kernels.size + s.pooling.size + s.inflow.size + s.mixing.size for s in pyramid.scales
    ]
    return 4 * pyramid.n_steps * sum(size / 4**level for level, size in enumerate(sizes, 1))


def workers(every: int) -> None:
    """Two workers against one, on a large image."""
    (image,) = noisy([np.tile(load("bsd68")[0], (4, 4))], 25)
    denoise(image[:64, :64], sigma=25)
    one, two = (best_time(partial(denoise, image, sigma=25, workers=n), 2) for n in (1, 2))
    row = ("×".join(map(str, image.shape)), one, two, one / two, f"1.7 {at_least(one / two, 1.7)}")
    print_table(("Image", "One worker, s", "Two, s", "Ratio", "Target"), [row])


def cameras(every: int) -> None:
    """Real camera noise and clean photographs, with no settings."""
    paths = fetch("images/polyu")
    shots, means = (
        [np.asarray(Image.open(path)) for path in paths if f"_{kind}" in path.name]
        for kind in ("real", "mean")
    )
    means = [mean.astype(float) for mean in means]
    restore = partial(cc.denoise, workers=1)
    gains = scores(restore, shots, means) - list(map(psnr, shots, means))
    clean = load("cbsd68")
    kept = scores(restore, [np.uint8(image) for image in clean], clean)
    rows = [
        (name, float(value), f"{target} {at_least(value, target)}")
        for name, value, target in (
            ("PolyU, mean gain", gains.mean(), 2.5),
            ("PolyU, least gain", gains.min(), 0),
            ("Clean CBSD68, mean PSNR to the input", kept.mean(), 42),
            ("Clean CBSD68, least", kept.min(), 36),
        )
    ]
    print_table(("No settings", "dB", "Target"), rows)


def _bm3d_for_counts(counts: Array) -> Array:
    """Run BM3D between Anscombe's transform and Mäkitalo and Foi's unbiased inverse."""
    d = np.maximum(run_bm3d(2 * np.sqrt(counts + 3 / 8), 1), np.sqrt(1.5))
    return d**2 / 4 + np.sqrt(1.5) * (1 / 4 / d + 5 / 8 / d**3) - 11 / 8 / d**2 - 1 / 8


def photons(every: int) -> None:
    """Poisson noise in photographs, and dim spots in three fluorescence channels."""
    rng, clean = np.random.default_rng(0), load("bsd68")
    counts = [rng.poisson(30 / 255 * image).astype(np.uint16) for image in clean]
    ours = scores(lambda x: 255 / 30 * denoise(x), counts, clean)
    some = clean[::every]
    peer = np.mean(
        [
            psnr(255 / 30 * _bm3d_for_counts(x), y)
            for x, y in zip(counts[::every], some, strict=True)
        ]
    )
    row = (ours.mean(), ours[::every].mean(), peer, at_least(ours[::every].mean(), peer))
    print_table(
        ("Peak 30, all images, dB", f"{len(some)} of them", "bm3d on those", "Target"), [row]
    )

    places = 12 + 24 * np.argwhere(np.ones((10, 10))) + rng.integers(-3, 4, (100, 2))
    channels = np.arange(100) % 3

    def near(image: Array, shift: int) -> float:
        """Sum what stands above the background around the spots, in their channel or another."""
        parts = zip(places, (channels + shift) % 3, strict=True)
        return sum((image[i - 2 : i + 3, j - 2 : j + 3, c] - 10).sum() for (i, j), c in parts)

    def rows():
        for peak in (6, 12):
            spots = np.zeros((240, 240, 3))
            spots[*places.T, channels] = 1
            spots = gaussian_filter(spots, (1.5, 1.5, 0))
            truth = 10 + peak * spots / spots.max()
            seen = rng.poisson(truth).astype(np.uint16)
            results = denoise(seen, color=False), np.dstack([_bm3d_for_counts(c.T) for c in seen.T])
            kept = [near(result, 0) / near(truth, 0) for result in results]
            leaked = (near(results[0], 1) + near(results[0], 2)) / 2 / near(truth, 0)
            yield peak, *(f"{share:.1%}" for share in (*kept, leaked)), at_least(*kept)

    header = ("Photons at the peak, on 10", "Kept", "By bm3d", "In other channels", "Target")
    print_table(header, rows())


PARTS = {part.__name__: part for part in (white, speed, workers, cameras, photons)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--every", type=int, default=9)
    options = parser.parse_args()
    for part in options.parts or PARTS:
        PARTS[part](options.every)
