"""The batch runner: growth with the number of files, start-up, and one large image.

Run ``python -m benchmarks.batch [files] [startup] [large]``.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import PIL.Image
import soundfile
from skimage import data

from benchmarks.common import CONVCODE, Usage, at_most, print_table, run_process

PLAIN_LOOP = """
import pathlib, sys, numpy, PIL.Image, tifffile, convcode
source, target = map(pathlib.Path, sys.argv[1:])
target.mkdir()
for path in source.iterdir():
    image = numpy.asarray(PIL.Image.open(path))
    tifffile.imwrite(target / f"{path.stem}.tif", convcode.whiten(image, workers=1))
"""

BM3D_SCRIPT = """
import sys, bm3d, numpy, PIL.Image
result = bm3d.bm3d(numpy.asarray(PIL.Image.open(sys.argv[1]), float), 25)
PIL.Image.fromarray(result.round().clip(0, 255).astype("uint8")).save(sys.argv[2])
"""


def noisy(image: np.ndarray, sigma: float) -> PIL.Image.Image:
    noise = sigma * np.random.default_rng(0).standard_normal(image.shape, np.float32)
    return PIL.Image.fromarray((image + noise).round().clip(0, 255).astype(np.uint8))


def files(folder: Path) -> None:
    """Whiten 2,000 and 20,000 PNG files of 32 by 32 pixels in one folder."""
    camera, rng = data.camera(), np.random.default_rng(0)
    used: dict[str, Usage] = {}
    for count in (2_000, 20_000):
        source = folder / f"in-{count}"
        source.mkdir()
        for index, (y, x) in enumerate(rng.integers(0, 480, (count, 2))):
            PIL.Image.fromarray(camera[y : y + 32, x : x + 32]).save(source / f"{index}.png")
        command = [*CONVCODE, "filter", "whiten", source, "-o", folder / f"out-{count}"]
        used[f"{count:,} files"] = run_process([*command, "--workers", 2])
    used["20,000 files, all up to date"] = run_process(command)
    loop = [sys.executable, "-c", PLAIN_LOOP, source, folder / "loop"]
    used["20,000 files, a plain loop on one core"] = run_process(loop)
    print_table(["Run", "Seconds", "CPU seconds", "Peak MB"], [[k, *v] for k, v in used.items()])
    few, many = used["2,000 files"], used["20,000 files"]
    time, memory = many.seconds / few.seconds, many.peak_mb / few.peak_mb
    print(f"\nTime grows {time:.1f} times (at most 11: {at_most(time, 11)}).")
    print(f"Memory grows {memory:.2f} times (flat, at most 1.1: {at_most(memory, 1.1)}).")


def startup(folder: Path) -> None:
    """Time whole processes, best of several once their caches are warm."""

    def best(*command: object, repeats: int = 7) -> float:
        return min(run_process(command).seconds for _ in range(repeats))

    noisy(data.camera(), 25).save(source := folder / "noisy.png")
    numpy = best(sys.executable, "-c", "import numpy")
    peer = best(sys.executable, "-c", BM3D_SCRIPT, source, folder / "bm3d.png", repeats=1)
    denoise = [*CONVCODE, "denoise", source, "--prior", "fast", "-o"]
    fast = min(best(*denoise, folder / f"{index}.png", repeats=1) for index in range(3))
    rows = [
        ("`import convcode`", best(sys.executable, "-c", "import convcode"), numpy),
        ("`convcode --help`", best(*CONVCODE, "--help"), 3 * numpy),
        ("`convcode denoise --prior fast`, 512×512", fast, peer / 5),
    ]
    soundfile.write(sound := folder / "noise.wav", np.random.default_rng(0).random(8000), 16_000)
    for job in (["denoise", source], ["spikegram", sound, "--snr", 10]):
        uncached = ["env", f"NUMBA_CACHE_DIR={folder / job[0]}", *CONVCODE, *job]
        first = best(*uncached, "-o", folder / f"{job[0]}-out", repeats=1)
        rows.append((f"The first `convcode {job[0]}` after installing", first, 20))
    print(f"\n`import numpy` takes {numpy:.3f} s, and the script with bm3d {peer:.2f} s.")
    print_table(["Process", "Seconds", "Target", ""], [[*r, at_most(*r[1:])] for r in rows])


def large(folder: Path) -> None:
    """Denoise a noisy RGB JPEG of 24 megapixels, and one a tenth of that size, with no settings."""
    photograph = PIL.Image.fromarray(data.astronaut()).resize((1024, 1024), PIL.Image.BICUBIC)
    rows = []
    for height, width in ((1265, 1897), (4000, 6000)):
        margins = [(0, height - 1024), (0, width - 1024), (0, 0)]
        source = folder / f"{width}.jpg"
        noisy(np.pad(photograph, margins, "symmetric"), 10).save(source, quality=95)
        used = run_process([*CONVCODE, "denoise", source, "-o", source.with_suffix(".png")])
        size = height * width / 1e6
        rows.append([size, *used, used.seconds / size, at_most(used.peak_mb, 1000)])
    header = [
        "Megapixels",
        "Seconds",
        "CPU seconds",
        "Peak MB",
        "Seconds a megapixel",
        "Under 1 GB",
    ]
    print_table(header, rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (files, startup, large)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))
