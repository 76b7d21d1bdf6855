"""Fixtures for the whole suite."""

import os
from typing import NamedTuple

import pytest

os.environ["MPLBACKEND"] = "agg"


class Finished(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(scope="session")
def data():
    """Return `datasets.fetch`, or skip the test rather than download."""
    if not os.environ.get("CONVCODE_DATA"):
        pytest.skip("set CONVCODE_DATA to run the tests on public data")
    from datasets import fetch

    return fetch


@pytest.fixture
def cli(capfd):
    """Return a function that runs a convcode command line in this process."""
    from convcode.cli.app import main

    def run(*arguments):
        capfd.readouterr()
        status = main([str(argument) for argument in arguments])
        return Finished(status, *capfd.readouterr())

    return run
