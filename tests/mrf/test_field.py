import numpy as np
import pytest
from scipy.signal import convolve

import convcode as cc
from convcode.mrf import Gaussian, LogCosh, Pooled, StudentT, shipped_prior

RNG = np.random.default_rng(0)
WEIGHTS, POOLING = RNG.uniform(0.5, 1, 4), RNG.uniform(0, 1, (3, 4))
FORMULAS = [
    (LogCosh(WEIGHTS), lambda r: np.log(np.cosh(r)) @ WEIGHTS),
    (StudentT(WEIGHTS), lambda r: np.log(1 + r**2 / 2) @ WEIGHTS),
    (Gaussian(WEIGHTS), lambda r: r**2 / 2 @ WEIGHTS),
    (Pooled(POOLING), lambda r: np.sqrt(0.1 + r**2 @ POOLING.T)),
    (
        Pooled(POOLING, power=1.5, exponent=[0.2, 1, 2], epsilon=0.3, weights=[1, 2, 3]),
        lambda r: (0.3 + abs(r) ** 1.5 @ POOLING.T) ** [0.2, 1, 2] @ [1, 2, 3],
    ),
]
POTENTIALS = [potential for potential, _ in FORMULAS]


@pytest.mark.parametrize(("potential", "formula"), FORMULAS)
@pytest.mark.parametrize(("stride", "channels"), [((1, 1), 1), ((2, 3), 3)])
def test_energy_is_the_potential_summed_over_placements(potential, formula, stride, channels):
    rng = np.random.default_rng(1)
    kernels, offsets = rng.normal(0, 0.3, (4, 3, 4, channels)), rng.normal(size=4)
    image, direction = rng.standard_normal((2, 12, 15, channels))
    field = cc.MRF(kernels, potential, stride=stride, offsets=offsets)
    responses = [
        convolve(image, k[..., ::-1], "valid")[:: stride[0], :: stride[1]] for k in kernels
    ]
    assert field.energy(image) == pytest.approx(formula(np.dstack(responses) - offsets).sum())
    slope = (field.energy(image + 1e-6 * direction) - field.energy(image - 1e-6 * direction)) / 2e-6
    assert np.vdot(field.energy_gradient(image), direction) == pytest.approx(slope, rel=1e-5)


def test_log_cosh_does_not_overflow():
    assert cc.MRF([[[1.0]]], LogCosh([1])).energy([[1e6]]) == pytest.approx(1e6 - np.log(2))


def test_an_image_smaller_than_the_kernels_has_no_placements():
    field = cc.MRF(np.ones((1, 3, 3)), StudentT([1]))
    assert field.energy(np.ones((2, 9))) == 0
    assert not field.energy_gradient(np.ones((2, 9))).any()


def test_a_field_of_log_intensity_ignores_exposure():
    field = cc.MRF([[[1.0, -1.0]]], StudentT([1]), log_intensity=True)
    image, direction = np.random.default_rng(2).uniform(1, 9, (2, 5, 6))
    assert field.energy(7 * image) == pytest.approx(field.energy(image))
    slope = (field.energy(image + 1e-6 * direction) - field.energy(image - 1e-6 * direction)) / 2e-6
    assert np.vdot(field.energy_gradient(image), direction) == pytest.approx(slope, rel=1e-5)


@pytest.mark.parametrize("potential", [*POTENTIALS, None])
def test_a_saved_field_is_the_same_field(tmp_path, potential):
    rng = np.random.default_rng(3)
    field = shipped_prior("fast")
    if potential is not None:
        options = {"stride": (1, 2), "offsets": WEIGHTS, "contrast": 3, "weight": 0.2}
        field = cc.MRF(rng.normal(0, 0.1, (4, 3, 3)), potential, **options)
    cc.save(tmp_path / "field.npz", field)
    loaded, image = cc.load(tmp_path / "field.npz"), rng.standard_normal((10, 12))
    assert loaded.energy(image, sigma=1) == field.energy(image, sigma=1)
    np.testing.assert_array_equal(*(cc.denoise(image, sigma=1, prior=f) for f in (loaded, field)))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: StudentT([1, -1]), "no lower bound"),
        (lambda: Pooled(-POOLING), "no lower bound"),
        (lambda: Pooled(POOLING, exponent=[1, 2]), "exponent has 2 values"),
        (lambda: cc.MRF(np.ones((3, 2, 2)), StudentT([1])), "that many kernels"),
        (lambda: cc.MRF(np.ones((2, 2)), StudentT([1, 1])), "kernels has shape"),
        (lambda: shipped_prior("fast").energy(np.eye(4)), "sigma is None"),
        (lambda: shipped_prior("fast").energy(np.eye(4), sigma=1, step=9), "step is 9"),
        (lambda: shipped_prior("fast", color=True).energy(np.eye(4), sigma=1), "needs 3"),
    ],
)
def test_bad_fields_and_calls_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("name", ["default", "fast"])
def test_shipped_priors_find_a_photograph_likelier_than_its_noisy_copy(name):
    from skimage.data import camera

    image = camera()[100:164, 200:264].astype(float)
    noisy = np.random.default_rng(4).normal(image, 25)
    prior = shipped_prior(name)
    assert prior.energy(image, sigma=25) < prior.energy(noisy, sigma=25)


def test_samples_of_a_gaussian_field_have_its_variance():
    field = cc.MRF([[[1.0]]], Gaussian([1 / 9]))
    assert field.sample((40, 40), n_iterations=60, random_state=0).std() == pytest.approx(3, 0.06)


def test_samples_of_a_conditional_field_are_repeatable_and_follow_sigma():
    prior = shipped_prior("fast", color=True)
    one, two = (prior.sample((20, 24), sigma=s, n_iterations=9, random_state=0) for s in (1, 2))
    assert one.shape == (20, 24, 3)
    assert np.diff(one, axis=0).std() < one.std()
    np.testing.assert_allclose(two, 2 * one)
