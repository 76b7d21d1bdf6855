"""Where a run reads and writes, settled before anything is touched."""

import hashlib
import os
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from convcode.batch.job import Job
from convcode.core.atomic import PARTIAL_PREFIX
from convcode.files.find import REPORT_NAME, PathLike, Paths, as_paths


@dataclass(frozen=True)
class Layout:
    """The inputs and the output of a run."""

    roots: dict[Path, Path]
    """Each input as the user named it, and the place that mirrors it within `folder`."""
    output: Path
    form: Literal["file", "tree", "table"]

    @cached_property
    def folder(self) -> Path:
        """The folder that holds the outputs."""
        return self.output if self.form == "tree" else self.output.parent

    @cached_property
    def real_folder(self) -> Path:
        return self.folder.resolve()

    @property
    def report(self) -> str | None:
        """The name of the report in `folder`. A run on one file has none."""
        names = {"tree": REPORT_NAME, "table": f"{self.output.stem}.report.csv"}
        return names.get(self.form)

    @cached_property
    def staging(self) -> Path:
        """The hidden folder of unfinished outputs, which the same command finds again."""
        names = b"\0".join(map(os.fsencode, [self.output.resolve(), *sorted(self._real_roots)]))
        return self.real_folder / f"{PARTIAL_PREFIX}{hashlib.sha256(names).hexdigest()[:12]}"

    @cached_property
    def _real_roots(self) -> frozenset[Path]:
        return frozenset(root.resolve() for root in self.roots)

    def holds_input(self, path: Path) -> bool:
        """Tell whether `path` is an input, or lies in a part of an input folder that is read."""
        real = path.resolve()
        for place in (real, *real.parents):
            if place in self._real_roots:
                return True
            if place == self.real_folder:
                break
        return False


def lay_out(job: Job, inputs: Paths, output: PathLike) -> Layout:
    """Decide whether `output` is a file, a table or a tree, and refuse what cannot work."""
    roots, target = _distinct(as_paths(inputs), job.suffixes), Path(output)
    if not roots:
        raise ValueError("inputs is empty; pass at least one file or folder")
    suffix = "" if target.suffix[1:2].isdigit() else target.suffix.lower()  # as in "sigma-2.5"
    is_folder = target.is_dir() or os.fspath(output).endswith(("/", os.sep))
    form: Literal["file", "tree", "table"] = "tree"
    if job.tabular:
        form = "table"
        if is_folder or suffix != ".csv":
            raise ValueError(f"output is {target}; name a .csv file for the table")
    elif suffix and not is_folder and len(roots) == 1 and not roots[0].is_dir():
        form = "file"
        if suffix not in job.formats:
            raise ValueError(
                f"output is {target}; name a folder or a file ending in {' '.join(job.formats)}"
            )
    elif not is_folder and (target.exists() or suffix in job.formats):
        raise ValueError(f"output is {target}, a file's name; name a folder for these inputs")
    places = _places(roots)
    mirrors = [target / place for root, place in places.items() if form == "tree" and root.is_dir()]
    real_roots = {root.resolve() for root in roots}
    for path in (target, *mirrors):
        if path.resolve() in real_roots:
            raise ValueError(f"the output would be {path}, which is an input; name another place")
    return Layout(places, target, form)


def _distinct(roots: list[Path], suffixes: Collection[str]) -> list[Path]:
    """Drop inputs that are named twice, or that the search of another will find."""
    first: dict[Path, Path] = {}
    for root in roots:
        first.setdefault(root.resolve(), root)

    def covered(real: Path) -> bool:
        above = (parent for parent in real.parents if parent in first)
        found = real.is_dir() or real.suffix.lower() in suffixes
        return found and any("/." not in f"/{real.relative_to(parent)}" for parent in above)

    return [root for real, root in first.items() if not covered(real)]


def _places(roots: list[Path]) -> dict[Path, Path]:
    """Mirror each input under its own name or, if names repeat, its path from a common folder."""
    if len(roots) == 1 and roots[0].is_dir():
        return {roots[0]: Path()}
    whole = {root: Path(os.path.abspath(root)) for root in roots}  # noqa: PTH100
    if max(Counter(path.name for path in whole.values()).values()) == 1:
        return {root: Path(path.name) for root, path in whole.items()}
    common = os.path.commonpath([path.parent for path in whole.values()])
    return {root: path.relative_to(common) for root, path in whole.items()}
