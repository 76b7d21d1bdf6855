"""The jobs that code files and turn codes back, run in this process."""

import csv
import warnings

import numpy as np
import pytest
import soundfile
from PIL import Image

import convcode as cc
from benchmarks.spike_data import rms
from convcode.batch import Encode, Matching, Reconstruct, Task

KERNELS = cc.gammatones(sample_rate=8000)


def run(job, source, *outputs):
    job.run(Task(source, outputs))
    return outputs[0]


@pytest.fixture
def calls(tmp_path):
    """Two seconds of stereo hiss, with a call on the left at 0.5 s and on the right at 1.2 s."""
    sound = np.random.default_rng(0).normal(0, 0.002, (16000, 2))
    for channel, start, pitch in (0, 4000, 1000), (1, 9600, 2500):
        call = np.sin(2 * np.pi * pitch / 8000 * np.arange(1600)) * np.hanning(1600) ** 0.2
        sound[start : start + 1600, channel] += 0.3 * call
    soundfile.write(tmp_path / "calls.wav", sound, 8000)
    return tmp_path / "calls.wav"


def test_tables_give_the_calls_in_the_files_own_time(calls, tmp_path):
    endings = (".npz", ".csv", ".selections.txt", ".labels.txt")
    code, spikes, raven, labels = (tmp_path / f"out{ending}" for ending in endings)
    run(Encode(endings=endings, start=0.25), calls, code, spikes, raven, labels)
    rows = list(csv.DictReader(raven.read_text().splitlines(), delimiter="\t"))
    assert [(row["Selection"], row["Channel"]) for row in rows] == [("1", "1"), ("2", "2")]
    names = ("Begin Time (s)", "End Time (s)", "Low Freq (Hz)", "High Freq (Hz)")
    boxes = np.array([[row[name] for name in names] for row in rows], float)
    np.testing.assert_allclose(boxes[:, :2], [[0.5, 0.7], [1.2, 1.4]], atol=0.012)
    assert np.all((boxes[:, 2] < [1000, 2500]) & (boxes[:, 3] > [1000, 2500]))
    cells = [line.split("\t") for line in labels.read_text().splitlines()]
    assert [line[0] for line in cells[1::2]] == ["\\", "\\"]
    both = np.hstack([[line[:2] for line in cells[::2]], [line[1:] for line in cells[1::2]]])
    np.testing.assert_allclose(both.astype(float), boxes, rtol=1e-6)
    table, code = np.genfromtxt(spikes, delimiter=",", names=True), cc.load(code)
    order = np.argsort(code.time, kind="stable")
    np.testing.assert_allclose(table["time_s"], code.time[order], atol=1e-7)
    np.testing.assert_allclose(table["amplitude"], code.amplitude[order], rtol=1e-8)


def test_an_empty_code_gives_empty_tables(tmp_path):
    cc.save(source := tmp_path / "a.npz", cc.SparseCode(KERNELS, (9,), [], [], []))
    for ending, n_lines in (".csv", 1), (".selections.txt", 1), (".labels.txt", 0):
        path = run(Encode(endings=(ending,)), source, tmp_path / f"b{ending}")
        assert len(path.read_text().splitlines()) == n_lines


@pytest.mark.parametrize("suffix", [".wav", ".csv", ".npy"])
def test_a_stretch_of_a_code_comes_back(calls, tmp_path, suffix):
    code = run(Encode(coder=Matching(snr_db=20)), calls, tmp_path / "a.npz")
    path = run(Reconstruct(start=0.5, end=1.5), code, tmp_path / f"b{suffix}")
    samples, _ = cc.files.read_sound(path, cc.files.SeriesOptions(8000))
    np.testing.assert_allclose(samples, cc.load(code).reconstruct()[4000:12000], atol=1e-7)


@pytest.mark.parametrize("shape", [(20, 24), (20, 24, 3)])
def test_an_image_comes_back_in_its_own_type(tmp_path, shape):
    rng = np.random.default_rng(0)
    pixels = rng.integers(256, size=shape, dtype=np.uint8)
    Image.fromarray(pixels).save(source := tmp_path / "a.png")
    job = Encode(kernels=cc.Dictionary(rng.normal(size=(6, 2, 2))), coder=Matching(snr_db=30))
    code = run(job, source, tmp_path / "a.npz")
    assert Reconstruct().outputs(code) == (".tif",)
    with Image.open(run(Reconstruct(), code, tmp_path / "b.png")) as result:
        assert rms(np.array(result, float) - pixels) < 0.033 * pixels.std()
    with pytest.raises(ValueError, match=r"write \.tif"):
        run(Reconstruct(), code, tmp_path / "b.wav")
    with pytest.raises(ValueError, match="is an image"):
        run(Encode(), source, tmp_path / "c.npz")


def test_every_public_sound_comes_back_or_is_refused_with_advice(data, tmp_path):
    refused = set()
    for path in data("formats/sounds"):
        try:
            with warnings.catch_warnings(action="ignore"):  # some are too short to reach the SNR
                code = run(Encode(coder=Matching(snr_db=10), end=0.6), path, tmp_path / "a.npz")
                result, rate = soundfile.read(run(Reconstruct(), code, tmp_path / "a.wav"))
        except cc.files.UnreadableFile as error:
            assert "convert it first" in str(error)
            refused.add(path.name.rpartition("-")[2])
            continue
        sound, own_rate = soundfile.read(path, round(0.6 * rate))
        assert (rate, result.shape) == (own_rate, sound.shape)
        assert rms(sound - result) <= 0.317 * rms(sound - sound.mean(axis=0)) + 1e-7, path.name
    assert refused == {"bach.ogg", "format_test.m4a", "36bit.wav", "45bit.wav", "64bit.wav"}
