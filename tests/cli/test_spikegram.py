"""``spikegram``, ``encode``, ``reconstruct``, ``learn kernels`` and ``show`` of their results."""

import numpy as np
import pytest
import soundfile

import convcode as cc
from benchmarks.spike_data import mixture, rms

SOUND = 0.3 * mixture(np.random.default_rng(0), cc.gammatones(8, 8000, band=(400, 3000)), 8000)


def test_a_folder_goes_to_codes_and_back_past_a_bad_file(cli, tmp_path):
    (folder := tmp_path / "in" / "día 1").mkdir(parents=True)
    soundfile.write(folder / "=$x_{$.wav", SOUND, 8000)
    (folder / "memo.m4a").write_bytes(bytes(99))
    rows = "".join(f"{n / 100};{1000 + 50 * value}\n" for n, value in enumerate(SOUND[:900]))
    (folder / "series.csv").write_text("Zeit;Wert\n" + rows.replace(".", ","))
    codes, back = tmp_path / "codes", tmp_path / "back"
    formats = ["--format", "npz", "--format", "svg"]
    result = cli("spikegram", folder.parent, "-o", codes, "--snr", 10, *formats, "--workers", 1)
    assert result.status == 1 and "ffmpeg -i IN.m4a" in result.err
    assert "x_{" in (codes / "día 1" / "=$x_{$.svg").read_text(encoding="utf-8")
    assert cli("reconstruct", codes, "-o", back, "--workers", 1).status == 0
    assert rms(soundfile.read(back / "día 1" / "=$x_{$.wav")[0] - SOUND) < 0.317 * rms(SOUND)
    series = (np.load(back / "día 1" / "series.npy") - 1000) / 50
    assert rms(series - SOUND[:900]) < 0.317 * rms(SOUND[:900])


def test_learned_kernels_encode_and_show(cli, tmp_path):
    np.save(series := tmp_path / "a.npy", np.column_stack([np.zeros(8000), SOUND]))
    reading = ["--sample-rate", 8000, "--column", 2]
    kernels, code = tmp_path / "kernels.npz", tmp_path / "code.npz"
    sizes = ["--n-kernels", 3, "--length", 5, "--no-resize", "--n-steps", 3]
    assert cli("learn", "kernels", series, "-o", kernels, *reading, *sizes).status == 0
    assert cc.load(kernels).sizes.tolist() == [[40]] * 3
    options = ["--kernels", kernels, "--n-spikes", 9, "--start", 0.5, *reading]
    assert cli("encode", series, "-o", code, *options).status == 0
    assert (len(cc.load(code)), cc.load(code).shape, cc.load(code).start_time) == (9, (4000,), 0.5)
    assert cli("show", kernels).status == 0
    assert (tmp_path / "kernels.png").read_bytes().startswith(b"\x89PNG")
    result = cli("encode", series, "-o", kernels, *options, "--overwrite")
    assert result.status == 2 and len(cc.load(kernels)) == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("spikegram -o a.txt", "--format raven"),
        ("spikegram -o a.wav", "file ending in"),
        ("spikegram -o a.npz --band 900 100", "high end of band"),
        ("spikegram -o a.npz --start 2 --end 1", "end is 1"),
        ("spikegram -o a.npz --snr 999", "at most 140"),
        ("spikegram -o a.npz --kernels k.npz --n-kernels 5", "for gammatones"),
        ("learn kernels -o a.npz --length 0.01", "--length is 0.01"),
        ("learn kernels -o a.npz --kernel-size 8", "for images"),
        ("learn kernels -o a.npz --init gamma", "no file"),
    ],
)
def test_wrong_usage_is_named_before_any_work(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    soundfile.write("in.wav", SOUND, 8000)
    result = cli(*arguments.split(), "in.wav")
    assert result.status == 2 and message in result.err
    assert [path.name for path in tmp_path.iterdir()] == ["in.wav"]
