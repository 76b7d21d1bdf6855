"""Atomic writes, the saved state and checkpoints."""

import numpy as np
import pytest

from convcode.core import checkpoint
from convcode.core.atomic import atomic_path
from convcode.core.checkpoint import Checkpoint, fingerprint
from convcode.core.saved import read_state, write_state


def test_an_interrupted_write_keeps_the_old_file_and_leaves_nothing_else(tmp_path):
    path = tmp_path / "new" / "a.txt"
    with atomic_path(path) as partial:
        partial.write_text("old")
        assert not path.exists()
    with pytest.raises(KeyboardInterrupt), atomic_path(path) as partial:
        partial.write_text("half")
        raise KeyboardInterrupt
    assert [(file, file.read_text()) for file in path.parent.iterdir()] == [(path, "old")]


def test_a_state_comes_back_as_it_went_in(tmp_path):
    state = {"a": np.arange(6, dtype="f4").reshape(2, 3).T, "n": np.int64(3), "b": [None, "é"]}
    write_state(tmp_path / "a.npz", "thing", state)
    kind, loaded = read_state(tmp_path / "a.npz")
    assert (kind, loaded["a"].dtype) == ("thing", np.float32)
    np.testing.assert_equal(loaded, state)


def test_a_checkpoint_is_written_when_due_and_resumes_only_its_own_run(tmp_path, monkeypatch):
    path, settings = tmp_path / "run.npz", {"shape": (3, 3), "seed": np.int64(1)}
    run = Checkpoint(path, settings)
    run.save_if_due(lambda: {"step": 1})
    assert run.load() is None
    monkeypatch.setattr(checkpoint, "INTERVAL_SECONDS", 0)
    run.save_if_due(lambda: {"step": 2})
    assert Checkpoint(path, settings).load() == {"step": 2}
    with pytest.raises(ValueError, match="a run with other seed;"):
        Checkpoint(path, settings | {"seed": 2}).load()
    run.remove()
    assert not path.exists()


def test_a_model_is_not_taken_for_a_checkpoint(tmp_path):
    write_state(tmp_path / "a.npz", "mrf", {})
    with pytest.raises(ValueError, match="holds a saved mrf"):
        Checkpoint(tmp_path / "a.npz", {}).load()


def test_a_fingerprint_follows_values_and_shape_but_not_strides():
    array = np.arange(6.0).reshape(2, 3)
    assert fingerprint([array]) == fingerprint([np.asfortranarray(array)])
    assert len({fingerprint([other]) for other in (array, array.reshape(3, 2), array + 1)}) == 3
