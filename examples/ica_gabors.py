"""Are the independent components of photographs Gabors?

``python examples/ica_gabors.py [FIGURE]``
"""

import sys

import numpy as np
from skimage import color, data

import convcode as cc
from convcode.plot.figures import new_figure

images = [color.rgb2gray(load()) for load in (data.astronaut, data.chelsea, data.coffee)]
images += [load() / 255 for load in (data.camera, data.grass, data.coins)]
patches = cc.sample_patches(images, (12, 12), 30_000, random_state=0)
ica = cc.ICA(64, random_state=0).fit(patches)
fits = [cc.analysis.fit_gabor(basis) for basis in ica.basis_]

figure = new_figure(13, 4.2)
left, middle, right = figure.subplots(1, 3, width_ratios=(1, 1, 1.5))
cc.plot.patch_filters(ica, left)
cc.plot.mosaic([fit.render(ica.patch_shape_) for fit in fits], middle)
middle.set_title(f"Gabor fits: median {np.median([fit.explained for fit in fits]):.0%} explained")
cc.plot.gabor_tiling(fits, right).set_title("Their frequencies")
cc.plot.save_figure(figure, sys.argv[1] if len(sys.argv) > 1 else "ica_gabors.png")
