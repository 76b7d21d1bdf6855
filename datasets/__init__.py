"""Public data for training, tests and benchmarks. ``registry.csv`` lists and credits each file."""

import csv
import os
from pathlib import Path

import pooch

from datasets import physionet

REGISTRY = Path(__file__).with_name("registry.csv")
_CONVERTERS = {".dat": physionet.signal_to_npy, ".atr": physionet.annotations_to_csv}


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
    return [Path(store.fetch(row["name"], downloader=_download)) for row in rows]


def _download(url: str, target: str, store: pooch.Pooch) -> None:
    """Download a file in the form that the registry's checksum is of."""
    pooch.HTTPDownloader()(url, target, store)
    if convert := _CONVERTERS.get(Path(url).suffix):
        Path(target).write_bytes(convert(Path(target).read_bytes()))
