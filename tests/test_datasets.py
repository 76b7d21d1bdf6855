"""The fetcher, against a server on loopback."""

import csv
import hashlib
import io
import re
import struct
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest

import datasets
from datasets import physionet


def test_every_file_has_a_pinned_address_a_checksum_a_licence_and_a_credit():
    with datasets.REGISTRY.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert len({row["name"] for row in rows}) == len(rows) > 0
    for row in rows:
        assert re.fullmatch(r"https://\S+/[0-9a-f]{40}/\S+", row["url"])
        assert re.fullmatch("[0-9a-f]{64}", row["sha256"]) and row["licence"] and row["credit"]


def test_downloads_are_converted_checked_and_kept(tmp_path, monkeypatch):
    (tmp_path / "a.dat").write_bytes(bytes([0xE3, 0xF3, 0xFE]))
    np.save(expected := io.BytesIO(), np.array([[995, -2]], "<i2"))
    digest = hashlib.sha256(expected.getvalue()).hexdigest()
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        url = f"http://127.0.0.1:{server.server_port}/a.dat"
        rows = ["name,url,sha256", f"set/a.npy,{url},{digest}", f"set2/b.npy,{url},{'0' * 64}"]
        (tmp_path / "registry.csv").write_text("\n".join(rows))
        monkeypatch.setattr(datasets, "REGISTRY", tmp_path / "registry.csv")
        monkeypatch.setenv("CONVCODE_DATA", str(tmp_path / "store"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            assert datasets.fetch("set") == [tmp_path / "store/set/a.npy"]
            with pytest.raises(ValueError, match="SHA256"):
                datasets.fetch("set2")
        finally:
            server.shutdown()
    assert datasets.fetch("set/a.npy")[0].read_bytes() == expected.getvalue()
    with pytest.raises(ValueError, match="name is 'se'"):
        datasets.fetch("se")


def test_beats_are_read_past_text_and_long_gaps():
    rhythm = struct.pack("<2H4s", 28 << 10 | 18, 63 << 10 | 3, b"(N")
    beats = struct.pack("<6H", 1 << 10 | 59, 59 << 10, 1, 2, 5 << 10, 0)
    assert physionet.annotations_to_csv(rhythm + beats) == b"sample,symbol\n77,N\n65615,V\n"
