"""PNG's chunks, and a writer: no dependency writes 16-bit colour together with unchanged EXIF."""

import struct
import zlib
from pathlib import Path

import numpy as np

from convcode.core.types import Array
from convcode.files.images_exif import PREFIX
from convcode.files.images_types import Metadata

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_TEXT = (b"tEXt", b"zTXt", b"iTXt")
_KEPT = (b"gAMA", b"cHRM", b"sRGB", b"cICP", *_TEXT)
_XMP = b"XML:com.adobe.xmp"
_RAW_EXIF = (b"Raw profile type exif", b"Raw profile type APP1")
_PER_METRE = {2: 100 / 2.54, 3: 100.0}
_MAX_CHUNK = 2**24
_BAND_BYTES = 2**17


def read_metadata(path: Path) -> Metadata | None:
    """Return what a PNG's chunks hold beside pixels and profile, or None for another format."""
    kept, exif, xmp, resolution = [], None, None, None
    with path.open("rb") as file:
        if file.read(len(_SIGNATURE)) != _SIGNATURE:
            return None
        position, kind = len(_SIGNATURE), b""
        while kind != b"IEND":
            file.seek(position)
            if len(head := file.read(8)) < 8:
                raise ValueError("truncated: it ends before its last chunk")
            size, kind = struct.unpack(">I4s", head)
            position += size + 12
            if kind == b"acTL":
                raise ValueError("an animated PNG; save its frames as a TIFF stack")
            if kind not in (b"eXIf", b"pHYs", *_KEPT) or size > _MAX_CHUNK:
                continue
            data = file.read(size)
            keyword, _, text = data.partition(b"\0")
            if kind == b"eXIf":
                exif = data
            elif kind == b"pHYs":
                x, y, metric = struct.unpack(">IIB", data)
                resolution = (x / 100, y / 100, 3) if metric else (x, y, 1)
            elif kind in _TEXT and keyword == _XMP:
                xmp = _text(kind, text)
            elif kind in _TEXT and keyword in _RAW_EXIF:  # ImageMagick's: a name, a length, hex
                exif = exif or bytes.fromhex(b"".join(_text(kind, text).split()[2:]).decode())
            else:
                kept.append((kind, data))
    return Metadata(resolution, exif=exif, xmp=xmp, png_chunks=tuple(kept))


def _text(kind: bytes, data: bytes) -> bytes:
    if kind == b"tEXt":
        return data
    packed, body = (True, data[1:]) if kind == b"zTXt" else (data[0], data[2:].split(b"\0", 2)[-1])
    return zlib.decompressobj().decompress(body, _MAX_CHUNK) if packed else body


def write(path: Path, samples: Array, metadata: Metadata) -> None:
    """Write 8- or 16-bit grey or RGB samples, with or without alpha, a band of rows at a time."""
    height, width, n_channels = samples.shape
    color_type = {1: 0, 2: 4, 3: 2, 4: 6}[n_channels]
    header = struct.pack(">IIBB3x", width, height, 8 * samples.itemsize, color_type)
    chunks = [(b"IHDR", header), *metadata.png_chunks]
    if metadata.icc_profile:
        chunks.append((b"iCCP", b"ICC profile\0\0" + zlib.compress(metadata.icc_profile)))
    if metadata.exif:
        chunks.append((b"eXIf", metadata.exif.removeprefix(PREFIX)))
    if metadata.xmp:
        chunks.append((b"iTXt", _XMP + bytes(5) + metadata.xmp))
    if metadata.resolution:
        *density, unit = metadata.resolution
        x, y = (round(value * _PER_METRE.get(unit, 1)) for value in density)
        if 0 < min(x, y) <= max(x, y) < 2**31:
            chunks.append((b"pHYs", struct.pack(">IIB", x, y, unit in _PER_METRE)))

    with path.open("wb") as file:

        def put(kind: bytes, data: bytes) -> None:
            check = zlib.crc32(data, zlib.crc32(kind))
            file.write(struct.pack(">I4s", len(data), kind) + data + struct.pack(">I", check))

        file.write(_SIGNATURE)
        for chunk in chunks:
            put(*chunk)
        packer = zlib.compressobj(strategy=zlib.Z_RLE)  # as small as the default, thrice as fast
        n_rows = max(1, _BAND_BYTES // samples[0].nbytes)
        for top in range(0, height, n_rows):
            if data := packer.compress(_paeth(samples, top, top + n_rows).data):
                put(b"IDAT", data)
        put(b"IDAT", packer.flush())
        put(b"IEND", b"")


def _paeth(samples: Array, top: int, bottom: int) -> Array:
    """Return rows as PNG's filter 4: each byte less the neighbour nearest to a plane's guess."""
    rows = np.ascontiguousarray(samples[max(top - 1, 0) : bottom], samples.dtype.newbyteorder(">"))
    step = rows[0, 0].nbytes
    raw = rows.view(np.uint8).reshape(len(rows), -1)
    padded = np.pad(raw, [(int(top == 0), 0), (step, 0)]).astype(np.int16)
    left, above, corner = padded[1:, :-step], padded[:-1, step:], padded[:-1, :-step]
    down, across = above - corner, left - corner
    to_left, to_above, to_corner = np.abs(down), np.abs(across), np.abs(down + across)
    use_left = (to_left <= to_above) & (to_left <= to_corner)
    guess = corner + use_left * across + (~use_left & (to_above <= to_corner)) * down
    filtered = np.full((len(guess), 1 + raw.shape[1]), 4, np.uint8)
    filtered[:, 1:] = padded[1:, step:] - guess
    return filtered
