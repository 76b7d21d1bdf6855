"""What does a patch model gain by overlapping its patches?

``python examples/overlap.py [FIGURE]``
"""

import os
import sys

import numpy as np
from skimage import color, data

import convcode as cc
from convcode.plot.figures import new_figure

SMALL = "CONVCODE_SMALL" in os.environ  # set by the tests

images = [color.rgb2gray(load()) for load in (data.astronaut, data.chelsea, data.coffee)]
images += [load() / 255 for load in (data.grass, data.coins)]
ica = cc.ICA(random_state=0).fit(cc.sample_patches(images, (8, 8), 20_000, random_state=0))
priors = {
    "ICA on blocks": ica.to_mrf(),
    "ICA, convolutional": ica.to_mrf(stride=1),
    "Score-matched MRF": cc.learn_mrf(
        images, estimator="score_matching", n_iterations=10 if SMALL else None, random_state=0
    ),
    "Pooled MRF": "default",
}
side = 32 if SMALL else 96
clean = data.camera()[100 : 100 + side, 200 : 200 + side] / 255
noisy = clean + np.random.default_rng(0).normal(0, 0.1, clean.shape)
pictures = {name: cc.denoise(noisy, sigma=0.1, prior=prior) for name, prior in priors.items()}

figure = new_figure(14, 3.2)
for ax, (name, picture) in zip(
    figure.subplots(1, 5), {"Noisy": noisy, **pictures}.items(), strict=True
):
    ax.imshow(picture, cmap="gray", vmin=0, vmax=1)
    ax.set_axis_off()
    ax.set_title(f"{name}: {-10 * np.log10(np.mean((picture - clean) ** 2)):.1f} dB")
cc.plot.save_figure(figure, sys.argv[1] if len(sys.argv) > 1 else "overlap.png")
