"""The CSV files of a run: its report, and the table of a tabular job."""

import csv
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeAlias

from convcode.batch.ledger import Entry
from convcode.batch.plan import Item
from convcode.files.text import plain_cell

Records: TypeAlias = Callable[[], Iterator[tuple[Item, Entry | None]]]


def write_report(path: Path, records: Records, settings: str) -> None:
    """Write a row for each input: what became of it, and under which settings."""
    header = ["file", "status", "output", "error", "seconds", "result", "notes", "settings"]

    def rows() -> Iterator[list[object]]:
        for item, entry in records():
            output = _file_cell(item.outputs[0]) if entry and item.outputs else ""
            facts = ["", "", ""]
            if entry:
                facts = [f"{entry.seconds:.3f}", entry.summary, "; ".join(entry.notes)]
            cells = map(plain_cell, [item.error, *facts, settings])
            yield [_file_cell(item.place), item.status, output, *cells]

    _write(path, header, rows())


def write_table(path: Path, records: Records) -> None:
    """Write the rows of every finished input. A column that an input lacks is left empty."""

    def finished() -> Iterator[tuple[Item, dict[str, object]]]:
        return ((item, row) for item, entry in records() if entry for row in entry.rows)

    columns = list(dict.fromkeys(name for _, row in finished() for name in row))
    rows = (
        [_file_cell(item.place), *(_cell(row.get(name)) for name in columns)]
        for item, row in finished()
    )
    _write(path, ["file", *map(plain_cell, columns)], rows)


def _cell(value: object) -> object:
    return plain_cell(value) if isinstance(value, str) else value


def _file_cell(path: str) -> str:
    return plain_cell(path, guard="./")  # still the same path, and no longer a formula


def _write(path: Path, header: list[str], rows: Iterable[list[object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        writer.writerows(rows)
