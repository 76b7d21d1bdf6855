"""Can ICA undo the mixing of sounds?

``python examples/separate_sounds.py [FIGURE] [SOUND...]``. Without sounds it makes up four.
"""

import sys

import numpy as np

import convcode as cc
from convcode.plot.figures import new_figure

rng = np.random.default_rng(0)
times = np.arange(32_000) / 16_000
if len(sys.argv) > 2:
    sounds = [np.asarray(sound) for sound in cc.files.SoundFolder(sys.argv[2:], resample=16_000)]
    length = min(map(len, sounds))
    sources = np.column_stack([sound.reshape(len(sound), -1)[:length, 0] for sound in sounds])
else:
    bell = np.sin(2 * np.pi * 880 * times) * np.exp(-12 * (times % 0.5))
    siren = np.sin(2 * np.pi * 500 * times + 60 * np.sin(9 * times)) * (times % 0.8 < 0.6)
    waves = rng.normal(size=len(times)) * np.sin(2 * times) ** 4
    clicks = rng.normal(size=len(times)) * (times % 0.3 < 0.01)
    sources = np.column_stack([bell, siren, waves, clicks])
sources /= sources.std(0)
mixed = sources @ rng.normal(size=(sources.shape[1],) * 2)
separated = cc.ICA(random_state=0).fit_transform(mixed)

figure = new_figure(12, 5)
axes = figure.subplots(sources.shape[1], 3, squeeze=False)
for column, signals in zip(axes.T, (sources, mixed, separated), strict=True):
    for ax, signal in zip(column, signals.T, strict=True):
        ax.plot(signal, linewidth=0.3)
        ax.set_axis_off()
for ax, title in zip(axes[0], ("Sources", "Mixtures", "Separated, in any order"), strict=True):
    ax.set_title(title)
cc.plot.save_figure(figure, sys.argv[1] if len(sys.argv) > 1 else "separate_sounds.png")
