"""The options and the course of events that commands share."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from convcode.cli.terminal import count, progress_bar, say

if TYPE_CHECKING:
    from convcode.batch import Job, Outcome, Summary
    from convcode.core.saved import Savable
    from convcode.core.types import Progress

Inputs = Annotated[list[Path], Parameter(help="Files, or folders to search.", negative=())]
Output = Annotated[Path, Parameter(name=["--output", "-o"], help="The file or folder to write.")]
Workers = Annotated[int | None, Parameter(help="The cores to use, by default all.")]
Overwrite = Annotated[
    bool, Parameter(help="Replace files in the way. Inputs are never replaced.", negative=())
]

MaxPixels = Annotated[
    int | None, Parameter(help="Refuse files with more pixels, by default 500,000,000.")
]

MAX_LISTED = 20
"""A run on more files than this leaves each file's result to the report."""


@Parameter(name="*", group="Running")
@dataclass(frozen=True, kw_only=True)
class BatchOptions:
    """The options of every command that works file by file."""

    workers: Workers = None
    scheduler: Annotated[
        str | None, Parameter(help="The address of a Dask scheduler to run on.")
    ] = None
    overwrite: Overwrite = False


BATCH = BatchOptions()


def run_job(job: "Job", inputs: list[Path], output: Path, options: BatchOptions) -> int:
    """Run a job with a progress bar and a line for each failure, and return the exit status."""
    from convcode.batch import run

    n_to_do = n_notes = 0
    last: list[Outcome] = []

    with progress_bar("working", "files") as bar:

        def progress(done: float, total: int) -> None:
            nonlocal n_to_do
            n_to_do = total
            bar(done, total)

        def on_file(outcome: "Outcome") -> None:
            nonlocal n_notes
            last[:] = [outcome]
            if outcome.status == "failed":
                say(f"error: {outcome.source}: {outcome.message}")
            elif outcome.status == "done":
                for note in outcome.notes:
                    n_notes += 1
                    if n_notes <= MAX_LISTED:
                        say(f"warning: {outcome.source}: {note}")
                if outcome.message and n_to_do <= MAX_LISTED:
                    say(f"{outcome.source}: {outcome.message}")

        summary = run(
            job,
            inputs,
            output,
            workers=options.workers,
            scheduler=options.scheduler,
            overwrite=options.overwrite,
            progress=progress,
            on_file=on_file,
        )

    if summary.report is not None:
        say(f"{_tally(summary, n_notes)}; see {summary.report}")
    elif not summary.failed:
        verb = "wrote" if summary.done else "already up to date:"
        say(f"{verb} {', '.join(map(str, last[0].outputs))}")
    return int(summary.failed > 0)


def _tally(summary: "Summary", n_notes: int) -> str:
    parts = [f"{count(summary.done, 'file')} done"]
    parts += [f"{summary.unchanged:,} already up to date"] if summary.unchanged else []
    parts += [f"{summary.failed:,} failed"] if summary.failed else []
    parts += [count(n_notes, "warning")] if n_notes else []
    passed = [count(summary.hidden, "hidden file")] if summary.hidden else []
    if summary.unrelated:
        kinds = f" ({' '.join(summary.unrelated_suffixes)})" if summary.unrelated_suffixes else ""
        passed.append(count(summary.unrelated, "unrelated file") + kinds)
    parts += [f"passed over {' and '.join(passed)}"] if passed else []
    return ", ".join(parts)


def check_output(output: Path, inputs: Iterable[Path], overwrite: bool) -> None:
    """Refuse, before any work, an output file that is an input, in the way or not writable."""
    if output.is_dir():
        raise ValueError(f"output is {output}, a folder; name a file")
    if output.exists():
        if any(path.exists() and output.samefile(path) for path in inputs):
            raise ValueError(f"output is {output}, which is an input; name another file")
        if not overwrite:
            raise ValueError(f"{output} exists; pass --overwrite to replace it")
    folder = next(parent for parent in output.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise ValueError(f"output is {output}, but {folder} is not a folder you can write to")


def learn(
    learner: Callable[["Progress", Path], "Savable"],
    inputs: Iterable[Path],
    output: Path,
    overwrite: bool,
) -> int:
    """Save ``learner(progress, checkpoint)``, the model of `inputs`, and return the exit status."""
    from convcode.files.models import save

    if output.suffix.lower() != ".npz":
        raise ValueError(f"output is {output}; name a file ending in .npz")
    check_output(output, inputs, overwrite)
    checkpoint = output.with_suffix(".checkpoint.npz")
    if checkpoint.exists():
        say(f"resuming from {checkpoint}")
    with progress_bar("learning") as progress:
        model = learner(progress, checkpoint)
    save(output, model)
    say(f"wrote {output}")
    return 0
