"""How much of a photograph does each statistic capture?

``python examples/image_synthesis.py [FIGURE]``
"""

import sys

from skimage import data

import convcode as cc
from convcode.plot.figures import new_figure

image = data.camera()[::4, ::4].astype(float)
ica = cc.ICA(random_state=0).fit(cc.sample_patches(image, (8, 8), 10_000, random_state=0))
code = cc.matching_pursuit(image, cc.Dictionary(list(ica.basis_)), snr_db=1)
pictures = {
    "Photograph": image,
    "Its histogram": cc.analysis.synthesize_first_order(image, random_state=0),
    "Its correlations": cc.analysis.synthesize_second_order(image, random_state=0),
    "Its phases scrambled": cc.analysis.scramble_phase(image, random_state=0),
    "Its ICA model": image.mean()
    + cc.analysis.synthesize_from_model(ica, image.shape, random_state=0),
    "Its sparse code": cc.analysis.synthesize_from_model(code, image.shape, random_state=0),
}

figure = new_figure(9, 6.4)
for ax, (title, picture) in zip(figure.subplots(2, 3).flat, pictures.items(), strict=True):
    ax.imshow(picture, cmap="gray", vmin=0, vmax=255)
    ax.set_axis_off()
    ax.set_title(title)
cc.plot.save_figure(figure, sys.argv[1] if len(sys.argv) > 1 else "image_synthesis.png")
