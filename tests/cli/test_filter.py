"""``convcode filter`` and ``convcode learn whitening``."""

import csv
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
import tifffile
from PIL import Image

import convcode as cc
from convcode import filters

RGB = np.random.default_rng(0).integers(1, 256, (40, 52, 3), np.uint8)
GREY = filters.luminance(RGB)


@pytest.fixture
def photos(tmp_path):
    folder = tmp_path / "photos"
    (folder / "trip").mkdir(parents=True)
    Image.fromarray(RGB).save(folder / "a.png")
    np.save(folder / "trip" / "=b.npy", GREY / 255)
    return folder


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("whiten --log", lambda: cc.whiten(RGB, log_intensity=True)),
        ("center-surround --sigma 2", lambda: filters.center_surround(RGB, 2)),
        ("normalize --channels luminance", lambda: filters.normalize_contrast(GREY)),
        ("energy --pool 8", lambda: cc.gabor_bank().complex_cells(GREY, pool=8)),
        ("orientation --step 3", lambda: np.array(filters.dominant_orientation(GREY))[:, ::3, ::3]),
        (
            "custom --kernels -1,0;0,1/2",
            lambda: cc.FilterBank([[[-1, 0], [0, 0.5]]]).apply(GREY)[0],
        ),
        (
            "energy --log-gabor --frequencies 1/4,0.1 --n-orientations 3",
            lambda: filters.log_gabor_bank([0.25, 0.1], 3).complex_cells(GREY),
        ),
    ],
)
def test_commands_equal_their_functions(cli, photos, tmp_path, command, expected):
    name, *options = command.split()
    assert cli("filter", name, photos / "a.png", "-o", tmp_path / "out.tif", *options).status == 0
    np.testing.assert_allclose(tifffile.imread(tmp_path / "out.tif"), expected(), atol=1e-4)


def test_custom_kernels_on_a_van_hateren_image(cli, tmp_path):
    pixels = np.random.default_rng(1).integers(0, 4096, (1024, 1536)).astype(">u2")
    pixels.tofile(tmp_path / "imk00001.IML")
    np.save(tmp_path / "kernel.npy", [[1, -1]])
    arguments = (tmp_path / "imk00001.IML", "--kernels", tmp_path / "kernel.npy")
    assert cli("filter", "custom", *arguments, "-o", tmp_path / "out.npy").status == 0
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy")[:, 1:], np.diff(pixels.astype(int)))


def test_one_table_for_a_folder(cli, photos, tmp_path):
    assert cli("filter", "energy", photos, "-o", tmp_path / "t.csv", "--workers", 1).status == 0
    rows = list(csv.DictReader((tmp_path / "t.csv").read_text().splitlines()))
    assert sorted(row["file"] for row in rows) == ["a.png", "trip/=b.npy"]
    expected = cc.gabor_bank().complex_cells(GREY)[7].mean() / 255
    assert [float(row["f0.125_o30"]) for row in rows] == pytest.approx([expected] * 2, rel=1e-4)


def test_a_run_too_large_for_the_disk_stops_at_its_start(cli, photos, tmp_path, monkeypatch):
    needed = 2 * 24 * GREY.nbytes
    for free, status in ((needed - 1, 1), (needed, 0)):
        monkeypatch.setattr(shutil, "disk_usage", lambda _, free=free: SimpleNamespace(free=free))
        result = cli("filter", "energy", photos, "-o", tmp_path / "out", "--workers", 1)
        assert (result.status, "the outputs need about" in result.err) == (status, bool(status))
        assert len(list(tmp_path.rglob("*.tif"))) == 2 - 2 * status


def test_learn_apply_and_undo_whitening(cli, photos, tmp_path):
    model, white, back = tmp_path / "model.npz", tmp_path / "white.tif", tmp_path / "back.npy"
    assert cli("learn", "whitening", photos, "-o", model, "--log", "--size", 9).status == 0
    assert cli("filter", "whiten", photos / "a.png", "-o", white, "--model", model).status == 0
    assert cc.load(model).log_intensity
    assert cli("filter", "whiten", white, "-o", back, "--model", model, "--undo").status == 0
    restored = np.load(back)
    np.testing.assert_allclose(restored / restored.mean((0, 1)), RGB / RGB.mean((0, 1)), rtol=0.01)


def test_learning_asks_which_kind_of_file(cli, photos, tmp_path):
    soundfile.write(photos / "hum.wav", np.random.default_rng(2).uniform(-1, 1, 4000), 8000)
    result = cli("learn", "whitening", photos, "-o", tmp_path / "model.npz")
    assert (result.status, "--kind" in result.err) == (2, True)
    assert cli("learn", "whitening", photos / "hum.wav", "-o", tmp_path / "model.npz").status == 0
    assert cc.load(tmp_path / "model.npz").sample_rate == 8000


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("energy --frequencies 8", "cycles per sample"),
        ("energy --frequencies high", "such as 0.125"),
        ("energy --sigma 2", "--normalize"),
        ("energy --grid 2", "--grid does not apply"),
        ("energy --pool 0", "pool is 0"),
        ("gabor --picture --pool 2", "--pool does not apply"),
        ("orientation --pool 2", "angles cannot be averaged"),
        ("custom --kernels 1,2;3", "length 1 below one of 2"),
        ("normalize --sigma -1", "sigma is -1"),
    ],
)
def test_wrong_usage_writes_nothing(cli, photos, tmp_path, command, message):
    name, *options = command.split()
    result = cli("filter", name, photos, "-o", tmp_path / "out", *options)
    assert result.status == 2
    assert message in result.err
    assert not (tmp_path / "out").exists()
