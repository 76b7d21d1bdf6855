"""Do kernels that start as noise and learn from speech come to resemble the ear's filters?

``python -m examples.speech_kernels [FIGURE]``, which downloads 36 speakers and takes minutes.
"""

import os
import sys

import numpy as np

import convcode as cc
from benchmarks.spike_data import high_passed, mixture
from datasets import fetch

SMALL = "CONVCODE_SMALL" in os.environ  # set by the tests

if SMALL:
    speech = [mixture(np.random.default_rng(0), cc.gammatones(8, band=(300, 6000)), 16000)]
else:
    speech = [
        high_passed(sound[:], 16000) for sound in cc.files.SoundFolder(fetch("sounds/speech"))
    ]

n_kernels, n_steps = (6, 10) if SMALL else (32, None)
kernels = cc.learn_dictionary(
    speech, n_kernels, 100, init="noise", n_steps=n_steps, sample_rate=16000, random_state=0
)
figure = cc.plot.overview(kernels)
cc.plot.save_figure(figure, sys.argv[1] if len(sys.argv) > 1 else "speech_kernels.png")
