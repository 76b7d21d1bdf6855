"""Data with a known answer, for the patch models' benchmarks, examples and tests."""

import numpy as np
from scipy.optimize import linear_sum_assignment


def subspaces(rng, n_patches, n_subspaces, size):
    """Return patches mixed from sources of density exp(−|s|) in each subspace, and the mixing."""
    sources = rng.standard_normal((n_patches, n_subspaces, size))
    sources /= np.linalg.norm(sources, axis=2, keepdims=True)
    sources *= rng.gamma(size, size=(n_patches, n_subspaces, 1))
    mixing = rng.standard_normal((n_subspaces * size, n_subspaces * size))
    return sources.reshape(n_patches, -1) @ mixing.T, mixing


def purity(filters, mixing, size):
    """Return the least share of its energy that any learned subspace draws from one planted one."""
    n_subspaces = len(filters) // size
    energy = np.square(filters @ mixing).reshape(n_subspaces, size, n_subspaces, size).sum((1, 3))
    shares = energy / energy.sum(1, keepdims=True)
    return shares[linear_sum_assignment(shares, maximize=True)].min()


def masked(rng, n_patches, side):
    """Return patches of sparse structure times a mix of four blobs, and the blobs."""
    rows, columns = (np.indices((side, side)).reshape(2, -1, 1) + 0.5) / side
    down, across = np.array([[0.25, 0.25, 0.75, 0.75], [0.25, 0.75, 0.25, 0.75]])
    masks = np.exp(-((rows - down) ** 2 + (columns - across) ** 2) / (2 * 0.17**2)).T
    basis = np.linalg.qr(rng.standard_normal((side * side, side * side)))[0]
    structure = rng.laplace(size=(n_patches, side * side)) @ basis
    return structure * (rng.exponential(size=(n_patches, 4)) @ masks + 0.05), masks


def matched_correlations(found, planted):
    """Return each planted row's correlation with its partner among the rows found."""
    correlations = np.corrcoef(planted, found)[: len(planted), len(planted) :]
    return correlations[linear_sum_assignment(correlations, maximize=True)]


def interference_ratios(filters, mixing):
    """Return the SIR in dB at which each source of unit variance comes out."""
    energy = np.square(filters @ mixing)
    outputs, sources = linear_sum_assignment(energy / energy.sum(1, keepdims=True), maximize=True)
    signal = energy[outputs, sources]
    return (10 * np.log10(signal / (energy.sum(1) - signal)))[sources.argsort()]
