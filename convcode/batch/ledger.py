"""The runner's memory: which files in an output folder it wrote, from what, and how."""

import json
import os
import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

LEDGER_NAME = ".convcode-ledger"


class Entry(NamedTuple):
    """What is kept of one finished input."""

    recipe: str
    """The state of the input and the settings. Another recipe calls for the work again."""
    summary: str
    notes: Sequence[str]
    seconds: float
    rows: Sequence[dict[str, Any]]


def stamp(path: Path) -> str | None:
    """Return what changes when a file is written but not when it is renamed, or None if absent."""
    try:
        status = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return f"{status.st_size} {status.st_mtime_ns}"


class Ledger:
    """A hidden SQLite file in the output folder. Runs that share the folder share it safely.

    An output is entered before it gets its name, and the one it replaces is not forgotten, so
    wherever a run is killed, every file under a final name is known as the runner's own.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self.path = folder, folder / LEDGER_NAME
        self._db = sqlite3.connect(self.path if self.path.exists() else ":memory:", timeout=60)
        self._on_disk = self.path.exists()
        self._prepare()

    def _prepare(self) -> None:
        self._db.executescript(
            """PRAGMA synchronous = OFF; PRAGMA cache_size = -500;
            CREATE TABLE IF NOT EXISTS outputs
                (name BLOB, stamp, source BLOB, recipe, PRIMARY KEY (name, stamp)) WITHOUT ROWID;
            CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, entry)"""
        )

    def close(self) -> None:
        self._db.close()

    def origin(self, name: str) -> tuple[str, str] | None:
        """Return the source and recipe of the file now under `name`, if the runner wrote it."""
        query = "SELECT source, recipe FROM outputs WHERE name = ? AND stamp = ?"
        row = self._db.execute(query, (os.fsencode(name), stamp(self._folder / name))).fetchone()
        return (os.fsdecode(row[0]), row[1]) if row else None

    def entry(self, key: str) -> Entry | None:
        """Return what was last kept under `key`."""
        query = "SELECT entry FROM entries WHERE key = ?"
        row = self._db.execute(query, (os.fsencode(key),)).fetchone()
        return Entry(*json.loads(row[0])) if row else None

    def publish(
        self, files: Sequence[tuple[Path, str]], source: str, key: str, entry: Entry
    ) -> None:
        """Keep `entry`, and move each finished ``(hidden path, name)`` to its name."""
        if not self._on_disk:  # a run that makes nothing leaves nothing
            self._db.close()
            self._db, self._on_disk = sqlite3.connect(self.path, timeout=60), True
            self._prepare()
        text = json.dumps(entry, default=lambda number: number.tolist())
        with self._db:
            for hidden, name in files:
                row = os.fsencode(name), stamp(hidden), os.fsencode(source), entry.recipe
                self._db.execute("REPLACE INTO outputs VALUES (?, ?, ?, ?)", row)
            self._db.execute("REPLACE INTO entries VALUES (?, ?)", (os.fsencode(key), text))
        for hidden, name in files:
            final = self._folder / name
            final.parent.mkdir(parents=True, exist_ok=True)
            hidden.replace(final)
