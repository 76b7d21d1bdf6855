"""Reading time series from ``.npy`` files and from tables as people save or type them."""

import csv
import re
import warnings
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from convcode.core.checks import check_number
from convcode.core.types import Array
from convcode.files.find import UnreadableFile
from convcode.files.tables_cells import (
    INDEX_NAME,
    Column,
    is_missing,
    is_value,
    numbers,
    rises_evenly,
    sample_rate_of,
    time_unit,
)

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
MAX_TABLE_BYTES = 2**28
"""Parsing takes about twenty times a table's size in memory."""
MAX_CHANNELS = 1024

_PROBED_ROWS = 200
_UNIT = re.compile(r"[(\[].*[)\]]|[numµμk]?(s|v|a|g|pa|hz|m)|sec(onds)?|volts?|adu|a\.u\.|-|", re.I)

Row = tuple[int, list[str]]
"""A row's number in the file, counted from 1, and its cells."""


@dataclass(frozen=True)
class SeriesOptions:
    """How to read a time series.

    Parameters
    ----------
    sample_rate : float, optional
        In Hz. Needed where there is no time column.
    columns : tuple of str, optional
        The columns to read as channels, by name or by number from 1. By default every column of
        numbers but the time and a row counter.
    time_column : str, optional
        By default it is known by its name or by its dates.
    decimal : "." or ",", optional
        Needed only where the table leaves it open, as with values like 1,234 throughout.
    """

    sample_rate: float | None = None
    columns: tuple[str, ...] = ()
    time_column: str | None = None
    decimal: Literal[".", ","] | None = None

    def __post_init__(self) -> None:
        if self.sample_rate is not None:
            check_number("sample_rate", self.sample_rate, above=0)

    def numbered(self, path: Path, n_columns: int) -> list[int]:
        """Return the indices of `columns` in a file whose columns have no names."""
        try:
            return [_find(name, [""] * n_columns) for name in self.columns]
        except ValueError as error:
            raise UnreadableFile(path, str(error)) from error


def read_series(path: Path, options: SeriesOptions) -> tuple[Array, float]:
    """Return the samples, of shape ``(n, channels)``, and their rate in Hz."""
    try:
        samples, rate = (_read_npy if path.suffix.lower() == ".npy" else _read_table)(path, options)
    except UnreadableFile:
        raise
    except (ValueError, csv.Error) as error:
        raise UnreadableFile(path, str(error)) from error
    if rate is None:
        raise UnreadableFile(path, "has no time column; give its rate with --sample-rate HZ")
    return samples, rate


def _read_npy(path: Path, options: SeriesOptions) -> tuple[Array, float | None]:
    try:
        array: Array = np.lib.format.open_memmap(path, "r")
    except ValueError as error:
        raise ValueError(f"is not a whole .npy array of numbers ({error})") from error
    if array.dtype.kind not in "biuf" or array.ndim not in (1, 2) or not array.size:
        raise ValueError(
            f"holds {array.dtype} of shape {array.shape}; "
            "save real numbers of shape (samples,) or (samples, channels)"
        )
    array = array.reshape(len(array), -1)
    if array.shape[1] > min(len(array), MAX_CHANNELS):
        raise ValueError(f"has shape {array.shape}; save it with a row for each sample (array.T)")
    picked = options.numbered(path, array.shape[1])
    return (array[:, picked] if picked else array), options.sample_rate


def _read_table(path: Path, options: SeriesOptions) -> tuple[Array, float | None]:
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise ValueError(f"is over the limit of {MAX_TABLE_BYTES >> 20} MB; save it as .npy")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise ValueError("is UTF-16 or not text at all; save it as CSV in UTF-8")
    lines = text.rstrip().split("\n")
    columns = _plain_columns(lines, options.decimal) or _columns(
        _rows(lines, _separator(lines, options.decimal))
    )
    names = [column.name for column in columns]
    chosen = [columns[_find(name, names)] for name in options.columns]
    rest = [column for column in columns if column not in chosen]
    if options.time_column is not None:
        clocks = [columns[_find(options.time_column, names)]]
    else:
        clocks = [column for column in rest if column.holds_dates]
        clocks = clocks or [column for column in rest if time_unit(column.name)][:1]
    rest = [column for column in rest if column not in clocks]
    decimal = options.decimal or _decimal_mark(columns)
    ramps = _ramps(columns, rest, decimal)
    if not clocks and options.sample_rate is None:
        clocks = [ramp for ramp in ramps if np.any(numbers(ramp, decimal) % 1)][:1]
        if clocks:
            warnings.warn(f"{clocks[0]} rises evenly and is taken for seconds", stacklevel=2)
    if not chosen:
        chosen = [column for column in rest if column.holds_numbers and column not in ramps]
        for column in rest:
            if not column.holds_numbers and any(column.cells):
                warnings.warn(f"{column} holds no series of numbers and is left out", stacklevel=2)
    if not chosen:
        raise ValueError("has no column of samples; pick one with --column")
    rate = sample_rate_of(clocks, decimal, options.sample_rate) if clocks else options.sample_rate
    return np.column_stack([numbers(column, decimal) for column in chosen]), rate


