"""Image files against independent readers and writers."""

import resource
import struct
import warnings
import zlib
from dataclasses import replace

import imagecodecs
import numpy as np
import PIL.Image
import pytest
import tifffile
from PIL import ImageCms, ImageOps
from PIL.ExifTags import IFD, Base

from convcode.files import (
    Image,
    ImageFolder,
    UnreadableFile,
    read_image,
    read_images,
    write_images,
)
from convcode.files.images import LOSSLESS_SUFFIX, OUTPUT_SUFFIXES, read_headers
from tests.files.readers import independent_pages, rgba


def noise(shape, dtype=np.uint8):
    rng = np.random.default_rng(0)
    if np.dtype(dtype).kind == "f":
        return rng.normal(size=shape).astype(dtype)
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def copy(source, target):
    write_images(target, read_images(source))
    return target


def test_public_test_sets_are_read_right_and_survive_writing(data, tmp_path):
    for path in data("formats/images"):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "CMYK was converted")
            images = read_images(path)
        assert [h.shape for h in read_headers(path)] == [i.pixels.shape for i in images], path
        output = tmp_path / path.parent.name / (path.stem + LOSSLESS_SUFFIX[path.suffix])
        write_images(output, images)
        ours = [
            rgba(plane, image.white)
            for image in images
            for plane in image.samples().reshape(-1, *image.samples().shape[-3:])
        ]
        tolerance = 1.01 / 255 if "cmyk" in path.name or "palette" in path.name else 2e-5
        for file in (path, output):
            for page, expected in zip(ours, independent_pages(file), strict=True):
                assert np.abs(page - expected).max() <= tolerance, file


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("n_channels", [1, 2, 3, 4])
@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (300, 170)])
def test_png_is_exact(tmp_path, dtype, n_channels, shape):
    samples = noise((*shape, n_channels), dtype)
    (tmp_path / "in.png").write_bytes(imagecodecs.png_encode(samples))
    written = copy(tmp_path / "in.png", tmp_path / "out.png").read_bytes()
    np.testing.assert_array_equal(np.atleast_3d(imagecodecs.png_decode(written)), samples)


@pytest.mark.parametrize("suffix", [".tif", ".npy", ".webp", ".bmp", ".ppm"])
def test_lossless_formats_round_trip(tmp_path, suffix):
    pixels = noise((7, 9, 3))
    write_images(tmp_path / f"a{suffix}", Image(pixels, color=True))
    image = read_image(tmp_path / f"a{suffix}")
    assert image.color
    np.testing.assert_array_equal(image.pixels, pixels)


@pytest.mark.parametrize("source", ["jpg", "png", "webp", "tif"])
@pytest.mark.parametrize("target", ["jpg", "png", "webp", "tif"])
def test_exif_and_profile_are_kept(tmp_path, source, target):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    exif = PIL.Image.Exif()
    exif.update({Base.Orientation: 6, Base.Artist: "A. Name", Base.ImageDescription: "a pier"})
    exif[IFD.Exif] = camera = {Base.LensModel: "50 mm", Base.ISOSpeedRatings: 800}
    exif[IFD.GPSInfo] = place = {1: "N", 2: (1.0, 2.0, 3.5)}
    path = tmp_path / f"in.{source}"
    PIL.Image.fromarray(noise((8, 12, 3))).save(path, exif=exif.tobytes(), icc_profile=profile)
    with PIL.Image.open(copy(path, tmp_path / f"out.{target}")) as picture:
        tags = picture.getexif()
        assert (picture.size, tags.get(Base.Orientation, 1)) == ((8, 12), 1)
        assert (tags[Base.Artist], tags[Base.ImageDescription]) == ("A. Name", "a pier")
        assert (tags.get_ifd(IFD.Exif), tags.get_ifd(IFD.GPSInfo)) == (camera, place)
        assert picture.info["icc_profile"] == profile


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_undone(tmp_path, orientation):
    picture = PIL.Image.fromarray(noise((5, 7, 4)))
    picture.getexif()[Base.Orientation] = orientation
    for name in ("a.png", "a.tif"):
        picture.save(tmp_path / name, exif=picture.getexif())
        upright = np.asarray(ImageOps.exif_transpose(picture))
        np.testing.assert_array_equal(read_image(tmp_path / name).samples(), upright)


