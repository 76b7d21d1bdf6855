"""Reading kernels for images: from a saved model, an array, or rows of numbers as text."""

import itertools
import re
from fractions import Fraction
from pathlib import Path

import numpy as np

from convcode.files.find import PathLike, UnreadableFile
from convcode.files.models import load
from convcode.filters.bank import FilterBank

MAX_TEXT_BYTES = 2**24

_NUMBER = re.compile(r"[-+]?((\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d{1,2})?|\d+/0*[1-9]\d*)")
_COMMENT = r"#(?!N/A|[A-Z/0]+[!?]).*"
"""A spreadsheet's errors, such as #DIV/0!, are no comments."""
_TITLE = re.compile(
    r"(?!nan\b|inf\b|.*\d[\s,;]+-?\d[\d.]*[\s,;]+-?\d)([^\d#] ?)?[^\W\d]{2}.*", re.I
)
"""A line that starts with a word, and does not go on with a row of numbers."""


def read_bank(path: PathLike) -> FilterBank:
    """Read kernels for images from a file.

    Parameters
    ----------
    path : path
        A saved bank or model (``.npz``), an array of shape (h, w) or (n, h, w) (``.npy``), or text
        with a line for each row. Blank lines or titles separate the kernels of a text.

    Raises
    ------
    UnreadableFile
        A `ValueError` that names the file and the cause.
    """
    file = Path(path)
    if not file.is_file():
        raise UnreadableFile(path, "no such file")
    if file.suffix.lower() == ".npz":
        model = load(path)
        if not isinstance(model, FilterBank) and not hasattr(model, "to_filter_bank"):
            raise UnreadableFile(path, f"holds a {type(model).__name__}, which is no filter bank")
        return model if isinstance(model, FilterBank) else model.to_filter_bank()
    try:
        return _read_array(file) if file.suffix.lower() == ".npy" else _read_text(file)
    except ValueError as error:
        raise UnreadableFile(path, str(error)) from error


def _read_array(path: Path) -> FilterBank:
    try:
        array = np.lib.format.open_memmap(path, "r")
    except ValueError as error:
        raise ValueError("is not a whole array of numbers from numpy.save") from error
    if array.ndim not in (2, 3):
        raise ValueError(f"has shape {array.shape}; save shape (h, w) or (n, h, w)")
    return FilterBank(array if array.ndim == 3 else [array])


def _read_text(path: Path) -> FilterBank:
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise ValueError(f"is over the limit of {MAX_TEXT_BYTES >> 20} MB; save it as .npy")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise ValueError("is UTF-16 or not text at all; save it as UTF-8, .npy or .npz")
    # A spreadsheet's semicolons end cells. Those of MATLAB's notation end rows.
    typed = re.search(r"\[|\d[ \t]+[-+−]?\.?\d.*;", text) is not None
    return parse_bank(text, semicolon_ends_row=typed)


def parse_bank(text: str, *, semicolon_ends_row: bool = True) -> FilterBank:
    """Read kernels from rows of decimals or fractions, with or without brackets.

    Examples
    --------
    >>> parse_bank("1 0; 0 -1/2").kernels[0]
    array([[ 1. ,  0. ],
           [ 0. , -0.5]])
    """
    text = re.sub(rf"(?m)^[ \t]*{_COMMENT}", "untitled", re.sub("[−–]", "-", text))
    text = re.sub(r"\]\s*\]\s*,?\s*\[\s*\[", "\nuntitled\n", re.sub(_COMMENT, "", text))
    text = re.sub(r"\]\s*,?\s*\[", "\n", text)
    if semicolon_ends_row:
        text = re.sub(r";[^\S\n]*\n?", "\n", text)
    lines = [re.sub("[][\"']", "", line).strip() for line in text.splitlines()]
    rows = ["" if _TITLE.fullmatch(line) else line for line in lines]
    # Commas are decimal marks where something else separates the numbers.
    numbers = "\n".join(rows)
    spaced = re.search(r"\d[^\S\n]+[-+]?\d", numbers) and re.search(r"\d,\d", numbers)
    separator = ";" if ";" in numbers or spaced else ","
    parsed = (_numbers(row.rstrip(",; \t"), separator) for row in rows)
    kernels = [list(run) for filled, run in itertools.groupby(parsed, bool) if filled]
    if not kernels:
        raise ValueError("holds no numbers; type a kernel's rows, such as '1 0 -1; 2 0 -2; 1 0 -1'")
    one_width = len({len(kernel[0]) for kernel in kernels}) == 1
    if len(kernels) > 1 and min(map(len, kernels)) == 1 and one_width and rows == lines:
        raise ValueError("has a blank line between rows; remove it, or give each kernel a title")
    for kernel in kernels:
        for above, row in itertools.pairwise(kernel):
            if len(row) != len(above):
                raise ValueError(
                    f"a kernel has a row of length {len(row)} below one of {len(above)}; "
                    "make them equal, or put a blank line between two kernels"
                )
    return FilterBank(kernels)


def _numbers(row: str, separator: str) -> list[float]:
    cells = re.split(rf"\s*{separator}\s*|\s+", row) if row else []
    for cell in cells:
        if not _NUMBER.fullmatch(cell):
            fault = f"holds {cell[:40]!r}, which is no number" if cell else "has an empty cell"
            raise ValueError(f"the row {row[:60]!r} {fault}; type numbers such as -0.5 or 1/9")
    return [float(Fraction(cell.replace(",", "."))) for cell in cells]
