"""The numbers, times and dates in a table's cells."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

import numpy as np

from convcode.core.types import Array

INDEX_NAME = re.compile(
    r"|#|n|i|no\.?|nr\.?|id|idx|index|row|frame|samples?\W*(#|no|number)?", re.I
)

_NUMBER = re.compile(r"[-+−]?(\d[\d.,'’ \xa0\u202f]*|[.,]\d+)([eE][-+−]?\d+)?")
_MISSING = re.compile(r"|[-+]?(nan|inf(inity)?)|n/?a|null|none|missing|#.*|[-–—?.]+", re.I)
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):(\d\d(?:[.,]\d+)?)\s*([ap]m)?", re.I)
_DATE = re.compile(
    r"(\d{4}-\d\d(?![-\d])|\d{1,4}([-/. ])\w{1,9}\2\d{2,4}|\w{3,9} \d\d?, \d{4})(.*)"
)
_DATE_FORMATS = [
    *("%Y-%m", "%Y %m %d", "%b %d, %Y", "%B %d, %Y"),
    *(f"{day} {year}" for day in ("%d %m", "%m %d", "%d %b", "%d %B") for year in ("%Y", "%y")),
]
_TIME_NAME = re.compile(
    r"(?:elapsed|relative|rel)?[\W_]*(?:time[\W_]?stamp|times?|t|zeit|temps|tiempo|tempo|elapsed)"
    r"(?:[\W_]+(?:in\W+)?([^\W_]*)\W*|(ms|sec|s|))",
    re.I,
)
_SECONDS_IN = {
    name: seconds
    for names, seconds in {
        "ns nanoseconds": 1e-9,
        "us µs μs usec microseconds": 1e-6,
        "ms msec millis milliseconds": 1e-3,
        "s sec secs second seconds": 1.0,
        "min mins minute minutes": 60.0,
        "h hr hrs hour hours": 3600.0,
        "d day days": 86400.0,
    }.items()
    for name in names.split()
}


@dataclass(frozen=True, eq=False)
class Column:
    """A column's cells, with the number of the row that each stands in."""

    index: int
    name: str
    cells: Sequence[str]
    rows: Sequence[int]
    values: Array | None = None
    """All its numbers, if they are known. `cells` is then only the first few."""

    def __str__(self) -> str:
        return f"column {self.name!r}" if self.name else f"column {self.index + 1}"

    def __len__(self) -> int:
        return len(self.rows)

    def text(self, index: int) -> str:
        """Return a cell as it is written, or nearly."""
        return self.cells[index] if self.values is None else f"{self.values[index]:.15g}"

    @cached_property
    def _probe(self) -> list[str]:
        filled = [cell for cell in self.cells if cell]
        return [cell for cell in filled[:: len(filled) // 200 + 1] if not is_missing(cell)]

    @cached_property
    def holds_dates(self) -> bool:
        """Whether most cells are dates or times of day."""
        return 2 * sum(map(_is_moment, self._probe)) > len(self._probe)

    @cached_property
    def holds_numbers(self) -> bool:
        """Whether most of the filled cells are numbers, if only as accountants write them."""
        count = sum(is_value(cell.strip("()-")) for cell in self._probe)
        return not self.holds_dates and 2 * count > len(self._probe)


def is_missing(cell: str) -> bool:
    """Tell whether a cell is empty or says that its value is unknown."""
    return bool(_MISSING.fullmatch(cell))


def is_value(cell: str) -> bool:
    """Tell whether a cell holds a number, a date or a time of day."""
    return bool(_NUMBER.fullmatch(cell)) or _is_moment(cell)


def _is_moment(cell: str) -> bool:
    grouped = re.fullmatch(r"\d{1,3}([. ]\d{3})+(,\d+)?", cell)
    return not grouped and bool(_CLOCK.fullmatch(cell) or _DATE.fullmatch(cell))


def time_unit(name: str) -> str | None:
    """Return the unit in a time column's name, ``"?"`` if it has none, or None for other names."""
    if (len(name) > 2 and name.lower() in _SECONDS_IN) or name == "ms":
        return name.lower()
    match = _TIME_NAME.fullmatch(name)
    unit = (match[1] or match[2] or "?").lower() if match else None
    return unit if unit == "?" or unit in _SECONDS_IN else None


def numbers(column: Column, decimal: str) -> Array:
    """Return a column as finite floats, or raise an error that names the first bad row."""
    if column.values is not None:
        return column.values
    if decimal == ".":
        with suppress(ValueError):
            values = np.array(column.cells, np.float64)
            if np.isfinite(values).all():
                return values
    marks = re.escape(",'’ \xa0\u202f" if decimal == "." else ".'’ \xa0\u202f")
    grouped = re.compile(rf"[-+]?[1-9]\d{{0,2}}([{marks}]\d{{3}})+({re.escape(decimal)}\d*)?")
    values = np.full(len(column.cells), np.nan)
    for index, cell in enumerate(column.cells):
        text = cell.replace("−", "-")
        if grouped.fullmatch(text):
            text = re.sub(f"[{marks}]", "", text)
        with suppress(ValueError):
            values[index] = float(text.replace(decimal, "."))
    bad = np.flatnonzero(~np.isfinite(values))
    if bad.size:
        cell, others = column.cells[bad[0]], f" ({bad.size} such rows)" * (bad.size > 1)
        fault = "has no value" if is_missing(cell) else f"holds {cell!r}, which is no number"
        raise ValueError(
            f"row {column.rows[bad[0]]} of {column} {fault}{others}; put a number there"
        )
    return values


def rises_evenly(column: Column, decimal: str) -> bool:
    """Tell whether a column counts up in one step, give or take rounding and a few gaps."""
    try:
        steps = np.diff(numbers(column, decimal))
    except ValueError:
        return False
    if len(steps) < 2 or steps.min() <= 0:
        return False
    return bool(np.mean(np.abs(steps / np.median(steps) - 1) < 0.4) > 0.9)


def sample_rate_of(clocks: list[Column], decimal: str, given: float | None) -> float:
    """Return the rate that the time columns imply, having checked that it is steady."""
    column = clocks[0]
    if len(column) < 2:
        raise ValueError("has only one row of samples")
    if column.holds_dates:
        times, unit = _moments(clocks), "s"
    else:
        times, unit = numbers(column, decimal), time_unit(column.name) or "?"
    times = (times - times[0]) * _SECONDS_IN.get(unit, 1.0)
    if given and np.abs(times * given - np.arange(len(times))).max() < 0.9:
        return given
    _check_steady(column, times)
    exact = float((len(times) - 1) / times[-1])
    # Times are rounded when they are written, so prefer a round rate that fits them as well.
    slack = max(2 * np.abs(times - np.arange(len(times)) / exact).max() / times[-1], 1e-9)
    rounded = (float(f"{exact:.{digits}g}") for digits in range(1, 12))
    rate = next(rate for rate in rounded if abs(rate / exact - 1) <= slack)
    if given and unit != "?" and abs(given / rate - 1) > 0.01:
        raise ValueError(f"{column} gives {rate:g} Hz, not {given:g}; leave out --sample-rate")
    return given or rate


def _check_steady(column: Column, times: Array) -> None:
    steps = np.diff(times)
    usual = np.median(steps)
    bad = np.flatnonzero((steps <= 0) | (np.abs(steps - usual) > 0.55 * usual))
    if bad.size:
        at = bad[0]
        fault = "a gap" if steps[at] > usual > 0 else "a time out of step"
        raise ValueError(
            f"has {fault} at row {column.rows[at + 1]}: {column} goes from {column.text(at)} to "
            f"{column.text(at + 1)}; samples must be evenly spaced, earliest first"
        )
    drift = np.abs(times * len(steps) / times[-1] - np.arange(len(times)))
    if drift.max() > max(2, 0.01 * len(times)):
        raise ValueError(
            f"changes its sample rate near row {column.rows[drift.argmax()]}; split the table there"
        )


def _moments(clocks: list[Column]) -> Array:
    """Return seconds from a column of dates, one of times of day, or one of each."""
    column = next((clock for clock in clocks if _DATE.fullmatch(clock.cells[0])), None)
    hours = next((clock for clock in clocks if _CLOCK.fullmatch(clock.cells[0])), None)
    if column is None:
        hours = hours or clocks[0]
        seconds = np.array([_clock(hours, index, cell) for index, cell in enumerate(hours.cells)])
        return np.unwrap(seconds, period=86400)
    with suppress(ValueError):
        if hours is None:
            moments = [datetime.fromisoformat(cell) for cell in column.cells]
            moments = [moment.replace(tzinfo=moment.tzinfo or UTC) for moment in moments]
            return np.array([(moment - moments[0]).total_seconds() for moment in moments])
    days, seconds = [], np.zeros(len(column.cells))
    for index, cell in enumerate(column.cells):
        match = _DATE.fullmatch(cell)
        if match is None:
            raise ValueError(f"row {column.rows[index]} of {column} holds {cell!r}, not a date")
        days.append(match[1].replace(match[2] or " ", " "))
        clock = hours.cells[index] if hours else match[3].strip("T, Z").removesuffix(" UTC")
        seconds[index] = _clock(hours or column, index, clock, of_day=True) if clock else 0
    return _dated(column, days, seconds)


def _dated(column: Column, days: list[str], seconds: Array) -> Array:
    """Add each row's day to `seconds`, in the order of day and month that spaces rows evenly."""
    readings = []
    for spelling in _DATE_FORMATS:
        with suppress(ValueError):
            ordinal = {day: datetime.strptime(day, spelling).toordinal() for day in set(days)}
            readings.append(86400.0 * np.array([ordinal[d] - ordinal[days[0]] for d in days]))
    if not readings:
        raise ValueError(f"{column} mixes forms of date or holds a wrong one; write YYYY-MM-DD")
    readings = [reading + seconds for reading in readings]
    even = [times for times in readings if np.ptp(np.diff(times)) <= 0.5 * np.diff(times).min()]
    if any(not np.array_equal(times, even[0]) for times in even):
        raise ValueError(
            f"{column} has dates like {column.cells[-1]}, where day or month may come first; "
            "write them as YYYY-MM-DD"
        )
    return np.asarray((even or readings)[0])


def _clock(column: Column, index: int, text: str, *, of_day: bool = False) -> float:
    """Return the seconds in ``h:mm:ss``, or in ``m:ss.f``. Two whole parts are ``h:mm``."""
    match = _CLOCK.fullmatch(text)
    if match is None:
        raise ValueError(f"row {column.rows[index]} of {column} holds {text!r}, not a time")
    parts = [float(part.replace(",", ".")) for part in match.groups()[:3] if part]
    if len(parts) == 2:
        parts = [*parts, 0] if of_day or match[3].isdecimal() else [0, *parts]
    if match[4]:
        parts[0] = parts[0] % 12 + 12 * (match[4].lower() == "pm")
    return 3600 * parts[0] + 60 * parts[1] + parts[2]
