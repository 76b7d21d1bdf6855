"""Time series as spreadsheets and people save them."""

import numpy as np
import pytest

from convcode.files import SeriesOptions, UnreadableFile, read_sound


def table(n_rows, header="time (s),left,right", row="{t:.3f},{a:.2f},{b:.2f}", end="\n"):
    values = np.random.default_rng(0).normal(0, [1, 3000], (n_rows, 2)).round(2)
    rows = [row.format(i=i, t=i / 250, ms=4 * i, a=a, b=b) for i, (a, b) in enumerate(values)]
    return end.join([header, *rows, ""]), values


def read(tmp_path, text, **options):
    (tmp_path / "a.CSV").write_bytes(text.encode())
    return read_sound(tmp_path / "a.CSV", SeriesOptions(**options))


FORMS = {
    "clean": {},
    "windows": {"header": "\ufeffTIME,Left,Right", "end": "\r\n"},
    "title": {"header": "Patient 7, second visit\n\nTime [s],left,right"},
    "comment": {"header": "# t left right", "row": "  {t:.3f}   {a:.2f} {b:.2f}"},
    "units": {"header": "time\tleft\tright\nms\tmV\t-", "row": "{ms}\t{a}\t{b}"},
    "blank rows": {"end": "\n\n"},
    "counter": {"header": ",t,left,right", "row": "{i},{t:.3f},{a},{b}"},
    "thousands": {"row": '{t:.3f},{a},"{b:,.2f}"'},
    "trailing commas": {"row": "{t:.3f},{a},{b},,"},
    "dates": {"header": "when,left,right", "row": "2024-02-29 23:59:{t:06.3f},{a},{b}"},
    "day first": {"header": "day,at,left,right", "row": "29.02.2024,08:00:{t:06.3f},{a},{b}"},
}


@pytest.mark.parametrize("n_rows", [12, 600])
@pytest.mark.parametrize("form", [*FORMS, "decimal commas"])
def test_each_form_gives_the_clean_result(tmp_path, form, n_rows):
    text, values = table(n_rows, **FORMS.get(form, {}))
    if form == "decimal commas":
        text = text.replace(",", ";").replace(".", ",")
    samples, rate = read(tmp_path, text)
    assert rate == 250
    np.testing.assert_array_equal(samples, values)


def test_columns_are_picked_by_name_or_number(tmp_path):
    text, values = table(12)
    np.testing.assert_array_equal(read(tmp_path, text, columns=("RIGHT", "2"))[0], values[:, ::-1])
    with pytest.raises(UnreadableFile, match="pick from 'time"):
        read(tmp_path, text, columns=("middle",))


def test_a_lone_column_with_decimal_commas_is_one_channel(tmp_path):
    samples, _ = read(tmp_path, "level\n" + "0,5\n-1,25\n" * 300, sample_rate=10)
    assert samples.tolist() == [0.5, -1.25] * 300


def test_days_with_a_row_of_units(tmp_path):
    text = "date,level\n,-\n" + "".join(f"2024-03-{day},{day % 3}.5\n" for day in range(10, 20))
    samples, rate = read(tmp_path, text)
    assert len(samples) == 10 and rate == pytest.approx(1 / 86400)


@pytest.mark.parametrize("n_rows", [12, 600])
@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (None, "a gap at row {row}"),
        ("{t},,1", "row {row} of column 'left' has no value"),
        ("{t},1,NaN", "row {row} of column 'right' has no value"),
        ("{t},1,(2.5)", "row {row} of column 'right' holds"),
        ("{t},1,2,3", "row {row} has 4 cells"),
        ("0,1,2", "out of step at row {row}"),
    ],
)
def test_a_fault_is_named_by_its_row(tmp_path, line, cause, n_rows):
    lines, row = table(n_rows)[0].split("\n"), n_rows - 3
    lines[row - 1 : row] = [line.format(t=(row - 2) / 250)] if line else []
    with pytest.raises(UnreadableFile, match=cause.format(row=row)):
        read(tmp_path, "\n".join(lines))


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("x\n1\n5\n2\n", {}, "--sample-rate"),
        ("x\n" + "1\n5\n" * 300 + "\n2\n", {"sample_rate": 1}, "row 602 is blank"),
        ("t;x\n0;1,234\n1;2,345\n2;1,111\n", {}, "--decimal"),
        ("t (s),x\n0,1\n1,5\n2,2\n", {"sample_rate": 50}, "gives 1 Hz, not 50"),
        ("t,x,y\n0,1,(1.5)\n1,5,(2.5)\n2,2,1.5\n", {}, "row 2 of column 'y'"),
        ("", {}, "no column of numbers"),
    ],
)
def test_doubt_is_never_settled_silently(tmp_path, text, options, cause):
    with pytest.raises(UnreadableFile, match=cause):
        read(tmp_path, text, **options)


def test_arrays_need_a_row_for_each_sample(tmp_path):
    np.save(tmp_path / "a.npy", np.arange(20, dtype=">i2").reshape(10, 2))
    samples, _ = read_sound(tmp_path / "a.npy", SeriesOptions(360, ("2",)))
    assert samples.tolist() == list(range(1, 20, 2))
    np.save(tmp_path / "a.npy", np.ones((2, 10)))
    with pytest.raises(UnreadableFile, match="a row for each sample"):
        read_sound(tmp_path / "a.npy", SeriesOptions(360))
