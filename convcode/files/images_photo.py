"""Everyday formats. OpenImageIO decodes them; Pillow reads their metadata and writes them.

OpenImageIO's own writers drop EXIF tags and can report success on a full disk.
"""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import OpenImageIO as oiio

from convcode.core.types import Array
from convcode.files import images_exif, images_png
from convcode.files.images_types import Header, Image, Metadata, Stored, split_alpha
from convcode.files.writing import open_checked

JPEG_QUALITY = 98
_DTYPES = {"half": "float16", "float": "float32", "double": "float64", "uint": "uint32"}
_PILLOW_FORMATS = {".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP", ".bmp": "BMP"}
_UNITS = {"none": (1, 1), "in": (1, 2), "inch": (1, 2), "cm": (1, 3), "m": (0.01, 3)}


@contextmanager
def open_images(path: Path) -> Iterator[list[Stored]]:
    """Open a file in any format that OpenImageIO recognises, whatever its suffix."""
    chunks = images_png.read_metadata(path)  # first, as libpng would print of a truncated file
    config = oiio.ImageSpec()
    config.attribute("oiio:UnassociatedAlpha", 1)
    with ExitStack() as stack:
        name = os.fspath(path)
        if not name.isprintable():  # OpenImageIO takes only names that are valid Unicode
            link = Path(stack.enter_context(tempfile.TemporaryDirectory()), f"image{path.suffix}")
            link.symlink_to(path.absolute())
            name = os.fspath(link)
        file = oiio.ImageInput.open(name, config)
        if file is None:
            raise ValueError(
                f"not an image, or a damaged one ({_first_line(oiio.geterror(), name)})"
            )
        stack.callback(file.close)
        stack.callback(file.geterror)  # an error left unread is printed at exit
        yield [_stored(file, path, name, chunks)]


def _first_line(error: str, name: str) -> str:
    line = error.strip().partition("\n")[0]
    line = line.replace(f'"{name}"', "it").replace(name, "it").replace(" (it)", "")
    return "no known format" if "format reader" in line or not line else line.rstrip(" .")


def _stored(file: oiio.ImageInput, path: Path, name: str, chunks: Metadata | None) -> Stored:
    spec, kind = file.spec(), file.format_name()
    if spec.depth > 1 or spec.deep:
        raise ValueError(f"a {kind} volume; save it as a TIFF stack")
    dtype = np.dtype(_DTYPES.get(str(spec.format), str(spec.format)))
    alpha = spec.channelnames.index("A") if "A" in spec.channelnames[1:] else None
    n_channels = spec.nchannels - (alpha is not None)
    color = n_channels == 3 and (kind not in ("openexr", "fits") or spec.channelnames[0] == "R")
    n_frames = 1
    if kind == "gif" or (kind == "webp" and spec.get_int_attribute("oiio:Movie")):
        from PIL import GifImagePlugin, WebPImagePlugin

        plugin = GifImagePlugin.GifImageFile if kind == "gif" else WebPImagePlugin.WebPImageFile
        with plugin(path) as picture:  # counts them without decoding them
            n_frames = picture.n_frames
    if kind in ("fits", "openexr") and file.seek_subimage(1, 0):
        raise ValueError(f"a {kind} file of several parts; save them as files of their own")
    axes, stack = ("T", (n_frames,)) if n_frames > 1 else ("", ())
    metadata = _metadata(spec, kind, path, chunks)
    profile = metadata.icc_profile

    def frame(index: int) -> Array:
        samples = file.read_image(index, 0, 0, spec.nchannels, spec.format)
        error = file.geterror()  # a truncated JPEG still gives pixels
        if samples is None or (error and not all(map(_harmless, error.strip().splitlines()))):
            raise ValueError(f"truncated or damaged ({_first_line(error, name)})")
        return samples.reshape(spec.height, spec.width, spec.nchannels)

    def read() -> Image:
        samples = np.stack([frame(index) for index in range(n_frames)]) if axes else frame(0)
        if spec.get_string_attribute("jpeg:ColorSpace") in ("CMYK", "YCbCrK"):
            from PIL.JpegImagePlugin import JpegImageFile

            with JpegImageFile(path) as picture:
                rgb = images_exif.cmyk_to_rgb(np.asarray(picture), 255, profile)
            return Image(rgb, True, metadata=replace(metadata, icc_profile=None))
        pixels, opacity = split_alpha(samples, alpha)
        return Image(pixels, color, opacity, axes, metadata)

    header = Header((*stack, spec.height, spec.width, n_channels), dtype, color)
    stated = spec.get_int_attribute("Orientation", 1)
    return Stored(header, read, images_exif.orientation(metadata.exif) if metadata.exif else stated)


def _harmless(complaint: str) -> bool:
    """Tell a quirk of some cameras' JPEGs, which costs no pixels, from damage."""
    # Bytes left over before a restart marker or the end mean that the decoder lost its way.
    padded = re.search(r"extraneous bytes before marker 0x(?!d[0-79])", complaint) is not None
    return padded or "Invalid SOS parameters" in complaint or "unknown JFIF revision" in complaint


def _metadata(spec: oiio.ImageSpec, kind: str, path: Path, chunks: Metadata | None) -> Metadata:
    metadata = chunks or Metadata(premultiplied=kind == "openexr")
    density = [spec.get_float_attribute(name) for name in ("XResolution", "YResolution")]
    if chunks is None and min(density) > 0:
        scale, unit = _UNITS.get(spec.get_string_attribute("ResolutionUnit"), (1, 1))
        metadata = replace(metadata, resolution=(density[0] * scale, density[1] * scale, unit))
    if kind in ("jpeg", "webp"):
        from PIL import JpegImagePlugin, WebPImagePlugin

        # The plugins, unlike PIL.Image.open, apply no pixel limit of their own.
        plugin = JpegImagePlugin.JpegImageFile if kind == "jpeg" else WebPImagePlugin.WebPImageFile
        with images_exif.forgiving(), plugin(path) as picture:
            exif, xmp, profile = map(picture.info.get, ("exif", "xmp", "icc_profile"))
            return replace(metadata, exif=exif, xmp=xmp, icc_profile=profile)
    profile = spec.getattribute("ICCProfile")
    return replace(metadata, icc_profile=None if profile is None else bytes(profile))


def write(path: Path, samples: Array, metadata: Metadata) -> None:
    """Write 8-bit samples as fine JPEG, lossless WebP or BMP, by the suffix of `path`."""
    import PIL.Image

    options: dict[str, Any] = {"icc_profile": metadata.icc_profile, "exif": metadata.exif or b""}
    if path.suffix.lower() == ".webp":
        options |= {"lossless": True, "exact": True, "method": 1, "quality": 25}
        if samples.shape[-1] < 3:  # WebP has no grey, and a grey profile would be wrong for RGB
            options["icc_profile"] = None
    else:
        options |= {"quality": JPEG_QUALITY, "subsampling": "4:4:4"}
    if metadata.xmp and len(metadata.xmp) < 65_000:  # the most that a JPEG segment holds
        options["xmp"] = metadata.xmp
    if metadata.resolution and metadata.resolution[2] > 1:
        *density, unit = metadata.resolution
        dpi = tuple(value * (2.54 if unit == 3 else 1) for value in density)
        options |= {"dpi": dpi} if max(dpi) < 2**16 else {}
    picture = PIL.Image.fromarray(samples[..., 0] if samples.shape[-1] == 1 else samples)
    with open_checked(path) as file:
        picture.save(file, _PILLOW_FORMATS[path.suffix.lower()], **options)