def _ramps(columns: list[Column], candidates: list[Column], decimal: str) -> list[Column]:
    """Return the columns that count rows or time, and so are no signal."""
    return [
        column
        for column in candidates
        if len(columns) > 1
        and column.holds_numbers
        and (column is columns[0] or INDEX_NAME.fullmatch(column.name))
        and rises_evenly(column, decimal)
    ]


def _plain_columns(lines: list[str], decimal: str | None) -> list[Column] | None:
    """Read a long table quickly, if nothing but plain numbers follows its header."""
    head = lines[: 2 * _PROBED_ROWS]
    if len(lines) > len(head) and decimal != ",":
        with suppress(ValueError):
            separator = _separator(head, decimal)
            columns = _columns(_rows(head, separator))
            rows = range(columns[0].rows[0], len(lines) + 1)
            body = lines[rows.start - 1 :]
            table = np.loadtxt(body, comments=None, delimiter=separator.strip(" ") or None, ndmin=2)
            if table.shape == (len(rows), len(columns)) and np.isfinite(table).all():
                pairs = zip(columns, table.T, strict=True)
                return [replace(column, rows=rows, values=values) for column, values in pairs]
    return None


def _separator(lines: list[str], decimal: str | None) -> str:
    """Return what stands between the cells in the body of a table."""
    filled = [line for line in lines if line.strip() and not line.lstrip().startswith("#")]
    probe = filled[len(filled) // 2 :][:_PROBED_ROWS]
    separator = ";"
    for mark in "\t;|, ":
        split = csv.reader(map(str.strip, probe) if mark == " " else probe, delimiter=mark)
        if 2 * sum(len(cells) > 1 for cells in split) > len(probe):
            separator = mark
            break
    if separator == "," and (decimal == "," or _commas_are_decimal(filled, probe)):
        return "," if any('"' in line for line in probe) else " "
    return separator


def _rows(lines: list[str], separator: str) -> list[Row]:
    if separator == " ":
        lines = [line.strip() for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return [(reader.line_num, [cell.strip(" \t\xa0'") for cell in cells]) for cells in reader]


def _commas_are_decimal(lines: list[str], probe: list[str]) -> bool:
    """Tell whether lines such as ``0,25`` hold one number and not two."""
    if not all(re.fullmatch(r"(\s*[-+]?\d+(,\d+)?([eE][-+]?\d+)?(?!\S))+\s*", x) for x in probe):
        return False
    header = [line for line in lines[:_PROBED_ROWS] if re.match(r"\W*[^\W\d]", line)][-1:]
    if header:
        return "," not in header[0]
    return any(re.search(r",0\d|-0,|\d\s+[-+\d]", line) or "," not in line for line in probe)


def _columns(rows: list[Row]) -> list[Column]:
    """Find the header and the body among titles, comments and blank rows."""
    filled = [row for row in rows if any(row[1])]
    comments = [row for row in filled if re.match(r"#(?![A-Z/]+[!?A0])", row[1][0])]
    commented = {number for number, _ in comments}
    filled = [row for row in filled if row[0] not in commented]
    probe = [cells for _, cells in filled[len(filled) // 2 :][:_PROBED_ROWS]]
    counts = Counter(index for cells in probe for index, cell in enumerate(cells) if is_value(cell))
    valued = [index for index, count in counts.items() if 2 * count >= len(probe)]
    if not valued:
        raise ValueError("holds no column of numbers")
    width = Counter(map(len, probe)).most_common(1)[0][0]

    def is_data(cells: list[str]) -> bool:
        wanted = [cells[index] if index < len(cells) else "" for index in valued]
        units = all(map(_UNIT.fullmatch, wanted))
        return not units and all(is_value(cell) or is_missing(cell) for cell in wanted)

    first = next((index for index, (_, cells) in enumerate(filled) if is_data(cells)), 0)
    # Where spaces separate, the mark that numpy.savetxt puts before the names is a cell too many.
    comments = [(n, row[1:] if row[0] == "#" and row[width:] else row) for n, row in comments]
    above = filled[:first] or [row for row in comments if row[0] < filled[0][0]]
    number, header = _header(above, valued)
    # A row with a value in it that follows the header is data, however it is mistyped.
    early = [row for row in filled[:first] if row[0] > number > 0 and any(map(is_value, row[1]))]
    body = early + filled[first:]
    if body[0][1] == ["", *map(str, range(width - 1))]:  # the header of an unnamed pandas table
        body = body[1:]
    width = max(width, len(header))
    for number, cells in body:
        if len(cells) != width:
            if any(cells[width:]):
                raise ValueError(f"row {number} has {len(cells)} cells where the rest have {width}")
            cells += [""] * (width - len(cells))
    line_numbers = [number for number, _ in body]
    if len(valued) == 1:
        _check_no_blank(line_numbers, commented)
    header += [""] * (width - len(header))
    return [
        Column(index, header[index].lstrip("# "), [cells[index] for _, cells in body], line_numbers)
        for index in range(width)
    ]


def _header(above: list[Row], valued: list[int]) -> Row:
    """Return the row of names among those above the body, or an empty one."""
    needed = max(len(valued) - 1, 1)
    wide = [row for row in above if len(row[1]) > max(valued)]
    wide = [row for row in wide if sum(bool(row[1][index]) for index in valued) >= needed]
    worded = [row for row in wide if not any(map(is_value, row[1]))] or wide
    if len(worded) > 1 and all(_UNIT.fullmatch(cell) for cell in worded[-1][1]):
        (number, names), (_, units) = worded[-2:]
        units = [unit.strip("()[]") for unit in units] + [""] * len(names)
        return number, [f"{a} ({b})" if b else a for a, b in zip(names, units, strict=False)]
    return worded[-1] if worded else (0, [])


def _check_no_blank(line_numbers: list[int], commented: set[int]) -> None:
    """In a lone column a blank row may be a missing sample, unless all rows are spaced so."""
    steps = np.diff(line_numbers)
    for index in np.flatnonzero(steps > steps.min(initial=2)):
        if line_numbers[index] + 1 not in commented:
            raise ValueError(
                f"row {line_numbers[index] + 1} is blank, which may be a missing value; "
                "fill it in or delete it"
            )


def _decimal_mark(columns: list[Column]) -> str:
    """Return the decimal mark, from the first number that can be read in only one way."""
    open_case = None
    for column in columns:
        if not column.holds_numbers or "," not in "".join(column.cells):
            continue
        for row, cell in zip(column.rows, column.cells, strict=True):
            if re.fullmatch(r"[-+−]?[1-9]\d{0,2},\d{3}", cell):
                open_case = open_case or f"row {row} of {column} holds {cell}"
            elif "," in cell and is_value(cell):
                return "," if cell.count(",") == 1 and cell.rfind(",") > cell.rfind(".") else "."
    plain = (cell for column in columns if column.holds_numbers for cell in column.cells)
    if open_case and not any(re.search(r"^[-+]?0\.|\.(\d{1,2}|\d{4,})$", cell) for cell in plain):
        raise ValueError(
            f"{open_case}, whose comma may mark decimals or thousands; "
            "name the decimal mark with --decimal , or --decimal ."
        )
    return "."


def _find(wanted: str, names: list[str]) -> int:
    """Return the index of a column given by name, in any case and without its unit, or number."""
    key = str(wanted).strip().casefold()
    for spelling in (names, [re.sub(r"\s*[(\[].*", "", name) for name in names]):
        matches = [index for index, name in enumerate(spelling) if name.casefold() == key]
        if len(matches) > 1:
            raise ValueError(f"has several columns named {wanted!r}; pick one by its number")
        if matches:
            return matches[0]
    if key.isdecimal() and 1 <= int(key) <= len(names):
        return int(key) - 1
    named = "".join(f"{name!r}, " for name in names if name)
    raise ValueError(f"has no column {wanted!r}; pick from {named}1 to {len(names)}")
