import numpy as np
import pytest
from PIL import Image
from scipy.fft import idctn
from skimage import data

import convcode as cc
from convcode.conv.direct import as_matrix
from convcode.core import checkpoint
from convcode.mrf import crops
from convcode.mrf.potentials import PER_KERNEL
from convcode.mrf.score_matching import objective
from tests.mrf.measures import noisy, psnr

SMALL = {"n_kernels": 15, "n_pools": 8, "n_layers": 1, "n_steps": 2, "crop_size": 32}
QUICK = {
    "denoising": SMALL | {"n_iterations": 6},
    "score_matching": {"n_kernels": 4, "kernel_shape": 3, "n_iterations": 6, "batch_size": 8},
}


@pytest.fixture(scope="module")
def photographs():
    return [cc.filters.luminance(make()) for make in (data.astronaut, data.coffee, data.chelsea)]


@pytest.mark.parametrize("kind", PER_KERNEL.values())
def test_objective_is_hyvarinens_and_has_its_gradients(kind):
    rng = np.random.default_rng(0)
    crop, kernels = rng.normal(size=(6, 7, 3)), rng.normal(0, 0.3, (4, 3, 2, 3))
    matrix, weights = as_matrix(kernels), rng.uniform(0.5, 1, 4)
    found = objective(np.stack([crop, crop]), matrix, weights, (3, 2), kind)

    field, terms = cc.MRF(kernels, kind(weights)), []
    for pixel in np.argwhere(np.pad(np.ones((2, 5, 3)), [(2, 2), (1, 1), (0, 0)])):
        nudge = np.zeros_like(crop)
        nudge[*pixel] = 1e-5
        low, mid, high = (field.energy_gradient(crop + h * nudge)[*pixel] for h in (-1, 0, 1))
        terms.append(mid**2 / 2 - (high - low) / 2e-5)
    assert found.value == pytest.approx(np.mean(terms))

    moves = rng.normal(0, 1e-6, matrix.shape), rng.normal(0, 1e-6, 4)
    ahead, behind = (
        objective(crop[None], matrix + h * moves[0], weights + h * moves[1], (3, 2), kind).value
        for h in (1, -1)
    )
    expected = np.vdot(found.matrix, moves[0]) + found.weights @ moves[1]
    assert (ahead - behind) / 2 == pytest.approx(expected, rel=1e-5)


def gaussian_field(size):
    """Return a sample of the field with weights 2, 1 and 0.3 on ∂x, ∂y and x, and its precision."""
    curvature = 2 - 2 * np.cos(np.pi * np.arange(size) / size)
    precision = 2 * curvature + curvature[:, None] + 0.3
    noise = np.random.default_rng(1).standard_normal((size, size))
    return idctn(noise / np.sqrt(precision), norm="ortho"), precision


def test_score_matching_recovers_the_weights_of_a_planted_gaussian_field():
    kernels = [[[1, -1], [0, 0]], [[1, 0], [-1, 0]], [[1, 0], [0, 0]]]
    options = {"estimator": "score_matching", "potential": "gaussian", "random_state": 0}
    field = cc.learn_mrf([gaussian_field(1500)[0]], kernels=kernels, crop_size=40, **options)
    assert field.potential.weights == pytest.approx([2, 1, 0.3], rel=0.015)


def test_score_matching_learns_the_spectrum_of_a_planted_gaussian_field():
    image, precision = gaussian_field(512)
    options = {"estimator": "score_matching", "potential": "gaussian", "random_state": 0}
    field = cc.learn_mrf([image], n_kernels=8, kernel_shape=4, n_iterations=400, **options)
    powers = np.abs(np.fft.fft2(field.kernels, (16, 16))[:, :8, :8]) ** 2
    ratio = np.tensordot(field.potential.weights, powers, 1) / precision[::64, ::64]
    assert np.abs(ratio[2:, 2:] - 1).max() < 0.15  # zero-mean kernels miss the lowest frequencies


def orientedness(kernels):
    """Return 0 for an isotropic spectrum and 1 for a single orientation."""
    axis = np.fft.fftfreq(32)
    frequency = axis + 1j * axis[:, None]
    power = np.abs(np.fft.fft2(kernels, (32, 32))) ** 2 * (np.abs(frequency) < 0.5)
    return np.abs(np.sum(power * np.exp(2j * np.angle(frequency)), (1, 2))) / power.sum((1, 2))


def test_score_matching_learns_oriented_kernels_that_denoise(photographs, grey):
    options = {"n_kernels": 16, "n_iterations": 400, "batch_size": 16, "random_state": 0}
    field = cc.learn_mrf(photographs, estimator="score_matching", **options)
    random = np.random.default_rng(0).standard_normal(field.kernels.shape)
    assert np.median(orientedness(field.kernels)) > 0.6 > 2 * np.median(orientedness(random))
    assert psnr(cc.denoise(noisy(grey), sigma=25, prior=field), grey) > 27.5


