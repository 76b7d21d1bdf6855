"""Learning, coding, reconstructing and drawing by basis pursuit, from the command line."""

import numpy as np
import pytest
from PIL import Image
from skimage import data

import convcode as cc


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "photos").mkdir()
    Image.fromarray(data.astronaut()[60:140, 180:270]).save("photos/face.png")
    Image.fromarray(data.coffee()[100:180, 200:280]).save("photos/cup.png")
    cc.save("kernels.npz", cc.Dictionary(np.random.default_rng(0).normal(size=(4, 4, 4))))


@pytest.mark.parametrize("options", ["", "--color", "--log", "--whiten", "--stride 2"])
def test_a_photograph_comes_back_from_learned_kernels(cli, options):
    learning = f"learn kernels photos -o k.npz --n-kernels 12 --kernel-size 4 --n-steps 8 {options}"
    assert cli(*learning.split()).status == 0
    kernels = cc.load("k.npz")
    assert kernels.n_channels == (3 if "color" in options else 1)
    assert kernels.to_filter_bank().log_intensity == ("log" in options)
    coded = cli("encode", "photos/face.png", "-o", "code.npz", "--kernels", "k.npz")
    assert coded.status == 0 and "penalty" in coded.err
    assert np.any(cc.load("code.npz").position % 2) != ("stride" in options)
    assert cli("reconstruct", "code.npz", "-o", "back.png").status == 0
    original, back = (np.array(Image.open(name), float) for name in ("photos/face.png", "back.png"))
    assert np.std(back - original) < 0.2 * original.std()


def test_encode_gives_what_the_function_gives(cli):
    options = "--penalty 40 --smooth 0 --nonnegative --certify --tolerance 0.01"
    assert (
        cli(*f"encode photos/cup.png -o c.npz --kernels kernels.npz {options}".split()).status == 0
    )
    image, kernels = np.array(Image.open("photos/cup.png")), cc.load("kernels.npz")
    code = cc.basis_pursuit(image, kernels, 40, nonnegative=True, certify=True, tolerance=0.01)
    np.testing.assert_allclose(cc.load("c.npz").amplitude, code.amplitude)
    assert cc.load("c.npz").gap == pytest.approx(code.gap)


def test_a_series_is_learned_and_coded_by_either_pursuit(cli):
    rng = np.random.default_rng(0)
    pulse = np.sin(np.arange(24)) * np.hanning(24)
    np.save("s.npy", np.convolve(rng.random(4000) < 0.005, pulse) + rng.normal(0, 0.02, 4023))
    learning = "learn kernels s.npy -o k.npz --method basis-pursuit --n-kernels 1 --length 24"
    assert cli(*learning.split(), "--sample-rate", 1000, "--n-steps", 20).status == 0
    learned = cc.load("k.npz").kernels[0]
    assert np.abs(np.correlate(learned, pulse, "full")).max() > 0.99 * np.linalg.norm(pulse)
    for options, penalty in ([], None), (["--penalty", 0.3], 0.3):
        coding = "encode s.npy -o c.npz --kernels k.npz --sample-rate 1000 --overwrite"
        assert cli(*coding.split(), *options).status == 0
        assert cc.load("c.npz").penalty == penalty


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("encode photos -o out --kernels kernels.npz --snr 10 --penalty 1", "both pursuits"),
        ("encode photos -o out --kernels kernels.npz --penalty -1", "penalty is -1"),
        ("learn kernels photos -o k.npz --method matching-pursuit --stride 2", "for basis pursuit"),
        ("learn kernels photos -o k.npz --snr 10", "--method matching-pursuit"),
    ],
)
def test_wrong_usage_is_named(cli, command, message):
    result = cli(*command.split())
    assert result.status == 2 and message in " ".join(result.err.split())


def test_spikes_are_drawn_at_their_kernels_centres():
    code = cc.SparseCode(cc.load("kernels.npz"), (20, 30), [0, 1], [[2, 10], [8, -1]], [1.0, -3.0])
    dots = cc.plot.overview(code).axes[1].collections[0]
    np.testing.assert_array_equal(dots.get_offsets(), [[11.5, 3.5], [0.5, 9.5]])
    assert dots.get_sizes()[1] == pytest.approx(3 * dots.get_sizes()[0])


def test_movies_empty_codes_and_layers_are_shown(cli):
    rng = np.random.default_rng(0)
    space_time = cc.Dictionary(rng.normal(size=(2, 3, 4, 4)))
    upper = cc.Dictionary(rng.normal(size=(2, 3, 3, 4)), channels=True)
    models = {
        "movie": cc.basis_pursuit(rng.normal(size=(5, 12, 14)), space_time, smooth=4),
        "empty": cc.basis_pursuit(np.zeros((9, 9)), cc.load("kernels.npz")),
        "layers": cc.Layers([cc.load("kernels.npz"), upper]),
    }
    for name, model in models.items():
        cc.save(f"{name}.npz", model)
        assert cli("show", f"{name}.npz").status == 0
        assert np.array(Image.open(f"{name}.png").convert("L")).std() > 20
