"""Basis pursuit beside its peers: ``python -m benchmarks.sparse_coding [PART ...]``.

The parts are ``coding``, ``penalties``, ``online``, ``batch``, ``ecg``, ``memory`` and ``scaling``;
by default all run. ``ecg`` needs ``ALPHACSC_PYTHON``, the interpreter of an environment with
alphacsc. Every time is in CPU seconds on one thread, after compilation.
"""

import os
import shutil
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
from threadpoolctl import threadpool_limits

import convcode as cc
from benchmarks.common import CONVCODE, at_least, at_most, best_time, print_table, run_process
from benchmarks.sparse_coding import inputs
from datasets import fetch

PEER_BUDGET_SECONDS = 140
GREY, COLOR = "G:12x12x36", "RGB:8x8x3x64"
USUAL = [("camera", GREY, 0.05), ("astronaut", GREY, 0.05), ("brick", GREY, 0.05)]
OTHERS = [("astronaut", GREY, 0.01), ("astronaut", GREY, 0.2), ("astronaut", COLOR, 0.05)]
"""Photograph, SPORCO's dictionary and penalty."""

code = partial(cc.basis_pursuit, workers=1)
learn = partial(cc.learn_dictionary, method="basis_pursuit", workers=1)
cpu_time = partial(best_time, clock=time.process_time)


def timed(function, *arguments, **options):
    start = time.process_time()
    return function(*arguments, **options), time.process_time() - start


def objective(signal, result):
    residual = signal - result.reconstruct()
    return float(np.sum(residual**2) / 2 + result.penalty * np.abs(result.amplitude).sum())


def peer(task, python=sys.executable, **arguments):
    """Return the results of a function in ``peers.py``, and its process's peak memory."""
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "in.npz"), Path(folder, "out.npz")
        np.savez(source, **arguments)
        usage = run_process([python, Path(__file__).with_name("peers.py"), task, source, target])
        return dict(np.load(target)), usage.peak_mb


