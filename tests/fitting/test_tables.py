import csv
import io
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from chemlab_gym.errors import ChemLabError
from chemlab_gym.fitting.model import Kind
from chemlab_gym.fitting.reading.choosing import readings_from
from chemlab_gym.fitting.reading.columns import Choice
from chemlab_gym.fitting.reading.files import MAX_FILE_BYTES, read_sheets
from chemlab_gym.fitting.reading.tables import tables_in

ANY = Kind("time", "anything", "", "", None)
DATA = Path(__file__).parents[3] / "shared" / "data"
BODY = "0,1.5\n2.5,-0.25\n10,3e-3\n"
CLEAN = "time (min),A\n" + BODY
VALUES = [[0, 2.5, 10], [1.5, -0.25, 0.003]]
GROUPED = "set,t,y\nA,0,9\nA,1,5\nb,0,8\nb,1,2\n"
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)


def select(text, x=None, y=None, where=(), **options):
    columns = ([] if own is None else [own] for own in (x, y))
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "data.csv")).write_bytes(text.encode())
        return readings_from([path], Choice(ANY, *columns, where=dict([where] if where else []), **options))


def values(readings):
    return [readings.x.tolist(), readings.y.tolist()]


def headers(readings):
    return [readings.x_name, readings.y_name]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\n\n , \n"),
        *(CLEAN.replace(",", separator) for separator in (";", "\t", " | ", "   ", " , ", ",\t")),
        *(CLEAN.replace(",", separator).replace(".", ",") for separator in ";\t"),
        CLEAN.replace("-", "\u2212"),
        '"time (min)","A"\n"0","1,5"\n"2,5","-0,25"\n"10","3E-3"',
        'Run 3, of "blue" dye; 25 C\n\n' + CLEAN + "\nExported by the instrument\n",
        "Operator,someone\n" + "Slit width,2\n" * 30 + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        f"```csv\n{CLEAN}```",
        "| time (min) | A |\n|---|--:|\n| 0 | 1.5 |\n| 2.5 | -0.25 |\n| 10 | 3e-3 |",
        '# a 5" cell, "open\n' + CLEAN.replace("1.5\n", "1.5 # first, slow\n# 1,7\n"),
        "# by hand\n# time (min) A\n" + BODY.replace(",", " "),
        "time,A\nmin,\n" + BODY,
        "time,A\n[min],-\n" + BODY,
        "Setting,Reading\n" + CLEAN,
        ",time (min),A\n0,0,1.5\n1,2.5,-0.25\n2,10,3e-3",
        "Point,time (min),A\n1,0,1.5\n2,2.5,-0.25\n3,10,3e-3",
        'tube,time (min),A,note\nx,0,1.5\n"y,\ny",2.5,-0.25,bubble\nz,10,3e-3',
        "date,unit,time (min),A\n" + "".join(f"2026-01-02,1/s,{row}\n" for row in BODY.split()),
    ],
)
def test_files_as_people_save_them(text):
    selection = select(text)
    assert values(selection) == VALUES
    assert headers(selection) == ["time (min)", "A"]
    assert selection.skipped_lines == ()


@pytest.mark.parametrize("title", ["", "Decay of the dye\n", "Run 3\n\n"])
def test_no_header(title):
    selection = select(title + BODY)
    assert (values(selection), headers(selection)) == (VALUES, ["column 1", "column 2"])


@pytest.mark.parametrize("header", ["nm,1,2", "nm,5 uM,10 uM"])
def test_numbers_in_a_header_are_not_data(header):
    selection = select(f"{header}\n400,0.1,0.2\n410,0.3,0.4", y=3)
    assert (values(selection), headers(selection)) == ([[400, 410], [0.2, 0.4]], header.split(",")[::2])


@pytest.mark.parametrize("gap", ["", "NaN", "n/a", "#N/A", "-", "OVER", "#DIV/0!", "lid opened"])
def test_rows_with_a_missing_cell_are_left_out_and_reported(gap):
    selection = select(f"t,y,other\n{gap},9,1\n1,8,{gap}\n2,{gap},1\n3,6,1\n4,5,1")
    assert values(selection) == [[1, 3, 4], [8, 6, 5]]
    assert (selection.lines.tolist(), selection.skipped_lines) == ([3, 5, 6], (2, 4))


