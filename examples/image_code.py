"""How many spikes does a photograph need? ``python examples/image_code.py [FIGURE]``"""

import os
import sys

from skimage import data

import convcode as cc
from convcode.plot.figures import new_figure

SMALL = "CONVCODE_SMALL" in os.environ  # set by the tests

training = [cc.filters.luminance(rgb) for rgb in (data.astronaut(), data.coffee(), data.rocket())]
kernels = cc.learn_dictionary(
    training,
    32,
    (8, 8),
    method="basis_pursuit",
    smooth=8,
    n_steps=5 if SMALL else None,
    random_state=0,
)
image = data.camera()[60:316, 130:386]

figure = new_figure(12, 8.4)
for (top, bottom), penalty in zip(figure.subplots(2, 3).T, (160, 40, 10), strict=True):
    code = cc.basis_pursuit(image, kernels, penalty, smooth=8)
    top.imshow(code.reconstruct(), cmap="gray", vmin=0, vmax=255)
    top.set(title=f"Penalty {penalty}: {code.snr_db:.1f} dB", xticks=[], yticks=[])
    cc.plot.spike_map(code, bottom)
cc.plot.save_figure(figure, sys.argv[1] if len(sys.argv) > 1 else "image_code.png")
