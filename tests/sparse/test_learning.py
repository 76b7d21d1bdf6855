"""Learning kernels by matching pursuit."""

import numpy as np
import pytest

import convcode as cc
from benchmarks import spike_data
from benchmarks.spike_data import mixture, recovery
from convcode.core import checkpoint
from convcode.sparse.matching_learning import MatchingMethod

PLANTED = spike_data.planted_kernels(np.random.default_rng(0))
THREE = cc.Dictionary(PLANTED.kernels[1:4])
MIXTURE = mixture(np.random.default_rng(0), THREE, 30_000)


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(MatchingMethod, "batch_size", 3)


@pytest.mark.parametrize(("init", "length"), [("data", 40), ("noise", 160)])
def test_planted_kernels_are_found_by_growing_or_shrinking(init, length):
    learned = cc.learn_dictionary([MIXTURE], 3, length, init=init, n_steps=200, random_state=0)
    assert recovery(THREE, learned).min() > 0.97
    assert np.all((learned.sizes > 45) & (learned.sizes < 130))


@pytest.mark.parametrize(("seed", "init"), [(10, "data"), (11, "noise")])
def test_a_pulse_does_not_stand_in_for_a_tone_of_its_band(seed, init, monkeypatch):
    monkeypatch.undo()
    rng = np.random.default_rng(seed)
    planted = spike_data.planted_kernels(rng)
    signal = mixture(rng, planted, 200_000)
    learned = cc.learn_dictionary([signal], 6, init=init, n_steps=200, random_state=seed)
    assert len(learned) == 6 and recovery(planted, learned).min() > 0.95


def test_the_background_is_learned_on_request():
    hum = np.sin(0.3 * np.arange(20_000)) + np.random.default_rng(0).normal(0, 0.01, 20_000)
    learned = cc.learn_dictionary([hum], 1, 64, above_background=0, n_steps=20, random_state=0)
    assert learned.frequencies[0] == pytest.approx(0.3 / (2 * np.pi), rel=0.05)


def test_kernels_ignore_a_louder_steady_background():
    noisy = MIXTURE + 10 * MIXTURE.std() * spike_data.wind(np.random.default_rng(0), 30_000, 16000)
    learned = cc.learn_dictionary([noisy], 4, 80, n_steps=100, random_state=0)
    assert recovery(THREE, learned).min() > 0.95


def test_a_kernel_can_span_channels():
    kernel = np.column_stack([PLANTED.kernels[1], -0.5 * PLANTED.kernels[5]])
    planted, rng = cc.Dictionary([kernel], channels=True), np.random.default_rng(0)
    places = np.zeros(40, int), rng.integers(9000, size=40), rng.normal(size=40)
    stereo = cc.SparseCode(planted, (9000, 2), *places).reconstruct()
    stereo += rng.normal(0, 0.002, stereo.shape)
    learned = cc.learn_dictionary([stereo], 1, 64, joint_channels=True, n_steps=40, random_state=0)
    assert learned.channels and recovery(planted, learned) > 0.98


def test_a_kernel_of_two_axes_is_found():
    rng = np.random.default_rng(0)
    planted = cc.Dictionary([rng.normal(size=(4, 4))])
    places = np.zeros(60, int), rng.integers(100, size=(60, 2)), rng.uniform(1, 2, 60)
    image = cc.SparseCode(planted, (100, 100), *places).reconstruct()
    image += rng.normal(0, 0.005, image.shape)
    learned = cc.learn_dictionary([image], 1, (9, 9), n_steps=30, random_state=0)
    assert recovery(planted, learned) > 0.97


def test_an_unused_kernel_starts_again():
    useless = np.hanning(60) * (-1) ** np.arange(60)
    start = cc.Dictionary([*THREE.kernels[:2], useless])
    learned = cc.learn_dictionary([MIXTURE], init=start, n_steps=120, random_state=0)
    assert recovery(THREE, start)[2] < 0.2 and recovery(THREE, learned).min() > 0.9


def test_neither_workers_nor_an_interruption_change_the_result(tmp_path, monkeypatch):
    def learn(**options):
        learned = cc.learn_dictionary([MIXTURE], 3, 60, n_steps=12, random_state=0, **options)
        return np.concatenate(learned.kernels)

    def interrupt(done, total):
        if done == 7:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoint, "INTERVAL_SECONDS", 0)
    path, steps = tmp_path / "checkpoint.npz", []
    with pytest.raises(KeyboardInterrupt):
        learn(workers=2, checkpoint=path, progress=interrupt)
    resumed = learn(workers=2, checkpoint=path, progress=lambda done, total: steps.append(done))
    assert steps == [8, 9, 10, 11, 12] and not path.exists()
    np.testing.assert_array_equal(resumed, learn(workers=1))


def test_the_beats_of_a_raw_ecg_are_found(data):
    lead = np.load(data("series/mitdb100_adc.npy")[0])[: 300 * 360, 0]
    beats = np.loadtxt(data("series/mitdb100_beats.csv")[0], delimiter=",", skiprows=1, usecols=0)
    code, found = spike_data.heartbeats(lead, 360, 60, n_steps=30, random_state=0)
    assert all(abs(kernel.sum()) < 1e-9 for kernel in code.dictionary.kernels)
    assert spike_data.f1_score(found, beats[beats < len(lead)] / 360, 0.05) > 0.995


@pytest.mark.parametrize(
    ("signals", "options", "message"),
    [
        (MIXTURE[:0], {}, "one or more signals"),
        ([np.zeros(500)], {}, "nothing to learn"),
        ([MIXTURE[:50]], {}, "kernel_shape"),
        ([MIXTURE, [0, np.nan]], {}, r"signals\[1\] holds nan"),
        ([MIXTURE], {"max_length": 10}, "max_length"),
        ([MIXTURE], {"init": "gabors"}, "init"),
    ],
)
def test_bad_input_is_named(signals, options, message):
    with pytest.raises(ValueError, match=message):
        cc.learn_dictionary(signals, 2, n_steps=2, random_state=0, **options)
