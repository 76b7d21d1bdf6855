"""FilterBank against a padded float64 convolution, and its ways of bounding memory."""

import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import convolve

import convcode as cc
from convcode.conv.borders import BORDERS
from convcode.filters import FilterBank, bank, engine, gabor_bank


def reference(signal, kernel, border="symmetric"):
    padding = [(size // 2, (size - 1) // 2) for size in kernel.shape]
    return convolve(np.pad(signal.astype(float), padding, border), kernel, "valid")


def assert_close(actual, expected, tolerance=5e-6):
    assert actual.shape == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max())


@pytest.fixture
def image():
    return np.random.default_rng(0).uniform(0, 255, (61, 83))


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    data=st.data(),
    n_axes=st.integers(1, 3),
    border=st.sampled_from(BORDERS),
    dtype=st.sampled_from(["u1", "i2", ">u2", "f2", "f4", "f8", "?"]),
    stride=st.sampled_from([1, 2, -1]),
)
def test_equals_padded_convolution(data, n_axes, border, dtype, stride):
    rng = np.random.default_rng(0)
    sizes = st.tuples(*[st.integers(1, (90, 40, 9)[n_axes - 1])] * n_axes)
    signal = rng.uniform(1, 200, data.draw(sizes)).astype(dtype)[::stride]
    kernels = [
        rng.normal(size=size) + (1j * rng.normal(size=size) if is_complex else 0)
        for size, is_complex in data.draw(
            st.lists(st.tuples(sizes, st.booleans()), min_size=1, max_size=4)
        )
    ]
    before = signal.copy()
    responses = FilterBank(kernels).apply(signal, border=border)
    assert responses.dtype == (np.complex64 if any(map(np.iscomplexobj, kernels)) else np.float32)
    for response, kernel in zip(responses, kernels, strict=True):
        tolerance = 2e-6 * np.abs(kernel).sum() * float(signal.max())
        np.testing.assert_allclose(response, reference(signal, kernel, border), 0, tolerance)
    np.testing.assert_array_equal(signal, before)


@pytest.mark.parametrize(
    ("shape", "size"),
    [((300_000,), (4,)), ((700, 600), (3, 4)), ((9, 9000), (5, 5)), ((40, 90, 80), (2, 3, 2))],
)
def test_small_kernels_leave_no_seam_between_tiles(shape, size):
    rng = np.random.default_rng(1)
    signal, kernel = rng.normal(size=shape), rng.normal(size=size) + 1j * rng.normal(size=size)
    filters = FilterBank([kernel])
    responses = filters.apply(signal, workers=1)
    assert_close(responses[0], reference(signal, kernel))
    np.testing.assert_array_equal(filters.apply(signal, workers=3), responses)


def test_small_integer_kernels_give_exact_integers(image):
    sobel, pixels = np.outer([1, 2, 1], [1, 0, -1]), image.astype(np.uint8)
    np.testing.assert_array_equal(
        FilterBank([sobel]).apply(pixels)[0], reference(pixels, sobel).round()
    )


def test_float64_on_request(image):
    filters = gabor_bank([1 / 8], 2)
    expected = [reference(image, kernel) for kernel in filters.kernels]
    assert_close(filters.apply(image, dtype=np.float64), expected, 1e-12)


@pytest.mark.parametrize(("scale", "pedestal"), [(1e-9, 0), (1e20, 0), (1e-3, 1e6)])
def test_energy_scales_with_the_image_and_ignores_a_pedestal(image, scale, pedestal):
    filters = gabor_bank([1 / 4, 1 / 16], 2)
    expected = scale * filters.complex_cells(image).astype(float)
    assert_close(filters.complex_cells(scale * image + pedestal), expected)


@pytest.mark.parametrize("size", [3, 21])
def test_channels_are_filtered_separately_or_summed(size):
    rng = np.random.default_rng(2)
    rgb, kernel = rng.uniform(5, 9, (30, 40, 3)), rng.normal(size=(size, size, 3))
    separate = FilterBank([kernel[..., 0]])
    expected = np.dstack([reference(rgb[..., c], kernel[..., 0]) for c in range(3)])
    assert_close(separate.apply(rgb)[0], expected)
    first = separate.apply(np.moveaxis(rgb, -1, 0), channel_axis=0)
    assert_close(first[0], np.moveaxis(expected, -1, 0))
    summed = sum(reference(rgb[..., c], kernel[..., c]) for c in range(3))
    assert_close(FilterBank([kernel], channels=True).apply(rgb)[0], summed)


