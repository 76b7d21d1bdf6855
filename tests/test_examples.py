"""Every example runs at small size and draws its figure."""

import runpy
import sys
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

EXAMPLES = sorted(Path(__file__).parents[1].glob("examples/*.py"))


@pytest.mark.parametrize("script", EXAMPLES, ids=lambda path: path.stem)
def test_example_draws_its_figure(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CONVCODE_SMALL", "1")
    monkeypatch.setattr(sys, "argv", [str(script)])
    runpy.run_path(str(script), run_name="__main__")
    with PIL.Image.open(f"{script.stem}.png") as figure:
        assert np.asarray(figure.convert("L")).std() > 5