def test_choosing_columns():
    table = "T,t,Rate_Constant (1/s)\n300,1,7\n310,2,8"
    assert headers(select(table, "t", "T")) == ["t", "T"]
    for name in ("rate constant", "RATE_CONSTANT (1/S)", 3, "3"):
        assert values(select(table, None, name)) == [[300, 310], [7, 8]]
    for columns, cause in [(("k",), "no column 'k'.*'T'"), ((0,), "from 1 to 3"), ((1, "T"), "twice")]:
        with pytest.raises(ChemLabError, match=cause):
            select(table, *columns)
    with pytest.raises(ChemLabError, match="no column"):
        select(table, "rate constant (1/min)")
    with pytest.raises(ChemLabError, match="columns 2 and 3"):
        select("t,A,A\n1,2,3", "t", "a")


@pytest.mark.parametrize("text", [GROUPED, "set,t,y\nA,0,9\n,1,5\nb,0,8\n,1,2"])
def test_groups_are_never_pooled_silently(text):
    table = text
    with pytest.raises(ChemLabError, match=r"'set' holds 2 groups \('A', 'b'\)"):
        select(table)
    assert values(select(table, where=("SET", ["B"]))) == [[0, 1], [8, 2]]
    assert values(select(table, pool=True)) == [[0, 1, 0, 1], [9, 5, 8, 2]]
    with pytest.raises(ChemLabError, match="has no 'C'"):
        select(table, where=("set", ["C"]))


def test_a_label_in_another_spelling_loses_no_row():
    table = "set,t,y\nparent,0,9\nParent,1,5\nparent.,2,3\nA,0,8\na,1,2"
    assert select(table, where=("set", ["parent"])).lines.tolist() == [2, 3, 4]
    assert select(table, where=("set", ["a", "PARENT"]), pool=True).lines.tolist() == [2, 3, 4, 6]


def test_labels_that_start_with_a_number_are_groups():
    table = "t,y,bath\n0,9,25 C\n1,5,25 C\n0,9,40 C\n1,2,40 C"
    with pytest.raises(ChemLabError, match=r"from 25 to 40.*--where 'bath=25 C'"):
        select(table)


def test_numbered_runs_are_groups():
    table = "run,t,y\n1,0,9\n1,1,5\n2,0,8\n2,1,2"
    with pytest.raises(ChemLabError, match="'run' holds 2 groups"):
        select(table)
    assert values(select(table, where=("run", ["2"]))) == [[0, 1], [8, 2]]


@pytest.mark.parametrize(
    ("text", "decimal", "expected"),
    [
        ("x;y\n1;1,234\n2;0,5", None, [1.234, 0.5]),
        ("x;y\n1;1.234\n2;2.345", None, [1.234, 2.345]),
        ("x;y\n1;1,234E+03\n2;2,345E+03", None, [1234, 2345]),
        ("x;y\n1;1.234,5\n2;7", None, [1234.5, 7]),
        ('x,y\n1,"1,234.5"\n2,"1,234,567"', None, [1234.5, 1234567]),
        ("x;y\n1;1,234\n2;7", ",", [1.234, 7]),
        ("x;y\n1;1,234\n2;7", ".", [1234, 7]),
    ],
)
def test_decimal_marks(text, decimal, expected):
    assert values(select(text, decimal=decimal))[1] == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("t,y\n", "no rows of numbers"),
        ("t\n1\n2", "2 columns of numbers are needed; the file has 't'"),
        ("t,y\n1,\n,2", "no row has a number in each"),
        ("t;y\n1;1,234\n2;7", "line 2, column 'y': '1,234' could be 1.234 or 1234; say which"),
        ("t;y\n0,5;1.234\n2;7", "line 2.*could be"),
        ("t;y\n1;950\n2;1.200", "line 3.*could be"),
        ("t,y\n0,5,1,5\n1,5,2,5", "line 2.*4 cells where the header has 2"),
        ("t\ty\n1\t0\t9\n2\t5\t8", "line 2.*name every column"),
        ("1,900\n2,950\n3,1,200", "line 3.*3 cells"),
        ("t y z\n1 2 3\n2   4\n3 4 5", "line 3.*2 cells"),
        ("t,y\nca. 1,9\n2,8\n3,7", "line 2, column 't': 'ca. 1' is not a number"),
        ("t,y\n~1,~9\n2,8\n3,7", "line 2.*'~1'"),
        ("1O,9\n2,8\n3,7", "line 1.*'1O'"),
        ("t,y\n1,1e999\n2,8", "line 2.*too large"),
        ("t,y,z\n1 min,9,5\n2 min,8,5", "line 2.*unit goes in the header"),
        ("t,y\n1 min,9 mM\n2 min,8 mM", "unit goes in the header"),
        ("t,y\n10:30,9\n10:30:20,8", "line 3.*not a time like '10:30'"),
        ("t,y\n12:59:00,9\n1:00:00,8\n1:01:00,7", "times go back"),
        ("t,y\n3/4/2021 23:00,9\n4/4/2021 1:00,8", "line 3.*date.*unclear"),
        ("id,t,y\na,1,9\nb,2,8\nTotal,3,17", "line 4: 'Total' is a summary"),
        ("t,y\n1,9\n2,8\n\nRun B\nt,y\n1,7\n2,6", "2 tables.*lines 2-3.*lines 7-8"),
        ('t,y,note\n1,9,"oops\n2,8,\n3,7,', "line 2.*quote"),
        ("\n" * 200_001, "limit of 200,000 lines"),
        ("1," * 3000 + "\n" + "1,2\n" * 1000, "2,000,000 cells"),
    ],
    ids=lambda value: value[:20],
)
def test_unclear_files_get_the_line_the_value_and_the_fix(text, cause):
    with pytest.raises(ChemLabError, match=cause):
        select(text)


