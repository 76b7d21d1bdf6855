"""Dictionaries and layers learned by basis pursuit."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import convolve, correlate
from skimage import data

import convcode as cc
from convcode.core import checkpoint
from convcode.sparse import feature_maps
from convcode.sparse.basis_learning import BasisMethod

learn = partial(cc.learn_dictionary, method="basis_pursuit", random_state=0, workers=1)


def mixtures(kernels, shape, density=0.3, noise=0.02):
    """Return four noisy signals in which `density` spikes fall on the extent of a kernel."""
    rng, signals = np.random.default_rng(1), []
    steps = np.broadcast_to(kernels.stride, kernels.n_axes)
    for _ in range(4):
        n = round(density * np.prod(shape[: kernels.n_axes]) / np.prod(kernels.reach))
        position = rng.integers(0, shape[: kernels.n_axes], (n, kernels.n_axes)) // steps * steps
        amplitude = rng.choice([-1, 1], n) * rng.uniform(1, 2, n)
        code = cc.SparseCode(
            kernels, shape, rng.integers(len(kernels), size=n), position, amplitude
        )
        signals.append(code.reconstruct() + rng.normal(0, noise, shape))
    return signals


def worst_match(planted, learned):
    return min(
        max(np.abs(correlate(kernel, other)).max() for other in learned.kernels)
        for kernel in planted.kernels
    )


@pytest.mark.parametrize(
    ("shape", "size", "channels"),
    [
        ((4000,), (24,), ()),
        ((4000,), (12,), (3,)),
        ((64, 64), (6, 6), ()),
        ((20, 24, 24), (3, 4, 4), ()),
    ],
)
def test_planted_kernels_are_recovered(shape, size, channels):
    arrays = np.random.default_rng(0).normal(size=(3, *size, *channels))
    planted = cc.Dictionary(arrays, channels=bool(channels))
    signals = mixtures(planted, shape + channels)
    learned = learn(signals, 3, size, n_steps=60, joint_channels=bool(channels))
    assert learned.reach == size and worst_match(planted, learned) > 0.97


def test_most_of_an_overcomplete_dictionary_of_patches_is_recovered():
    planted = cc.Dictionary(np.random.default_rng(0).normal(size=(24, 4, 4)), stride=4)
    learned = learn(mixtures(planted, (128, 128), density=1.5), 24, (4, 4), stride=4, n_steps=100)
    products = np.tensordot(planted.kernels, learned.kernels, ((1, 2), (1, 2)))
    assert learned.stride == 4 and np.sum(np.abs(products).max(axis=1) > 0.99) >= 21


def test_the_penalty_is_in_the_signals_units():
    planted = cc.Dictionary(np.random.default_rng(0).normal(size=(2, 16)))
    signals = mixtures(planted, (3000,))
    plain = learn(signals, 2, 16, penalty=0.2, n_steps=30)
    scaled = learn([1024 * signal + 1e6 for signal in signals], 2, 16, penalty=204.8, n_steps=30)
    assert worst_match(plain, scaled) > 0.999
    with pytest.raises(ValueError, match="nothing to learn"):
        learn(signals, 2, 16, penalty=204.8, n_steps=3)
    with pytest.raises(ValueError, match="no residual"):
        learn(signals, 2, 16, penalty=1e-9)


@pytest.mark.parametrize(("n_kernels", "stride"), [(12, 1), (96, 8)])
def test_photographs_give_localised_oriented_kernels(n_kernels, stride):
    photographs = data.camera(), data.astronaut()[..., 1], data.coffee()[..., 1]
    images = [cc.whiten(image) for image in photographs]
    kernels = np.array(
        learn(images, n_kernels, (8, 8), stride=stride, init="noise", n_steps=100).kernels
    )
    power = np.abs(np.fft.fft2(kernels, (32, 32))) ** 2
    angle = np.arctan2(*np.meshgrid(np.fft.fftfreq(32), np.fft.fftfreq(32)))
    oriented = np.abs((power * np.exp(2j * angle)).sum(axis=(1, 2))) / power.sum(axis=(1, 2))
    places = np.mgrid[:8, :8].reshape(2, -1)
    spreads = [np.cov(places, aweights=kernel.ravel() ** 2, ddof=0) for kernel in kernels]
    widths = np.sqrt(np.linalg.eigvalsh(spreads)[:, 0])
    # Noise has next to no orientation, and a plane wave a width of 2.3 pixels.
    assert np.median(oriented) > 0.6 and np.median(widths) < 1.7


def test_a_resumed_run_on_other_threads_ends_the_same(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "INTERVAL_SECONDS", 0)
    signals = mixtures(cc.Dictionary(np.eye(4)[np.newaxis]), (40, 40))
    run = partial(
        learn,
        signals,
        2,
        (4, 4),
        stride=2,
        smooth=(8, 4),
        n_steps=8,
        checkpoint=tmp_path / "state.npz",
    )

    def interrupt(done, total):
        if done == 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(progress=interrupt)
    with pytest.raises(ValueError, match="other penalty"):
        run(relative_penalty=0.2)
    steps = []
    resumed = run(workers=2, progress=lambda done, total: steps.append(done))
    assert steps == [5, 6, 7, 8] and resumed.stride == 2
    np.testing.assert_array_equal(resumed.kernels, run().kernels)


def test_a_folder_is_read_a_signal_a_step():
    read = []

    class Endless:
        def __len__(self):
            return 100_000

        def __getitem__(self, index):
            read.append(index)
            return np.random.default_rng(index).laplace(size=(24, 24))

    learn(Endless(), 2, (3, 3), n_steps=10)
    assert BasisMethod.pool_size <= len(set(read)) <= BasisMethod.pool_size + 11


def test_options_of_basis_pursuit_are_not_ignored():
    with pytest.raises(ValueError, match="basis_pursuit"):
        cc.learn_dictionary([np.arange(200)], penalty=1)


@settings(max_examples=30)
@given(st.integers(0, 2**32), st.integers(1, 2), st.integers(1, 2), st.integers(1, 2))
def test_projection_equals_reconstructing_layer_by_layer(seed, n_axes, stride, n_channels):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(2, 5, (2, n_axes))
    first = cc.Dictionary(rng.normal(size=(3, *sizes[0], n_channels)), channels=True, stride=stride)
    second = cc.Dictionary(rng.normal(size=(2, *sizes[1], 3)), channels=True)
    signal = rng.normal(5, 1, (*rng.integers(4, 12, n_axes), n_channels))
    layers = cc.Layers([first, second])
    codes = layers.encode(signal)
    maps = codes[1].reconstruct()
    assert maps.shape == feature_maps(codes[0]).shape
    *index, kernel = np.nonzero(maps)
    position = (np.column_stack(index) - (sizes[0] - 1) // stride) * stride
    stepwise = cc.SparseCode(
        first, signal.shape, kernel, position, maps[maps != 0], offset=codes[0].offset
    )
    np.testing.assert_allclose(
        layers.project(codes).reconstruct(), stepwise.reconstruct(), atol=1e-9
    )
    np.testing.assert_allclose(layers.project(codes[:1]).reconstruct(), codes[0].reconstruct())


def test_a_second_layer_learns_planted_arrangements(tmp_path):
    rng = np.random.default_rng(0)
    first = cc.Dictionary(rng.normal(size=(3, 5, 5)))
    groups = np.zeros((2, 5, 5, 3))
    groups[0, [0, 2, 4], [0, 2, 4], [0, 1, 2]] = 1
    groups[1, [0, 4, 4], [4, 0, 3], [1, 1, 0]] = [1, -1, 1]
    planted = cc.Dictionary(
        [sum(map(convolve, np.moveaxis(g, -1, 0), first.kernels)) for g in groups]
    )
    images = mixtures(planted, (96, 96))
    layers = cc.learn_layer(images, first, 2, 7, n_steps=40, random_state=0)
    cc.save(tmp_path / "layers.npz", layers)
    layers = cc.load(tmp_path / "layers.npz")
    assert worst_match(planted, layers.features()) > 0.97
    low, high = layers.encode(images[0])
    assert len(high) < 0.6 * len(low)
    assert np.std(layers.project([low, high]).reconstruct() - images[0]) < 0.4 * images[0].std()


def test_layers_that_do_not_fit_are_named():
    first = cc.Dictionary(np.eye(3))
    with pytest.raises(ValueError, match="a channel for each of the 3"):
        cc.Layers([first, cc.Dictionary(np.ones((1, 4, 2)), channels=True)])
    with pytest.raises(ValueError, match="one for each of 1"):
        cc.Layers([first]).encode(np.arange(9), [1, 2])
    with pytest.raises(ValueError, match="separately"):
        feature_maps(cc.basis_pursuit(np.eye(9, 2), first))
