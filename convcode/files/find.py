"""Finding a user's files, and naming what is wrong with one."""

import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Literal, TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = PathLike | Iterable[PathLike]
Found: TypeAlias = Literal["wanted", "hidden", "unrelated"]

REPORT_NAME = "convcode-report.csv"
"""The batch runner's report, which is never data: one run's outputs may be another's inputs."""


class UnreadableFile(ValueError):
    """A file that is missing, damaged, too large or of another kind."""

    def __init__(self, path: PathLike, cause: str) -> None:
        super().__init__(path, cause)
        self.path, self.cause = Path(path), cause

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


def as_paths(inputs: Paths) -> list[Path]:
    """Return one path or several as a list."""
    return [Path(inputs)] if isinstance(inputs, str | os.PathLike) else list(map(Path, inputs))


def walk(
    folder: Path, suffixes: Collection[str], avoid: Collection[Path] = ()
) -> Iterator[tuple[str, Found]]:
    """Yield the path of everything below `folder` with what it is, in no fixed order.

    Links are followed, except back to a folder above or into the resolved folders in `avoid`.
    A folder that cannot be listed is yielded as wanted, so that reading it reports the cause.
    """
    real = folder.resolve()
    if real in avoid:
        return
    try:
        entries = os.scandir(folder)
    except OSError:
        yield str(folder), "wanted"
        return
    with entries:
        for entry in entries:
            if entry.name.startswith(".") or entry.name == "__MACOSX":
                yield entry.path, "hidden"
            elif os.path.isdir(entry):  # noqa: PTH112
                yield from walk(Path(entry), suffixes, {*avoid, real})
            elif entry.name == REPORT_NAME:
                continue
            elif entry.name[entry.name.rfind(".") :].lower() in suffixes:
                yield entry.path, "wanted"
            else:
                yield entry.path, "unrelated"


def find_files(inputs: Paths, suffixes: Collection[str]) -> list[Path]:
    """List the files that `inputs` name, each once.

    Parameters
    ----------
    inputs : path or iterable of paths
        Files, which are taken whatever their suffix, and folders, which are searched to any depth
        in order of name. Hidden files in them are passed over.
    suffixes : collection of str
        The suffixes to look for, in lower case and with their dot.

    Returns
    -------
    list of Path
        At least one file.
    """
    roots, files = as_paths(inputs), dict[Path, Path]()
    for root in roots:
        if not root.exists():
            raise UnreadableFile(root, "no such file or folder")
        found = walk(root, suffixes) if root.is_dir() else [(str(root), "wanted")]
        for path in sorted(Path(path) for path, kind in found if kind == "wanted"):
            files.setdefault(path.resolve(), path)
    if not files:
        raise nothing_found(roots, suffixes)
    return list(files.values())


def nothing_found(roots: list[Path], suffixes: Collection[str]) -> ValueError:
    """Return the error for inputs that hold no file to read."""
    where = ", ".join(map(str, roots)) or "an empty list of inputs"
    return ValueError(f"found no file ending in {' '.join(sorted(suffixes))} in {where}")