@pytest.fixture
def small_budget(monkeypatch):
    for module in (bank, engine):
        monkeypatch.setattr(module, "WORKING_SAMPLES", 6000)


@pytest.mark.usefixtures("small_budget")
@pytest.mark.parametrize("cell", [(1, 1), (4, 4), (7, 50), (100, 100)])
def test_pooling_and_subsampling_across_tiles(image, cell):
    filters = gabor_bank([1 / 4], 4)
    whole = filters.complex_cells(image)
    assert_close(filters.complex_cells(image, step=cell), whole[:, :: cell[0], :: cell[1]])
    means = [
        [whole[:, i : i + cell[0], j : j + cell[1]].mean((1, 2)) for j in range(0, 83, cell[1])]
        for i in range(0, 61, cell[0])
    ]
    assert_close(filters.complex_cells(image, pool=cell), np.moveaxis(means, -1, 0))


@pytest.mark.usefixtures("small_budget")
def test_responses_one_at_a_time_and_tile_by_tile(image):
    filters = FilterBank([np.ones((2, 2)), *gabor_bank([1 / 4], 3).kernels])
    pair = np.array([image, image.T.reshape(image.shape)])
    whole = filters.apply(pair, channel_axis=0)
    rows = list(filters.iter_responses(pair, channel_axis=0))
    assert {row.dtype for row in rows} == {whole.dtype}
    assert_close(np.array(rows), whole)
    assembled = np.zeros_like(whole)
    for region, tile in filters.iter_tiles(pair, channel_axis=0):
        assert tile.size < whole.size / 2
        assembled[:, *region] += tile
    assert_close(assembled, whole)


def test_pooling_never_holds_all_responses(monkeypatch):
    monkeypatch.setattr(engine, "WORKING_SAMPLES", 2**20)
    filters, image = gabor_bank([1 / 4], 12), np.zeros((1200, 1200), np.uint8)
    tracemalloc.start()
    filters.complex_cells(image, pool=16, workers=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 12 * image.size * 4 / 3


def test_saving_and_pickling_keep_everything(tmp_path, image):
    original = FilterBank(
        gabor_bank([1 / 4, 1 / 8], 1).kernels,
        names=["fine", "coarse"],
        frequencies=[1 / 4, 1 / 8],
        log_intensity=True,
    )
    expected = original.apply(image)
    cc.save(tmp_path / "bank.npz", original)
    for copy in (cc.load(tmp_path / "bank.npz"), pickle.loads(pickle.dumps(original))):
        assert (copy.names, copy[1].frequencies, copy.orientations) == (original.names, 1 / 8, None)
        np.testing.assert_array_equal(copy.apply(image), expected)
    assert_close(expected[0], reference(np.log(image), original.kernels[0]))


BOX = FilterBank([np.ones((3, 3))])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: FilterBank([]), "kernels is empty"),
        (lambda: FilterBank([1, 2, 1]), "pass a list of kernels"),
        (lambda: FilterBank([np.ones(3), np.ones((3, 3))]), "one number of axes"),
        (lambda: FilterBank([[1, np.inf]]), r"kernels\[0\] holds inf"),
        (lambda: FilterBank([[1], [2]], names="aa"), "2 different names"),
        (lambda: BOX.apply([[1, np.nan]]), r"nan at index \(0, 1\)"),
        (lambda: BOX.apply(np.ones((0, 4))), "at least one sample"),
        (lambda: BOX.apply(np.ones(9)), r"pass shape \(height, width\)"),
        (lambda: BOX.apply(np.ones((5, 20, 20))), "channel_axis"),
        (lambda: BOX.apply(np.full((4, 4), 1e-60)), "dtype=np.float64"),
        (lambda: BOX.apply(np.ones((4, 4)), border="mirror"), "'symmetric'"),
        (lambda: BOX.apply(np.ones((4, 4)), dtype=np.uint8), "dtype is"),
        (lambda: BOX.apply(np.ones((4, 4)), pool=2, step=2), "only one"),
        (lambda: FilterBank([np.ones((2, 2, 3))], channels=True).apply([[1]]), "1 channel"),
        (lambda: FilterBank([[1]], sample_rate=8).apply([1], sample_rate=9), "resample"),
        (lambda: FilterBank([[1]], log_intensity=True).apply([-1]), "no logarithm"),
        (lambda: gabor_bank([4, 8]), "cycles per sample"),
        (lambda: gabor_bank([1e-7]), "the limit is"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