def test_reading_from_disk(tmp_path):
    path = tmp_path / "data.csv"
    with pytest.raises(ChemLabError, match="cannot read"):
        read_sheets(path)
    path.write_text("T (\xb0C),k\n" + BODY, encoding="utf-8-sig")
    assert read_sheets(path)[0].rows[0].cells == ["T (\xb0C)", "k"]
    path.write_bytes(b"\x89PNG\x81\x8d\x00")
    with pytest.raises(ChemLabError, match="save it as 'CSV UTF-8'"):
        read_sheets(path)
    path.write_bytes(b"1" * (MAX_FILE_BYTES + 1))
    with pytest.raises(ChemLabError, match="limit of 10 MB"):
        read_sheets(path)


@pytest.mark.skipif(not DATA.is_dir(), reason="the reference data in ../shared/data is absent")
@pytest.mark.parametrize(
    "name",
    ["kinetics_focus2006", "arrhenius_tables", "enzyme_puromycin", "nist_boxbod", "uvvis_dye_spectra"],
)
def test_reference_files_agree_with_numpy(name):
    path = DATA / f"{name}.csv"
    (table,) = tables_in(path, None)
    expected = np.genfromtxt(path, delimiter=",", skip_header=1).T
    expected = expected[~np.isnan(expected).all(axis=1)]
    np.testing.assert_array_equal([table.numbers(index) for index in table.numeric], expected)


finite = st.floats(allow_nan=False, allow_infinity=False)


@seeded
@given(
    st.lists(st.tuples(finite, finite), min_size=1, max_size=6),
    st.sampled_from(",;\t|"),
    st.sampled_from(".,"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from([[], [["x", "y"]], [["A title"], [], ["x", "y"]]]),
)
def test_what_the_csv_module_writes_is_read_exactly_or_called_ambiguous(rows, separator, mark, quoting, head):
    file = io.StringIO()
    cells = [[repr(number).replace(".", mark) for number in row] for row in rows]
    csv.writer(file, delimiter=separator, quoting=quoting).writerows(head + cells)
    expected = np.array(rows).T.tolist()
    assert values(select(file.getvalue(), decimal=mark)) == expected
    try:
        outcome = values(select(file.getvalue()))
    except ChemLabError as error:
        outcome = str(error)
    assert outcome == expected or "could be" in outcome


@seeded
@given(st.lists(st.sampled_from([*'12,,;\t \n\n\r".-#(a\0', "1,2\n", "min", "NaN", "1:05"]), max_size=25).map("".join))
def test_any_text_gives_finite_numbers_or_a_message(text):
    try:
        selection = select(text)
    except ChemLabError:
        return
    assert np.isfinite(values(selection)).all()
