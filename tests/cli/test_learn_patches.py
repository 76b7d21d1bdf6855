import numpy as np
import pytest
import soundfile
from skimage import data, io

import convcode as cc

SMALL = ("--patch-size", 3, "--n-patches", 1000)


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "photos").mkdir()
    io.imsave(tmp_path / "photos/cat.png", data.chelsea()[::4, ::4])
    io.imsave(tmp_path / "photos/coffee.png", data.coffee()[::8, ::8])
    return tmp_path / "photos"


@pytest.mark.parametrize(
    ("command", "options", "expected"),
    [
        ("ica", ["--algorithm", "infomax", "--color"], {"patch_shape_": (3, 3, 3)}),
        (
            "isa",
            ["--subspace-size", 2, "--gain-control"],
            {"subspace_size": 2, "gain_control": True},
        ),
        ("topographic", ["--grid-shape", 1, 6], {"grid_shape_": (1, 6)}),
        ("two-layer", ["--n-pools", 3, "--n-components", 4], {"n_pools": 3, "n_components_": 4}),
        ("horizontal", ["--n-masks", 2], {"n_masks": 2}),
    ],
)
def test_learn_and_show(cli, photos, tmp_path, command, options, expected):
    path = tmp_path / "model.npz"
    assert cli("learn", command, photos, "-o", path, *SMALL, *options).status == 0
    model = cc.load(path)
    assert {name: getattr(model, name) for name in expected} == expected
    assert cli("show", path).status == 0
    assert io.imread(tmp_path / "model.png").std() > 20


def test_mono_and_stereo_sounds_give_one_model_of_waveforms(cli, tmp_path):
    noise = np.random.default_rng(0).laplace(size=(2000, 2)) / 20
    soundfile.write(tmp_path / "mono.wav", noise[:, 0], 8000)
    soundfile.write(tmp_path / "stereo.wav", noise, 8000)
    path = tmp_path / "model.npz"
    assert (
        cli("learn", "isa", tmp_path, "-o", path, "--patch-size", 9, "--n-patches", 1000).status
        == 0
    )
    assert cc.load(path).filters_.shape == (8, 9)
    assert cc.load(path).to_filter_bank().sample_rate == 8000
    assert "--log" in cli("learn", "isa", tmp_path, "-o", tmp_path / "log.npz", "--log").err
    assert cli("show", path).status == 0


def test_log_learns_from_the_logarithm_and_is_remembered(cli, tmp_path):
    image = data.camera()[::4, ::4]
    io.imsave(tmp_path / "camera.png", image)
    path = tmp_path / "model.npz"
    assert cli("learn", "ica", tmp_path / "camera.png", "-o", path, *SMALL, "--log").status == 0
    model = cc.load(path)
    patches = cc.sample_patches(cc.filters.log_intensity(image), (3, 3), 1000, random_state=0)
    np.testing.assert_allclose(model.transform(patches).std(0), 1, atol=1e-3)
    assert model.to_mrf().log_intensity


def test_a_fit_that_stops_early_says_so(cli, photos, tmp_path):
    result = cli("learn", "ica", photos, "-o", tmp_path / "model.npz", *SMALL, "--max-iter", 1)
    assert result.status == 0
    assert "has not converged" in result.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--n-components", 6], "multiple of subspace_size"),
        (["--patch-size", 0], "--patch-size"),
        (["--patch-size", 200], "at most 8,192"),
        (["--patch-size", 60, "--color"], "at most 8,192"),
        (["--patch-size", 90, "--n-components", 4, "--n-patches", 100], "smaller patch_shape"),
        (["--n-patches", 100], "at least 257"),
        (["--seed=-1"], "--seed"),
    ],
)
def test_wrong_usage_writes_nothing(cli, photos, tmp_path, options, message):
    result = cli("learn", "isa", photos, "-o", tmp_path / "model.npz", *options)
    assert result.status == 2
    assert message in result.err
    assert not list(tmp_path.glob("*.npz"))
