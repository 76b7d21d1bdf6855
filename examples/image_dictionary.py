"""Which kernels code photographs sparsely? ``python examples/image_dictionary.py [FIGURE]``

A model of patches must learn each feature again at every position. A convolutional one need not.
"""

import os
import sys

from skimage import data

import convcode as cc
from convcode.plot.figures import new_figure

SMALL = "CONVCODE_SMALL" in os.environ  # set by the tests

grey = [cc.filters.luminance(rgb) for rgb in (data.astronaut(), data.coffee(), data.chelsea())]
whitened = [cc.whiten(image) for image in (*grey, data.camera(), data.grass(), data.gravel())]
# Patches lie on a grid. Shifted copies give these few photographs more of them.
images = [image[n:, 5 * n % 12 :] for image in whitened for n in range(12)]
models = {"Convolutional": (36, 1), "Patches (Olshausen and Field)": (196, 12)}

figure = new_figure(11, 5.8)
for ax, (name, (n_kernels, stride)) in zip(figure.subplots(1, 2), models.items(), strict=True):
    kernels = cc.learn_dictionary(
        images,
        n_kernels,
        (12, 12),
        method="basis_pursuit",
        stride=stride,
        init="noise",
        n_steps=5 if SMALL else None,
        random_state=0,
    )
    cc.plot.image_kernels(kernels, ax).set_title(name)
cc.plot.save_figure(figure, sys.argv[1] if len(sys.argv) > 1 else "image_dictionary.png")