@pytest.mark.parametrize("truncate", [False, True])
def test_imagej_stack_keeps_axes_and_pixel_size(tmp_path, truncate):
    stack = noise((2, 4, 3, 6, 7), np.uint16)
    fields = {"axes": "TZCYX", "unit": "um", "spacing": 0.5, "finterval": 2.0, "mode": "composite"}
    path = tmp_path / "in.tif"
    tifffile.imwrite(
        path, stack, imagej=True, metadata=fields, resolution=(4, 5), truncate=truncate
    )
    image = read_image(path)
    assert (image.axes, image.color, image.pixels.shape) == ("TZ", False, (2, 4, 6, 7, 3))
    with tifffile.TiffFile(copy(path, tmp_path / "out.tif")) as file:
        assert file.series[0].axes == fields.pop("axes")
        assert fields.items() <= file.imagej_metadata.items()
        assert file.pages[0].resolution == (4, 5)
        np.testing.assert_array_equal(file.asarray(), stack)


def test_ome_series_keep_axes_sizes_channels_and_times(tmp_path):
    stacks = [noise((3, 2, 6, 7), np.uint16), noise((5, 4, 3))]
    fields = {"axes": "CTYX", "PhysicalSizeX": 0.25, "PhysicalSizeXUnit": "µm", "Name": "a & b"}
    fields |= {"Channel": {"Name": ["DAPI", "GFP", "Cy5"]}, "Plane": {"DeltaT": [*range(6)]}}
    path = tmp_path / "in.ome.tif"
    with tifffile.TiffWriter(path) as writer:
        writer.write(stacks[0], metadata=fields, photometric="minisblack", compression="lzw")
        writer.write(stacks[1], photometric="rgb")
    assert [image.color for image in read_images(path)] == [False, True]
    with tifffile.TiffFile(path) as old, tifffile.TiffFile(copy(path, tmp_path / "b.tif")) as new:
        before, after = (tifffile.xml2dict(f.ome_metadata)["OME"]["Image"] for f in (old, new))
        assert after == before
        for series, stack in zip(new.series, stacks, strict=True):
            np.testing.assert_array_equal(series.asarray(), stack)


@pytest.mark.parametrize(
    ("shape", "dtype", "options"),
    [
        ((5, 6, 7), np.float32, {"photometric": "minisblack"}),
        ((2, 5, 6, 7), np.int16, {"photometric": "minisblack"}),
        ((3, 6, 7), np.uint8, {"photometric": "minisblack", "metadata": {"axes": "CYX"}}),
        ((3, 6, 7), np.uint8, {"photometric": "minisblack", "metadata": None}),
        ((1, 7), np.float64, {"byteorder": ">"}),
        ((1, 1), np.float16, {}),
        ((6, 7), np.uint16, {"photometric": "miniswhite"}),
        ((6, 7, 4), np.uint16, {"photometric": "rgb", "extrasamples": ["assocalpha"]}),
        ((6, 7, 4), np.uint8, {"photometric": "rgb", "extrasamples": ["unspecified"]}),
        ((6, 7, 3), np.uint32, {"photometric": "minisblack", "planarconfig": "contig"}),
        ((4, 6, 7, 3), np.uint8, {"imagej": True}),
        ((6, 7), np.uint8, {"imagej": True, "colormap": noise((3, 256), np.uint16)}),
        ((6, 7), np.int16, {"extratags": [(33550, "d", 3, (30.0, 30.0, 0.0), True)]}),
    ],
)
def test_tiff_comes_out_as_it_went_in(tmp_path, shape, dtype, options):
    path, array = tmp_path / "in.tif", noise(shape, dtype)
    tifffile.imwrite(path, array, **options)
    with tifffile.TiffFile(path) as old, tifffile.TiffFile(copy(path, tmp_path / "b.tif")) as new:
        np.testing.assert_array_equal(new.asarray(), array, strict=True)
        assert new.series[0].axes == old.series[0].axes
        for tag in ("PhotometricInterpretation", "ExtraSamples", "ColorMap", "ModelPixelScaleTag"):
            np.testing.assert_equal(new.pages[0].tags.valueof(tag), old.pages[0].tags.valueof(tag))


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_text_beyond_ascii_is_kept(tmp_path, suffix):
    exif, text = PIL.Image.Exif(), "© Zoë".encode()
    exif.update({Base.Copyright: text, IFD.Exif: {Base.CameraOwnerName: text}})
    PIL.Image.new("L", (4, 4)).save(tmp_path / "a.jpg", exif=exif)
    once = copy(tmp_path / "a.jpg", tmp_path / f"b{suffix}")
    assert copy(once, tmp_path / "c.png").read_bytes().count(text) == 2


