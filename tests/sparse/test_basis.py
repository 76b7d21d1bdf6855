"""Basis pursuit against its optimality conditions and a dense solver."""

import itertools
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import nnls
from scipy.signal import correlate
from skimage import data

import convcode as cc
from convcode.sparse import descent, lattice, rounds


def objective(signal, code, observed=True):
    residual = np.where(observed, signal - code.reconstruct(), 0)
    return np.sum(residual**2) / 2 + code.penalty * np.abs(code.amplitude).sum()


def dense(kernels, shape, stride=1):
    """Return a column for each kernel at each position, and the (kernel, *position) of each."""
    columns, places = [], []
    for k, kernel in enumerate(kernels.kernels):
        sizes = kernels.sizes[k]
        for position in itertools.product(*map(range, 1 - sizes, shape)):
            if not np.any(np.mod(position, stride)):
                padded = np.pad(
                    np.zeros(shape), [(n, n) for n in sizes] + [(0, 0)] * kernels.channels
                )
                padded[tuple(map(slice, position + sizes, position + 2 * sizes))] = kernel
                columns.append(padded[tuple(map(slice, sizes, -sizes))].ravel())
                places.append((k, *position))
    return np.array(columns).T, places


def dense_optimum(matrix, target, penalty, nonnegative):
    """Solve the lasso exactly: its residual is the target's projection on a polytope."""
    faces = matrix if nonnegative else np.hstack([matrix, -matrix])
    # Lawson and Hanson's least-distance problem, by their active-set method.
    system = np.vstack([-faces, target @ faces - penalty])
    unit = np.eye(len(system))[-1]
    left = system @ nnls(system, unit, maxiter=100_000)[0] - unit
    residual = target - left[:-1] / left[-1]
    return target @ residual - residual @ residual / 2


class Case(NamedTuple):
    signal: np.ndarray
    kernels: cc.Dictionary
    missing: np.ndarray
    options: dict


