"""A patch model is the Markov random field whose patches do not overlap."""

import numpy as np
import pytest
from skimage.data import camera
from skimage.util import view_as_windows

import convcode as cc
from convcode.patches import ICA, ISA, TopographicICA, TwoLayerModel, sample_patches

IMAGE = camera()[::2, ::2].astype(float)
MODELS = [ICA(), ISA(8, subspace_size=2), TopographicICA(12), TwoLayerModel(9, tol=0.1)]


def patches_of(image, shape, step):
    return view_as_windows(image, shape, step).reshape(-1, np.prod(shape))


@pytest.fixture(scope="module", params=MODELS, ids=repr)
def model(request):
    patches = sample_patches(IMAGE, (4, 4), 4000, random_state=0)
    return request.param.set_params(random_state=0).fit(patches)


@pytest.mark.parametrize("stride", [None, 1])
def test_the_field_s_energy_is_the_sum_over_patches(model, stride):
    field, images = model.to_mrf(stride), (IMAGE[60:82, 90:117], IMAGE[150:172, 120:147])
    assert type(field) is cc.MRF
    assert field.stride == (stride or 4,) * 2
    patches = [patches_of(image, (4, 4), stride or 4) for image in images]
    energies = [field.energy(image) for image in images]
    assert energies == pytest.approx([model.energy(rows).sum() for rows in patches])
    likelihoods = [model.score_samples(rows).sum() for rows in patches]
    assert energies[0] - energies[1] == pytest.approx(likelihoods[1] - likelihoods[0])


def test_so_it_is_for_oblong_colour_patches_with_their_mean():
    image = np.random.default_rng(0).exponential(size=(30, 30, 3)) + 10
    patches = sample_patches(image, (2, 3), 1000, remove_dc=False, random_state=0)
    model = ISA(6, subspace_size=3, patch_shape=(2, 3), random_state=0).fit(patches)
    expected = model.energy(patches_of(image, (2, 3, 3), (2, 3, 3))).sum()
    assert model.to_mrf().energy(image) == pytest.approx(expected)


def test_a_model_of_log_intensity_takes_images_as_they_are():
    image = IMAGE[:40, :60] + 1
    patches = sample_patches(np.log(image), (2, 2), 1000, random_state=0)
    model = ICA(random_state=0).fit(patches, log_intensity=True)
    blocks = patches_of(np.log(image), (2, 2), 2)
    assert model.to_mrf().energy(image) == pytest.approx(model.energy(blocks).sum())
    bank = model.to_filter_bank()
    np.testing.assert_allclose(bank.apply(7 * image), bank.apply(image), atol=0.01)


def test_the_field_knows_its_training_contrast(model):
    assert model.to_mrf().contrast == pytest.approx(cc.mrf.contrast([IMAGE]), rel=0.1)


def test_overlap_denoises_better_than_blocks(model):
    clean = IMAGE[30:94, 70:134]
    noisy = clean + np.random.default_rng(0).normal(0, 20, clean.shape)
    blocks, overlap = (
        np.std(cc.denoise(noisy, sigma=20, prior=model.to_mrf(stride)) - clean)
        for stride in (None, 1)
    )
    assert overlap < blocks < 16


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"gain_control": True}, "gain control"), ({"patch_shape": (4,)}, "images")],
)
def test_models_that_are_no_field_say_so(settings, message):
    model = ICA(random_state=0, **settings).fit(np.random.default_rng(0).laplace(size=(500, 4)))
    with pytest.raises(ValueError, match=message):
        model.to_mrf()