def test_an_imagej_unit_beyond_ascii_is_kept(tmp_path):
    tifffile.imwrite(
        path := tmp_path / "a.tif", noise((4, 5)), imagej=True, metadata={"unit": "??m"}
    )
    path.write_bytes(path.read_bytes().replace(b"??m", "µm".encode()))
    assert rb"unit=\u00B5m" in copy(path, tmp_path / "b.tif").read_bytes()


def test_arrays_saved_plainly_as_tiff_are_understood(tmp_path):
    for frame in (stack := noise((4, 9, 10))):
        tifffile.imwrite(tmp_path / "appended.tif", frame, append=True)
    np.testing.assert_array_equal(read_image(tmp_path / "appended.tif").pixels[..., 0], stack)
    tifffile.imwrite(tmp_path / "bands.tif", bands := noise((12, 10, 5)))
    np.testing.assert_array_equal(read_image(tmp_path / "bands.tif").pixels, bands)
    np.testing.assert_array_equal(
        tifffile.imread(copy(tmp_path / "bands.tif", tmp_path / "b.tif")), bands
    )


def test_one_file_of_an_ome_set_gives_its_own_planes(tmp_path):
    planes = noise((2, 4, 5))
    files = "".join(
        f'<TiffData FirstT="{t}" IFD="0" PlaneCount="1">'
        f'<UUID FileName="{t}.ome.tif">urn:uuid:{t}</UUID></TiffData>'
        for t in range(2)
    )
    sizes = 'SizeX="5" SizeY="4" SizeT="2" SizeC="1" SizeZ="1" PhysicalSizeX="0.5"'
    pixels = f'<Pixels DimensionOrder="XYCZT" Type="uint8" {sizes}>{files}</Pixels>'
    for t, plane in enumerate(planes):
        xml = f'<?xml version="1.0"?><OME UUID="urn:uuid:{t}"><Image>{pixels}</Image></OME>'
        tifffile.imwrite(tmp_path / f"{t}.ome.tif", plane, description=xml, metadata=None)
    with tifffile.TiffFile(copy(tmp_path / "1.ome.tif", tmp_path / "b.tif")) as file:
        np.testing.assert_array_equal(file.asarray(), planes[1])
        assert 'PhysicalSizeX="0.5"' in file.ome_metadata


@pytest.mark.parametrize("suffix", [".gif", ".webp"])
def test_an_animation_is_a_stack(tmp_path, suffix):
    first, *rest = (PIL.Image.new("RGB", (5, 4), (value, 0, 0)) for value in (10, 120, 250))
    first.save(tmp_path / f"a{suffix}", save_all=True, append_images=rest, lossless=True)
    assert read_image(tmp_path / f"a{suffix}").pixels[:, 0, 0, 0].tolist() == [10, 120, 250]


def test_pages_of_different_sizes_keep_their_order(tmp_path):
    pages = [noise(shape) for shape in [(4, 5), (6, 7), (4, 5), (4, 5)]]
    with tifffile.TiffWriter(tmp_path / "in.tif") as writer:
        for page in pages:
            writer.write(page, metadata=None)
    with tifffile.TiffFile(copy(tmp_path / "in.tif", tmp_path / "out.tif")) as file:
        np.testing.assert_equal([page.asarray() for page in file.pages], pages)


@pytest.mark.parametrize("shape", [(9, 11), (9, 11, 1), (9, 11, 3), (3, 9, 11), (2, 9, 11, 2)])
def test_arrays_keep_their_shape(tmp_path, shape):
    np.save(tmp_path / "in.npy", array := noise(shape, np.float64))
    np.testing.assert_array_equal(np.load(copy(tmp_path / "in.npy", tmp_path / "b.npy")), array)


def test_van_hateren_files_are_big_endian(tmp_path):
    array = noise((1024, 1536), np.uint16)
    array.astype(">u2").tofile(tmp_path / "imk00001.IML")
    np.testing.assert_array_equal(read_image(tmp_path / "imk00001.IML").pixels[..., 0], array)


def write_sample(path):
    pixels = noise((64, 64, 3))
    if path.suffix == ".npy":
        np.save(path, pixels)
    elif path.suffix == ".tif":
        options = {"imagej": {"imagej": True}, "ome": {"ome": True}, "pages": {"metadata": None}}
        compressed = {"compression": path.stem, "metadata": None}
        tifffile.imwrite(
            path, np.stack([pixels] * 5), photometric="rgb", **options.get(path.stem, compressed)
        )
    else:
        PIL.Image.fromarray(pixels).save(path)