@st.composite
def cases(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n_axes = draw(st.integers(1, 3))
    longest, widest = {1: (60, 40), 2: (9, 4), 3: (4, 2)}[n_axes]
    shape = [draw(st.integers(1, longest)) for _ in range(n_axes)]
    channels = draw(st.sampled_from([(), (), (2,)]))
    sizes = rng.integers(1, widest + 1, (draw(st.integers(1, 3)), n_axes))
    bias = draw(st.sampled_from([0, 1]))
    arrays = [rng.normal(bias, 1, (*size, *channels)) for size in sizes]
    kernels = cc.Dictionary(arrays, channels=bool(channels))
    signal = rng.normal(size=(*shape, *channels))
    missing = rng.random(signal.shape) < draw(st.sampled_from([0, 0.3]))
    missing.flat[0] = False
    options = {
        "penalty": draw(st.sampled_from([0.01, 0.1, 1.0])),
        "nonnegative": draw(st.booleans()),
        "fit_offset": draw(st.booleans()),
        "stride": tuple(draw(st.integers(1, min(size, 3))) for size in kernels.reach),
    }
    return Case(signal, kernels, missing, options)


def solved(case, **more):
    signal = np.where(case.missing, np.nan, case.signal)
    return cc.basis_pursuit(signal, case.kernels, missing=case.missing, **case.options, **more)


def observed_problem(case):
    """Return the dense matrix and target on the observed samples, with any offsets eliminated."""
    matrix, places = dense(case.kernels, case.signal.shape, case.options["stride"])
    seen = ~case.missing.ravel()
    both = np.column_stack([matrix, case.signal.ravel()])[seen]
    channel = np.arange(case.signal.size)[seen] % case.kernels.n_channels
    if case.options["fit_offset"]:
        for c in np.unique(channel):
            both[channel == c] -= both[channel == c].mean(axis=0)
    return both[:, :-1], both[:, -1], places


@settings(max_examples=100)
@given(cases())
def test_default_is_within_a_thousandth_of_the_dense_optimum(case):
    matrix, target, _ = observed_problem(case)
    best = dense_optimum(matrix, target, case.options["penalty"], case.options["nonnegative"])
    reached = objective(case.signal, solved(case), ~case.missing)
    assert best * (1 - 1e-6) - 1e-9 <= reached <= best * 1.001 + 1e-9


@given(cases())
def test_certified_codes_meet_the_optimality_conditions(case):
    code = solved(case, tolerance=1e-8, certify=True)
    matrix, _, places = observed_problem(case)
    used = [places.index((k, *p)) for k, p in zip(code.kernel, code.events.position, strict=True)]
    pulls = matrix.T @ (case.signal - code.reconstruct())[~case.missing] / code.penalty
    np.testing.assert_allclose(pulls[used], np.sign(code.amplitude), atol=1e-3)
    assert (pulls if case.options["nonnegative"] else np.abs(pulls)).max() < 1 + 1e-3
    assert not case.options["nonnegative"] or np.all(code.amplitude > 0)
    assert code.gap <= 1e-8


@given(cases())
def test_the_certified_gap_bounds_the_true_one(case):
    matrix, target, _ = observed_problem(case)
    best = dense_optimum(matrix, target, case.options["penalty"], case.options["nonnegative"])
    code = solved(case, tolerance=0.3, certify=True)
    assert objective(case.signal, code, ~case.missing) <= best * (1 + code.gap) + 1e-9


@settings(max_examples=30)
@given(cases())
def test_cauchy_codes_are_stationary(case):
    code = solved(case, prior="cauchy", cauchy_scale=0.2, tolerance=1e-10)
    matrix, _, places = observed_problem(case)
    amplitudes = np.zeros(len(places))
    used = [places.index((k, *p)) for k, p in zip(code.kernel, code.events.position, strict=True)]
    amplitudes[used] = code.amplitude
    pulls = matrix.T @ (case.signal - code.reconstruct())[~case.missing]
    slopes = code.penalty * 2 * 0.2 * amplitudes / (0.2**2 + amplitudes**2)
    if case.options["nonnegative"]:
        pulls = np.where(amplitudes == 0, np.maximum(pulls, 0), pulls)
    np.testing.assert_allclose(pulls, slopes, atol=1e-4)


@pytest.fixture(scope="module")
def image():
    return cc.whiten(data.camera()[100:196, 160:256]).astype(float)


@pytest.fixture(scope="module")
def gabors():
    y, x = np.mgrid[-5.5:6, -5.5:6]
    turns = np.arange(4) * np.pi / 4
    waves = [f * (x * np.cos(t) + y * np.sin(t)) for t in turns for f in (0.9, 1.8)]
    return cc.Dictionary([np.sin(wave) * np.exp(-(x**2 + y**2) / 10) for wave in waves])


def test_an_overcomplete_cauchy_code_is_sparse_by_default(image, gabors):
    power = np.sort(cc.basis_pursuit(image[:48, :48], gabors, prior="cauchy").amplitude ** 2)
    assert power[-len(power) // 50 :].sum() > 0.95 * power.sum()


@pytest.mark.parametrize("share", [0.3, 0.03, 0.003])
def test_default_is_within_a_thousandth_on_a_photograph(image, gabors, share):
    crop = image[:48, :48]
    best = cc.basis_pursuit(crop, gabors, relative_penalty=share, tolerance=1e-4, certify=True)
    code = cc.basis_pursuit(crop, gabors, relative_penalty=share)
    assert objective(crop, code) < 1.0009 * objective(crop, best)


@pytest.mark.parametrize("share", [0.1, 0.003])
def test_default_is_within_a_thousandth_where_shifts_are_nearly_alike(share):
    rng = np.random.default_rng(0)
    bump = np.exp(-(np.arange(-30, 31) ** 2) / 128)
    series = np.convolve((rng.random(300) < 0.02) * rng.random(300), bump, "same")
    series += rng.normal(0, 0.003, 300)
    kernels = cc.Dictionary([bump])
    code = cc.basis_pursuit(series, kernels, relative_penalty=share, fit_offset=False)
    best = dense_optimum(dense(kernels, series.shape)[0], series, code.penalty, False)
    assert objective(series, code) < 1.001 * best


def test_a_relative_penalty_of_one_is_the_smallest_that_empties_the_code(image, gabors):
    options = {"fit_offset": False}
    largest = max(np.abs(correlate(image, kernel)).max() for kernel in gabors.kernels)
    empty = cc.basis_pursuit(image, gabors, relative_penalty=1, **options)
    assert len(empty) == 0 and empty.penalty == pytest.approx(largest, rel=1e-5)
    assert len(cc.basis_pursuit(image, gabors, 0.99 * largest, **options)) > 0
    default = cc.basis_pursuit(image, gabors, **options)
    assert default.penalty == pytest.approx(0.05 * largest, rel=1e-5)


@pytest.mark.parametrize(("scale", "pedestal"), [(1e-9, 0), (1e9, 0), (1, 1e6), (1e-30, 1e-25)])
def test_units_and_pedestals_change_nothing(image, gabors, scale, pedestal):
    penalty = image.std()
    plain = cc.basis_pursuit(image, gabors, penalty, fit_offset=True)
    moved = image * scale + pedestal
    code = cc.basis_pursuit(moved, gabors, penalty * scale)
    assert objective(moved, code) / scale**2 == pytest.approx(objective(image, plain), rel=1e-3)


def test_an_offset_is_fitted_only_to_a_signal_with_a_pedestal():
    rng = np.random.default_rng(0)
    decay = np.exp(-np.arange(60) / 10)
    kernels = cc.Dictionary([decay])
    assert cc.basis_pursuit(rng.normal(size=500), kernels).offset == 0
    trace = 100 + np.convolve(rng.random(3000) < 0.01, decay)
    code = cc.basis_pursuit(trace, kernels, 1e-3, nonnegative=True)
    assert trace.mean() > 100.05 and code.offset == pytest.approx(100, abs=1e-3)


def test_tiles_bands_and_workers_leave_no_trace(image, gabors, monkeypatch):
    best = objective(image, cc.basis_pursuit(image, gabors, tolerance=1e-5))
    monkeypatch.setattr(lattice, "_TILE_VALUES", 2**13)
    monkeypatch.setattr(descent, "_BAND_SITES", 1)
    monkeypatch.setattr(descent, "_THREADED_NANOSECONDS", 0)
    one, three = (cc.basis_pursuit(image, gabors, workers=n) for n in (1, 3))
    np.testing.assert_array_equal(one.amplitude, three.amplitude)
    assert objective(image, one) == pytest.approx(best, rel=1e-3)


def test_a_stride_of_the_kernels_size_codes_each_patch_by_itself(image):
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(16, 16)))[0]
    kernels = cc.Dictionary(basis.reshape(16, 4, 4), stride=4)
    code = cc.basis_pursuit(image, kernels, image.std(), fit_offset=False, tolerance=1e-9)
    responses = image.reshape(24, 4, 24, 4).swapaxes(1, 2).reshape(24, 24, 16) @ basis.T
    shrunk = np.sign(responses) * np.maximum(np.abs(responses) - code.penalty, 0)
    np.testing.assert_allclose(cc.sparse.feature_maps(code), shrunk, atol=1e-4)


