"""Which waveforms recur in a time series? ``python examples/recurring_waveforms.py [FIGURE]``

Two neurons fire on one electrode, sometimes at once, over a drifting baseline.
"""

import os
import sys

import numpy as np

import convcode as cc
from convcode.plot.figures import new_figure

SMALL = "CONVCODE_SMALL" in os.environ  # set by the tests
RATE, N_SAMPLES = 20_000, 60_000
rng, t = np.random.default_rng(0), np.linspace(-4, 6, 50)
shapes = [-t * np.exp(-(t**2)), np.exp(-((t - 1.5) ** 2) / 3) / 2 - np.exp(-2 * t**2)]
series = sum(np.convolve(rng.random(N_SAMPLES) < 0.002, s / np.ptp(s), "same") for s in shapes)
series += np.sin(np.arange(N_SAMPLES) / 700) + rng.normal(0, 0.04, N_SAMPLES)

options = {"penalty": 0.25, "nonnegative": True, "smooth": 400, "sample_rate": RATE}
kernels = cc.learn_dictionary(
    [series], 2, 50, method="basis_pursuit", n_steps=5 if SMALL else None, random_state=0, **options
)
code = cc.basis_pursuit(series, kernels, **options).between(0, 0.15)

figure = new_figure(12, 4.5)
axes = figure.subplot_mosaic("aaak;sssk")
time = np.arange(code.shape[0]) / RATE
axes["a"].plot(time, series[: len(time)], color="0.7", linewidth=0.7, label="Series")
axes["a"].plot(time, code.reconstruct(), "k", linewidth=0.8, label="Reconstruction")
axes["a"].legend()
for k, kernel in enumerate(kernels.kernels):
    own = code.select(code.kernel == k)
    axes["s"].vlines(own.time, 0, own.amplitude, f"C{k}")
    axes["k"].plot(1000 * time[: len(kernel)], kernel)
axes["s"].sharex(axes["a"])
axes["s"].set(xlabel="Time (s)", ylabel="Amplitude", xlim=(0, 0.15))
axes["k"].set(xlabel="Time (ms)", title="Learned kernels")
cc.plot.save_figure(figure, sys.argv[1] if len(sys.argv) > 1 else "recurring_waveforms.png")