@pytest.mark.parametrize(
    "name",
    [
        *(f"a.{suffix}" for suffix in ("jpg", "png", "webp", "bmp", "ppm", "gif", "jp2", "npy")),
        *(f"{kind}.tif" for kind in ("imagej", "ome", "pages", "lzw", "jpeg", "zlib")),
    ],
)
def test_truncated_files_are_refused_quietly(tmp_path, capfd, name):
    write_sample(path := tmp_path / name)
    whole = path.read_bytes()
    assert read_image(path).pixels.shape[-3:] == (64, 64, 3)
    for share in (0, 0.001, 0.02, 0.3, 0.5, 0.8, 0.95):
        path.write_bytes(whole[: int(share * len(whole))])
        with pytest.raises(UnreadableFile, match=name):
            read_images(path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.npy", "a.iml", "a.txt"])
def test_missing_and_foreign_files_are_refused(tmp_path, name):
    with pytest.raises(UnreadableFile, match="No such file"):
        read_image(tmp_path / name)
    (tmp_path / name).write_text("<html>Not found</html>\n" * 20)
    with pytest.raises(UnreadableFile, match=r"not an image|van Hateren"):
        read_image(tmp_path / name)


def test_the_pixel_limit_is_applied_to_the_header(tmp_path):
    write_sample(path := tmp_path / "a.png")
    with pytest.raises(UnreadableFile, match="4,096 pixels, and the limit is 4,000"):
        read_image(path, max_pixels=4000)
    data = bytearray(path.read_bytes())
    data[16:24] = struct.pack(">II", 25_000, 20_001)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    path.write_bytes(data)
    with pytest.raises(UnreadableFile, match=r"500,025,000 pixels|header claims"):
        read_image(path)


@pytest.mark.parametrize("name", ["really a png.jpg", "caf\udce9 ?a=1 $x.png", "=é.PNG"])
def test_names_do_not_matter(tmp_path, name):
    PIL.Image.fromarray(pixels := noise((4, 5, 3))).save(tmp_path / name, "PNG")
    np.testing.assert_array_equal(read_image(tmp_path / name).pixels, pixels)


@pytest.mark.parametrize(
    ("name", "image", "lost"),
    [
        ("a.jpg", Image(noise((4, 4, 1), np.uint16)), "uint16 values"),
        ("a.png", Image(noise((4, 4, 1), np.float32)), "float32 values"),
        ("a.jpg", Image(noise((4, 4, 1)), alpha=noise((4, 4))), "transparency"),
        ("a.png", Image(noise((4, 4, 3))), "3 channels"),
        ("a.png", Image(noise((2, 4, 4, 1)), axes="T"), "several planes"),
    ],
)
def test_a_format_that_would_lose_data_is_refused(tmp_path, name, image, lost):
    with pytest.raises(ValueError, match=lost):
        write_images(tmp_path / name, image)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", OUTPUT_SUFFIXES)
def test_a_write_that_falls_short_is_noticed(tmp_path, suffix):
    path, image = tmp_path / f"a{suffix}", Image(noise((300, 300, 3)), color=True)
    write_images(path, image)
    whole, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(whole) - 5, limits[1]))
    try:
        with pytest.raises(OSError):
            write_images(path, image)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == whole


def test_premultiplied_colours_are_straightened_for_png(tmp_path):
    image = Image(np.full((2, 2, 1), 50, np.uint8), alpha=np.full((2, 2), 102, np.uint8))
    image = replace(image, metadata=replace(image.metadata, premultiplied=True))
    write_images(tmp_path / "a.png", image)
    assert read_image(tmp_path / "a.png").samples()[0, 0].tolist() == [125, 102]


def test_a_folder_gives_planes_in_common_units(tmp_path):
    PIL.Image.new("RGB", (5, 4), (51, 51, 51)).save(tmp_path / "a.PNG")
    (tmp_path / "._a.png").write_text("a resource fork")
    assert ImageFolder(tmp_path)[0].tolist() == np.full((4, 5, 3), 51).tolist()
    stack = np.broadcast_to(np.uint16([[1, 2], [3, 4]])[..., None, None] * 13107, (2, 2, 6, 7))
    tifffile.imwrite(tmp_path / "b.tif", stack, imagej=True, metadata={"axes": "TCYX"})
    planes = ImageFolder(tmp_path)
    assert [plane.shape for plane in planes] == [(4, 5)] + [(6, 7)] * 4
    assert [plane.mean() for plane in planes] == pytest.approx([0.2, 0.2, 0.4, 0.6, 0.8])
