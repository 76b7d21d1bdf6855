"""Each model finds what was planted, by following the right gradient."""

import numpy as np
import pytest
from sklearn.decomposition import FastICA

from benchmarks import planted
from convcode.patches import (
    ICA,
    ISA,
    HorizontalProductModel,
    TopographicICA,
    TwoLayerModel,
    search_subspaces,
)
from convcode.patches.contrasts import NonGaussianity, PooledEnergy, SourceEnergy
from convcode.patches.horizontal import Product
from convcode.patches.solver import random_rotation, rotate
from convcode.patches.spherical import Radial
from convcode.patches.topographic import torus_neighbors
from convcode.patches.two_layer import score_matching


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def derivative(function, step=1e-5):
    return (function(step) - function(-step)) / (2 * step)


@pytest.mark.parametrize("algorithm", ["fixed_point", "infomax"])
def test_ica_separates_sparse_and_flat_sources(rng, algorithm):
    times = np.arange(8000)
    flat = [np.sin(times / 7), np.sign(np.sin(times / 31)), rng.uniform(size=8000)]
    sources = np.column_stack([*flat, rng.laplace(size=(8000, 2)), rng.normal(size=8000) ** 3])
    mixing = rng.normal(size=(6, 6))
    mixed = (sources / sources.std(0) @ mixing.T).astype(np.float32)
    ica = ICA(algorithm=algorithm, random_state=0).fit(mixed)
    assert planted.interference_ratios(ica.components_, mixing).min() > 25
    np.testing.assert_allclose(ica.transform(mixed).std(0), 1, atol=1e-3)


def test_ica_ends_at_fastica_s_fixed_point(rng):
    mixed = planted.subspaces(rng, 3000, 5, 1)[0]
    theirs = FastICA(tol=1e-10, random_state=0).fit(mixed)
    ours = ICA(tol=1e-3, random_state=0).fit(mixed)
    assert planted.interference_ratios(ours.components_, theirs.mixing_).min() > 70


