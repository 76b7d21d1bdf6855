"""Do pooled units behave as complex cells do? ``python examples/phase_invariance.py [FIGURE]``"""

import os
import sys

import numpy as np
from skimage import color, data

import convcode as cc
from convcode.plot.figures import new_figure

SMALL = "CONVCODE_SMALL" in os.environ  # set by the tests

images = [color.rgb2gray(load()) for load in (data.astronaut, data.chelsea, data.coffee)]
images += [load() / 255 for load in (data.camera, data.grass, data.coins)]
patches = cc.sample_patches(images, (12, 12), 20_000, random_state=0)
ica, isa, two_layer = (
    model(12 if SMALL else 48, random_state=0).fit(patches)
    for model in (cc.ICA, cc.ISA, cc.TwoLayerModel)
)
units = {
    "Rectified ICA": lambda stimuli: np.maximum(ica.transform(stimuli), 0),
    "ISA": isa.pool,
    "Two-layer": two_layer.pool,
}

figure = new_figure(12, 3.5)
for ax, (name, cells) in zip(figure.subplots(1, 3), units.items(), strict=True):
    tuning = cc.analysis.measure_tuning(cells, (12, 12), amplitude=0.2)
    cc.plot.tuning_curves(tuning, ax, cells=range(3))
    ratio, depth = np.median([tuning.f1_f0, tuning.modulation], axis=1)
    ax.set_title(f"{name}: F1/F0 {ratio:.2f}, modulation {depth:.2f}")
cc.plot.save_figure(figure, sys.argv[1] if len(sys.argv) > 1 else "phase_invariance.png")
