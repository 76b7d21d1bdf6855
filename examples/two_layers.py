"""What does a second layer make of the first? ``python examples/two_layers.py [FIGURE]``"""

import os
import sys

from skimage import data

import convcode as cc

SMALL = "CONVCODE_SMALL" in os.environ  # set by the tests

grey = [cc.filters.luminance(rgb) for rgb in (data.astronaut(), data.coffee(), data.rocket())]
images = [cc.whiten(image)[: 96 if SMALL else None] for image in (*grey, data.camera())]
options = {"n_steps": 5 if SMALL else None, "random_state": 0}

first = cc.learn_dictionary(images, 9, (7, 7), method="basis_pursuit", **options)
layers = cc.learn_layer(images, first, 25, 7, **options)

figure = cc.plot.overview(layers)
low, high = layers.encode(images[-1])
figure.suptitle(f"A photograph takes {len(low):,} spikes in layer 1, and {len(high):,} in layer 2")
cc.plot.save_figure(figure, sys.argv[1] if len(sys.argv) > 1 else "two_layers.png")
