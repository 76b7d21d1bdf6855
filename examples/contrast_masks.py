"""Does the horizontal product model find masks that were planted?

``python examples/contrast_masks.py [FIGURE]``
"""

import os
import sys

import numpy as np

import convcode as cc
from convcode.plot.figures import new_figure

SMALL = "CONVCODE_SMALL" in os.environ  # set by the tests

rng = np.random.default_rng(0)
rows, columns = np.indices((8, 8))
planted = np.array(
    [
        np.exp(-((rows - r) ** 2 + (columns - c) ** 2) / 5)
        for r, c in [(1, 1), (1, 6), (6, 1), (6, 6)]
    ]
)
structure = rng.laplace(size=(10_000, 64)) @ np.linalg.qr(rng.normal(size=(64, 64)))[0]
patches = structure * (rng.exponential(size=(10_000, 4)) @ planted.reshape(4, 64) + 0.05)
model = cc.HorizontalProductModel(n_masks=4, tol=0.1 if SMALL else 1e-3, random_state=0).fit(
    patches
)

figure = new_figure(8, 4.3)
left, right = figure.subplots(1, 2, gridspec_kw={"wspace": 0.15})
cc.plot.mosaic(2 * planted - 1, left).set_title("Planted")
cc.plot.contrast_masks(model, right).set_title("Learned, in any order")
cc.plot.save_figure(figure, sys.argv[1] if len(sys.argv) > 1 else "contrast_masks.png")
