"""Does a learned kernel whiten a new photograph? ``python examples/whitening.py [FIGURE]``"""

import sys

import numpy as np
from scipy.signal import welch
from skimage import data

import convcode as cc
from convcode.plot.figures import new_figure

training = [cc.filters.luminance(rgb) for rgb in (data.astronaut(), data.coffee(), data.rocket())]
image = data.camera()
results = {
    "Image": image - image.mean(),
    "Fixed ramp": cc.whiten(image),
    "Learned kernel": cc.filters.learn_whitening(training).apply(image),
}

figure = new_figure(13, 3.5)
*panels, spectra = figure.subplots(1, 4)
for ax, (name, result) in zip(panels, results.items(), strict=True):
    cc.plot.montage(result[np.newaxis], ax).set_title(name)
    frequencies, power = welch(result / result.std(), nperseg=128)
    spectra.loglog(frequencies[1:-1], power.mean(axis=0)[1:-1], label=name)
spectra.set(xlabel="cycles per pixel", title="Power along rows")
spectra.legend()
cc.plot.save_figure(figure, sys.argv[1] if len(sys.argv) > 1 else "whitening.png")
