"""The inputs of one size, each made when a call first names it."""

from functools import cached_property
from pathlib import Path

import numpy as np
import PIL.Image
import soundfile
from scipy import ndimage, signal
from skimage import data

import convcode as cc
from convcode.plot.figures import new_figure

RATE = 16_000


class Inputs:
    """At `scale` 1: an image of 320×400, 5 seconds of sound, and 10,000 patches of 8×8.

    The image is a stained tissue section and the sound is made up: neither set any default.
    """

    def __init__(self, scale: float, folder: Path) -> None:
        self.scale, self.folder = scale, folder
        self.shape = (round(320 * scale**0.5), round(400 * scale**0.5))
        self.side, self.n_patches = self.shape[0], max(round(10_000 * scale), 1000)
        self.rng = np.random.default_rng(0)
        self.psf = cc.filters.gaussian_kernel(1.5)
        self.kernel = self.rng.normal(size=(15, 15)).astype(np.float32)
        self.bank = cc.gabor_bank([1 / 4, 1 / 8], 4)
        self.ramp = cc.Whitening.ramp()

    @cached_property
    def rgb(self):
        margins = [(0, self.shape[0]), (0, self.shape[1]), (0, 0)]
        tiled = np.pad(data.immunohistochemistry(), margins, "symmetric")
        return tiled[: self.shape[0], : self.shape[1]].copy()

    @cached_property
    def image(self):
        return cc.filters.luminance(self.rgb)

    @cached_property
    def noisy(self):
        return self.rng.normal(self.image, 20).astype(np.float32)

    @cached_property
    def noisy_rgb(self):
        return self.rng.normal(self.rgb, 20).round().clip(0, 255).astype(np.uint8)

    @cached_property
    def blurred(self):
        return self.rng.normal(ndimage.convolve(self.image, self.psf), 2)

    @cached_property
    def half(self):
        return self.image[::2, ::2].copy()

    @cached_property
    def missing(self):
        return np.add.outer(*map(np.arange, self.shape)) % 50 < 3

    @cached_property
    def movie(self):
        return np.array([np.roll(self.image, t, 1)[::4, ::4] for t in range(0, 64, 4)])

    @cached_property
    def energy(self):
        return self.bank.complex_cells(self.image)

    @cached_property
    def orientation(self):
        return cc.filters.dominant_orientation(self.image, self.bank)

    @cached_property
    def sound(self):
        """Ringing knocks and a warble over faint noise."""
        times = np.arange(round(5 * RATE * self.scale)) / RATE
        knocks = self.rng.laplace(size=len(times)) * (self.rng.random(len(times)) < 0.002)
        rings = sum(signal.lfilter(*signal.iirpeak(f, 12, RATE), knocks) for f in (310, 1170, 2900))
        warble = np.sin(2 * np.pi * 1900 * times + 70 * np.sin(31 * times)) * (times % 0.7 < 0.2)
        return np.float32(rings + 0.01 * warble + self.rng.normal(0, 2e-4, len(times)))

    @cached_property
    def gammatones(self):
        return cc.gammatones(32, RATE)

    @cached_property
    def spikes(self):
        return cc.matching_pursuit(self.sound, self.gammatones, snr_db=20)

    @cached_property
    def events(self):
        return cc.analysis.sound_events(self.spikes)

    @cached_property
    def curves(self):
        return cc.analysis.rate_fidelity(self.sound[:4000], self.gammatones, snrs_db=[5, 10])

    @cached_property
    def atoms(self):
        """A dictionary of 16 Gabors."""
        pairs = cc.gabor_bank([1 / 3, 1 / 5], 4, bandwidth=2).kernels
        return cc.Dictionary([part for pair in pairs for part in (pair.real, pair.imag)])

    @cached_property
    def image_code(self):
        return cc.basis_pursuit(self.half, self.atoms)

    @cached_property
    def patches(self):
        return cc.sample_patches([self.image], (8, 8), self.n_patches, random_state=0)

    @cached_property
    def isa(self):
        return cc.ISA(32, max_iter=20, random_state=0).fit(self.patches[:10_000])

    @cached_property
    def two_layer(self):
        return cc.TwoLayerModel(32, max_iter=10, random_state=0).fit(self.patches[:5000])

    @cached_property
    def horizontal(self):
        return cc.HorizontalProductModel(max_iter=5, random_state=0).fit(self.patches[:2000])

    @cached_property
    def responses(self):
        return self.isa.transform(self.patches)

    @cached_property
    def field(self):
        """A receptive field whose area grows with the scale."""
        return cc.filters.gabor_kernel(min(64 / self.side, 0.4), 0.7).real

    @cached_property
    def fits(self):
        return [cc.analysis.fit_gabor(basis) for basis in self.isa.basis_[:8]]

    @cached_property
    def tuning(self):
        return cc.analysis.measure_tuning(self.isa.pool, (8, 8))

    @cached_property
    def prior(self):
        return cc.mrf.shipped_prior("fast")

    @property
    def ax(self):
        return new_figure(6, 4).subplots()

    def _file(self, name, write):
        write(self.folder / name)
        return self.folder / name

    @cached_property
    def png(self):
        return self._file("photo.png", PIL.Image.fromarray(self.noisy_rgb).save)

    @cached_property
    def jpg(self):
        return self._file("photo.jpg", PIL.Image.fromarray(self.noisy_rgb).save)

    @cached_property
    def grey_png(self):
        return self._file("grey.png", PIL.Image.fromarray(self.noisy_rgb[..., 1]).save)

    @cached_property
    def half_png(self):
        return self._file("half.png", PIL.Image.fromarray(self.rgb[::2, ::2, 1]).save)

    @cached_property
    def mask_png(self):
        return self._file("mask.png", PIL.Image.fromarray(self.missing).save)

    @cached_property
    def movie_npy(self):
        return self._file("movie.npy", lambda path: np.save(path, self.movie))

    @cached_property
    def kernel_txt(self):
        corner = self.image[: self.side // 8, : self.side // 8]
        return self._file("kernel.txt", lambda path: np.savetxt(path, corner, "%.4f"))

    @cached_property
    def wav(self):
        return self._file("sound.wav", lambda path: soundfile.write(path, self.sound, RATE))

    @cached_property
    def csv(self):
        table = np.column_stack([np.arange(len(self.sound)) / RATE, self.sound])
        options = {"fmt": "%.7f", "delimiter": ",", "header": "time,value", "comments": ""}
        return self._file("series.csv", lambda path: np.savetxt(path, table, **options))

    @cached_property
    def code_npz(self):
        return self._file("code.npz", lambda path: cc.save(path, self.spikes))

    @cached_property
    def kernels_npz(self):
        return self._file("kernels.npz", lambda path: cc.save(path, self.gammatones))

    @cached_property
    def tree(self):
        """A folder of 1,000 empty files at scale 1."""
        (self.folder / "tree").mkdir()
        for index in range(round(1000 * self.scale)):
            (self.folder / "tree" / f"{index}.png").touch()
        return self.folder / "tree"
