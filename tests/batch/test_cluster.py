"""A real Dask scheduler and two workers on loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

from convcode import batch
from convcode.batch import executors
from convcode.files import Image, write_images
from tests.batch.jobs import Shout, contents, make, until

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Yield the scheduler's address, and the workers by process id."""
    folder = tmp_path_factory.mktemp("dask")
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *local]
            log = stack.enter_context((folder / "log").open("a"))
            process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        file = folder / "scheduler.json"
        start("scheduler", "--port", "0", "--scheduler-file", file)
        until(lambda: file.exists() and file.read_text().endswith("}"), 120)
        address = json.loads(file.read_text())["address"]
        options = ["--nthreads", "1", "--no-nanny", "--local-directory", folder]
        workers = [start("worker", address, *options) for _ in range(2)]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, {worker.pid: worker for worker in workers}


def test_a_cluster_that_loses_a_worker_gives_the_local_outputs(cluster, tmp_path, monkeypatch):
    address, workers = cluster
    gate = make(tmp_path, {"gate": ""}) / "gate"
    files = {f"{number % 3}/{number:02}.txt": f"text {number}" for number in range(40)}
    make(tmp_path / "in", files | {"1/05.md": f"wait {gate}", "bad.txt": "fail", "z.txt": "crash"})
    monkeypatch.chdir(tmp_path)  # the workers' folder is another

    def kill_the_waiting_worker(done, total):
        if gate.exists() and gate.read_text():
            workers[int(gate.read_text().split()[1])].send_signal(signal.SIGKILL)
            gate.unlink()

    remote = batch.run(Shout(), "in", "far", scheduler=address, progress=kill_the_waiting_worker)
    assert sorted(worker.poll() or 0 for worker in workers.values()) == [-signal.SIGKILL, 0]
    local = batch.run(Shout(), "in", "near", workers=1)
    assert (remote.done, remote.failed) == (local.done, local.failed) == (41, 2)
    assert contents(tmp_path / "far") == contents(tmp_path / "near")


@pytest.mark.parametrize(
    ("command", "output"),
    [("whiten", "out"), ("energy --grid 2", "table.csv"), ("orientation --picture", "out")],
)
def test_filtering_on_a_cluster_gives_the_local_bytes(cluster, cli, tmp_path, command, output):
    for index in range(3):
        pixels = np.random.default_rng(index).integers(0, 256, (40, 50 + index, 3), np.uint8)
        write_images(tmp_path / "in" / f"{index}.png", Image(pixels, color=True))
    results = []
    for name, where in (("far", ["--scheduler", cluster[0]]), ("near", ["--workers", 1])):
        target = tmp_path / name / output
        assert cli("filter", *command.split(), tmp_path / "in", "-o", target, *where).status == 0
        files = sorted(target.glob("?.*")) or [target]
        results.append([file.read_bytes() for file in files])
    assert results[0] == results[1]


def test_a_missing_scheduler_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(executors, "CONNECT_SECONDS", 0.3)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unanswered.getsockname()[1]}"
        with pytest.raises(ConnectionError, match=f"no Dask scheduler at {address}"):
            batch.run(Shout(), make(tmp_path / "in", {"a.txt": ""}), tmp_path, scheduler=address)
