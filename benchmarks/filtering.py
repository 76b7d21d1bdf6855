"""Filtering beside OpenCV and SciPy: ``python -m benchmarks.filtering [PART ...]``.

The parts are ``bank``, ``kernels`` and ``folder``; by default all run.
"""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import tifffile
from scipy import ndimage, signal
from threadpoolctl import threadpool_limits

from benchmarks.common import CONVCODE, at_least, best_time, print_table, run_process
from convcode import filters
from convcode.core.types import Array
from datasets import fetch

SHAPES = [(128, 128), (321, 481), (1024, 1024), (3000, 4000)]
Rows = Iterator[list[object]]


def photograph(shape: tuple[int, int]) -> Array:
    """Return a grey float32 photograph, mirrored to fill `shape`."""
    grey = cv2.imread(str(fetch("images/bsd68")[0]), cv2.IMREAD_GRAYSCALE).astype(np.float32)
    return np.pad(grey, [(0, n) for n in shape], "symmetric")[: shape[0], : shape[1]].copy()


def milliseconds(function, image: Array, budget: float = 6e6) -> float:
    """Return the best time of as many runs as cover `budget` pixels, from 1 to 30."""
    return 1e3 * best_time(function, int(np.clip(budget / image.size, 1, 30)))


def opencv_filter(image: Array, kernel: Array) -> Array:
    return cv2.filter2D(image, -1, kernel, borderType=cv2.BORDER_REFLECT)


def opencv_pairs(bank: filters.FilterBank) -> list[Array]:
    """Return each kernel's two parts, flipped since filter2D correlates."""
    return [np.float32([k.real, k.imag])[:, ::-1, ::-1].copy() for k in bank.kernels]


def opencv_energy(image: Array, pairs: list[Array]) -> Array:
    energy = np.empty((len(pairs), *image.shape), np.float32)
    for band, (even, odd) in zip(energy, pairs, strict=True):
        cv2.magnitude(opencv_filter(image, even), opencv_filter(image, odd), band)
    return energy


def scipy_filter(convolve, image: Array, kernel: Array) -> Array:
    return convolve(np.pad(image, len(kernel) // 2, "symmetric"), kernel, "valid")


def scipy_energy(convolve, image: Array, kernels: list[Array]) -> list[Array]:
    return [np.abs(scipy_filter(convolve, image, kernel)) for kernel in kernels]


def bank_rows() -> Rows:
    for shape in SHAPES:
        image, bank = photograph(shape), filters.gabor_bank()
        ours = partial(bank.complex_cells, image, workers=1)
        first, warm = 1e3 * best_time(ours, 1), milliseconds(ours, image)
        theirs = partial(opencv_energy, image, opencv_pairs(bank))
        opencv = milliseconds(theirs, image)
        if image.size < 2e6:
            np.testing.assert_allclose(ours(), theirs(), atol=1e-3)
        kernels = [kernel.astype(np.complex64) for kernel in bank.kernels]
        overlap_add, whole = (
            milliseconds(partial(scipy_energy, convolve, image, kernels), image, 2.2e6)
            for convolve in (signal.oaconvolve, signal.fftconvolve)
        )
        ratio = min(opencv, overlap_add, whole) / warm
        verdict = at_least(min(overlap_add, whole) / warm, 1)
        if shape == (1024, 1024):
            verdict = at_least(ratio, 5)
        yield [f"{shape[1]}×{shape[0]}", first, warm, opencv, overlap_add, whole, ratio, verdict]


def kernel_rows() -> Rows:
    for shape in SHAPES:
        image = photograph(shape)
        for size in (3, 5, 9, 17, 33, 65, 129):
            kernel = np.random.default_rng(size).normal(size=(size, size)).astype(np.float32)
            apply = partial(filters.FilterBank([kernel]).apply, image, workers=1)
            apply()
            ours = milliseconds(apply, image)
            peers = {
                convolve.__name__: partial(scipy_filter, convolve, image, kernel)
                for convolve in (signal.oaconvolve, signal.fftconvolve)
            }
            if size < 9:
                peers["ndimage"] = partial(ndimage.convolve, image, kernel)
            scipy, name = min((milliseconds(peer, image), name) for name, peer in peers.items())
            opencv = milliseconds(partial(opencv_filter, image, kernel), image)
            label = f"{shape[1]}×{shape[0]}"
            yield [label, size, ours, scipy, name, opencv, at_least(scipy / ours, 1)]


def folder_rows() -> Rows:
    """Filter the 300 Berkeley photographs, cropped to 50 sizes and saved as JPEG."""
    with tempfile.TemporaryDirectory() as scratch:
        photos, out = Path(scratch, "photos"), Path(scratch, "out")
        photos.mkdir()
        for index, path in enumerate(fetch("images/bsds300")):
            image = cv2.imread(str(path))
            image = image if len(image) == 321 else np.rot90(image)
            crop = image[: 321 - 2 * (index % 5), : 481 - 3 * (index % 25 // 5)]
            cv2.imwrite(str(photos / f"{index}.jpg"), np.rot90(crop, index % 50 // 25))
        paths, pairs = sorted(photos.iterdir()), opencv_pairs(filters.gabor_bank())

        def energy_of(path: Path) -> Array:
            image = cv2.imread(str(path)).astype(np.float32)
            return opencv_energy(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), pairs)

        def write_all(compute) -> None:
            out.mkdir()
            for path in paths:
                tifffile.imwrite(out / f"{path.stem}.tif", compute(path), photometric="minisblack")

        command = [*CONVCODE, "filter", "energy", photos, "-o", out, "--workers", 2]
        ours = run_process(command)
        sample = tifffile.imread(out / f"{paths[0].stem}.tif")
        np.testing.assert_allclose(sample, energy_of(paths[0]), atol=1e-3)
        shutil.rmtree(out)
        opencv = best_time(partial(write_all, energy_of), 1)
        shutil.rmtree(out)
        writing = best_time(partial(write_all, lambda path: sample), 1)
        ratio = opencv / ours.seconds
        yield [len(paths), ours.seconds, ours.peak_mb, opencv, writing, ratio, at_least(ratio, 4)]


PARTS = {
    "bank": (
        bank_rows,
        "Image|First call, ms|Warm, ms|OpenCV|oaconvolve|fftconvolve|Fastest peer / warm|Target",
    ),
    "kernels": (kernel_rows, "Image|Kernel|convcode, ms|SciPy, ms|Routine|OpenCV, ms|Target"),
    "folder": (folder_rows, "Files|convcode, s|Peak MB|OpenCV, s|Writing alone, s|Ratio|Target"),
}

if __name__ == "__main__":
    cv2.setNumThreads(1)
    threadpool_limits(1)
    for part in sys.argv[1:] or PARTS:
        rows, header = PARTS[part]
        print_table(header.split("|"), rows())
