"""What do the fields take images to look like? ``python examples/field_samples.py [FIGURE]``"""

import os
import sys

from skimage import data

import convcode as cc
from convcode.plot.figures import new_figure

SMALL = "CONVCODE_SMALL" in os.environ  # set by the tests
n_kernels, n_updates, side, n_draws = (4, 10, 24, 5) if SMALL else (24, 1000, 128, 200)

photographs = [cc.filters.luminance(rgb) for rgb in (data.astronaut(), data.coffee(), data.cat())]
field = cc.learn_mrf(
    photographs,
    estimator="score_matching",
    n_kernels=n_kernels,
    n_iterations=n_updates,
    random_state=0,
)
options = {"shape": (side, side), "n_iterations": n_draws, "random_state": 0}
samples = {
    "A sample of that field": field.sample(**options),
    "A sample of the fast prior": cc.mrf.shipped_prior("fast").sample(sigma=5, **options),
}

figure = new_figure(11, 4)
first, *others = figure.subplots(1, 3)
cc.plot.mosaic(field.kernels, first).set_title("Kernels from exact score matching")
for ax, (name, sample) in zip(others, samples.items(), strict=True):
    ax.imshow(sample, cmap="gray")
    ax.set_axis_off()
    ax.set_title(name)
cc.plot.save_figure(figure, sys.argv[1] if len(sys.argv) > 1 else "field_samples.png")
