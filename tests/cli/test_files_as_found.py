"""Files and paths as people have them, through whole commands."""

import csv
import html

import matplotlib
import numpy as np
import PIL.Image
import pytest
import tifffile
from scipy import ndimage

import convcode as cc
from tests.files.readers import independent_pages

NAMES = ["=1+1", "$x^2$ & \\alpha", "été 写真", "-rf", '[red]a,b "c"', "100%s {0}", "two\nlines"]


def outputs(folder):
    """Return the output of each input, by the run's report."""
    with (folder / "convcode-report.csv").open(encoding="utf-8", newline="") as file:
        return {row["file"]: folder / row["output"] for row in csv.DictReader(file)}


def test_every_public_image_is_denoised_and_keeps_its_form(cli, data, tmp_path):
    # The six large files under exif/ differ only in orientation, which the next test covers.
    sources = [p for p in data("formats/images") if p.parent.name != "exif"]
    for folder in {source.parent for source in sources}:
        options = ["--prior", "fast", "--sigma", 1, "--workers", 1]
        result = cli("denoise", folder, "-o", tmp_path / folder.name, *options)
        assert result.status == 0, result.err
    for source in sources:
        output = outputs(tmp_path / source.parent.name)[source.name]
        for old, new in zip(independent_pages(source), independent_pages(output), strict=True):
            np.testing.assert_allclose(new[..., 3], old[..., 3], atol=1e-6, err_msg=str(source))
            limit = 0.1 if "float" in source.name else 1.5 / 255  # sigma is in the file's units
            assert np.sqrt(np.mean((new - old)[..., :3] ** 2)) < limit, source


def test_every_public_image_is_filtered_as_scipy_would(cli, data, tmp_path):
    sources = data("formats/images")
    root = sources[0].parents[1]
    result = cli("filter", "custom", root, "-o", tmp_path, "--kernels", "1 2 0; 0 0 -1; 0 0 0")
    assert result.status == 0, result.err
    made = outputs(tmp_path)
    assert len(made) == len(sources)
    for source in sources:
        with tifffile.TiffFile(made[source.relative_to(root).as_posix()]) as file:
            pages = [page.asarray() for page in file.pages]
        with pytest.warns() if "cmyk" in source.name else np.errstate():
            white = cc.files.read_images(source)[0].white or 1
        tolerance = 4 / 255 if "cmyk" in source.name or "palette" in source.name else 1e-4
        for page, rgba in zip(pages, independent_pages(source), strict=True):
            grey = rgba[..., :3] @ [0.299, 0.587, 0.114]
            expected = ndimage.convolve(grey, [[1, 2, 0], [0, 0, -1], [0, 0, 0]])
            assert np.abs(page / white - expected).max() < tolerance, source


@pytest.mark.filterwarnings("ignore:Glyph")
def test_awkward_names_work_and_stay_plain_text(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (source := tmp_path / "=my $HOME é").mkdir()
    pixels = np.random.default_rng(0).integers(0, 256, (20, 24), np.uint8)
    for name in NAMES:
        PIL.Image.fromarray(pixels).save(source / f"{name}.JPG")
    done = cli(
        "denoise", source.name, "-o", "=out $x", "--prior", "fast", "--figure", "--workers", 1
    )
    assert done.status == 0
    assert {path.name for path in tmp_path.glob("=out $x/*.png")} == {
        name + ending for name in NAMES for ending in (".png", ".figure.png")
    }
    assert cli("filter", "whiten", source.name, "-o", "=table.csv").status == 0
    for table in ("=out $x/convcode-report.csv", "=table.csv", "=table.report.csv"):
        with (tmp_path / table).open(encoding="utf-8", newline="") as file:
            rows = list(csv.reader(file))[1:]
        shown = {row[0].removeprefix("./") for row in rows}
        assert shown == {f"{name}.JPG".replace("\n", "\\n") for name in NAMES}
        assert not any(cell.startswith(("=", "+", "-", "@")) for row in rows for cell in row)

    monkeypatch.setitem(matplotlib.rcParams, "svg.fonttype", "none")
    for index, name in enumerate(NAMES[:3]):
        cc.save(f"{name}.npz", cc.gabor_bank([1 / 4], 2))
        assert cli("show", f"{name}.npz", "-o", f"{index}.svg").status == 0
        assert f">{name}.npz<" in html.unescape((tmp_path / f"{index}.svg").read_text("utf-8"))
