"""The list of a run's files with the names of their outputs, kept on disk however long it is."""

import itertools
import json
import os
import sqlite3
import unicodedata
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from convcode.batch.job import Job
from convcode.batch.layout import Layout
from convcode.files.find import walk

_NAMED_SUFFIXES = 8


class Item(NamedTuple):
    """One input of a run."""

    row: int
    source: str
    """Its path as the user would name it."""
    place: str
    """Its path within the mirrored tree."""
    outputs: list[str]
    """The paths of its outputs within the output folder."""
    status: str
    error: str


class Plan:
    """Every input of a run, in order of path. No two share the name of an output."""

    def __init__(self, job: Job, layout: Layout) -> None:
        self.passed_over = Counter[str]()
        self.unrelated_suffixes: set[str] = set()
        self._job, self._layout = job, layout
        self._db = sqlite3.connect("")  # a temporary file behind a cache of fixed size
        self._db.executescript(
            """PRAGMA cache_size = -500;
            CREATE TABLE found (source BLOB, place BLOB);
            CREATE TABLE taken (name BLOB PRIMARY KEY) WITHOUT ROWID;
            CREATE TABLE items (source BLOB, place BLOB, outputs, status, error BLOB)"""
        )

    def close(self) -> None:
        self._db.close()

    def fill(self) -> None:
        """Search the inputs and name the outputs."""
        self._db.executemany("INSERT INTO found VALUES (?, ?)", self._search())
        if self._layout.report:
            self._take([self._layout.report])
        # An input that can keep its very name has the first claim to it.
        for _, place, endings in self._found():
            if endings and os.path.splitext(place)[1] == endings[0]:  # noqa: PTH122
                self._db.execute("INSERT OR IGNORE INTO taken VALUES (?)", (b"/" + _key(place),))
        for source, place, endings in self._found():
            row = os.fsencode(source), os.fsencode(place), json.dumps(self._name(place, endings))
            self._db.execute("INSERT INTO items VALUES (?, ?, ?, 'not started', x'')", row)

    def _search(self) -> Iterator[tuple[bytes, bytes]]:
        layout, suffixes = self._layout, frozenset(self._job.suffixes)
        avoid = [layout.real_folder] if layout.form == "tree" else []
        for root, place in layout.roots.items():
            if not root.is_dir():
                yield os.fsencode(root), os.fsencode(place)
                continue
            own = {str(layout.output), str(layout.folder / (layout.report or ""))}
            for path, kind in walk(root, suffixes, avoid):
                if path in own:
                    continue
                if kind == "wanted":
                    yield os.fsencode(path), os.fsencode(place / Path(path).relative_to(root))
                else:
                    self.passed_over[kind] += 1
                    if kind == "unrelated" and len(self.unrelated_suffixes) < _NAMED_SUFFIXES:
                        self.unrelated_suffixes.update(Path(path.lower()).suffixes[-1:])

    def _found(self) -> Iterator[tuple[str, str, tuple[str, ...]]]:
        for row in self._db.execute("SELECT source, place FROM found ORDER BY place"):
            source, place = map(os.fsdecode, row)
            yield source, place, () if self._job.tabular else self._job.outputs(Path(source))

    def _name(self, place: str, endings: tuple[str, ...]) -> list[str]:
        """Name outputs ``a.png``, or if that is taken ``a.jpg.png``, ``a.jpg-2.png`` and so on."""
        if not endings:
            return []
        if self._layout.form == "file":
            output = self._layout.output
            beside = (output.stem + ending for ending in endings[1:])
            return [output.name, *(name for name in beside if _key(name) != _key(output.name))]
        stem, suffix = os.path.splitext(place)  # noqa: PTH122
        others = (f"{place}-{number}" for number in itertools.count(2))
        for base in itertools.chain([stem, place], others):
            names = [base + ending for ending in endings]
            if self._take(names, own=place if suffix == endings[0] else None):
                break
        return names

    def _take(self, names: list[str], own: str | None = None) -> bool:
        """Claim all of `names` if they are free. Names after a slash are held for their input."""
        keys = [_key(name) for name in names]
        held = [b"/" + key for name, key in zip(names, keys, strict=True) if name != own]
        query = f"SELECT 1 FROM taken WHERE name IN ({','.join('?' * len(keys + held))})"
        if self._db.execute(query, keys + held).fetchone():
            return False
        self._db.executemany("INSERT INTO taken VALUES (?)", zip(keys))
        return True

    def items(self, status: str = "%") -> Iterator[Item]:
        """Yield the items that have this status, by default all."""
        query = "SELECT rowid, * FROM items WHERE status LIKE ? ORDER BY rowid"
        for row, source, place, outputs, state, error in self._db.execute(query, (status,)):
            paths = os.fsdecode(source), os.fsdecode(place)
            yield Item(row, *paths, json.loads(outputs), state, os.fsdecode(error))

    def mark(self, item: Item, status: str, error: str = "") -> None:
        """Set an item's status."""
        query = "UPDATE items SET status = ?, error = ? WHERE rowid = ?"
        self._db.execute(query, (status, os.fsencode(error), item.row))

    def counts(self) -> Counter[str]:
        """Return how many items have each status."""
        return Counter(dict(self._db.execute("SELECT status, count(*) FROM items GROUP BY 1")))


def _key(name: str) -> bytes:
    """Make equal the names that macOS, Windows and memory cards take for the same file."""
    return os.fsencode(unicodedata.normalize("NFC", name).casefold())
