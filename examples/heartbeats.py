"""Do kernels learned from a raw ECG find its beats?

``python -m examples.heartbeats [FIGURE]``, which downloads record 100 of the MIT-BIH database.
"""

import os
import sys

import numpy as np

import convcode as cc
from benchmarks.spike_data import f1_score, heartbeats
from convcode.plot.figures import new_figure
from datasets import fetch

SMALL = "CONVCODE_SMALL" in os.environ  # set by the tests
RATE = 360

if SMALL:
    times, labelled = np.arange(40 * RATE) / RATE, np.arange(0.3, 40, 0.8)
    lead = 1000 + 20 * np.sin(times) + 200 * np.exp(-(((times % 0.8 - 0.3) / 0.015) ** 2))
else:
    lead = np.load(fetch("series/mitdb100_adc.npy")[0])[:, 0]
    labels = fetch("series/mitdb100_beats.csv")[0]
    labelled = np.loadtxt(labels, delimiter=",", skiprows=1, usecols=0) / RATE

training, n_steps = (20, 10) if SMALL else (300, 100)
code, found = heartbeats(lead, RATE, training, n_steps=n_steps, random_state=0)
score = f1_score(found[found > training], labelled[labelled > training], tolerance=0.05)

figure = new_figure(13, 3.4)
left, right = figure.subplots(1, 2, width_ratios=(1, 3))
cc.plot.kernel_waveforms(code.dictionary, left).set_title(f"Learned from the first {training} s")
shown = np.arange(len(lead) - 10 * RATE, len(lead))
right.plot(shown / RATE, lead[shown], color="0.3", lw=0.8, label="raw ECG")
for beats, marker, name in (found, "v", "found"), (labelled, "|", "labelled"):
    right.plot(beats, np.full(len(beats), lead[shown].max() + 20), marker, ms=9, label=name)
right.set(xlim=shown[[0, -1]] / RATE, xlabel="time (s)", title=f"F1 on the rest: {score:.4f}")
right.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
cc.plot.save_figure(figure, sys.argv[1] if len(sys.argv) > 1 else "heartbeats.png")
