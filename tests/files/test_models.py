"""Saved work lasts, and damaged files are refused."""

import json
import zipfile

import numpy as np
import pytest

import convcode as cc
from convcode.core import saved
from convcode.files import UnreadableFile
from convcode.files.models import KINDS, kind_of
from tests.files.stored_models import EXPECTED, FOLDER, probe

STORED = json.loads(EXPECTED.read_text())
BANK = FOLDER / "filter_bank-v1.npz"


def test_every_kind_has_a_stored_file():
    assert {kind_of(cc.load(FOLDER / name)) for name in STORED} == set(KINDS)


@pytest.mark.parametrize("name", STORED)
def test_a_stored_file_still_computes_the_same_also_when_saved_again(name, tmp_path):
    model = cc.load(FOLDER / name)
    cc.save(tmp_path / "no suffix", model)
    for copy in (model, cc.load(tmp_path / "no suffix")):
        assert probe(copy) == pytest.approx(STORED[name], abs=1e-3 * STORED[name][0])


@pytest.mark.parametrize("name", STORED)
def test_a_missing_or_misshapen_entry_is_named_as_damage(name, tmp_path):
    kind, state = saved.read_state(FOLDER / name)
    key = max(state, key=lambda key: getattr(state[key], "size", 0))
    for value in (None, "text", state[key] * np.nan, np.zeros((2, 0))):
        damaged = {k: v for k, v in (state | {key: value}).items() if k != key or v is not None}
        saved.write_state(tmp_path / "a.npz", kind, damaged)
        with pytest.raises(UnreadableFile, match=f"a.npz: damaged {kind}"):
            cc.load(tmp_path / "a.npz")


def test_a_flipped_byte_is_refused_or_harmless(tmp_path):
    whole, kernels = BANK.read_bytes(), cc.load(BANK).kernels
    refused = 0
    for index in range(len(whole)):
        data = bytearray(whole)
        data[index] ^= 0x41
        (tmp_path / "a.npz").write_bytes(data)
        try:
            np.testing.assert_equal(cc.load(tmp_path / "a.npz").kernels, kernels)
        except UnreadableFile:
            refused += 1
    assert refused > len(whole) / 2


class Marker:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_loading_runs_no_code(tmp_path):
    with np.load(BANK) as arrays:
        np.savez(tmp_path / "a.npz", **{**arrays, "kernel_0": np.array(Marker(tmp_path / "ran"))})
    saved.write_state(tmp_path / "b.npz", "pathlib:Path", {})
    for name in ("a.npz", "b.npz"):
        with pytest.raises(UnreadableFile):
            cc.load(tmp_path / name)
    assert not (tmp_path / "ran").exists()


def test_a_newer_or_larger_file_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(saved, "FORMAT_VERSION", saved.FORMAT_VERSION + 1)
        cc.save(tmp_path / "new.npz", cc.load(BANK))
    with zipfile.ZipFile(tmp_path / "new.npz", "a") as archive:
        archive.writestr("kernels.new", b"in an encoding of the future")
    with pytest.raises(UnreadableFile, match="upgrade convcode"):
        cc.load(tmp_path / "new.npz")
    with zipfile.ZipFile(tmp_path / "big.npz", "w") as archive:
        archive.writestr("convcode.npy", b"")
        archive.infolist()[0].file_size = saved.MAX_BYTES + 1
    with pytest.raises(UnreadableFile, match="the limit is"):
        cc.load(tmp_path / "big.npz")


@pytest.mark.parametrize(("dtype", "length"), [("<f8", 10**13), ("<f8", 2**70), ("<U0", 10**13)])
def test_an_entry_that_declares_more_than_it_holds_is_refused(tmp_path, dtype, length):
    with np.load(BANK) as arrays:
        np.savez(tmp_path / "a.npz", **{k: v for k, v in arrays.items() if k != "kernel_0"})
    with zipfile.ZipFile(tmp_path / "a.npz", "a") as file, file.open("kernel_0.npy", "w") as entry:
        header = {"descr": dtype, "fortran_order": False, "shape": (length,)}
        np.lib.format.write_array_header_1_0(entry, header)
    with pytest.raises(UnreadableFile, match="not a readable convcode model"):
        cc.load(tmp_path / "a.npz")


def test_a_code_that_declares_a_huge_signal_is_refused(tmp_path):
    kind, state = saved.read_state(FOLDER / "sparse_code-v1.npz")
    saved.write_state(tmp_path / "a.npz", kind, state | {"shape": [10**13]})
    with pytest.raises(UnreadableFile, match="at most"):
        cc.load(tmp_path / "a.npz")


def test_only_models_are_saved(tmp_path):
    with pytest.raises(ValueError, match="model is a ndarray"):
        cc.save(tmp_path / "a.npz", np.zeros(3))
