"""Learning priors through the command line: ``python -m benchmarks.priors [FOLDER [NAME ...]]``.

The priors and their figures are left in FOLDER, if one is given.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import convcode as cc
from benchmarks.common import CONVCODE, at_least, at_most, print_table, run_process
from benchmarks.pictures import load, noisy, scores
from datasets import fetch

EXACT = ("--grey", "--estimator", "score-matching")
RUNS = {
    "default": ("train/gb82", (), 5, 28.57),
    "grey": ("train/gb82", ("--grey",), 5, 28.57),
    "score-matching": ("train", EXACT, 10, 27.44),
    "score-matching-144": ("train", (*EXACT, "--n-kernels", 144, "--kernel-size", 12), 10, None),
}
"""Each run's images, options, most minutes, and least dB on BSD68 at σ = 25."""


def row(name: str, folder: Path) -> tuple[object, ...]:
    """Learn one prior, draw it and test it."""
    images, options, minutes, least = RUNS[name]
    model, clean = folder / f"{name}.npz", load("bsd68")
    inputs = fetch(f"images/{images}")
    used = run_process([*CONVCODE, "learn", "mrf", *inputs, "-o", model, *options])
    run_process([*CONVCODE, "show", model, "-o", model.with_suffix(".png")])
    timing = (name, images, used.seconds / 60, f"{minutes} {at_most(used.seconds / 60, minutes)}")
    if least is None:
        return *timing, "", ""
    restore = partial(cc.denoise, sigma=25, prior=cc.load(model), workers=1)
    found = scores(restore, noisy(clean, 25), clean).mean()
    return *timing, found, f"{least} {at_least(found, least)}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(sys.argv[1] if sys.argv[1:] else scratch)
        header = ("Prior", "Images", "Minutes", "Target", "BSD68, σ = 25, dB", "Target")
        print_table(header, (row(name, folder) for name in sys.argv[2:] or RUNS))
