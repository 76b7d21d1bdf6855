"""Does ISA find subspaces that are known to be there?

``python examples/planted_subspaces.py [FIGURE]``
"""

import sys

import numpy as np

import convcode as cc
from convcode.plot.figures import new_figure

rng = np.random.default_rng(0)
sources = rng.normal(size=(10_000, 24)) * rng.exponential(size=(10_000, 6)).repeat(4, axis=1)
mixing = rng.normal(size=(24, 24))
mixed = sources @ mixing.T

figure = new_figure(9, 4.6)
for ax, model in zip(figure.subplots(1, 2), (cc.ICA, cc.ISA), strict=True):
    ax.imshow(np.abs(model(random_state=0).fit(mixed).components_ @ mixing), cmap="gray_r")
    ax.set(title=model.__name__, xlabel="planted source, in subspaces of 4", ylabel="component")
cc.plot.save_figure(figure, sys.argv[1] if len(sys.argv) > 1 else "planted_subspaces.png")
