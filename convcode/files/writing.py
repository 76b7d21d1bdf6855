"""What writers share."""

import io
from pathlib import Path

CLASSIC_TIFF_BYTES = 2**32 - 2**28
"""More samples than this, with their tags, may pass 4 GiB and so need BigTIFF."""


class _WithoutDescriptor(io.BufferedWriter):
    def fileno(self) -> int:
        raise io.UnsupportedOperation("fileno")


def open_checked(path: Path) -> io.BufferedWriter:
    """Open `path` for writing, such that every byte that cannot be written raises `OSError`.

    Given a file's descriptor, NumPy, tifffile and Pillow write to it themselves, and lose the
    end of the data without a word when the disk fills up.
    """
    return _WithoutDescriptor(io.FileIO(path, "w"))
