"""Sound files, against SciPy's reader and against their twins in other encodings."""

import warnings

import numpy as np
import pytest
import soundfile
from scipy.io import wavfile

from convcode import files
from convcode.files.sounds import SOUND_FORMATS

TONE = np.sin(2 * np.pi * 440 * np.arange(8000) / 16000)
STEREO = np.column_stack([0.5 * TONE, -0.25 * TONE[::-1]])


@pytest.mark.parametrize("suffix", SOUND_FORMATS)
def test_each_format_comes_back_and_slices_exactly(tmp_path, suffix):
    path = tmp_path / f"=é $a{suffix}"
    files.write_sound(path, lambda: np.array_split(STEREO, 3), 16000)
    recording = files.open_recording(path)
    assert (recording.shape, recording.sample_rate) == (STEREO.shape, 16000)
    assert np.std(recording[:] - STEREO) < (0.02 if suffix in (".ogg", ".mp3") else 1e-6)
    part = recording.between(0.25, 0.3)
    assert part.start_time == 0.25
    np.testing.assert_array_equal(part[:], recording[:][4000:4800])


def test_a_loud_sound_never_clips_silently(tmp_path):
    with pytest.warns(UserWarning, match="peaks at 3 times"):
        files.write_sound(tmp_path / "a.wav", lambda: [3 * TONE], 16000)
    np.testing.assert_allclose(files.read_sound(tmp_path / "a.wav")[0], 3 * TONE, atol=1e-6)
    with pytest.warns(UserWarning, match=r"turned down by 9\.55 dB"):
        files.write_sound(tmp_path / "a.flac", lambda: [3 * TONE], 16000)
    np.testing.assert_allclose(files.read_sound(tmp_path / "a.flac")[0], 0.999 * TONE, atol=1e-6)


def test_a_folder_of_mixed_rates_is_resampled_only_on_request(tmp_path):
    soundfile.write(tmp_path / "a.WAV", 0.5 * TONE, 16000)
    soundfile.write(tmp_path / "b.flac", 0.5 * TONE[::2], 8000)
    with pytest.raises(ValueError, match="--resample"):
        files.SoundFolder(tmp_path)
    first, second = files.SoundFolder(tmp_path, resample=16000)
    np.testing.assert_allclose(second[200:-200], first[200:-200], atol=1e-3)


def test_bad_files_are_named(tmp_path):
    (tmp_path / "memo.m4a").write_bytes(b"\0\0\0 ftypM4A " + bytes(100))
    soundfile.write(tmp_path / "empty.wav", np.empty(0), 8000)
    soundfile.write(tmp_path / "nan.wav", [0, 0, np.nan], 8000, "FLOAT")
    causes = {"memo.m4a": "ffmpeg -i", "empty.wav": "no samples", "nan.wav": "sample 2 "}
    for name, cause in causes.items():
        with pytest.raises(files.UnreadableFile, match=cause):
            files.read_sound(tmp_path / name)


def test_public_files_agree_with_another_reader(data):
    paths = {path.name: path for path in data("formats/sounds")}
    twins = {"stereo.sph": "stereo.wav", "123_2alaw.sph": "123_2alaw.wav"}
    twins |= {"sin1k.aiff": "sin1k.wav", "sin1k.flac": "sin1k.wav"}
    rare = ("36bit", "45bit", "64bit", "ulaw")
    names = [name for name in paths if name.endswith(".wav") and not any(r in name for r in rare)]
    for name in (*names, *twins):
        with warnings.catch_warnings(action="ignore"):
            rate, stored = wavfile.read(paths[twins.get(name, name)])
        if stored.dtype.kind == "u":
            stored = stored / 128 - 1
        elif stored.dtype.kind == "i":
            stored = stored / (np.iinfo(stored.dtype).max + 1.0)
        samples, own_rate = files.read_sound(paths[name])
        assert own_rate == rate
        np.testing.assert_allclose(samples, stored, atol=1e-4, err_msg=name)
