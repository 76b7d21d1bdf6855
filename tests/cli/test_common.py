"""What all commands share: messages, exit status, progress, and the course of learning."""

import io
import sys
from pathlib import Path

import numpy as np
import pytest

import convcode as cc
from convcode.cli import terminal
from convcode.cli.common import BatchOptions, learn, run_job
from tests.batch.jobs import Shout, make


@pytest.mark.parametrize(
    "line",
    [
        "denois a.png",
        "denoise a.png",
        "denoise a.png -o b.png --sigma much",
        "denoise a.png -o b.png --sigma -1",
        "denoise a.png -o b.png --workers 0",
        "denoise a.png -o b.png --prior best",
        "denoise a.png -o b.docx",
        "denoise a.png -o a.png",
        "deblur a.png -o b.png",
        "upscale a.png -o b.png --factor 0",
    ],
)
def test_wrong_usage_is_one_line_and_status_2(cli, tmp_path, monkeypatch, line):
    monkeypatch.chdir(tmp_path)
    result = cli(*line.split())
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert result.err.startswith("error: ") and not list(tmp_path.iterdir())


def test_a_run_names_failures_and_counts_the_rest(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    files = {"[red]\x1b$a.txt": "fail no good", "b.txt": "warn odd", ".c.txt": "", "d.HEIC": ""}
    assert run_job(Shout(), [make(Path("in"), files)], Path("out"), BatchOptions(workers=1)) == 1
    assert sorted(capfd.readouterr().err.splitlines()) == [
        "1 file done, 1 failed, 1 warning, passed over 1 hidden file and 1 unrelated file (.heic); "
        "see out/convcode-report.csv",
        r"error: in/[red]\x1b$a.txt: no good",
        "in/b.txt: 1 1",
        "warning: in/b.txt: odd",
    ]


@pytest.mark.parametrize("is_terminal", [False, True])
def test_progress_shows_rate_and_time_left_from_where_it_resumed(monkeypatch, is_terminal):
    screen, clock = io.StringIO(), [0.0]
    screen.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "120")
    monkeypatch.setattr(terminal.time, "monotonic", lambda: clock[0])
    with terminal.progress_bar("working", "files") as progress:
        progress(400, 1000)
        clock[0] = 50
        progress(500, 1000)
    assert "50%, 500/1,000 files, 2.0/s, 0:04:10 left" in screen.getvalue()


def test_learning_checks_its_output_before_it_starts(tmp_path):
    started = []

    def learner(progress, checkpoint):
        started.append(checkpoint)
        return cc.FilterBank([np.ones((2, 2))])

    make(tmp_path, {"in.npz": "input", "old.npz": "old"})
    for name, overwrite, message in [
        ("in.npz", True, "is an input"),
        ("old.npz", False, "--overwrite"),
        ("model.png", True, "ending in .npz"),
        ("in.npz/model.npz", True, "not a folder you can write to"),
    ]:
        with pytest.raises(ValueError, match=message):
            learn(learner, [tmp_path / "in.npz"], tmp_path / name, overwrite)
    assert learn(learner, [tmp_path / "in.npz"], tmp_path / "old.npz", True) == 0
    assert started == [tmp_path / "old.checkpoint.npz"]
    assert isinstance(cc.load(tmp_path / "old.npz"), cc.FilterBank)


def test_show_draws_a_saved_model_under_its_plain_name(cli, tmp_path):
    cc.save(path := tmp_path / "$a_{$.npz", cc.FilterBank([np.eye(3)]))
    assert cli("show", path).status == 0
    assert path.with_suffix(".png").read_bytes().startswith(b"\x89PNG")
    assert cli("show", path).status == 2
    assert cli("show", path, "-o", tmp_path / "a.svg").status == 0
    assert "$a_{$.npz" in (tmp_path / "a.svg").read_text().replace("\\", "")
    result = cli("show", path.with_suffix(".png"), "-o", tmp_path / "b.png")
    assert (result.status, result.err.count("\n")) == (1, 1)
