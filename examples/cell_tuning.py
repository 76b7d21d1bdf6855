"""How do model cells answer a grating? ``python examples/cell_tuning.py [FIGURE]``"""

import sys

import numpy as np

import convcode as cc
from convcode.plot.figures import new_figure

y, x = np.mgrid[-32:33, -32:33] * 2 * np.pi / 8
bank = cc.gabor_bank([1 / 8], n_orientations=4)
cell = (0, 32, 32)  # vertical, at the centre

figure = new_figure(9, 3.5)
left, right = figure.subplots(1, 2)

phases = np.linspace(-180, 180, 49)
for name, model in {"simple": bank.simple_cells, "complex": bank.complex_cells}.items():
    left.plot(phases, [model(np.cos(x + np.radians(p)))[cell] for p in phases], label=name)
left.set(xlabel="phase of the grating (degrees)", ylabel="response", title="Phase")
left.legend()

contrasts = np.geomspace(0.01, 1, 20)
for mask in (0, 0.3):
    energies = (bank.complex_cells(c * np.cos(x) + mask * np.cos(y)) for c in contrasts)
    responses = [cc.filters.normalize_responses(e, semisaturation=0.1)[cell] for e in energies]
    right.semilogx(contrasts, responses, label=f"{mask}")
right.set(xlabel="contrast of the grating", title="Normalised complex cell")
right.legend(title="orthogonal mask")
cc.plot.save_figure(figure, sys.argv[1] if len(sys.argv) > 1 else "cell_tuning.png")
