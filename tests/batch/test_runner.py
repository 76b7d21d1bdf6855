"""The runner's promises: nothing lost, nothing done twice, nothing half-written."""

import csv
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

from convcode import batch
from tests.batch.jobs import Calibrated, Huge, Shout, contents, make, until


def run(*arguments, **options):
    return batch.run(*arguments, **{"workers": 1} | options)


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return {row["file"]: row for row in csv.DictReader(file)}


def test_mirrors_the_tree_and_never_reads_its_own_output(tmp_path):
    files = {"a.txt": "a", "d/e/B.TXT": "b", ".x.txt": "", ".git/y.txt": "", "d/z.doc": ""}
    make(tmp_path, files)
    (tmp_path / "d" / "loop").symlink_to(tmp_path)
    out = tmp_path / "d" / "out"
    first, second = (run(Shout(), tmp_path, out, workers=2) for _ in range(2))
    assert contents(out) == {"a.txt": "A!", "d/e/B.txt": "B!"}
    assert (first.done, first.hidden, first.unrelated) == (2, 2, 1)
    assert (second.done, second.unchanged) == (0, 2)


def test_no_two_inputs_share_an_output(tmp_path):
    names = ["a.md", "a.txt", "a.md.txt", "A.md", "a.log.md", "b.md"]
    source = make(tmp_path / "in", {name: str(number) for number, name in enumerate(names)})
    run(Shout(endings=(".txt", ".log.txt")), source, tmp_path / "out")
    made = contents(tmp_path / "out")
    assert sorted(made.values()) == sorted([f"{number}!" for number in range(6)] * 2)
    assert len({name.lower() for name in made}) == 12
    assert (made["a.md.txt"], made["b.txt"]) == ("2!", "5!")


def test_a_new_input_with_a_taken_name_costs_no_result(tmp_path):
    source = make(tmp_path / "in", {"a.md": "old"})
    run(Shout(), source, tmp_path / "out")
    run(Shout(), make(source, {"a.txt": "new"}), tmp_path / "out")
    assert contents(tmp_path / "out") == {"a.md.txt": "OLD!", "a.txt": "NEW!"}


def test_several_inputs_keep_apart_and_count_once(tmp_path):
    make(tmp_path, {"x/img/a.txt": "x", "y/img/a.txt": "y"})
    inputs = [tmp_path / name for name in ("x/img", "y/img", "x/img", "y/img/a.txt")]
    assert run(Shout(), inputs, tmp_path / "out").done == 2
    assert contents(tmp_path / "out") == {"x/img/a.txt": "X!", "y/img/a.txt": "Y!"}


def test_redoes_changed_inputs_settings_and_lost_outputs_only(tmp_path):
    source, out = make(tmp_path / "in", dict.fromkeys(["a.txt", "b.txt", "c.txt"], "x")), tmp_path
    out /= "out"
    run(Shout(), source, out)
    before = (source / "a.txt").stat()
    (source / "a.txt").write_text("y")
    os.utime(source / "a.txt", ns=(before.st_atime_ns, before.st_mtime_ns))
    (out / "b.txt").unlink()
    summary = run(Shout(), source, out)
    statuses = [row["status"] for row in rows(summary.report).values()]
    assert statuses == ["done", "done", "unchanged"]
    assert run(Shout("?"), source, out).done == 3
    assert contents(out) == {"a.txt": "Y?", "b.txt": "X?", "c.txt": "X?"}


def test_arrays_in_settings_count_by_their_contents():
    one, other = np.zeros(5000), np.zeros(5000)
    assert Shout(one).settings() == Shout(other).settings()
    other[2500] = 1e-9
    assert Shout(one).settings() != Shout(other).settings()


def test_keeps_files_that_it_did_not_write_or_that_were_edited(tmp_path):
    source = make(tmp_path / "in", {"a.txt": "a", "b.txt": "b"})
    out = make(tmp_path / "out", {"a.txt": "mine"})
    assert run(Shout(), source, out).failed == 1
    make(out, {"b.txt": "retouched"})
    assert run(Shout("?"), source, out).failed == 2
    assert contents(out) == {"a.txt": "mine", "b.txt": "retouched"}
    assert run(Shout(), source, out, overwrite=True).done == 2
    other = make(tmp_path / "other", {"a.txt": "another day's"})
    assert "was made from" in rows(run(Shout(), other, out).report)["a.txt"]["error"]
    assert contents(out) == {"a.txt": "A!", "b.txt": "B!"}


def test_never_replaces_an_input(tmp_path):
    source = make(tmp_path / "in", {"a.txt": "a", "b.txt": "b"})
    (tmp_path / "link").symlink_to(source)
    for inputs, output in [(source, tmp_path / "link"), (source / "a.txt", source / "a.txt")]:
        with pytest.raises(ValueError, match="is an input"):
            run(Shout(), inputs, output, overwrite=True)
    with pytest.raises(ValueError, match="is an input"):
        run(Shout(), [source, make(tmp_path / "more", {"c.md": ""})], tmp_path)
    assert run(Shout(), source.glob("*.txt"), tmp_path / "link", overwrite=True).failed == 2
    assert contents(source) == {"a.txt": "a", "b.txt": "b"}


def test_bad_files_are_reported_as_plain_text_and_the_rest_go_on(tmp_path):
    files = {
        "=1+1.txt": "fail =SUM(A1)",
        "b.txt": "crash",
        "c\n\udce9.txt": "warn odd",
        "d.txt": "d",
    }
    source = make(tmp_path / "in", files)
    (source / "gone.txt").symlink_to("nowhere")
    os.mkfifo(source / "pipe.txt")
    summary = run(Shout(), source, tmp_path / "out")
    assert (summary.done, summary.failed) == (2, 4)
    assert contents(tmp_path / "out") == {"c\n\udce9.txt": "WARN ODD!", "d.txt": "D!"}
    report = rows(summary.report)
    assert report["./=1+1.txt"]["error"] == "'=SUM(A1)"
    assert "worker process died" in report["b.txt"]["error"]
    assert report[r"c\n\udce9.txt"]["notes"] == "odd"
    assert float(report["d.txt"]["seconds"]) >= 0 and '"mark": "!"' in report["d.txt"]["settings"]
    assert not list((tmp_path / "out").glob(".convcode-partial*"))


