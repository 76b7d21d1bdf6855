"""Running a job over many files, so that an interruption loses nothing."""

import errno
import hashlib
import itertools
import os
import secrets
import shutil
import sqlite3
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal, cast

from convcode.batch.executors import Pool, cluster_pool, local_pool
from convcode.batch.job import Job, Outcome, Result, Task
from convcode.batch.layout import Layout, lay_out
from convcode.batch.ledger import LEDGER_NAME, Entry, Ledger
from convcode.batch.plan import Item, Plan
from convcode.batch.reports import write_report, write_table
from convcode.batch.worker import Reply, describe
from convcode.core.threads import resolve_workers
from convcode.files.find import PathLike, Paths, nothing_found

_SAMPLE = 32
"""The most inputs that a calibration, or the first estimate of the outputs' size, rests on."""
_FULL_BYTES = 2**16
"""A disk with less room than this after a failure is taken to be its cause."""


@dataclass(frozen=True)
class Summary:
    """How many files a run did, found unchanged, failed on and passed over."""

    done: int
    unchanged: int
    failed: int
    hidden: int
    unrelated: int
    unrelated_suffixes: tuple[str, ...]
    """Some of the suffixes of the unrelated files."""
    report: Path | None
    """The CSV file with a row for each input. A run that writes one file or nothing has none."""


def run(
    job: Job,
    inputs: Paths,
    output: PathLike,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Callable[[float, int], None] | None = None,
    on_file: Callable[[Outcome], None] | None = None,
) -> Summary:
    """Run `job` on every input that has changed, or whose settings have, since it last ran.

    A file that fails is reported and the rest go on. An output appears under its name only once
    it is complete, so after any interruption the same call resumes.

    Parameters
    ----------
    job : Job
        What to do with each file.
    inputs : path or iterable of paths
        Files, and folders to search.
    output : path
        A file for one input file; a ``.csv`` for a tabular job; otherwise a folder, which will
        mirror the inputs' tree.
    workers : int, optional
        The cores to use, by default all that this process may. On a cluster, the threads that
        each file gets, by default one.
    scheduler : str, optional
        The address of a Dask scheduler whose workers see the same paths as this machine.
    overwrite : bool
        Whether outputs may replace files that the runner did not write. Inputs are never replaced.
    progress : callable, optional
        Called as ``progress(done, total)`` in files, with fractions for those under way.
    on_file : callable, optional
        Called with the `Outcome` of each input.

    Returns
    -------
    Summary

    Raises
    ------
    ValueError
        If the arguments cannot work, before anything is written.
    OSError
        If the disk is too small or fills up, or the scheduler is lost.
    """
    cores = resolve_workers(workers)
    layout = lay_out(job, inputs, output)
    try:
        with ExitStack() as stack:
            plan = stack.enter_context(closing(Plan(job, layout)))
            plan.fill()
            if not plan.counts():
                raise nothing_found(list(layout.roots), job.suffixes)
            job = _calibrated(job, plan)
            ledger = stack.enter_context(closing(Ledger(layout.real_folder)))
            state = _Run(job, layout, plan, ledger, overwrite, on_file)
            state.triage()
            stack.callback(state.finish)
            if n_files := plan.counts()["to do"]:
                if scheduler is None:
                    n_processes = min(cores, n_files)
                    pool, threads = local_pool(job, n_processes), cores // n_processes
                else:
                    pool, threads = cluster_pool(job, scheduler), workers or 1
                with pool as opened:
                    state.work(opened, n_files, threads, progress)
            counts = plan.counts()
    except sqlite3.Error as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_FULL:
            raise _disk_full(layout) from error
        raise OSError(f"cannot keep {layout.folder / LEDGER_NAME}: {error}") from error
    return Summary(
        done=counts["done"],
        unchanged=counts["unchanged"],
        failed=counts["failed"],
        hidden=plan.passed_over["hidden"],
        unrelated=plan.passed_over["unrelated"],
        unrelated_suffixes=tuple(sorted(plan.unrelated_suffixes)),
        report=state.report,
    )


def _disk_full(layout: Layout) -> OSError:
    advice = "make room and repeat the command to resume"
    return OSError(errno.ENOSPC, f"the disk of {layout.folder} is full; {advice}")


