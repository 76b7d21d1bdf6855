"""Opening a file for writers that would not notice a full disk."""

import io
from pathlib import Path


class _WithoutDescriptor(io.BufferedWriter):
    def fileno(self) -> int:
        raise io.UnsupportedOperation("fileno")


def open_checked(path: Path) -> io.BufferedWriter:
    """Open `path` for writing, such that every byte that cannot be written raises `OSError`.

    Given a file's descriptor, NumPy, tifffile and Pillow write to it themselves, and lose the
    end of the data without a word when the disk fills up.
    """
    return _WithoutDescriptor(io.FileIO(path, "w"))
