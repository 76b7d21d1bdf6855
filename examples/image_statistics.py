"""How do photographs differ from noise? ``python examples/image_statistics.py [FIGURE]``"""

import sys

import numpy as np
from skimage import color, data

import convcode as cc
from convcode.plot.figures import new_figure

images = [color.rgb2gray(load()) for load in (data.astronaut, data.chelsea, data.coffee)]
images += [load() / 255 for load in (data.camera, data.grass, data.coins)]
patches = cc.sample_patches(images, (8, 8), 20_000, random_state=0)
ica = cc.ICA(32, random_state=0).fit(patches)
responses = ica.transform(patches)
dependence = cc.analysis.energy_correlations(responses, measure="absolute") - np.eye(32)
first, second = np.unravel_index(dependence.argmax(), dependence.shape)

figure = new_figure(12, 7)
axes = figure.subplots(2, 3).ravel()
for ax, name, image in [
    (axes[0], "", images[1]),
    (axes[1], ", equalised", cc.analysis.equalize(images[1])),
]:
    histogram = cc.analysis.intensity_histogram(image, n_bins=32)
    cc.plot.intensities(histogram, ax).set_title(
        f"One photograph{name}: {histogram.entropy:.1f} bits"
    )
cc.plot.correlation_decay(cc.analysis.pixel_correlations(images), axes[2]).set_title("Pixels")
cc.plot.radial_spectrum(cc.analysis.power_spectrum(images), axes[3]).set_title("Spectrum")
cc.plot.response_density(responses[:, 0], axes[4], label="ICA filter").set_title("Sparseness")
cc.plot.bow_tie(responses[:, first], responses[:, second], axes[5]).set_title("Dependence")
cc.plot.save_figure(figure, sys.argv[1] if len(sys.argv) > 1 else "image_statistics.png")