def _calibrated(job: Job, plan: Plan) -> Job:
    """Let a job that wants to look at a sample of the inputs do so, in a worker process."""
    if type(job).calibrated is Job.calibrated:
        return job
    step = -(-plan.counts().total() // _SAMPLE)
    sample = [
        Path(item.source).absolute() for item in itertools.islice(plan.items(), 0, None, step)
    ]
    with local_pool(job, 1) as pool:
        [(_, reply)] = pool.map("calibrated", [(None, sample)], lambda _: None)
    if reply.error is not None:
        raise OSError(f"could not measure a sample of the inputs: {reply.error}")
    return cast(Job, reply.value)


class _Run:
    """The steps of one run, and what they share."""

    def __init__(
        self,
        job: Job,
        layout: Layout,
        plan: Plan,
        ledger: Ledger,
        overwrite: bool,
        on_file: Callable[[Outcome], None] | None,
    ) -> None:
        self.job, self.layout, self.plan, self.ledger = job, layout, plan, ledger
        self.overwrite, self.on_file = overwrite, on_file
        self.settings = job.settings()
        self.report: Path | None = None
        self.token = secrets.token_hex(4)  # a killed run's workers may still be writing

    def triage(self) -> None:
        """Sort the inputs into those to do, those unchanged, and those that must not be done."""
        table = self.layout.output.name if self.layout.form == "table" else None
        for name in filter(None, (self.layout.report, table)):
            if not self.overwrite and self._exists(name) and not self.ledger.origin(name):
                raise ValueError(self._in_the_way(name))
        for item in self.plan.items():
            try:
                recipe = self._recipe(item)
                origins = [self._check_output(item, name) for name in item.outputs]
            except (OSError, ValueError) as error:
                self._fail(item, describe(error))
                continue
            entry = self.ledger.entry(self._key(item))
            if entry and all(known == recipe for known in (entry.recipe, *origins)):
                self._settle(item, "unchanged", entry)
            else:
                self.plan.mark(item, "to do")

    def _recipe(self, item: Item) -> str:
        """Return a digest of all that an item's outputs depend on."""
        status = Path(item.source).stat()
        if stat.S_ISDIR(status.st_mode):
            raise ValueError("cannot list this folder")
        if not stat.S_ISREG(status.st_mode):
            raise ValueError("not a regular file")
        facts = (status.st_size, status.st_mtime_ns, status.st_ctime_ns, self.settings)
        return hashlib.sha256(repr(facts).encode()).hexdigest()[:24]

    def _key(self, item: Item) -> str:
        return item.outputs[0] if item.outputs else f"{self.layout.output.name}/{item.place}"

    def _exists(self, name: str) -> bool:
        return os.path.lexists(f"{self.layout.real_folder}/{name}")

    def _in_the_way(self, name: str) -> str:
        path = self.layout.folder / name
        return f"{path} exists and is not as convcode wrote it; pass --overwrite to replace it"

    def _check_output(self, item: Item, name: str) -> str | None:
        """Refuse to replace what must be kept, and return the recipe of the file now there."""
        if not self._exists(name):
            return None
        path = self.layout.folder / name
        if self.layout.holds_input(path) or (path.exists() and path.samefile(item.source)):
            raise ValueError(f"its output {path} would replace an input; name another output")
        origin = self.ledger.origin(name)
        if origin is None:
            if not self.overwrite:
                raise ValueError(self._in_the_way(name))
            return None
        earlier, recipe = Path(origin[0]), origin[1]
        if earlier.exists() and not earlier.samefile(item.source):
            chosen = self.overwrite or self.layout.form == "file"
            if not chosen and not self.layout.holds_input(earlier):
                raise ValueError(f"{path} was made from {earlier}; pass --overwrite to replace it")
            return None
        return recipe

    def work(
        self, pool: Pool, n_files: int, threads: int, progress: Callable[[float, int], None] | None
    ) -> None:
        """Do the items that are to do."""
        n_done = 0

        def tick(under_way: float) -> None:
            if progress is not None:
                progress(n_done + under_way, n_files)

        tick(0)
        shutil.rmtree(self.layout.staging, ignore_errors=True)
        self._make_staging()
        if type(self.job).output_bytes is not Job.output_bytes:
            self._check_room(pool, n_files, tick)
        for (item, recipe, task), reply in pool.map("run", self._calls(threads), tick):
            self._receive(item, recipe, task, reply)
            n_done += 1

    def _make_staging(self) -> None:
        try:
            self.layout.staging.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            cause = f"cannot write in {self.layout.folder}: {error.strerror}"
            raise OSError(error.errno, cause) from error

    def _check_room(self, pool: Pool, n_files: int, tick: Callable[[float], None]) -> None:
        """Refuse a run that cannot fit. A sample of the headers settles all but close cases."""

        def needed(items: Iterable[Item]) -> int:
            total = 0
            calls = ((item, Path(item.source).absolute()) for item in items)
            for item, reply in pool.map("output_bytes", calls, tick):
                old = (self.layout.folder / name for name in item.outputs)
                total += (reply.value or 0) - sum(p.stat().st_size for p in old if p.exists())
            return total

        free, step = shutil.disk_usage(self.layout.staging).free, -(-n_files // _SAMPLE)
        size = step * needed(itertools.islice(self.plan.items("to do"), 0, None, step))
        if step > 1 and size > free / 4:
            size = needed(self.plan.items("to do"))
        if size > free:
            raise OSError(
                errno.ENOSPC,
                f"the outputs need about {size / 1e6:,.0f} MB and {self.layout.folder} has "
                f"{free / 1e6:,.0f} MB free; make room or choose a smaller output",
            )

    def _calls(self, threads: int) -> Iterator[tuple[tuple[Item, str, Task], Task]]:
        for item in self.plan.items("to do"):
            try:
                recipe = self._recipe(item)
            except (OSError, ValueError) as error:
                self._fail(item, describe(error))
                continue
            hidden = tuple(
                self.layout.staging / f"{self.token}-{item.row}-{index}{Path(name).suffix.lower()}"
                for index, name in enumerate(item.outputs)
            )
            task = Task(Path(item.source).absolute(), hidden, threads)
            yield (item, recipe, task), task

    def _receive(self, item: Item, recipe: str, task: Task, reply: Reply) -> None:
        """Give finished outputs their names, or clear up after a failure."""
        files = list(zip(task.outputs, item.outputs, strict=True))
        if reply.error is None:
            result = reply.value or Result()
            rows = [dict(row) for row in result.rows]
            entry = Entry(recipe, result.summary, reply.notes, reply.seconds, rows)
            try:
                for hidden, name in files:
                    if not hidden.exists():
                        raise ValueError(f"the job did not write {self.layout.folder / name}")
                    self._check_output(item, name)  # a long run leaves time for new files
                self.ledger.publish(files, str(task.source), self._key(item), entry)
            except (OSError, ValueError) as error:
                reply = Reply(error=describe(error), errno=getattr(error, "errno", None))
            else:
                self._settle(item, "done", entry)
                return
        full = shutil.disk_usage(self.layout.real_folder).free < _FULL_BYTES
        cause = str(reply.error).replace(str(task.source), item.source)
        for hidden, name in files:
            hidden.unlink(missing_ok=True)
            cause = cause.replace(str(hidden), str(self.layout.folder / name))
        if full or reply.errno in (errno.ENOSPC, errno.EDQUOT):
            raise _disk_full(self.layout)
        self._fail(item, cause)

    def _settle(self, item: Item, status: Literal["done", "unchanged"], entry: Entry) -> None:
        self.plan.mark(item, status)
        if self.on_file is not None:
            outputs = tuple(self.layout.folder / name for name in item.outputs)
            facts = entry.summary, tuple(entry.notes), entry.seconds
            self.on_file(Outcome(Path(item.source), status, outputs, *facts))

    def _fail(self, item: Item, cause: str) -> None:
        cause = cause.removeprefix(f"{item.source}: ")
        self.plan.mark(item, "failed", cause)
        if self.on_file is not None:
            self.on_file(Outcome(Path(item.source), "failed", message=cause))

    def finish(self) -> None:
        """Write the report, also of an interrupted run, and remove what is unfinished."""
        shutil.rmtree(self.layout.staging, ignore_errors=True)
        counts = self.plan.counts()
        # After an interruption its cause matters more than a report that cannot be written.
        tolerated = (OSError, sqlite3.Error) if counts["to do"] else ()
        try:
            with suppress(*tolerated):
                if self.layout.report and self.layout.folder.is_dir():
                    write = partial(write_report, records=self._records, settings=self.settings)
                    self._publish_csv(self.layout.report, write)
                    self.report = self.layout.folder / self.layout.report
                if self.job.tabular and not counts["to do"] and counts["failed"] < counts.total():
                    write = partial(write_table, records=self._records)
                    self._publish_csv(self.layout.output.name, write)
        finally:
            shutil.rmtree(self.layout.staging, ignore_errors=True)

    def _records(self) -> Iterator[tuple[Item, Entry | None]]:
        for item in self.plan.items():
            finished = item.status in ("done", "unchanged")
            yield item, self.ledger.entry(self._key(item)) if finished else None

    def _publish_csv(self, name: str, write: Callable[[Path], None]) -> None:
        self._make_staging()
        hidden = self.layout.staging / f"{self.token}.csv"
        write(hidden)
        self.ledger.publish([(hidden, name)], "", name, Entry("", "", (), 0.0, ()))
