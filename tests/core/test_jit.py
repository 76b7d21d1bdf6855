"""Compiling says why it takes time, and needs no folder to write to."""

import os
import subprocess
import sys

LOOPS = """
__name__ = "convcode.loops"
import logging
from convcode.core.jit import compiled

@compiled
def double(x):
    return 2 * x

logging.basicConfig(level=logging.INFO)
print(double(21))
"""


def test_compiling_is_announced_and_works_with_nowhere_to_keep_it(tmp_path):
    script = tmp_path / "loops.py"
    script.write_text(LOOPS)
    # Not even the superuser can make a folder where a file is.
    (blocked := tmp_path / "__pycache__").touch()
    names = ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR")
    environment = os.environ | dict.fromkeys(names, str(blocked))
    done = subprocess.run([sys.executable, script], env=environment, capture_output=True, text=True)
    assert done.stdout == "42\n", done.stderr
    assert "compiling inner loops; to do this only once, set NUMBA_CACHE_DIR" in done.stderr
