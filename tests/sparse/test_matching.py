"""Matching pursuit, against a slow reference and by its promises."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

import convcode as cc
from benchmarks.spike_data import mixture, rms, wind
from convcode.sparse import _loops, chunks, matching, pursuit

KERNELS = cc.gammatones(12, 8000, band=(150, 3600))
QUICK = settings(max_examples=25, deadline=None, derandomize=True, database=None)


def babble(n_samples=6000, seed=0):
    return mixture(np.random.default_rng(seed), KERNELS, n_samples, density=0.03, snr_db=30)


def true_snr(samples, code):
    centred = samples - samples.mean(axis=tuple(range(code.dictionary.n_axes)))
    return 20 * np.log10(rms(centred) / rms(samples - code.reconstruct()))


def reference(samples, kernels, n_spikes, nonnegative=False):
    """Correlate everything afresh for each spike. The signal and kernels end in channels."""
    residual = samples - samples.mean(axis=tuple(range(samples.ndim - 1)))
    for _ in range(n_spikes):
        maps = [
            signal.correlate(residual, kernel)[..., samples.shape[-1] - 1] for kernel in kernels
        ]
        strengths = maps if nonnegative else [np.abs(each) for each in maps]
        k = np.argmax([each.max() for each in strengths])
        at = np.unravel_index(strengths[k].argmax(), maps[k].shape)
        margins = np.array(kernels[k].shape[:-1]) - 1
        padded = np.pad(residual, [*zip(margins, margins, strict=True), (0, 0)])
        padded[tuple(map(slice, at, at + margins + 1))] -= maps[k][at] * kernels[k]
        residual = padded[tuple(map(slice, margins, margins + samples.shape[:-1]))]
        yield k, at - margins, maps[k][at]


def assert_textbook(samples, kernels, n_spikes, nonnegative=False):
    code = cc.matching_pursuit(
        samples, kernels, n_spikes=n_spikes, refine=False, nonnegative=nonnegative
    )
    planes = samples.reshape(*samples.shape[: kernels.n_axes], -1)
    expected = zip(*reference(planes, kernels.planes, n_spikes, nonnegative), strict=True)
    np.testing.assert_array_equal(code.kernel, next(expected))
    np.testing.assert_array_equal(code.events.position, next(expected))
    np.testing.assert_allclose(code.amplitude, next(expected), rtol=1e-9)
    return code


@pytest.mark.parametrize("nonnegative", [False, True])
def test_the_textbook_pursuit_matches_the_reference_spike_for_spike(nonnegative):
    code = assert_textbook(babble(1500), KERNELS, 150, nonnegative)
    assert code.position.min() < 0


def test_the_smaller_table_for_late_spikes_changes_next_to_nothing(monkeypatch):
    sound = babble(8000)
    exact = cc.matching_pursuit(sound, KERNELS, n_spikes=600, refine=False)
    monkeypatch.setattr(pursuit, "_STRONGEST", 50)
    quick = cc.matching_pursuit(sound, KERNELS, n_spikes=600, refine=False)
    places = [set(zip(code.kernel, code.position, strict=True)) for code in (exact, quick)]
    assert len(places[0] & places[1]) > 0.98 * len(places[0])
    assert quick.snr_db == pytest.approx(exact.snr_db, abs=0.01)


def test_a_long_overhang_is_mended_too():
    kernels = cc.gammatones(3, 32000, band=(20, 200))
    code = assert_textbook(np.random.default_rng(0).normal(size=900).cumsum(), kernels, 20)
    assert (kernels.sizes[code.kernel, 0] - 900).max() > _loops._MENDED_DIRECTLY


@pytest.mark.parametrize(
    ("shape", "sizes", "channels"),
    [
        ((200, 2), [(9, 2), (30, 2)], True),
        ((20, 17), [(3, 5), (6, 4)], False),
        ((12, 13, 3), [(4, 4, 3), (2, 5, 3)], True),
        ((6, 7, 8), [(2, 3, 3), (3, 2, 4)], False),
    ],
)
def test_channels_and_further_axes_match_the_reference(shape, sizes, channels):
    rng = np.random.default_rng(1)
    kernels = cc.Dictionary([rng.normal(size=size) for size in sizes], channels=channels)
    assert_textbook(rng.normal(size=shape), kernels, 40)


@pytest.mark.parametrize("refine", [False, True])
def test_each_rule_is_met_and_not_overshot(refine):
    sound = babble()
    code = cc.matching_pursuit(sound, KERNELS, snr_db=20, refine=refine)
    assert 20 <= true_snr(sound, code) < 20.2
    assert code.snr_db == pytest.approx(true_snr(sound, code))
    assert len(cc.matching_pursuit(sound, KERNELS, n_spikes=77, snr_db=60, refine=refine)) == 77
    code = cc.matching_pursuit(sound, KERNELS, threshold=0.3, refine=refine)
    left = [signal.correlate(sound - code.reconstruct(), kernel) for kernel in KERNELS.kernels]
    assert 0.2 < max(np.abs(each).max() for each in left) < 0.3 * 1.05


def test_revising_saves_spikes_and_can_keep_them_positive():
    sound = signal.lfilter([1, 0, -1], [1, -1.2, 0.7], np.random.default_rng(0).normal(size=3000))
    textbook = cc.matching_pursuit(sound, KERNELS, snr_db=20, refine=False)
    assert len(cc.matching_pursuit(sound, KERNELS, snr_db=20)) < 0.8 * len(textbook)
    positive = cc.matching_pursuit(sound, KERNELS, snr_db=20, nonnegative=True)
    assert positive.amplitude.min() > 0 and positive.snr_db >= 20


def test_revising_saves_a_fifth_of_the_spikes_in_speech(data):
    speech = cc.files.open_recording(data("sounds/speech/1088-129236-0000.flac")[0]).between(0, 3)
    counts = [len(cc.matching_pursuit(speech, snr_db=20, refine=r)) for r in (False, True)]
    assert counts[1] < 0.78 * counts[0]


@pytest.mark.parametrize("level", [0, 1024.5])
@pytest.mark.parametrize("rule", [{}, {"snr_db": 20}])
def test_silence_gives_an_empty_code(level, rule):
    code = cc.matching_pursuit(np.full(500, level), KERNELS, **rule)
    assert len(code) == 0 and np.all(code.reconstruct() == level)


def test_hiss_gives_few_spikes_and_says_so():
    hiss = np.random.default_rng(0).normal(size=44100)
    with pytest.warns(UserWarning, match="little stands above the background"):
        assert len(cc.matching_pursuit(hiss, sample_rate=44100)) < 10


def test_wind_does_not_hide_a_whistle():
    rng, t = np.random.default_rng(0), np.arange(32000) / 16000
    call = np.sin(2 * np.pi * (3000 * t + 20 * np.sin(40 * t))) * np.sin(8 * t).clip(0) ** 4
    calm = call + rng.normal(0, 0.03, len(t))
    counts = [
        np.sum(cc.matching_pursuit(sound, sample_rate=16000).frequency > 1500)
        for sound in (calm, calm + 18 * rms(call) * wind(rng, len(t), 16000))
    ]
    assert counts[0] > 100 and 0.8 < counts[1] / counts[0] < 1.2


def test_a_kernel_in_an_empty_band_does_not_chase_its_neighbours_residual():
    spectrum = np.fft.rfft(babble(16000) * (np.arange(16000) < 8000) + 0.05 * babble(16000, 1))
    code = cc.matching_pursuit(np.fft.irfft(spectrum[:6400], 16000), sample_rate=8000)
    counts = np.bincount(code.kernel, minlength=len(code.dictionary))
    assert counts[-1] < counts[:-1].max()


@pytest.mark.parametrize("refine", [False, True])
@pytest.mark.parametrize("chunked", [False, True])
def test_energy_outside_the_band_is_named_and_not_chased(refine, chunked, monkeypatch):
    if chunked:
        monkeypatch.setattr(matching, "WHOLE_CORRELATIONS", 2**16)
        monkeypatch.setattr(chunks, "CHUNK_CORRELATIONS", 2**15)
    kernels = cc.gammatones(8, 8000, band=(1000, 3600))
    sound = mixture(np.random.default_rng(0), kernels, 32000, snr_db=40)
    hum = 5 * rms(sound) * np.sin(2 * np.pi * 125 * np.arange(32000) / 8000)
    with pytest.warns(UserWarning, match="outside the kernels' band, most of all near 125 Hz"):
        code = cc.matching_pursuit(sound + hum, kernels, snr_db=20, refine=refine)
    assert len(code) < 400 and rms(sound - code.reconstruct()) < 0.3 * rms(sound)


@pytest.mark.parametrize("refine", [False, True])
@pytest.mark.parametrize("rule", [{"snr_db": 15}, {"threshold": 0.4}, {"n_spikes": 900}])
def test_chunks_leave_no_seam_whatever_the_workers(rule, refine, monkeypatch):
    sound = babble(40000)
    whole = cc.matching_pursuit(sound, KERNELS, refine=refine, **rule)
    monkeypatch.setattr(matching, "WHOLE_CORRELATIONS", 2**17)
    monkeypatch.setattr(chunks, "CHUNK_CORRELATIONS", 2**16)
    one, two = (
        cc.matching_pursuit(sound, KERNELS, refine=refine, workers=n, **rule) for n in (1, 2)
    )
    np.testing.assert_array_equal(one.amplitude, two.amplitude)
    assert one.snr_db == pytest.approx(true_snr(sound, one))
    assert one.snr_db >= rule.get("snr_db", 0) and len(one) == rule.get("n_spikes", len(one))
    assert len(one) == pytest.approx(len(whole), rel=0.05)
    assert one.snr_db == pytest.approx(whole.snr_db, abs=0.7)
    worst = [((sound - c.reconstruct()) ** 2).reshape(-1, 200).sum(1).max() for c in (one, whole)]
    assert worst[0] < 1.6 * worst[1]


def test_channels_are_coded_apart():
    stereo = np.column_stack([babble(), np.zeros(6000), babble(seed=1) + 5])
    code = cc.matching_pursuit(stereo.T, KERNELS, snr_db=15, channel_axis=0)
    assert set(code.channel) == {0, 2}
    error = stereo.T - code.reconstruct()
    assert not error[1].any() and np.all(error.std(axis=1) < 0.25 * stereo[:, 0].std())


@pytest.mark.parametrize("rate", [1 / 3600, 360, 44100, 250_000])
def test_default_kernels_cover_the_band_evenly(rate):
    kernels = cc.gammatones(sample_rate=rate)
    frequencies, widths = kernels.frequencies, kernels.bandwidths
    assert frequencies[0] < rate / 300 and 0.44 * rate < frequencies[-1] < 0.5 * rate
    np.testing.assert_allclose(np.diff(frequencies)[1:-1] / widths[1:-2], 1, atol=0.15)


@QUICK
@given(
    n=st.integers(2, 400),
    channels=st.sampled_from([(), (1,), (2,)]),
    dtype=st.sampled_from(["u1", "i2", ">i4", "f2", "f4", "f8"]),
    step=st.sampled_from([1, -1, 3]),
    refine=st.booleans(),
)
def test_any_array_is_coded_truly_and_left_alone(n, channels, dtype, step, refine):
    rng = np.random.default_rng(n)
    samples = rng.integers(0, 200, (n * abs(step), *channels)).astype(dtype)[::step]
    samples.flags.writeable = False
    kernels = cc.Dictionary([[1], [1, -1], rng.normal(size=7), rng.normal(size=40)])
    code = cc.matching_pursuit(samples, kernels, snr_db=12, refine=refine)
    error = samples - code.reconstruct()
    assert error.shape == samples.shape and code.snr_db >= 12
    assert rms(error) == pytest.approx(
        rms(samples - code.offset) / 10 ** (code.snr_db / 20), abs=1e-9
    )


@QUICK
@given(exponent=st.integers(-100, 100), pedestal=st.sampled_from([0, 1e6]))
def test_units_do_not_matter(exponent, pedestal):
    sound, scale = babble(600), 10.0**exponent
    plain, scaled = (
        cc.matching_pursuit(samples, KERNELS, n_spikes=20, refine=False)
        for samples in (sound, scale * (sound + pedestal))
    )
    np.testing.assert_array_equal(scaled.position, plain.position)
    np.testing.assert_allclose(scaled.amplitude / scale, plain.amplitude, rtol=1e-6)


@pytest.mark.parametrize(
    ("samples", "options", "message"),
    [
        ([], {}, "at least one sample"),
        ([0, np.nan], {}, "nan at index"),
        (np.ones((2, 500)), {}, "channel_axis"),
        (np.ones((5, 2, 2)), {}, "has shape"),
        ([0, 1], {"sample_rate": 16000}, "resample"),
        ([0, 1], {"snr_db": -1}, "snr_db"),
        ([0, 1], {"threshold": 0}, "threshold"),
        ([0, 1], {"n_spikes": 1.5}, "n_spikes"),
    ],
)
def test_bad_input_is_named(samples, options, message):
    with pytest.raises(ValueError, match=message):
        cc.matching_pursuit(samples, KERNELS, **options)
