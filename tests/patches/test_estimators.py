"""What every patch model promises."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import convcode as cc
from benchmarks import planted
from convcode.core import checkpoint
from convcode.core.saved import read_state, write_state
from convcode.patches import (
    ICA,
    ISA,
    HorizontalProductModel,
    TopographicICA,
    TwoLayerModel,
    Whitener,
    overlapping,
)

MODELS = [
    Whitener(method="zca"),
    Whitener(gain_control=True),
    ICA(),
    ICA(algorithm="infomax", gain_control=True),
    ISA(subspace_size=2),
    TopographicICA(grid_shape=(1, 8)),
    TwoLayerModel(tol=0.1),
    HorizontalProductModel(n_masks=2, tol=0.1),
]
LEARNERS = MODELS[2:]


@pytest.fixture(scope="module")
def patches():
    """3 × 3 patches without DC, so of rank 8."""
    mixed = planted.subspaces(np.random.default_rng(0), 1500, 5, 2)[0][:, :9]
    return mixed - mixed.mean(1, keepdims=True)


@pytest.fixture(scope="module", params=MODELS, ids=repr)
def model(request, patches):
    return clone(request.param).set_params(random_state=0).fit(patches)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "estimator",
    [
        Whitener(),
        ICA(max_iter=4),
        ISA(subspace_size=1, max_iter=4),
        TopographicICA(max_iter=4),
        TwoLayerModel(max_iter=1),
        HorizontalProductModel(n_masks=2, max_iter=1),
    ],
    ids=repr,
)
def test_scikit_learn_checks(estimator, monkeypatch):
    monkeypatch.setattr(overlapping, "_N_TEMPERATURES", 10)
    check_estimator(estimator, on_skip=None)


def test_grid_search_over_a_pipeline_finds_the_planted_size():
    mixed = planted.subspaces(np.random.default_rng(1), 3000, 2, 2)[0]
    pipeline = make_pipeline(StandardScaler(), ISA(random_state=0))
    search = GridSearchCV(pipeline, {"isa__subspace_size": [1, 2, 4]}, cv=2).fit(mixed)
    assert search.best_params_ == {"isa__subspace_size": 2}


def test_inverse_transform_undoes_transform(model, patches):
    np.testing.assert_allclose(
        model.inverse_transform(model.transform(patches)), patches, atol=1e-6
    )


def test_filters_and_basis_are_dual_and_free_of_dc(model):
    assert model.filters_.shape == model.basis_.shape == (8, 3, 3)
    np.testing.assert_allclose(model.components_ @ model.mixing_, np.eye(8), atol=1e-9)
    np.testing.assert_allclose(model.filters_.sum((1, 2)), 0, atol=1e-9)


def test_a_saved_model_is_the_same_model(model, patches, tmp_path):
    cc.save(tmp_path / "model.npz", model)
    loaded = cc.load(tmp_path / "model.npz")
    assert type(loaded) is type(model)
    assert loaded.get_params() == model.get_params()
    np.testing.assert_array_equal(loaded.transform(patches), model.transform(patches))
    np.testing.assert_array_equal(loaded.sample(3, random_state=0), model.sample(3, random_state=0))


@pytest.mark.parametrize(
    "damage",
    [{"unmixing_": np.eye(8, 7)}, {"scales_": np.zeros(8)}, {"mean_": np.full(9, np.nan)}],
    ids=lambda damage: next(iter(damage)),
)
def test_a_damaged_model_is_refused(model, damage, tmp_path):
    cc.save(tmp_path / "model.npz", model)
    kind, state = read_state(tmp_path / "model.npz")
    write_state(tmp_path / "model.npz", kind, state | damage)
    with pytest.raises(ValueError, match=next(iter(damage))):
        cc.load(tmp_path / "model.npz")


@pytest.mark.parametrize("estimator", LEARNERS, ids=repr)
def test_stopping_early_is_reported(estimator, patches):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = clone(estimator).set_params(max_iter=1, random_state=0).fit(patches)
    assert not model.converged_


@pytest.mark.parametrize("estimator", [LEARNERS[1], LEARNERS[2], LEARNERS[4]], ids=repr)
def test_an_interrupted_fit_resumes_to_the_same_model(estimator, patches, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "INTERVAL_SECONDS", 0)
    path, model = tmp_path / "state.npz", clone(estimator).set_params(max_iter=40, random_state=0)
    expected = clone(model).fit(patches).components_

    def interrupt(done, total):
        if done == model.max_iter + 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        model.fit(patches, progress=interrupt, checkpoint=path)
    with pytest.raises(NotFittedError):
        model.transform(patches)
    with pytest.raises(ValueError, match="other data"):
        model.fit(patches[1:], checkpoint=path)
    reports = []
    model.fit(patches, progress=lambda *report: reports.append(report), checkpoint=path)
    np.testing.assert_array_equal(model.components_, expected)
    assert (reports[0], reports[-1]) == ((43, 80), (80, 80))
    assert not path.exists()


def test_workers_do_not_change_the_result():
    mixed = planted.subspaces(np.random.default_rng(0), 20_000, 8, 2)[0]
    one, three = (ICA(random_state=0, workers=n).fit(mixed).components_ for n in (1, 3))
    np.testing.assert_array_equal(one, three)


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e9, 0), (1, 1e6)])
def test_units_do_not_matter(patches, scale, offset):
    plain, changed = (ICA(random_state=0).fit(x) for x in (patches, patches * scale + offset))
    np.testing.assert_allclose(changed.components_ * scale, plain.components_, atol=1e-3)
    score = changed.score(patches * scale + offset) + 8 * np.log(scale)
    assert score == pytest.approx(plain.score(patches), abs=1e-3)


def test_a_feature_in_small_units_is_kept_and_a_constant_one_is_not():
    data = np.random.default_rng(0).normal(size=(500, 4)) * [1, 1e-8, 1e3, 0] + 0.1
    white = Whitener().fit_transform(data)
    np.testing.assert_allclose(np.cov(white.T, bias=True), np.eye(3), atol=1e-4)


def test_zca_is_symmetric(patches):
    zca = Whitener(method="zca").fit(patches)
    matrix = zca.transform(zca.mean_ + np.eye(9))
    np.testing.assert_allclose(matrix, matrix.T, atol=1e-9)


@pytest.mark.parametrize(
    ("n_features", "given", "shape"),
    [(16, None, (4, 4)), (12, None, (2, 2, 3)), (7, None, (7,)), (18, (2, 3), (2, 3, 3))],
)
def test_patch_shape(n_features, given, shape):
    data = np.random.default_rng(0).normal(size=(50, n_features))
    assert Whitener(patch_shape=given).fit(data).patch_shape_ == shape


def test_the_filter_bank_gives_the_responses_at_every_position(patches):
    model = ICA(random_state=0).fit(patches)
    image = np.random.default_rng(0).normal(size=(9, 9))
    expected = model.components_ @ image[2:5, 4:7].ravel()
    np.testing.assert_allclose(model.to_filter_bank().apply(image)[:, 3, 5], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (ICA(9), "varies in only 8"),
        (ICA(algorithm="jade"), "algorithm"),
        (ICA(patch_shape=(2, 2)), "9 features"),
        (ICA(gain_control=0.1), "gain_control"),
        (ISA(6), "multiple of subspace_size"),
        (ISA(subspace_size=9), "at most 8"),
        (ISA(norm=0.5), "norm"),
        (TopographicICA(grid_shape=(3, 3)), "one cell for each"),
        (TopographicICA(neighborhood=2), "odd"),
        (TwoLayerModel(n_pools=0), "n_pools"),
        (HorizontalProductModel(penalty=0), "penalty"),
    ],
    ids=repr,
)
def test_bad_parameters_are_refused(estimator, message, patches):
    with pytest.raises(ValueError, match=message):
        estimator.fit(patches)


def test_patches_that_never_vary_are_refused():
    with pytest.raises(ValueError, match="every row"):
        ICA().fit(np.full((20, 4), 0.1))
