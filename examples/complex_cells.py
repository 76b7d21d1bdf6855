"""What do complex cells see in a photograph? ``python examples/complex_cells.py [FIGURE]``"""

import sys

from skimage import data

import convcode as cc
from convcode.plot.figures import new_figure

image = data.camera()
bank = cc.gabor_bank(frequencies=[1 / 4, 1 / 8], n_orientations=4)
energy = bank.complex_cells(image, pool=2)
found = cc.filters.dominant_orientation(image, cc.gabor_bank([1 / 4, 1 / 8]))

figure = new_figure(12, 3.5)
left, middle, right = figure.subplots(1, 3, width_ratios=(1, 2, 1))
left.imshow(image, cmap="gray")
left.set_axis_off()
left.set_title("Image")
cc.plot.montage(energy, middle, n_columns=4).set_title("Energy: 2 frequencies, 4 orientations")
cc.plot.orientation_map(found, right).set_title("Dominant orientation")
cc.plot.save_figure(figure, sys.argv[1] if len(sys.argv) > 1 else "complex_cells.png")
