"""What is timed: each call and its peer or baseline, in the names of `Inputs` and `NAMES`."""

from pathlib import Path

import numpy as np
import PIL.Image
import pywt
import soundfile
from scipy import fft, ndimage, signal, stats
from skimage import color, exposure, filters, restoration, transform
from sklearn.decomposition import PCA, FastICA
from sklearn.feature_extraction.image import extract_patches_2d

import convcode as cc
from benchmarks.everything.inputs import RATE


def scipy_bank(image, bank):
    """Return a bank's responses by SciPy's faster routine for these sizes."""
    margins = ([(n // 2, n // 2) for n in kernel.shape] for kernel in bank.kernels)
    return [
        signal.fftconvolve(np.pad(image, margin, "symmetric"), kernel.astype("c8"), "valid")
        for kernel, margin in zip(bank.kernels, margins, strict=True)
    ]


def correlate_once(sound, dictionary):
    """Do what any pursuit must at least do."""
    return [signal.oaconvolve(sound, kernel[::-1].astype("f4")) for kernel in dictionary.kernels]


NAMES = {
    **{m.__name__.rpartition(".")[2]: m for m in (fft, ndimage, signal, stats, pywt, soundfile)},
    **{f"skimage_{m.__name__[8:]}": m for m in (color, exposure, filters, restoration, transform)},
    **{f.__name__: f for f in (PCA, FastICA, extract_patches_2d, Path, scipy_bank, correlate_once)},
    **{"cc": cc, "np": np, "PIL": PIL, "RATE": RATE},
}

FFT = "fft.rfft2(image)"
SCIPY_BANK = "np.abs(scipy_bank(image, bank))"
FASTICA = "FastICA(32, max_iter=50, random_state=0).fit(patches)"
PRODUCT = "patches.T @ patches"
IMSHOW = "ax.imshow(image)"
LINE = "ax.plot(image[0])"
GABOR = "skimage_filters.gabor_kernel(min(16 / side, 0.4))"
SORT = "np.argsort(spikes.time)"
EVENTS = "np.savetxt(folder / 'a.txt', np.transpose(events))"
SPECGRAM = "ax.specgram(sound)"
PURSUIT = "correlate_once(sound, gammatones)"

FUNCTIONS = {
    "Restoration": {
        "cc.denoise(noisy, sigma=20)": "skimage_restoration.denoise_nl_means(noisy, h=16, sigma=20)",
        "cc.denoise(noisy_rgb, prior='fast')": "skimage_restoration.denoise_tv_chambolle(noisy_rgb, channel_axis=-1)",
        "cc.estimate_noise(noisy)": "skimage_restoration.estimate_sigma(noisy)",
        "cc.inpaint(image, missing, prior='fast')": "skimage_restoration.inpaint_biharmonic(image, missing)",
        "cc.deblur(blurred, psf, sigma=2, prior='fast')": "skimage_restoration.richardson_lucy(blurred / 255, psf)",
        "cc.upscale(half, 2, prior='fast')": "skimage_transform.rescale(half, 2, order=3)",
        "cc.learn_mrf([image], n_iterations=3, random_state=0)": FFT,
        "cc.learn_mrf([image], estimator='score_matching', n_kernels=8, n_iterations=20, random_state=0)": FFT,
        "cc.mrf.shipped_prior('fast').energy_gradient(noisy, sigma=20)": FFT,
        "cc.MRF([kernel[:7, :7]] * 8, cc.mrf.LogCosh([1] * 8)).energy_gradient(noisy)": FFT,
        "cc.MRF([kernel[:7, :7]] * 8, cc.mrf.StudentT([1] * 8)).energy(noisy)": FFT,
        "cc.MRF([kernel[:7, :7]] * 8, cc.mrf.Pooled(np.ones((2, 8)))).energy(noisy)": FFT,
        "cc.MRF([kernel[:3, :3]], cc.mrf.Gaussian([1])).sample(shape, n_iterations=5, random_state=0)": FFT,
        "cc.mrf.contrast([image])": "np.diff(image).std()",
    },
    "Sparse coding": {
        "cc.gammatones(side // 10, RATE + rng.random())": "[signal.gammatone(1000, 'fir', numtaps=999, fs=RATE) for _ in range(side // 10)]",
        "cc.Dictionary(list(noisy))": "noisy / np.linalg.norm(noisy, axis=1, keepdims=True)",
        "cc.matching_pursuit(sound, gammatones, snr_db=20)": PURSUIT,
        "cc.matching_pursuit(sound, gammatones, snr_db=20, refine=False)": PURSUIT,
        "spikes.reconstruct()": PURSUIT,
        "cc.learn_dictionary([sound], 8, n_steps=5, random_state=0)": PURSUIT,
        "cc.basis_pursuit(half, atoms)": "scipy_bank(half, atoms)",
        "cc.sparse.feature_maps(image_code)": "np.zeros((16, *half.shape)) + 1",
        "cc.Layers([atoms]).encode(half)": "scipy_bank(half, atoms)",
        "cc.learn_layer([half], atoms, 4, 3, n_steps=2, random_state=0)": "scipy_bank(half, atoms)",
    },
    "Filtering": {
        "cc.FilterBank([kernel]).apply(image)": "signal.fftconvolve(np.pad(image, 7, 'symmetric'), kernel, 'valid')",
        "bank.complex_cells(image)": SCIPY_BANK,
        "bank.complex_cells(image, pool=16)": SCIPY_BANK,
        "bank.simple_cells(image)": SCIPY_BANK,
        "cc.filters.dominant_orientation(image, bank)": SCIPY_BANK,
        "cc.filters.motion_energy(movie)": "np.abs(scipy_bank(movie, cc.filters.motion_bank()))",
        "cc.filters.center_surround(image)": "skimage_filters.difference_of_gaussians(image, 1, 3)",
        "cc.filters.normalize_contrast(image)": "ndimage.gaussian_filter((image - ndimage.gaussian_filter(image, 4)) ** 2, 4)",
        "cc.filters.normalize_responses(energy)": "energy / np.sqrt(1 + ndimage.gaussian_filter((energy**2).sum(0), 4))",
        "cc.whiten(image)": "fft.irfft2(fft.rfft2(np.pad(image, 64, 'symmetric')))",
        "ramp.undo(image)": "fft.idctn(fft.dctn(image.astype(float)))",
        "cc.learn_whitening([image])": FFT,
        "cc.Whitening.ramp(size=side // 2 | 1)": FFT,
        "cc.filters.luminance(rgb)": "skimage_color.rgb2gray(rgb)",
        "cc.filters.log_intensity(image)": "np.log(np.maximum(image, 1))",
        "cc.gabor_bank([min(16 / side, 0.4)], 1)": GABOR,
        "cc.log_gabor_bank([min(16 / side, 0.4)], 1)": GABOR,
        "cc.filters.motion_bank([min(64 / side, 0.4)], 1)": GABOR,
        "cc.filters.gabor_kernel(min(16 / side, 0.4))": GABOR,
        "cc.filters.log_gabor_kernel(min(16 / side, 0.4))": GABOR,
        "cc.filters.motion_kernel(min(64 / side, 0.4))": GABOR,
        "cc.filters.gaussian_kernel(side / 40)": GABOR,
        "cc.filters.center_surround_kernel(side / 120)": GABOR,
    },
    "Patch models": {
        "cc.sample_patches([image], (8, 8), n_patches, random_state=0)": "extract_patches_2d(image, (8, 8), max_patches=n_patches)",
        "cc.Whitener(32).fit(patches)": "PCA(32, whiten=True).fit(patches)",
        "cc.ICA(32, max_iter=50, random_state=0).fit(patches)": FASTICA,
        "cc.ISA(32, max_iter=50, random_state=0).fit(patches)": FASTICA,
        "cc.TopographicICA(36, max_iter=50, random_state=0).fit(patches)": FASTICA,
        "cc.TwoLayerModel(32, max_iter=10, random_state=0).fit(patches)": FASTICA,
        "cc.HorizontalProductModel(max_iter=5, random_state=0).fit(patches)": FASTICA,
        "cc.search_subspaces(patches, cc.ISA(16, max_iter=20, random_state=0), sizes=[1, 4])": FASTICA,
        "isa.transform(patches)": PRODUCT,
        "isa.score(patches)": PRODUCT,
        "isa.sample(n_patches, random_state=0)": "rng.normal(size=patches.shape)",
    },
    "Analysis": {
        "cc.analysis.intensity_histogram(image)": "np.histogram(image, 256)",
        "cc.analysis.equalize(image)": "skimage_exposure.equalize_hist(image)",
        "cc.analysis.pixel_correlations(image, max_distance=16)": FFT,
        "cc.analysis.power_spectrum(image)": FFT,
        "cc.analysis.scramble_phase(image, random_state=0)": FFT,
        "cc.analysis.synthesize_first_order(image, random_state=0)": "rng.permutation(image.ravel())",
        "cc.analysis.synthesize_second_order(image, random_state=0)": FFT,
        "cc.analysis.synthesize_from_model(isa, shape, random_state=0)": FFT,
        "cc.analysis.sparseness(responses)": "stats.kurtosis(responses)",
        "cc.analysis.energy_correlations(responses)": "np.corrcoef(responses.T**2)",
        "cc.analysis.conditional_histogram(*responses.T[:2])": "np.histogram2d(*responses.T[:2], 31)",
        "cc.analysis.grating(shape, 0.1, 1)": "np.cos(image)",
        "cc.analysis.fit_gabor(field)": FFT,
        "cc.analysis.measure_tuning(lambda x, w=field.ravel(): x @ w, field.shape)": FFT,
        "cc.analysis.reverse_correlation(isa.pool, (8, 8), n_stimuli=n_patches, random_state=0)": "rng.normal(size=patches.shape)",
        "cc.analysis.rate_fidelity(sound, gammatones, snrs_db=[10])": PURSUIT,
        "cc.analysis.sound_events(spikes)": SORT,
        "cc.analysis.spike_intervals(spikes)": SORT,
        "cc.analysis.spike_rates(spikes)": SORT,
    },
    "Files": {
        "cc.files.read_image(png)": "np.asarray(PIL.Image.open(png))",
        "cc.files.read_images(jpg)": "np.asarray(PIL.Image.open(jpg))",
        "cc.files.ImageFolder(jpg)[0]": "np.asarray(PIL.Image.open(jpg))",
        "cc.files.write_images(folder / 'a.png', cc.files.Image(noisy_rgb, True))": "PIL.Image.fromarray(noisy_rgb).save(folder / 'a.png')",
        "cc.files.write_images(folder / 'a.tif', cc.files.Image(noisy_rgb, True))": "PIL.Image.fromarray(noisy_rgb).save(folder / 'a.tif')",
        "cc.files.read_bank(kernel_txt)": "np.loadtxt(kernel_txt)",
        "cc.files.find_files(tree, ['.png'])": "sorted(tree.rglob('*.png'))",
        "cc.files.read_sound(wav)": "soundfile.read(wav)",
        "cc.files.open_recording(csv)[:]": "np.loadtxt(csv, delimiter=',', skiprows=1)",
        "np.asarray(cc.files.SoundFolder(wav)[0])": "soundfile.read(wav)",
        "cc.files.write_sound(folder / 'a.wav', lambda s=sound: [s], RATE)": "soundfile.write(folder / 'a.wav', sound, RATE, 'FLOAT')",
        "cc.files.write_series(folder / 'a.csv', spikes)": "np.savetxt(folder / 'a.csv', sound, '%.7g')",
        "cc.files.write_spikes(folder / 'a.csv', spikes)": "np.savetxt(folder / 'a.csv', np.c_[spikes.kernel, spikes.time, spikes.amplitude])",
        "cc.files.write_raven(folder / 'a.txt', events)": EVENTS,
        "cc.files.write_audacity(folder / 'a.txt', events)": EVENTS,
        "cc.save(folder / 'a.npz', spikes)": "np.savez_compressed(folder / 'b.npz', spikes.position, spikes.amplitude)",
        "cc.load(code_npz)": "dict(np.load(code_npz))",
    },
    "Figures, drawn": {
        "cc.plot.comparison(noisy, image)": IMSHOW,
        "cc.plot.spikegram(spikes, ax)": SPECGRAM,
        "cc.plot.spikegram_figure(spikes, sound)": SPECGRAM,
        "cc.plot.spike_intervals(spikes, ax)": LINE,
        "cc.plot.spike_rates(spikes, ax)": LINE,
        "cc.plot.spike_map(image_code, ax)": IMSHOW,
        "cc.plot.image_kernels(atoms, ax)": IMSHOW,
        "cc.plot.kernel_waveforms(gammatones, ax)": LINE,
        "cc.plot.bandwidths(gammatones, ax)": LINE,
        "cc.plot.rate_fidelity(curves, ax)": LINE,
        "cc.plot.montage(energy, ax)": IMSHOW,
        "cc.plot.orientation_map(orientation, ax)": IMSHOW,
        "cc.plot.mosaic(list(patches[:side].reshape(-1, 8, 8)), ax)": IMSHOW,
        "cc.plot.overview(prior)": IMSHOW,
        "cc.plot.patch_filters(isa, ax)": IMSHOW,
        "cc.plot.pooled_inputs(two_layer, ax)": IMSHOW,
        "cc.plot.pooling_weights(two_layer, ax)": IMSHOW,
        "cc.plot.contrast_masks(horizontal, ax)": IMSHOW,
        "cc.plot.bow_tie(*responses.T[:2], ax)": IMSHOW,
        "cc.plot.response_density(responses, ax)": LINE,
        "cc.plot.gabor_tiling(fits, ax)": LINE,
        "cc.plot.tuning_curves(tuning, ax)": LINE,
        "cc.plot.intensities(cc.analysis.intensity_histogram(image), ax)": LINE,
        "cc.plot.radial_spectrum(cc.analysis.power_spectrum(image), ax)": LINE,
        "cc.plot.correlation_decay(cc.analysis.pixel_correlations(image, max_distance=16), ax)": LINE,
        "cc.plot.save_figure(ax.imshow(image).figure, folder / 'a.png')": IMSHOW,
    },
}

COMMANDS = [
    "demo -o OUT",
    "denoise {png} -o OUT.png",
    "denoise {grey_png} -o OUT.png --prior fast",
    "inpaint {grey_png} -o OUT.png --mask {mask_png} --prior fast",
    "deblur {grey_png} -o OUT.png --gaussian 1.5 --prior fast",
    "upscale {half_png} -o OUT.png --prior fast",
    "spikegram {wav} -o OUT",
    "encode {wav} -o OUT.npz --kernels {kernels_npz}",
    "reconstruct {code_npz} -o OUT.wav",
    "show {code_npz} -o OUT.png",
    "filter whiten {jpg} -o OUT.tif",
    "filter energy {jpg} -o OUT.csv",
    "filter gabor {jpg} -o OUT.npy",
    "filter orientation {jpg} -o OUT.png",
    "filter motion {movie_npy} -o OUT.tif",
    "filter center-surround {jpg} -o OUT.tif",
    "filter normalize {jpg} -o OUT.tif",
    "filter custom {jpg} -o OUT.tif --kernels {kernel_txt}",
    "learn mrf {grey_png} -o OUT.npz --n-iterations 3 --keep-noise",
    "learn kernels {wav} -o OUT.npz --n-steps 5",
    "learn whitening {jpg} -o OUT.npz",
    *(
        f"learn {model} {{jpg}} -o OUT.npz --patch-size 6 --n-patches {{n_patches}} --max-iter 5"
        for model in ("ica", "isa", "topographic", "two-layer", "horizontal")
    ),
]

COPY = """
import sys, numpy, PIL.Image
PIL.Image.fromarray(numpy.asarray(PIL.Image.open(sys.argv[1]))).save(sys.argv[2])
"""
"""The commands' baseline: a script that only reads the colour image and writes it again."""
