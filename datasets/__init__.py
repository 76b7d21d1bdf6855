"""Public data for training, tests and benchmarks. ``registry.csv`` lists and credits each file."""

import csv
import os
from pathlib import Path

import pooch

REGISTRY = Path(__file__).with_name("registry.csv")


def fetch(name: str) -> list[Path]:
    """Return the files of a data set, such as ``"images/bsd68"``, or one file, sorted by name.

    They are kept in the folder that ``CONVCODE_DATA`` names, by default the user's cache. What is
    missing there is downloaded, and every file is checked against its SHA-256.
    """
    with REGISTRY.open(encoding="utf-8", newline="") as file:
        prefix = f"{name.rstrip('/')}/"
        rows = [row for row in csv.DictReader(file) if f"{row['name']}/".startswith(prefix)]
    if not rows:
        raise ValueError(f"name is {name!r}; pass a file or folder listed in {REGISTRY}")
    store = pooch.create(
        path=os.environ.get("CONVCODE_DATA") or pooch.os_cache("convcode"),
        base_url="",
        registry={row["name"]: f"sha256:{row['sha256']}" for row in rows},
        urls={row["name"]: row["url"] for row in rows},
    )
    return [Path(store.fetch(row["name"])) for row in rows]
