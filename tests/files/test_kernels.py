"""Kernels as people type and save them."""

import numpy as np
import pytest

from convcode.files import UnreadableFile, read_bank

KERNEL = [[0.25, 0, -1], [2, 0.5, -2]]


def read(tmp_path, text):
    (tmp_path / "kernel.txt").write_bytes(text.encode())
    return [kernel.tolist() for kernel in read_bank(tmp_path / "kernel.txt").kernels]


@pytest.mark.parametrize(
    "text",
    [
        "0.25 0 -1\n2 0.5 -2",
        "  1/4\t0\t−1 \r\n+2\t.5\t-2.\r\n\r\n",
        "2.5e-01,0,-1\n2,0.5,-2\n",
        '"0.25", "0", "-1",\n"2", "0.5", "-2",\n,,\n',
        "\ufeffMy kernel;;\n;;\n0,25;0;-1\n2;0,5;-2\n",
        "Edges, version 2\n0,25\t0\t-1\n2\t0,5\t-2\n",
        "# a comment\n0.25 0 -1  # top\n2 0.5 -2",
        "[0.25 0 -1; 2 0.5 -2]",
        "0.25 0 -1;\n2 0.5 -2;\n",
        "[[0.25,0,-1],\n [2,0.5,-2]]",
        str(np.array(KERNEL)),
    ],
)
def test_every_spelling_gives_the_same_kernel(tmp_path, text):
    assert read(tmp_path, text) == [KERNEL]


@pytest.mark.parametrize(
    "text", ["1 2\n3 4\n\n5 6 7", "first\n1 2\n3 4\nsecond\n5 6 7", "[[[1,2],[3,4]], [[5,6,7]]]"]
)
def test_several_kernels(tmp_path, text):
    assert read(tmp_path, text) == [[[1, 2], [3, 4]], [[5, 6, 7]]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 2\n3", "length 1 below one of 2"),
        ("1 2\nO 4", "'O', which is no number"),
        ("1 2\nnan 4", "'nan', which is no number"),
        ("top 1 2 3\nlow 4 5 6", "'top', which is no number"),
        ("1/0 1", "'1/0'"),
        (",0,1\n0,5,6", "an empty cell"),
        ("1 2\n\n3 4\n5 6", "blank line between rows"),
        ("#DIV/0!,2\n3,4", "'#DIV/0!'"),
        ("1,#N/A\n3,#N/A", "'#N/A'"),
        ("Sobel", "holds no numbers"),
        ("1\0 \x002\0", "UTF-16"),
    ],
)
def test_a_doubtful_text_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(UnreadableFile, match=f"kernel.txt: .*{cause}"):
        read(tmp_path, text)
