"""How large should ISA's subspaces be? ``python examples/subspace_size.py [FIGURE]``"""

import os
import sys

from skimage import color, data

import convcode as cc
from convcode.plot.figures import new_figure

SMALL = "CONVCODE_SMALL" in os.environ  # set by the tests

images = [color.rgb2gray(load()) for load in (data.astronaut, data.chelsea, data.coffee)]
images += [load() / 255 for load in (data.camera, data.grass, data.coins)]
patches = cc.sample_patches(images, (6, 6), 2_000 if SMALL else 30_000, random_state=0)

figure = new_figure(9, 3.5)
for ax, gain_control in zip(figure.subplots(1, 2), (False, True), strict=True):
    model = cc.ISA(32, gain_control=gain_control, random_state=0)
    search = cc.patches.search_subspaces(
        patches, model, sizes=[1, 4] if SMALL else [1, 2, 4, 8, 16, 32]
    )
    ax.semilogx(search.sizes, search.scores - search.gaussian_score, "o-")
    ax.set_xticks(search.sizes, search.sizes)
    ax.minorticks_off()
    ax.set(xlabel="filters in a subspace", ylabel="held-out nats above a Gaussian")
    ax.set_title(f"{'With' if gain_control else 'Without'} gain control")
cc.plot.save_figure(figure, sys.argv[1] if len(sys.argv) > 1 else "subspace_size.png")