def test_one_file_gets_every_core_and_reports_progress_within_it(tmp_path):
    gate = make(tmp_path, {"gate": "", "a.txt": f"wait {tmp_path / 'gate'}"}) / "gate"
    outcomes = []

    def progress(done, total):
        if (done, total) == (0.5, 1):
            gate.unlink(missing_ok=True)

    job = Shout(endings=(".txt", ".log"))
    options = {"workers": 3, "progress": progress, "on_file": outcomes.append}
    summary = run(job, tmp_path / "a.txt", tmp_path / "b.txt", **options)
    assert summary.report is None
    assert outcomes[0].outputs == (tmp_path / "b.txt", tmp_path / "b.log")
    assert outcomes[0].message == "3 1"


def test_a_failed_single_file_leaves_nothing(tmp_path):
    make(tmp_path, {"a.txt": "fail"})
    assert run(Shout(), tmp_path / "a.txt", tmp_path / "b.txt").failed == 1
    assert [path.name for path in tmp_path.iterdir()] == ["a.txt"]


@pytest.mark.parametrize(
    ("inputs", "output", "message"),
    [
        ("in/a.txt", "out.doc", "ending in .txt"),
        ("in", "out.txt", "name a folder"),
        ("in", "empty/x.doc", "name a folder"),
        ("empty", "out", "found no file"),
    ],
)
def test_wrong_usage_is_refused_before_anything_is_written(tmp_path, inputs, output, message):
    make(tmp_path, {"in/a.txt": "", "empty/x.doc": ""})
    with pytest.raises(ValueError, match=message):
        run(Shout(), tmp_path / inputs, tmp_path / output)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["empty", "in"]


def test_a_run_that_cannot_fit_says_so_at_its_start(tmp_path):
    with pytest.raises(OSError, match="the outputs need about"):
        run(Huge(), make(tmp_path / "in", {"a.txt": ""}), tmp_path / "out")
    assert not contents(tmp_path / "out")


def test_a_full_disk_stops_the_run_and_it_resumes(tmp_path):
    gate = make(tmp_path, {"gate": ""}) / "gate"
    source = make(tmp_path / "in", {"a.txt": "a", "b.txt": f"fill {gate}"})
    with pytest.raises(OSError, match="is full"):
        run(Shout(), source, tmp_path / "out")
    assert contents(tmp_path / "out") == {"a.txt": "A!"}
    gate.unlink()
    summary = run(Shout(), source, tmp_path / "out")
    assert (summary.unchanged, summary.done) == (1, 1)


def test_a_table_gathers_rows_across_runs(tmp_path):
    source, job = make(tmp_path, {"a.txt": "=a", "b.txt": "fail"}), Shout(tabular=True)
    run(job, source, tmp_path / "table.csv")
    summary = run(job, make(source, {"b.txt": "bbb"}), tmp_path / "table.csv")
    assert (summary.unchanged, summary.done, summary.unrelated) == (1, 1, 0)
    assert (tmp_path / "table.csv").read_text() == "file,text,length\na.txt,'=a,2\nb.txt,bbb,3\n"
    with pytest.raises(ValueError, match="--overwrite"):
        run(job, source, make(tmp_path, {"mine.csv": "mine"}) / "mine.csv")


def test_a_job_may_be_defined_on_the_spot_and_read_an_earlier_runs_outputs(tmp_path):
    class Tables(Shout):
        suffixes = (".csv", ".txt")

        def calibrated(self, sample):
            return Tables(mark=str(len(sample)))

    run(Tables(), make(tmp_path, {"a.csv": "a"}) / "a.csv", tmp_path / "mark-0.5")
    assert run(Tables(), tmp_path / "mark-0.5", tmp_path / "again").done == 1
    assert contents(tmp_path / "again") == {"a.txt": "A11"}


def test_a_job_may_take_settings_from_the_inputs(tmp_path):
    run(Calibrated(), make(tmp_path / "in", {"a.txt": "1", "b.txt": "7"}), tmp_path / "out")
    assert contents(tmp_path / "out") == {"a.txt": "17", "b.txt": "77"}


COMMAND = """
import signal, sys
from convcode import batch
from tests.batch.jobs import Shout
signal.signal(signal.SIGINT, signal.default_int_handler)
batch.run(Shout(), *sys.argv[1:], workers=1)
"""


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_leaves_no_partial_output_and_resumes(tmp_path, how):
    gate, out = make(tmp_path, {"gate": ""}) / "gate", tmp_path / "out"
    source = make(tmp_path / "in", {"a.txt": "a", "b.txt": f"wait {gate}", "c.txt": "c"})
    command = [sys.executable, "-c", COMMAND, source, out]
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], stderr=subprocess.PIPE) as runner:
        worker = psutil.Process(int(until(gate.read_text).split()[0]))
        until((out / "a.txt").exists)
        runner.send_signal(how)
        runner.communicate(timeout=60)  # its standard error stays open while a worker lives
    until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    assert contents(out) == {"a.txt": "A!"}
    gate.unlink()
    summary = run(Shout(), source, out)
    assert (summary.unchanged, summary.done) == (1, 2)
    assert contents(out)["b.txt"] == f"wait {gate}!".upper()
    assert not list(out.glob(".convcode-partial*"))
