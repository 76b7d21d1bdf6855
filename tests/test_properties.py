"""Properties of the public functions over generated shapes, dtypes, strides, scales and workers."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import convolve

import convcode as cc
from convcode import filters
from convcode.conv.borders import BORDERS
from convcode.conv.fft import FFTConvolver
from convcode.files import Image, read_image, write_images
from convcode.files.images import OUTPUT_SUFFIXES
from convcode.files.kernels import parse_bank

DTYPES = ("u1", "i1", "u2", ">u2", "i2", "i4", "i8", "f2", "f4", ">f4", "f8")
LAYOUTS = {
    "plain": lambda array: array,
    "fortran": np.asfortranarray,
    "reversed": lambda array: np.flip(np.flip(array).copy()),
    "spaced": lambda array: np.repeat(array, 2, axis=-1)[..., ::2],
}
MASK = np.random.default_rng(0).random((40, 40)) < 0.2
RESTORATIONS = {
    "denoise": lambda x, unit, **options: cc.denoise(x, sigma=10 * unit, **options),
    "blind": lambda x, unit, **options: cc.denoise(x, **options),
    "deblur": lambda x, unit, **options: cc.deblur(x, [[0.2, 0.6, 0.2]], sigma=unit, **options),
    "inpaint": lambda x, unit, **options: cc.inpaint(x, MASK[: len(x), : len(x[0])], **options),
    "upscale": lambda x, unit, **options: cc.upscale(x, 2, **options),
}
BANK = cc.gabor_bank([1 / 4], 3)
LINEAR = [cc.whiten, filters.center_surround, BANK.apply, BANK.complex_cells, BANK.simple_cells]

rngs = st.integers(0, 2**32 - 1).map(np.random.default_rng)
scales = st.sampled_from([1e-9, 1e-3, 1.0, 257.0, 1e9])


def shapes(n_axes, longest):
    return st.tuples(*[st.integers(1, longest)] * n_axes)


def image_shapes(longest):
    channels = st.sampled_from([(), (), (1,), (2,), (3,)])
    return st.builds(tuple.__add__, shapes(2, longest), channels)


@st.composite
def signals(draw, shapes, dtypes=DTYPES):
    """Draw a read-only array of steps and noise in 0..120, in any dtype and memory layout."""
    shape, rng = draw(shapes), draw(rngs)
    values = 60 * (np.indices(shape).sum(axis=0) // 7 % 2) + rng.uniform(0, 60, shape)
    array = LAYOUTS[draw(st.sampled_from(sorted(LAYOUTS)))](
        values.astype(draw(st.sampled_from(dtypes)))
    )
    array.flags.writeable = False
    return array


def kernels(data, n_axes, complex_too=True):
    rng = data.draw(rngs)
    sizes = data.draw(
        st.lists(shapes(n_axes, {1: 90, 2: 18, 3: 6}[n_axes]), min_size=1, max_size=3)
    )
    unit = data.draw(st.sampled_from([0, 1j])) if complex_too else 0
    return [rng.normal(size=size) + unit * rng.normal(size=size) for size in sizes]


def plain(array):
    return np.array(array, array.dtype.newbyteorder("="), order="C")


@given(st.data(), st.integers(1, 3), st.sampled_from(BORDERS))
def test_a_bank_equals_a_padded_convolution(data, n_axes, border):
    signal = data.draw(signals(shapes(n_axes, {1: 3000, 2: 90, 3: 14}[n_axes])))
    bank = cc.FilterBank(kernels(data, n_axes))
    for kernel, response in zip(bank.kernels, bank.apply(signal, border=border), strict=True):
        margins = [(size // 2, (size - 1) // 2) for size in kernel.shape]
        expected = convolve(np.pad(signal.astype(float), margins, border), kernel, "valid")
        np.testing.assert_allclose(response, expected, atol=1e-4 * np.abs(kernel).sum())


@given(st.data(), st.integers(1, 3))
def test_convolution_has_its_adjoint(data, n_axes):
    signal = data.draw(signals(shapes(n_axes, {1: 3000, 2: 90, 3: 14}[n_axes]), ["f8"]))
    convolver = FFTConvolver(kernels(data, n_axes, complex_too=False), dtype=np.float64)
    responses = convolver.apply(signal)
    other = data.draw(rngs).normal(size=responses.shape)
    back = convolver.adjoint(other, signal.shape)
    assert np.vdot(responses, other) == pytest.approx(np.vdot(signal, back), rel=1e-8)


@given(signals(shapes(2, 50)), shapes(2, 9))
def test_pooling_and_stepping_reduce_the_full_responses(image, cell):
    full = BANK.complex_cells(image)
    stepped = BANK.complex_cells(image, step=cell)
    np.testing.assert_allclose(stepped, full[:, :: cell[0], :: cell[1]], atol=1e-4)
    margins = [(0, -length % size) for length, size in zip(image.shape, cell, strict=True)]
    padded = np.pad(full, [(0, 0), *margins], constant_values=np.nan)
    cells = padded.reshape(len(BANK), stepped.shape[1], cell[0], -1, cell[1])
    means = np.nanmean(cells, axis=(2, 4))
    np.testing.assert_allclose(BANK.complex_cells(image, pool=cell), means, atol=1e-4)


@given(
    signals(image_shapes(60), ["f8"]), st.sampled_from(LINEAR), scales, st.sampled_from([0, 1e6])
)
def test_filtering_follows_the_scale_and_ignores_a_pedestal(image, function, scale, pedestal):
    moved = function((image + pedestal) * scale)
    np.testing.assert_allclose(moved / scale, function(image), atol=1e-3)


@given(signals(image_shapes(60), ["f8"]), scales)
def test_gain_control_ignores_units(image, scale):
    expected = filters.normalize_contrast(image)
    np.testing.assert_allclose(
        filters.normalize_contrast(image * scale + scale), expected, atol=1e-3
    )


@settings(max_examples=8)
@given(signals(st.tuples(st.integers(450, 700), st.integers(450, 700))), st.integers(2, 5))
def test_workers_change_no_bit_of_filtering(image, workers):
    np.testing.assert_array_equal(BANK.apply(image, workers=workers), BANK.apply(image, workers=1))


@given(signals(shapes(3, 20)), st.integers(-3, 2))
def test_channel_axis_only_moves_the_channels(image, axis):
    expected = np.moveaxis(cc.whiten(image, channel_axis=-1), -1, axis)
    np.testing.assert_array_equal(
        cc.whiten(np.moveaxis(image, -1, axis), channel_axis=axis), expected
    )


@given(signals(shapes(2, 40)))
def test_whitening_is_undone(image):
    whitening = cc.Whitening([[0, -1, 0], [-1, 4, -1], [0, -1, 0]])
    back = whitening.undo(whitening.apply(image), mean=image.mean(dtype=float))
    np.testing.assert_allclose(back, image, atol=0.01)


@pytest.mark.parametrize("name", RESTORATIONS)
@settings(max_examples=12)
@given(signals(image_shapes(40)))
def test_restoration_keeps_shape_and_dtype_whatever_the_layout(name, image):
    result = RESTORATIONS[name](image, 1, prior="fast")
    factor = 2 if name == "upscale" else 1
    assert result.shape == (factor * len(image), factor * len(image[0]), *image.shape[2:])
    assert result.dtype.name == image.dtype.name
    assert np.isfinite(result).all()
    expected = RESTORATIONS[name](plain(image), 1, prior="fast", workers=1)
    np.testing.assert_allclose(result, expected, atol=1 if image.dtype.kind != "f" else 0.1)


@pytest.mark.parametrize("name", RESTORATIONS)
@settings(max_examples=8)
@given(signals(image_shapes(40), ["f8"]), scales, st.sampled_from([0, -50, 1e6]))
def test_restoration_follows_the_scale_and_the_pedestal(name, image, scale, pedestal):
    moved = RESTORATIONS[name]((image + pedestal) * scale, scale, prior="fast")
    expected = RESTORATIONS[name](image, 1, prior="fast")
    np.testing.assert_allclose(moved / scale - pedestal, expected, atol=0.05)


@settings(max_examples=3)
@given(signals(st.tuples(st.integers(550, 900), st.integers(1, 60))), st.integers(2, 4))
def test_workers_change_no_bit_of_denoising(image, workers):
    one, many = (cc.denoise(image, sigma=9, prior="fast", workers=n) for n in (1, workers))
    np.testing.assert_array_equal(one, many)


@settings(max_examples=200)
@given(st.data(), st.sampled_from(sorted(set(OUTPUT_SUFFIXES) - {".jpg", ".jpeg"})))
def test_an_image_is_written_exactly_or_refused(data, suffix):
    axes = data.draw(st.sampled_from(["", "", "", "T", "ZT"])) if suffix != ".npy" else ""
    n_channels = data.draw(st.sampled_from([1, 1, 2, 3, 3, 4, 5]))
    stack = st.tuples(*[st.integers(2, 4)] * len(axes))
    shape = (*data.draw(stack), *data.draw(shapes(2, 12)), n_channels)
    pixels = data.draw(signals(st.just(shape), ["u1", "u1", "u2", ">u2", *DTYPES]))
    color = n_channels == 3 and (suffix == ".npy" or data.draw(st.booleans()))
    alpha = pixels[..., 0] if suffix != ".npy" and data.draw(st.booleans()) else None
    image = Image(pixels, color, alpha, axes)
    with tempfile.TemporaryDirectory() as folder:
        try:
            write_images(path := Path(folder, f"a{suffix}"), image)
        except ValueError as error:
            assert "cannot hold" in str(error) and not list(Path(folder).iterdir())
            return
        back = read_image(path)
    assert (back.axes, back.pixels.dtype.name) == (axes, pixels.dtype.name)
    assert back.color == color or suffix == ".webp"  # which has no grey
    np.testing.assert_array_equal(back.pixels, np.broadcast_to(pixels, back.pixels.shape))
    np.testing.assert_array_equal(back.alpha, alpha)


@given(
    st.data(),
    st.integers(1, 3),
    st.lists(st.text('a=é\\"\n\0写'), min_size=3, max_size=3, unique=True),
)
def test_a_saved_bank_is_the_same_bank(data, n_axes, names):
    arrays = kernels(data, n_axes)
    with tempfile.TemporaryDirectory() as folder:
        cc.save(Path(folder, "a.npz"), cc.FilterBank(arrays, names=names[: len(arrays)]))
        bank = cc.load(Path(folder, "a.npz"))
    assert list(bank.names) == names[: len(arrays)]
    np.testing.assert_equal(bank.kernels, arrays)


@given(st.data(), st.sampled_from([" ", "\t", ",", ", "]), st.sampled_from(["\n", "\r\n", "; "]))
def test_a_typed_kernel_is_read_exactly(data, comma, newline):
    kernel = kernels(data, 2, complex_too=False)[0] * data.draw(scales)
    text = newline.join(comma.join(map(repr, row)) for row in kernel.tolist())
    np.testing.assert_array_equal(parse_bank(text).kernels, [kernel])
