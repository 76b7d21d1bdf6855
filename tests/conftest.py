"""Fixtures for the whole suite."""

import os
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

os.environ["MPLBACKEND"] = "agg"
# The same examples on every run, however busy the machine is.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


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
