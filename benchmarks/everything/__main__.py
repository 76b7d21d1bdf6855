"""Time everything: ``python -m benchmarks.everything [WORD ...]``.

Words pick the calls, or the sections, that contain them. All runs on one core, and times are CPU
time, so other work on the machine changes them little.
"""

import ctypes
import dataclasses
import inspect
import os
import re
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

import convcode as cc
from benchmarks.common import CONVCODE, peak_bytes, print_table, run_process
from benchmarks.everything.calls import COMMANDS, COPY, FUNCTIONS, NAMES
from benchmarks.everything.inputs import Inputs
from convcode.cli import app, filter

SCALES = (1 / 25, 1, 10)
PACKAGES = (cc.mrf, cc.sparse, cc.filters, cc.patches, cc.analysis, cc.files, cc.plot)


def measure(call: str, inputs: Inputs) -> tuple[float, float]:
    """Return the milliseconds of a call, at best if it is short, and the megabytes it adds."""
    times, added, words = [], 0.0, set(re.findall(r"(?<![.\w])\w+", call))
    while len(times) < 5 and sum(times) < 0.2:
        given = {word: getattr(inputs, word) for word in words if hasattr(inputs, word)}
        if not times:
            ctypes.CDLL(None).malloc_trim(0)
            Path("/proc/self/clear_refs").write_text("5")  # the peak starts again from here
        before, start = peak_bytes(os.getpid()), time.process_time()
        result = eval(call, NAMES | given)
        if "ax" in given or isinstance(result, Figure):
            FigureCanvasAgg(given["ax"].figure if "ax" in given else result).draw()
        times.append(time.process_time() - start)
        if len(times) == 1:
            added = (peak_bytes(os.getpid()) - before) / 1e6
        del result
    return 1e3 * min(times), added


def function_rows(calls: dict[str, str], sizes: list[Inputs]) -> Iterator[list[object]]:
    baselines: dict[str, list[float]] = {}
    for call, baseline in calls.items():
        measure(call, sizes[0])  # imports and compiles
        times, memory = zip(*(measure(call, inputs) for inputs in sizes), strict=True)
        if baseline not in baselines:
            baselines[baseline] = [
                measure(baseline, inputs)[0] for inputs in (sizes[0], *sizes[:2])
            ]
        megabytes = " → ".join(f"{max(value, 0):.0f}" for value in memory[1:])
        label = baseline.replace("skimage_", "skimage.")
        ours, theirs = map(rounded, times), map(rounded, baselines[baseline][1:])
        yield [f"`{call}`".replace("|", r"\|"), *ours, megabytes, f"`{label}`", *theirs]


def command_rows(lines: list[str], sizes: list[Inputs]) -> Iterator[list[object]]:
    def row(label: str, commands: Iterator[list[object]]) -> list[object]:
        used = [run_process(command) for command in commands]
        megabytes = " → ".join(f"{usage.peak_mb:.0f}" for usage in used[1:])
        return [label, *(rounded(usage.cpu_seconds) for usage in used), megabytes]

    def commands(line: str) -> Iterator[list[object]]:
        for inputs in sizes if "{" in line else sizes[:1]:
            files = {name: getattr(inputs, name) for name in re.findall(r"{(\w+)}", line)}
            with tempfile.TemporaryDirectory() as out:
                words = (word.replace("OUT", f"{out}/out") for word in line.split())
                yield [*CONVCODE, *(word.format(**files) for word in words)]

    copies = ([sys.executable, "-c", COPY, i.png, i.folder / "copy.png"] for i in sizes)
    yield row("Baseline: a script that only reads `png` and writes it again", copies)
    for line in lines:
        label, *times, megabytes = row(f"`{re.sub('[{}]', '', line)}`", commands(line))
        yield [label, *times, *[""] * (len(sizes) - len(times)), megabytes]


def rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.{3 if value >= 10 else 2}g}"


def left_out() -> list[str]:
    """Return the public functions, models and commands that no call names.

    Records of results do no work, and the commands run `convcode.batch`.
    """
    text = " ".join(call for calls in FUNCTIONS.values() for call in calls)
    made_by_others = {"Pyramid", "PatchModel", "SparseCode", "UnreadableFile"}
    names = [
        name
        for package in PACKAGES
        for name in set(package.__all__) - made_by_others
        if callable(value := getattr(package, name))
        and not dataclasses.is_dataclass(value)
        and not (inspect.isclass(value) and issubclass(value, tuple))
        and not re.search(rf"\.{name}\b", text)
    ]
    filters = (f"filter {name}" for name in filter.app if not name.startswith("-"))
    commands = [*app.COMMANDS, *filters, *(f"learn {name}" for name in app.LEARNERS)]
    return names + [c for c in commands if not any(line.startswith(f"{c} ") for line in COMMANDS)]


def main(words: list[str]) -> None:
    def wanted(section: str, call: str) -> bool:
        return not words or any(word in call or word == section for word in words)

    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    threadpool_limits(1)
    warnings.simplefilter("ignore")  # learners are stopped early on purpose
    with tempfile.TemporaryDirectory() as scratch:
        sizes = [Inputs(scale, Path(tempfile.mkdtemp(dir=scratch))) for scale in SCALES]
        for section, calls in FUNCTIONS.items():
            if chosen := {call: peer for call, peer in calls.items() if wanted(section, call)}:
                print(f"\n## {section}")
                header = "Call|Small, ms|Usual|Tenfold|MB|Peer or baseline|Small, ms|Usual"
                print_table(header.split("|"), function_rows(chosen, sizes))
        if lines := [line for line in COMMANDS if wanted("Commands", line)]:
            print("\n## Commands")
            header = "`convcode …`|Small, s|Usual|Tenfold|MB"
            print_table(header.split("|"), command_rows(lines, sizes))
    if missing := left_out():
        sys.exit(f"not timed: {', '.join(sorted(missing))}; add them to calls.py")


main(sys.argv[1:])
