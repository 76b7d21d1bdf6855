"""Do neighbours in topographic ICA share their tuning?

``python examples/topographic_map.py [FIGURE]``
"""

import os
import sys

import numpy as np
from skimage import color, data

import convcode as cc
from convcode.plot.figures import new_figure

SMALL = "CONVCODE_SMALL" in os.environ  # set by the tests

images = [color.rgb2gray(load()) for load in (data.astronaut, data.chelsea, data.coffee)]
images += [load() / 255 for load in (data.camera, data.grass, data.coins)]
patches = cc.sample_patches(images, (12, 12), 30_000, random_state=0)
model = cc.TopographicICA(grid_shape=(4, 4) if SMALL else (9, 9), random_state=0).fit(patches)
fits = [cc.analysis.fit_gabor(basis) for basis in model.basis_]

figure = new_figure(13, 4)
left, *others = figure.subplots(1, 3)
cc.plot.patch_filters(model, left)
for ax, name in zip(others, ("orientation", "phase"), strict=True):
    degrees = np.degrees([getattr(fit, name) for fit in fits]).reshape(model.grid_shape_) % 180
    figure.colorbar(ax.imshow(degrees, cmap="twilight", vmin=0, vmax=180), label="degrees")
    ax.set(title=name.capitalize(), xticks=[], yticks=[])
cc.plot.save_figure(figure, sys.argv[1] if len(sys.argv) > 1 else "topographic_map.png")