def own_memory(image, kernels, penalty):
    """Return the peak memory of a process that codes an image."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "in.npz"), image=image, kernels=kernels)
        script = (
            "import sys, numpy, convcode as cc; z = numpy.load(sys.argv[1]); "
            f"cc.basis_pursuit(z['image'], cc.Dictionary(z['kernels']), {penalty}, workers=1)"
        )
        return run_process([sys.executable, "-c", script, path]).peak_mb


def coding(cases, target):
    memory = []

    def rows():
        for name, dictionary, penalty in cases:
            image, arrays = (
                inputs.photograph(name, dictionary == COLOR),
                inputs.shipped_kernels(dictionary),
            )
            kernels = cc.Dictionary(arrays)
            best = objective(image, code(image, kernels, penalty, tolerance=1e-5))
            trace, peak = peer(
                "sporco_code", image=image, kernels=arrays, penalty=penalty, goal=1.001 * best
            )
            for tolerance in (0.01, 0.001):
                run = partial(code, image, kernels, penalty, tolerance=tolerance)
                excess, ours = objective(image, run()) / best - 1, cpu_time(run, 2)
                within = np.flatnonzero(trace["objectives"] <= (1 + tolerance) * best)[0]
                theirs = float(trace["times"][within])
                verdict = at_least(theirs / ours * (excess <= tolerance), target)
                case = [f"{name}, {dictionary}", penalty, f"{tolerance:.1%}"]
                yield [*case, ours, f"{excess:.3%}", theirs, theirs / ours, f"{target}: {verdict}"]
            ours = own_memory(image, arrays, penalty)
            verdict = at_most(ours, min(peak, 820) / 4) if target == 10 else ""
            memory.append([*case[:2], ours, peak, verdict])

    header = [
        "Image, kernels",
        "Penalty",
        "Within",
        "convcode, s",
        "Ends at",
        "SPORCO, s",
        "Factor",
    ]
    print_table([*header, "Target"], rows())
    print_table([*header[:2], "convcode, MB", "SPORCO, MB", "Target"], memory)


def learning(name):
    images, held_out, penalty = inputs.crops("train", 20), inputs.crops("test", 5), 0.1
    start = np.random.default_rng(0).normal(size=(32, 8, 8)).astype(np.float32)

    def score(arrays):
        kernels = cc.Dictionary(arrays)
        return sum(objective(x, code(x, kernels, penalty)) for x in held_out)

    def own_run(n_steps):
        options = {"penalty": penalty, "n_steps": n_steps, "random_state": 0}
        kernels, seconds = timed(learn, list(images), 32, (8, 8), **options)
        return n_steps, seconds, score(kernels.kernels)

    own_run(2)
    ours = [own_run(n_steps) for n_steps in (12, 25, 50, 100, 200)]
    print_table(["convcode, steps", "Seconds", "Held-out objective"], ours)
    settings = {"start": start, "penalty": penalty, "budget": PEER_BUDGET_SECONDS}
    trace, peak = peer(f"sporco_{name}", images=images, **settings)

    def rows():
        for share in (0.2, 0.5, 1):
            step = round(share * len(trace["times"])) - 1
            theirs, reached = float(trace["times"][step]), score(trace["kernels"][step])
            enough = min(
                (seconds for _, seconds, value in ours if value <= reached), default=np.inf
            )
            yield [
                step + 1,
                theirs,
                reached,
                peak,
                enough,
                theirs / enough,
                at_least(theirs / enough, 5),
            ]

    header = [
        f"SPORCO {name}, steps",
        "Seconds",
        "Held-out objective",
        "MB",
        "convcode to match, s",
    ]
    print_table([*header, "Factor", "Target of 5"], rows())


def ecg():
    length, penalty = 216, 0.3
    series = inputs.ecg(length)
    settings = {"series": series, "n_kernels": 3, "length": length, "penalty": penalty, "seed": 0}
    trace, _ = peer("alphacsc_learn", os.environ["ALPHACSC_PYTHON"], **settings)
    theirs, goal = float(trace["seconds"]), float(trace["objective"])
    nearly = float(trace["times"][np.argmax(trace["objectives"] <= 1.01 * goal)])
    print(f"\nalphacsc: {goal:.4g} in {theirs:.4g} s, and within 1% of that after {nearly:.3g} s")

    def learn_and_code(seed, n_steps):
        options = {"penalty": penalty, "nonnegative": True}
        kernels = learn([series], 3, length, n_steps=n_steps, random_state=seed, **options)
        return code(series, kernels, fit_offset=False, **options)

    def rows():
        learn_and_code(0, 2)
        for seed in range(5):
            for n_steps in (200, 400, 800):
                result, ours = timed(learn_and_code, seed, n_steps)
                if (reached := objective(series, result)) <= goal:
                    break
            yield [
                seed,
                n_steps,
                ours,
                reached,
                theirs / ours,
                at_least(theirs / ours * (reached <= goal), 10),
            ]

    print_table(["Seed", "Steps", "convcode, s", "Objective", "Factor", "Target of 10"], rows())


def memory():
    def rows():
        paths, peaks = fetch("images/bsds300/train"), []
        for count in (20, 200):
            with tempfile.TemporaryDirectory() as folder:
                for path in paths[:count]:
                    shutil.copy(path, folder)
                command = ["learn", "kernels", folder, "-o", Path(folder, "k.npz"), "--workers", 1]
                usage = run_process([*CONVCODE, *command])
            peaks.append(usage.peak_mb)
            yield [
                count,
                usage.cpu_seconds,
                peaks[-1],
                at_most(peaks[-1], 1.05 * peaks[0]) * (count > 20),
            ]

    print_table(["Photographs", "Seconds", "MB", "Flat within 5%"], rows())


def scaling():
    rng = np.random.default_rng(0)
    image, kernels = inputs.photograph("camera"), cc.Dictionary(inputs.shipped_kernels(GREY))
    part = image[100:356, 160:416]
    speech = soundfile.read(fetch("sounds/speech")[1])[0][:80_000]
    movie = np.array([image[100 + t : 228 + t, 160:288] for t in range(32)])
    patches = cc.Dictionary(inputs.shipped_kernels("G:8x8x128"), stride=8)
    calls = {
        "64×64": partial(code, part[:64, :64], kernels, 0.05),
        **{
            f"256×256, penalty {p}": partial(code, part, kernels, p)
            for p in (0.2, 0.05, 0.01, 0.001, 0.0001)
        },
        "256×256, certified to 0.1%": partial(code, part, kernels, 0.05, certify=True),
        "256×256, half missing": partial(
            code, part, kernels, 0.05, missing=rng.random(part.shape) < 0.5
        ),
        "256×256, Cauchy prior": partial(code, part, kernels, 0.05, prior="cauchy"),
        "512×512, 128 kernels of 8×8, stride 8": partial(code, image, patches, 0.05),
        "2048×2048": partial(code, np.tile(image, (4, 4)), kernels, 0.05),
        "Movie of 32×128×128, 16 random kernels of 4×6×6": partial(
            code, movie, cc.Dictionary(rng.normal(size=(16, 4, 6, 6)))
        ),
        "5 s of speech, 32 gammatones": partial(code, speech, cc.gammatones(32, 16000)),
    }
    for certify in (False, True):
        code(part[:32, :32], kernels, certify=certify)
    results = ((name, *timed(call)) for name, call in calls.items())
    rows = ([name, seconds, f"{len(result):,}", result.snr_db] for name, result, seconds in results)
    print_table(["Signal", "Seconds", "Spikes", "SNR, dB"], rows)


if __name__ == "__main__":
    os.environ |= {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    parts = {
        "coding": partial(coding, USUAL, 10),
        "penalties": partial(coding, OTHERS, 3),
        "online": partial(learning, "online"),
        "batch": partial(learning, "batch"),
    } | {part.__name__: part for part in (ecg, memory, scaling)}
    with threadpool_limits(1):
        for name in sys.argv[1:] or parts:
            parts[name]()
