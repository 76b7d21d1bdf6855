"""What does a robin's song look like as spikes, and how many bits do they take?

``python -m examples.robin_call [FIGURE]``, which downloads the recording.
"""

import os
import sys

import numpy as np
from matplotlib.patches import Rectangle

import convcode as cc
from convcode.plot.figures import new_figure
from datasets import fetch

SMALL = "CONVCODE_SMALL" in os.environ  # set by the tests

if SMALL:
    rate, times = 16000, np.arange(4000) / 16000
    song = np.sin(2e4 * times * (1 + times)) * np.sin(40 * times).clip(0)
else:
    stereo, rate = cc.files.read_sound(fetch("sounds/animals/robin.ogg")[0])
    song = stereo[:, 0]

kernels = cc.gammatones(sample_rate=rate, band=(1000, 0.45 * rate), bandwidth=0.4)
spikes = cc.matching_pursuit(song, kernels, snr_db=25)
notes = cc.analysis.sound_events(spikes)

figure = new_figure(13, 4.2)
left, right = figure.subplots(1, 2, width_ratios=(2.6, 1))
cc.plot.spikegram(spikes, left).set_title(f"{spikes.summary()}, in {len(notes.begin)} events")
for begin, end, low, high in zip(notes.begin, notes.end, notes.low, notes.high, strict=True):
    left.add_patch(Rectangle((begin, low), end - begin, high - low, fill=False, color="C0"))
cc.plot.rate_fidelity(cc.analysis.rate_fidelity(song, kernels, snrs_db=(5, 10, 15, 20)), right)
cc.plot.save_figure(figure, sys.argv[1] if len(sys.argv) > 1 else "robin_call.png")