def test_the_denoising_estimator_does_not_learn_its_images_noise(photographs, grey):
    images = [noisy(image[:200, 100:300], 20) for image in photographs]
    scores = []
    for remove_noise in (None, False):
        options = SMALL | {"n_iterations": 150, "remove_noise": remove_noise, "random_state": 0}
        prior = cc.learn_mrf(images, **options)
        scores.append(psnr(cc.denoise(noisy(grey), sigma=25, prior=prior), grey))
    assert scores[0] > scores[1] + 0.6


@pytest.mark.parametrize("estimator", QUICK)
def test_workers_and_interruptions_do_not_change_the_result(monkeypatch, tmp_path, rgb, estimator):
    images = [rgb.astype(np.uint8), (rgb[:20, :90] * 257).astype(np.uint16), np.ones((9, 9, 3))]
    options = QUICK[estimator] | {"estimator": estimator, "random_state": 3}
    expected = cc.learn_mrf(images, workers=1, **options)
    assert expected.n_channels == 3

    def interrupt(done, total):
        if done == 4:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoint, "INTERVAL_SECONDS", 0)
    options["checkpoint"], steps = tmp_path / "run.npz", []
    with pytest.raises(KeyboardInterrupt):
        cc.learn_mrf(images, progress=interrupt, **options)
    with pytest.raises(ValueError, match="other images"):
        cc.learn_mrf(images[:1], **options)
    found = cc.learn_mrf(images, workers=2, progress=lambda done, _: steps.append(done), **options)
    assert steps == [5, 6]
    np.testing.assert_array_equal(found.kernels, expected.kernels)
    assert not options["checkpoint"].exists()


@pytest.mark.parametrize("estimator", QUICK)
def test_an_unseeded_run_resumes_with_the_seed_it_drew(monkeypatch, tmp_path, rgb, estimator):
    def interrupt(done, total):
        raise KeyboardInterrupt

    monkeypatch.setattr(checkpoint, "INTERVAL_SECONDS", 0)
    options = QUICK[estimator] | {"estimator": estimator, "checkpoint": tmp_path / "run.npz"}
    options["random_state"] = None
    with pytest.raises(KeyboardInterrupt):
        cc.learn_mrf([rgb], progress=interrupt, **options)
    saved = options["checkpoint"].read_bytes()
    first = cc.learn_mrf([rgb], **options)
    options["checkpoint"].write_bytes(saved)
    np.testing.assert_array_equal(cc.learn_mrf([rgb], **options).kernels, first.kernels)


def test_a_large_set_is_held_in_bounded_memory(monkeypatch, photographs):
    monkeypatch.setattr(crops, "MAX_VALUES", 2**20)
    training = crops.TrainingSet(photographs * 40, False, np.std, np.random.default_rng(0))
    assert 2**19 < sum(image.size for image in training.images) <= 2**20


@pytest.mark.parametrize(
    ("images", "options", "message"),
    [
        ([], {}, "images is empty"),
        (np.eye(9), {}, "pass a list"),
        ([np.ones((9, 9))], {}, "constant"),
        ([np.eye(9), np.full((9, 9), np.inf)], {}, r"images\[1\] holds inf"),
        ([np.eye(9)], {"color": True}, "not RGB"),
        ([np.eye(9)], {"estimator": "exact"}, "estimator is"),
        ([np.eye(9)], {"kernel_shape": 6}, "kernel_shape"),
        ([np.eye(9)], {"potential": "log_cosh"}, "potential is given"),
        ([np.eye(9)], {"estimator": "score_matching", "crop_size": 12}, "at least 13"),
    ],
)
def test_bad_input_is_named(images, options, message):
    with pytest.raises(ValueError, match=message):
        cc.learn_mrf(images, **options)


@pytest.mark.parametrize("estimator", ["denoising", "score-matching"])
def test_learn_and_show_from_the_command_line(cli, tmp_path, rgb, estimator):
    (tmp_path / "in").mkdir()
    Image.fromarray(rgb.astype(np.uint8)).save(tmp_path / "in" / "colour.png")
    Image.fromarray(rgb[:50, :, 0].astype(np.uint16) * 257).save(tmp_path / "in" / "deep.png")
    model, sizes = tmp_path / "prior.npz", ("--n-kernels", 7, "--n-iterations", 2)
    assert (
        cli("learn", "mrf", tmp_path / "in", "-o", model, "--estimator", estimator, *sizes).status
        == 0
    )
    assert cc.load(model).kernels.shape[0] == 7
    assert cc.load(model).is_conditional == (estimator == "denoising")
    assert cli("show", model, "-o", tmp_path / "prior.png").status == 0
    assert np.std(Image.open(tmp_path / "prior.png")) > 10


def test_the_demo_reports_a_gain_and_draws_it(cli, tmp_path):
    result = cli("demo", "-o", tmp_path)
    before, after = (float(word) for word in result.out.split()[-6::3])
    assert after > before + 10
    with Image.open(tmp_path / "denoising-demo.png") as figure:
        assert figure.width > 1000