def test_infomax_ends_where_the_natural_gradient_vanishes(rng):
    mixed = planted.subspaces(rng, 3000, 4, 1)[0]
    y = ICA(algorithm="infomax", tol=1e-3, random_state=0).fit_transform(mixed)
    for _ in range(30):  # the scale at which E[y tanh y] = 1, which transform leaves out
        y /= np.mean(y * np.tanh(y), axis=0)
    np.testing.assert_allclose(np.tanh(y).T @ y / len(y), np.eye(4), atol=1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_isa_finds_planted_subspaces(seed):
    mixed, mixing = planted.subspaces(np.random.default_rng(seed), 5000, 4, 4)
    isa = ISA(random_state=seed).fit(mixed)
    assert planted.purity(isa.components_, mixing, 4) > 0.98
    assert isa.norm_ == pytest.approx(2, abs=0.4)


@pytest.mark.parametrize(("norm", "given"), [(1.2, None), (1.2, 1.2), (4.0, 4.0)])
def test_isa_finds_the_axes_of_planted_lp_subspaces(rng, norm, given):
    truth = Radial(3, norm, np.full(3, 2.0), np.zeros(3), np.full(3, 0.5 / norm))
    sources, mixing = truth.sample(20_000, rng), rng.normal(size=(9, 9))
    isa = ISA(subspace_size=3, norm=given, random_state=0).fit(sources / sources.std(0) @ mixing.T)
    assert planted.interference_ratios(isa.components_, mixing).min() > 15
    assert isa.norm_ == pytest.approx(norm, abs=0.1)


def test_the_search_finds_the_planted_size(rng):
    search = search_subspaces(planted.subspaces(rng, 6000, 2, 3)[0], ISA(random_state=0))
    assert list(search.sizes) == [1, 2, 3, 6]
    assert search.best.subspace_size == 3
    assert search.scores.min() > search.gaussian_score


def test_topographic_ica_finds_a_planted_ring(rng):
    ring = torus_neighbors((1, 8), 3)
    sources = rng.normal(size=(8000, 8)) * (rng.exponential(size=(8000, 8)) ** 2 @ ring)
    model = TopographicICA(grid_shape=(1, 8), random_state=0).fit(sources)
    order = np.abs(model.components_).argmax(1)
    np.testing.assert_array_equal(ring[np.ix_(order, order)], ring)


def test_the_second_layer_finds_planted_subspaces(rng):
    mixed, mixing = planted.subspaces(rng, 10_000, 3, 3)
    model = TwoLayerModel(random_state=0).fit(mixed)
    drawn = model.pooling_ @ np.square(model.components_ @ mixing).reshape(9, 3, 3).sum(2)
    assert (drawn.max(1) / drawn.sum(1)).min() > 0.95
    # There are three pools to a subspace, so not every one of them need span it.
    assert np.median(np.sort(model.pooling_)[:, -3] / model.pooling_.max(1)) > 0.2


def test_the_second_layer_leaves_no_filter_out(rng):
    loudness = rng.exponential(size=(5000, 1)) ** 3
    data = np.hstack([rng.laplace(size=(5000, 6)) * loudness, rng.normal(size=(5000, 1))])
    model = TwoLayerModel(tol=0.01, random_state=0).fit(data)
    assert model.pooling_.sum(0).min() > 0.05 * model.pooling_.sum(0).mean()


def test_planted_masks_are_recovered(rng):
    patches, masks = planted.masked(rng, 8000, 6)
    model = HorizontalProductModel(n_masks=4, random_state=0).fit(patches)
    assert planted.matched_correlations(model.masks_, masks).min() > 0.9
    flat = HorizontalProductModel.from_state(model.to_state() | {"masks_": np.full((4, 36), 1 / 6)})
    assert model.objective(patches[:500]) > flat.objective(patches[:500])


@pytest.mark.parametrize(
    "contrast",
    [NonGaussianity(), SourceEnergy(np.arange(4) < 2), PooledEnergy(np.tri(3, 4, 1) / 2)],
    ids=type,
)
def test_contrast_derivatives(rng, contrast):
    y, one = rng.normal(size=(4, 1)), np.eye(4)[:, 1:2]
    slope = derivative(lambda h: contrast.first(y + h * one)[0].sum())
    bend = derivative(lambda h: contrast.first(y + h * one)[1])
    assert contrast.first(y)[1][1, 0] == pytest.approx(slope)
    assert contrast.second(y)[1, 0] == pytest.approx(bend[1, 0])


def test_score_matching_agrees_with_its_definition(rng):
    rows, unmixing, pooling = rng.laplace(size=(20, 4)), random_rotation(4, rng), rng.random((3, 4))
    value, by_rotation, by_pooling = score_matching(unmixing, pooling, rows)

    def log_density(z):
        return -np.sqrt(1 + np.square(z @ unmixing.T) @ pooling.T).sum(1)

    steps = 1e-4 * np.eye(4)[:, np.newaxis]
    up, down = (np.array([log_density(z) for z in rows + sign * steps]) for sign in (1, -1))
    terms = ((up - down) / 2e-4) ** 2 / 2 + (up + down - 2 * log_density(rows)) / 1e-8
    assert value == pytest.approx(terms.sum(0).mean(), abs=1e-5)
    skew, change = np.triu(rng.normal(size=(4, 4)), 1), rng.normal(size=(3, 4))

    def moved(h):
        return score_matching(rotate(unmixing, h * (skew - skew.T)), pooling + h * change, rows)[0]

    assert derivative(moved) == pytest.approx(
        np.vdot(by_rotation, skew) + np.vdot(by_pooling, change)
    )


def test_the_product_model_s_gradients(rng):
    axes, unmixing = random_rotation(5, rng)[:3], rng.normal(size=(3, 3))
    white, masks = rng.laplace(size=(20, 5)), rng.random((2, 5))
    product = Product(unmixing @ axes, axes, masks, 0.1)
    weights = product.infer(white, 500)
    value, by_step, by_masks = product.slope(white, weights)
    step, change = rng.normal(size=(3, 3)), rng.normal(size=(2, 5))

    def moved(h):
        filters = unmixing + h * step @ unmixing
        value = Product(filters @ axes, axes, masks + h * change, 0.1).slope(white, weights)[0]
        return value - np.linalg.slogdet(filters)[1]

    assert derivative(moved) == pytest.approx(np.vdot(by_step, step) + np.vdot(by_masks, change))
    for factors in ([0.9, 1], [1.1, 1], [1, 0.9], [1, 1.1]):
        assert product.slope(white, weights * factors)[0] > value