def test_separate_channels_are_coded_as_if_alone(image, gabors):
    stack = np.array([image[:40, :40], 3 * image[40:80, :40] + 50])
    code = cc.basis_pursuit(stack, gabors, image.std(), channel_axis=0)
    alone = [cc.basis_pursuit(plane, gabors, image.std(), fit_offset=True) for plane in stack]
    total = sum(map(objective, stack, alone))
    assert objective(stack, code) == pytest.approx(total, rel=1e-3)
    assert np.bincount(code.channel) == pytest.approx([len(each) for each in alone], rel=0.2)


def test_missing_samples_are_filled_in():
    rng = np.random.default_rng(0)
    kernels = cc.Dictionary(rng.normal(size=(2, 40, 2)), channels=True)
    planted = cc.SparseCode(kernels, (600, 2), [0, 1, 0], [50, 200, 400], [3, -2, 4], offset=7)
    series, missing = planted.reconstruct().T, rng.random(600) < 0.4
    damaged = np.where(missing, np.inf, series)
    code = cc.basis_pursuit(damaged, kernels, 0.01, missing=missing, channel_axis=0)
    np.testing.assert_allclose(code.reconstruct(), series, atol=0.02)


def test_the_slow_part_is_kept_sliced_and_saved(tmp_path):
    time = np.arange(3000)
    kernels = cc.Dictionary([np.sin(np.arange(20)) * np.hanning(20)], 100)
    spikes = cc.SparseCode(kernels, (3000,), [0, 0], [700, 2100], [5.0, 4.0]).reconstruct()
    series = 1000 + 3 * np.sin(time / 200) + spikes
    missing = (time > 1000) & (time < 1030)
    code = cc.basis_pursuit(np.where(missing, 0, series), kernels, 0.2, smooth=50, missing=missing)
    assert list(code.position) == [700, 2100]
    np.testing.assert_allclose(code.reconstruct(), series, atol=0.15)
    cc.save(tmp_path / "part.npz", code.between(6.37, 22))
    part = cc.load(tmp_path / "part.npz")
    np.testing.assert_allclose(part.reconstruct(), code.reconstruct()[637:2200])
    assert part.penalty == 0.2


