"""Likelihoods are normalised, and samples follow them."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import gammaln, logsumexp

from benchmarks import planted
from convcode.patches import ICA, ISA, TopographicICA, TwoLayerModel, Whitener
from convcode.patches.spherical import Radial, fit_radial

MODELS = [
    ICA(),
    ICA(1),
    ICA(algorithm="infomax"),
    ISA(subspace_size=2),
    ISA(subspace_size=2, norm=1.2, gain_control=True, gain_epsilon=1.0),
    Whitener(gain_control=True, gain_epsilon=1.0),
    TopographicICA(),
    TwoLayerModel(n_pools=3, tol=0.1),
]


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_the_density_integrates_to_one_and_samples_follow_it(model):
    model.set_params(random_state=0).fit(planted.subspaces(np.random.default_rng(0), 2000, 2, 1)[0])
    steps = np.linspace(-7, 7, 301)  # spaced by sinh, to reach gain control's long tails
    grid = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    points = 0.2 * np.sinh(grid) * model.scales_ @ model.axes_ + model.mean_
    areas = np.prod(0.2 * np.cosh(grid) * model.scales_ * (steps[1] - steps[0]), axis=1)
    scores = model.score_samples(points)
    masses = np.exp(scores) * areas
    assert masses.sum() == pytest.approx(1, abs=0.025)
    sampled = model.score(model.sample(20_000, random_state=0))
    assert sampled == pytest.approx(np.average(scores, weights=masses), abs=0.04)


def test_discarded_directions_count_as_gaussian():
    data = np.random.default_rng(0).normal(size=(400, 5)).cumsum(1)
    reference = stats.multivariate_normal(data.mean(0), np.cov(data.T, bias=True)).logpdf(data)
    for n_components in (2, 5):
        np.testing.assert_allclose(Whitener(n_components).fit(data).score_samples(data), reference)


@pytest.mark.parametrize(
    ("size", "p", "q", "weight"),
    [(1, 2, 0.5, 2), (4, 1.3, 1, 2), (63, 2, 0.02, 3100), (3, 4, 8, 1)],
)
def test_the_normaliser_agrees_with_the_closed_form(size, p, q, weight):
    radial = Radial(size, p, np.array([weight]), np.zeros(1), np.array([q / p]))
    log_volume = size * (np.log(2) + gammaln(1 + 1 / p)) - gammaln(1 + size / p)
    expected = log_volume - size / q * np.log(weight) + gammaln(1 + size / q)
    assert radial.log_partition() == pytest.approx(expected, abs=1e-6)


def test_a_planted_norm_and_exponent_are_recovered():
    truth = Radial(3, 1.3, np.full(2, 3.0), np.zeros(2), np.array([0.5, 1.0]))
    found = fit_radial(truth.sample(30_000, np.random.default_rng(0)).T, 3, None)
    assert found.norm == pytest.approx(1.3, abs=0.05)
    np.testing.assert_allclose(found.exponents, truth.exponents, rtol=0.1)


def test_the_estimated_normaliser_holds_in_many_dimensions():
    # With neighbourhoods of one the pools are separate, and the normaliser is a plain integral.
    data = np.random.default_rng(0).laplace(size=(3000, 36))
    model = TopographicICA(neighborhood=1, tol=1.0, max_iter=20, random_state=0).fit(data)
    y = np.linspace(-30, 30, 6001)
    exact = 36 * logsumexp(-model.weights_[0] * np.sqrt(model.epsilons_[0] + y * y), b=0.01)
    assert model.log_partition_ == pytest.approx(exact, abs=0.1)


def test_silence_gives_a_finite_score():
    data = np.random.default_rng(0).laplace(size=(2000, 4))
    data[:1500] = 0
    for model in (ICA(random_state=0), ISA(subspace_size=2, gain_control=True, random_state=0)):
        assert np.isfinite(model.fit(data).score_samples(data)).all()
