"""What can one prior restore? ``python examples/restorations.py [FIGURE]``"""

import os
import sys

import numpy as np
from PIL import Image, ImageDraw
from scipy.ndimage import convolve
from skimage import data
from skimage.metrics import peak_signal_noise_ratio

import convcode as cc
from convcode.plot.figures import new_figure

SMALL = "CONVCODE_SMALL" in os.environ  # set by the tests
side = 64 if SMALL else 256
clean = data.astronaut()[16 : 16 + side, 100 : 100 + side]
rng = np.random.default_rng(0)


def noisy(image, sigma):
    return rng.normal(image, sigma).round().clip(0, 255).astype(np.uint8)


page = Image.new("1", (side, side))
ImageDraw.Draw(page).text((2, 2), "kernels at every position\n" * 10, fill=1, font_size=22)
text = np.asarray(page)
psf = np.eye(11) / 11
grainy, written = noisy(clean, 30), np.where(text[..., None], np.uint8(255), clean)
shaken = noisy(convolve(clean.astype(float), psf[..., None]), 2)
small = np.asarray(Image.fromarray(clean).resize((side // 2, side // 2)))
pairs = {
    "denoise": (grainy, cc.denoise(grainy)),
    "inpaint": (written, cc.inpaint(written, text)),
    "deblur": (shaken, cc.deblur(shaken, psf)),
    "upscale": (small, cc.upscale(small, 2)),
}

figure = new_figure(11, 5.9)
for (above, below), (name, pair) in zip(figure.subplots(2, 4).T, pairs.items(), strict=True):
    for ax, picture in zip((above, below), pair, strict=True):
        ax.imshow(picture, interpolation="nearest")
        ax.set_axis_off()
    below.set_title(f"{name}: {peak_signal_noise_ratio(clean, pair[1]):.1f} dB")
cc.plot.save_figure(figure, sys.argv[1] if len(sys.argv) > 1 else "restorations.png")
