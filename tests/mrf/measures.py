import numpy as np


def psnr(image, clean):
    return 10 * np.log10(255**2 / np.mean((np.asarray(image, float) - clean) ** 2))


def noisy(clean, sigma=25, seed=0):
    return np.random.default_rng(seed).normal(clean, sigma)
