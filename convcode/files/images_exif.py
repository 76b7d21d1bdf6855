"""EXIF, XMP and colour profiles, handled with Pillow, which keeps tags it does not know."""

import io
import re
import struct
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import IO

import numpy as np
import PIL.Image
from PIL.ExifTags import IFD, Base

from convcode.core.types import Array

PREFIX = b"Exif\0\0"
DESCRIPTIVE_TAGS = (
    *(Base.DocumentName, Base.ImageDescription, Base.Make, Base.Model, Base.PageName),
    *(Base.Software, Base.DateTime, Base.Artist, Base.Copyright),
)
"""The tags of a TIFF page that are about the picture and not about how it is stored."""


@contextmanager
def forgiving() -> Iterator[None]:
    """Skip what is damaged in metadata: that is no reason to refuse the pixels."""
    errors = (EOFError, KeyError, OSError, SyntaxError, TypeError, ValueError, struct.error)
    with suppress(*errors), warnings.catch_warnings(action="ignore"):
        yield


def parse(data: bytes | None) -> PIL.Image.Exif:
    """Return the tags in a block of EXIF."""
    exif = PIL.Image.Exif()
    with forgiving():
        exif.load(data or b"")
    return exif


def orientation(data: bytes | None) -> int:
    """Return the orientation, 1 to 8, that a block of EXIF states."""
    value = 1
    if data:
        with forgiving():
            value = parse(data).get(Base.Orientation, 1)
    return int(value) if value in range(1, 9) else 1


def from_tiff(
    file: IO[bytes], offset: int, byte_order: str, *, big: bool, description: bool
) -> bytes | None:
    """Return as a block of EXIF what the TIFF page at `offset` says about its picture."""
    with forgiving():
        page, exif = PIL.Image.Exif(), PIL.Image.Exif()
        page.endian, page.bigtiff = byte_order, big
        page.load_from_fp(file, offset)
        exif.update(as_stored({tag: page[tag] for tag in DESCRIPTIVE_TAGS if tag in page}))
        if not description:
            exif.pop(Base.ImageDescription, None)
        exif.update(subdirectories(page))
        return exif.tobytes() if exif else None
    return None


def subdirectories(exif: PIL.Image.Exif) -> dict[int, dict[int, object]]:
    """Return the camera's and the GPS tags, each under the tag that points to them."""
    found: dict[int, dict[int, object]] = {}
    for pointer in (IFD.Exif, IFD.GPSInfo):
        with forgiving():
            if tags := {k: v for k, v in exif.get_ifd(pointer).items() if k != IFD.Interop}:
                found[pointer] = as_stored(tags)
    return found


def refreshed(
    data: bytes | None, shape: tuple[int, ...], resolution: tuple[float, float, int] | None
) -> bytes:
    """Return EXIF that is true of new, upright pixels, without the old ones' thumbnail."""
    if not data:
        return b""
    with forgiving():
        exif, (height, width) = parse(data), shape
        facts: dict[int, float] = {Base.ImageLength: height, Base.ImageWidth: width}
        facts |= {Base.Orientation: 1, Base.ExifImageHeight: height, Base.ExifImageWidth: width}
        if resolution is not None:
            names = (Base.XResolution, Base.YResolution, Base.ResolutionUnit)
            facts |= dict(zip(names, resolution, strict=True))
        for tags in (exif, exif.get_ifd(IFD.Exif) if IFD.Exif in exif else {}):
            tags.update(
                as_stored(tags) | {tag: value for tag, value in facts.items() if tag in tags}
            )
        return exif.tobytes()
    warnings.warn("its EXIF is damaged and was left out", stacklevel=2)
    return b""


def as_stored(tags: Mapping[int, object]) -> dict[int, object]:
    """Return tags with text as the bytes it was read from. Pillow would write "?" for "©"."""
    return {
        tag: value.encode("latin-1", "replace")
        if isinstance(value, str) and not value.isascii()
        else value
        for tag, value in tags.items()
    }


def upright_xmp(xmp: bytes | None) -> bytes:
    """Return XMP whose copy of the orientation says upright."""
    return re.sub(rb"(tiff:Orientation(?:=[\"']|>))[2-8]", rb"\g<1>1", xmp or b"")


def cmyk_to_rgb(inks: Array, white: int, profile: bytes | None) -> Array:
    """Return the colours of ``(..., 4)`` inks. With a profile, 8-bit inks give sRGB."""
    warnings.warn("CMYK was converted to RGB", stacklevel=2)
    if profile and inks.dtype == np.uint8:
        from PIL import ImageCms

        with suppress(ImageCms.PyCMSError):
            size = (inks.shape[-2], inks.size // 4 // inks.shape[-2])
            picture = PIL.Image.frombytes("CMYK", size, inks.tobytes())
            srgb = ImageCms.createProfile("sRGB")
            rgb = ImageCms.profileToProfile(picture, io.BytesIO(profile), srgb, outputMode="RGB")
            return np.array(rgb).reshape(*inks.shape[:-1], 3)
    paper = (white - inks[..., 3:]) / np.float32(white)
    colors = (white - inks[..., :3]) * paper
    return np.asarray(colors if inks.dtype.kind == "f" else np.rint(colors), inks.dtype)