@pytest.mark.parametrize("log", [False, True])
def test_a_photograph_is_reconstructed_whole(gabors, log):
    photograph = data.astronaut()[100:164, 200:280]
    code = cc.basis_pursuit(
        photograph, gabors.replace(log_intensity=log), relative_penalty=0.01, smooth=4
    )
    assert np.std(code.reconstruct() - photograph) < 0.2 * photograph.std()
    assert (code.amplitude.max() < 10) == log


@pytest.mark.parametrize("options", [{}, {"penalty": 1, "prior": "cauchy"}, {"certify": True}])
@pytest.mark.parametrize("level", [0, 7])
def test_a_constant_has_an_empty_code(gabors, level, options):
    code = cc.basis_pursuit(np.full((9, 9), level), gabors, **options)
    assert len(code) == 0 and np.all(code.reconstruct() == level)


def test_progress_rises_to_its_total_and_the_input_is_unchanged(image, gabors):
    calls, copy = [], image.copy()
    cc.basis_pursuit(copy, gabors, smooth=8, progress=lambda *call: calls.append(call))
    done, totals = zip(*calls, strict=True)
    assert list(done) == sorted(done) and done[0] < done[-1] == totals[-1]
    np.testing.assert_array_equal(copy, image)


def test_giving_up_is_not_silent(image, gabors, monkeypatch):
    monkeypatch.setattr(rounds, "MAX_SWEEPS", 10)
    with pytest.warns(UserWarning, match="short of the tolerance"):
        assert cc.basis_pursuit(image, gabors, tolerance=1e-9, certify=True).gap > 1e-9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"penalty": 0}, "penalty is 0"),
        ({"penalty": 1e-30}, "penalty is 1e-30"),
        ({"penalty": 1, "relative_penalty": 0.1}, "pass only one"),
        ({"relative_penalty": 2}, "relative_penalty is 2"),
        ({"stride": 13}, "leaves samples out"),
        ({"stride": (1, 2, 3)}, "stride is"),
        ({"smooth": 0}, "smooth"),
        ({"tolerance": 0}, "tolerance is 0"),
        ({"prior": "gauss"}, "prior is"),
        ({"prior": "cauchy", "certify": True}, "not convex"),
        ({"cauchy_scale": 1}, "cauchy_scale"),
        ({"missing": np.zeros((3, 3), bool)}, "missing has"),
        ({"missing": np.ones((20, 20), bool)}, "everywhere"),
        ({"missing": np.eye(20, dtype=bool), "signal": np.full((20, 20), np.nan)}, "holds nan"),
        ({"signal": np.ones(20)}, "signal has shape"),
        ({"kernels": [np.ones((3, 3))]}, "pass Dictionary"),
        ({"signal": np.eye(3000, dtype=np.uint8), "prior": "cauchy"}, "the limit is"),
    ],
)
def test_bad_input_is_named(gabors, options, message):
    with pytest.raises(ValueError, match=message):
        cc.basis_pursuit(**{"signal": np.eye(20), "kernels": gabors} | options)
