"""Names, units and cells mean what they say, and whatever is not fitted is named."""

import math
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

from chemlab_gym import ChemLabError, fit, fit_file

TIMES = [0, 2, 5, 10, 15, 20, 30, 45]
CHAIN = "A -> B; B -> C"
MADE = pytest.approx([0.1, 0.03], rel=1e-3)


def a(t, start=1):
    return round(start * math.exp(-0.1 * t), 7)


def b(t, start=1):
    return round(start * (math.exp(-0.03 * t) - math.exp(-0.1 * t)) / 0.7, 7)


def rows(row, over=TIMES):
    return "".join(f"{row(x)}\n" for x in over)


def found(result, count=1):
    return [estimate.value for estimate in result.estimates.values()][:count]


@pytest.fixture
def save(tmp_path):
    def write(text, name="data.csv"):
        (tmp_path / name).write_text(text, "utf-8")
        return tmp_path / name

    return write


@pytest.fixture
def book(tmp_path):
    """A cell is a value, or a value and its format."""

    def write(**sheets):
        with xlsxwriter.Workbook(tmp_path / "data.xlsx") as workbook:
            for name, grid in sheets.items():
                sheet = workbook.add_worksheet(name)
                for i, j, cell in ((i, j, cell) for i, row in enumerate(grid) for j, cell in enumerate(row)):
                    value, code, *stored = cell if isinstance(cell, tuple) else (cell, "General")
                    sheet.write(i, j, value, workbook.add_format({"num_format": code}), *stored)
        return tmp_path / "data.xlsx"

    return write


DECAY = rows(lambda t: f"{t},{a(t)}")
DECAYS = {
    "plate": "Cycle,Time,T\xb0 600,A1,D1,H1\n"
    + rows(lambda t: f"{t + 1},0:00:{t:02},37.{t % 2},{a(t)},{t % 7},{t % 3}"),
    "plate on its side": rows(
        lambda row: ",".join(map(str, row)), [["Cycle", *range(1, 9)], ["Time [s]", *TIMES], ["A1", *map(a, TIMES)]]
    ),
    "a bare T": "T,time,dye\n" + rows(lambda t: f"25.{t % 3},{t},{a(t)}"),
    "a stamp": "stamp,Time (s),A\n" + rows(lambda t: f"9:{t:02}:00,{t},{a(t)}"),
    "the day of the run": "date,Tid,Ext\n" + rows(lambda t: f"2026-01-31,{t},{a(t)}"),
    "summary above": "Well,R2,Slope\nA1,1,2\nA2,3,5\nA3,2,7\n\nTime,A\n" + DECAY,
    "summary below": f"Time,A\n{DECAY}\nWell,Slope,R2\nA1,1,2\nA2,3,5\nA3,2,7\n",
    "header again": "t,A\n" + DECAY.replace("\n15,", "\nt,A\n15,"),
    "limits": f"t,A\n{DECAY}60,<0.01\n90,< 0.01\n",
}


@pytest.mark.parametrize("text", DECAYS.values(), ids=DECAYS)
def test_a_decay_among_other_things(save, text):
    result = fit_file("kinetics", save(text))
    assert (found(result), len(result.readings.x)) == (pytest.approx([0.1], rel=1e-3), 8)


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d.%m.%Y", "%Y/%m/%d,%H:%M:%S"])
def test_dates_are_times(save, form):
    text = rows(lambda t: f"{datetime(2026, 1, 20, 9) + timedelta(t):{form}},{a(t)}")
    header = "date,time,A\n" if "," in form else "date,A\n"
    assert found(fit_file("kinetics", save(header + text))) == pytest.approx([0.1 / 86400], rel=1e-3)


@pytest.mark.parametrize(
    ("kind", "text", "options", "cause"),
    [
        ("kinetics", f"t,A\n{DECAY}{DECAY}", {}, "2 tables.*--table 1, or .* --table 1 --table 2 --pool"),
        ("kinetics", f"Tid,Ext\n{DECAY}\nWell,Slope,R2\nA1,1,2\nA2,3,5\nA3,2,7\n", {}, "2 tables"),
        ("kinetics", f",t,A\n{rows(lambda t: f',{t},{a(t)}')}\nResults\n,,1,2\n,A,1,3\n,B,1,3", {}, "with --table 1$"),
        ("kinetics", f"t,A\n{DECAY}", {"table": 2}, "unknown table '2'"),
        ("kinetics", f"t,A\n{DECAY}", {"sheet": "one"}, "in a text file"),
        ("kinetics", "date,A\n" + rows(lambda t: f"3/{t // 2 + 1}/2026,{a(t)}"), {}, "write dates as"),
        ("kinetics", "t,%T\n" + rows(lambda t: f"{t},{10 ** -a(t)}"), {}, "--signal fraction"),
        ("kinetics", "t,A (20 \xb0C),A (30 \xb0C)\n0,1,1\n1,2,3", {"y": [2, 3], "pool": True}, "from 20 to 30"),
        ("kinetics", f"Temperature,20\nt,A\n{DECAY}\nTemperature,30\nt,A\n{DECAY}", {"pool": True}, "from 20 to 30"),
        ("enzyme", "S,v (uM/s),v (uM/min)\n1,1,60\n2,2,120", {"y": [2, 3], "pool": True}, "'uM/s', 'uM/min'"),
        ("enzyme", "E conc,S conc,v\n" + rows(lambda s: f"{s % 3},{s},{s / (s + 2)}"), {}, "two columns look like it"),
        (
            "arrhenius",
            "T (C),k\n1,1\n2,2\n3,3\n\nT (K),k\n301,4\n302,5\n303,6",
            {"table": [1, 2], "pool": True},
            "units",
        ),
        ("network", "t,A (mM),B (mg/L)\n0,1,0\n1,2,3", {"reactions": CHAIN}, "'mM', 'mg/L'"),
        ("network", "t,A (mM),B (area)\n0,1,0\n1,2,3", {"reactions": CHAIN}, "'mM', 'area'"),
        ("network", "t (s),A,t (min),B\n0,1,0,0\n1,2,1,3", {"reactions": CHAIN}, "'s', 'min'"),
        ("network", "t,A_0 (mM),B/uM\n0,1,0\n1,1,3", {"reactions": CHAIN}, "'mM', 'uM'"),
        ("kinetics", "t,unit,A\n0,s,1\n1,min,2", {"pool": True}, "x is in different units"),
        ("kinetics", f"t (s),A\n{DECAY}t (min),A\n1,2\n2,1\n3,0", {"table": [1, 2], "pool": True}, "'s', 'min'"),
        ("network", f"t,A\n{DECAY}t,B\n{DECAY}", {"reactions": CHAIN}, "2 tables"),
        ("network", "t,A,A\n0,1,1\n1,2,3", {"reactions": CHAIN}, "columns 2 and 3 are both of A.*--pool"),
        ("network", "t,A,pH\n" + rows(lambda t: f"{t},1,5\n{t},2,7"), {"reactions": CHAIN}, "--where pH=5"),
        ("network", "t,A\n0,1\n1,2\n\nx\n" * 101, {"reactions": CHAIN}, "more than 100 tables"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_could_be_read_in_two_ways_is_refused(save, kind, text, options, cause):
    with pytest.raises(ChemLabError, match=cause):
        fit_file(kind, save(text), **options)


def test_what_is_not_fitted_is_named(save):
    body = rows(lambda t: f"{t},{a(t)},{t % 3},{t if t == 5 else 'n.d.' if t < 15 else ''}")
    path = save(f"Slit,2\n\nWell,Slope,R2\nA1,1,2\nA2,3,5\nA3,2,7\n\nGain,3\ntime,A,blank,rare\n{body}")
    for result in (fit_file("kinetics", path), fit_file("network", path, reactions="A ->")):
        assert all(word in str(result) for word in ("'blank', 'rare'", "table 1 (lines 4-6", "line 8, from 'Gain 3'"))
    long = save("t,compound,value\n" + rows(lambda t: f"{t},A,{a(t)}\n{t},impurity,0.1"))
    assert "Not fitted: 'impurity'" in str(fit_file("network", long, reactions="A ->"))


LONG = rows(lambda t: f"{t},A,{a(t)},IR,v{t}\n{t},B,{b(t)},HPLC,v{t}")
ONE_RUN = {
    "instrument and vial": "t,species,conc,method,vial\n" + LONG,
    "a row for each instrument": "t,method,A,B\n" + rows(lambda t: f"{t},IR,{a(t)},\n{t},HPLC,,{b(t)}"),
    "names above": "IR,,HPLC,\ntime,A,time,B\n" + rows(lambda t: f"{t},{a(t)},{t + 1},{b(t + 1)}"),
    "a clock and a number": "time,A,time (sec),B\n" + rows(lambda t: f"0:00:{t:02},{a(t)},{2 * t},{b(2 * t)}"),
    "spellings of a unit": "t,A_uM,B (\xb5mol/L)\n" + rows(lambda t: f"{t},{a(t)},{b(t)}"),
    "methods in brackets": "t,A (IR),B (HPLC)\n" + rows(lambda t: f"{t},{a(t)},{b(t)}"),
    "deviations": "t,A (sd),A,B_mean,B_sd\n" + rows(lambda t: f"{t},0.02,{a(t)},{b(t)},0.01"),
}


@pytest.mark.parametrize("text", ONE_RUN.values(), ids=ONE_RUN)
def test_one_run_stays_one(save, text):
    result = fit_file("network", save(text), reactions=CHAIN)
    assert (sorted(found(result, 2), reverse=True), result.details["runs"]) == (MADE, ["1"])


@pytest.mark.parametrize("name", ["T", "t", "X", "NO", "ID", "run", "min", "Temp", "SD", "Se", "2PG", "Pd(OAc)2"])
@pytest.mark.parametrize("unit", ["", " (mM)"])
def test_a_column_named_for_a_species_is_that_species(save, name, unit):
    path = save(f"{name}{unit},time,B\n" + rows(lambda t: f"{a(t, 1e7):.0f},{t},{b(t, 1e7):.0f}"))
    result = fit_file("network", path, reactions=f"{name} -> B; B ->")
    assert (found(result, 2), len(result.readings.x)) == (MADE, 16)


def test_a_number_before_a_name_that_no_column_has_is_a_coefficient():
    result = fit(
        "network", TIMES, {"A": [a(t) for t in TIMES], "B": [2 - 2 * a(t) for t in TIMES]}, reactions="A -> 2B"
    )
    assert (found(result), result.equation) == (pytest.approx([0.1], rel=1e-3), "A -> 2 B")
    assert "[2B]" in str(result)


def test_a_name_with_a_number_that_is_not_measured():
    with pytest.raises(ChemLabError, match="--fix 3PG_0="):
        fit("network", TIMES, {"2PG": [*map(b, TIMES)]}, reactions="3PG -> 2PG; 2PG ->")
    with pytest.raises(ChemLabError, match=r"write \[3PG\]"):
        fit("network", TIMES, {"B": [*map(b, TIMES)]}, reactions="3PG -> B; B ->")


def test_runs_and_species_from_several_files(save):
    paths = [save("t,A\n" + DECAY, "ir.csv"), save("t (s),B\n" + rows(lambda t: f"{t + 1},{b(t + 1)}"), "hplc.csv")]
    result = fit_file("network", paths, reactions=CHAIN)
    assert (found(result, 2), result.details["runs"]) == (MADE, ["1"])
    hours = {"morning": 9, "evening": 18}
    paths = [
        save("t,A,B\n" + rows(lambda t, h=h: f"{h}:00:{t:02},{a(t, h)},{b(t, h)}"), f"{n}.csv")
        for n, h in hours.items()
    ]
    result = fit_file("network", paths, reactions=CHAIN)
    assert (found(result, 2), result.details["runs"]) == (MADE, [*hours])


def test_arrays_have_units_limits_and_replicates_too():
    y = {"A1 (mM)": [*map(a, TIMES)], "A2": [*map(a, TIMES[:-1]), "<0.02"], "B (mM)": [*map(b, TIMES)]}
    result = fit("network", TIMES, pd.DataFrame(y).assign(pH=7), reactions=CHAIN, species={"A": ["A1", "A2"]})
    assert (found(result, 2), len(result.readings.x)) == (MADE, 23)
    assert "'pH'" in str(result)
    with pytest.raises(ChemLabError, match="one temperature at a time"):
        fit("network", TIMES, {"A": TIMES, "T (K)": [293, 303] * 4}, reactions="A -> T")
    with pytest.raises(ChemLabError, match="'mM', 'uM'"):
        fit("network", TIMES, {"A (mM)": TIMES, "B (uM)": TIMES}, reactions=CHAIN)
    assert found(fit("kinetics", TIMES, y["A2"])) == pytest.approx([0.1], rel=1e-3)


def test_a_second_axis_is_neither_dye_nor_mixture(save, book):
    nm = np.arange(400, 600, 20.0)
    red, blue = (np.exp(-(((nm - peak) / 50) ** 2)) for peak in (450, 550))
    mixture = pd.DataFrame({"nm": nm, "Wavenumber": 1e7 / nm, "mix": 0.5 * red + 0.8 * blue})
    sheets = {
        name: [["nm", "E", "Abs"], *zip(nm, 1240 / nm, own, strict=True)]
        for name, own in (("red", red), ("blue", blue))
    }
    for spectra in ({"nm": nm, "nu": 1e7 / nm, "red": red, "blue": blue}, book(**sheets)):
        result = fit_file("uvvis", save(mixture.to_csv(index=False)), spectra=spectra)
        assert dict(zip(result.estimates, found(result, 3), strict=True)) == pytest.approx({"red": 0.5, "blue": 0.8})
    with pytest.raises(ChemLabError, match="another scale"):
        fit("uvvis", nm, 1e7 / nm, spectra=spectra)


def test_a_stored_number_has_no_decimal_mark(book, save):
    rates = [[s, round(9.976 * s / (2 + s), 3)] for s in (1, 2, 4, 8, 16)]
    path = book(one=[["S", "v"], *rates, [0.5, "1,995"]])
    assert found(fit_file("enzyme", path, decimal=",")) == pytest.approx([9.976], rel=1e-3)
    path = save("S;v\n0.5;1.995\n" + rows(lambda row: "{};{}".format(*row), rates))
    assert found(fit_file("enzyme", path, decimal=",")) == pytest.approx([9.976], rel=1e-3)


@pytest.mark.parametrize(("header", "signal"), [("%T", "fraction"), ("Transmittance", None)])
def test_a_percent_format_is_divided_once(book, header, signal):
    path = book(one=[["t", header], *([t, (10 ** -a(t), "0.0%")] for t in TIMES)])
    assert found(fit_file("kinetics", path, signal=signal), 3) == pytest.approx([0.1, 1, 0], abs=1e-4)
    if signal:
        with pytest.raises(ChemLabError, match="--signal fraction"):
            fit_file("kinetics", path)


@pytest.mark.parametrize("code", ["hh:mm:ss", "[h]:mm:ss", "yyyy-mm-dd hh:mm"])
def test_hours_past_24_and_midnight_in_a_workbook(book, code):
    path = book(one=[["t", "A"], *([(46000 * ("y" in code) + t / 5, code), a(t)] for t in TIMES)])
    assert found(fit_file("kinetics", path)) == pytest.approx([0.5 / 86400], rel=1e-4)


@pytest.mark.parametrize("stored", ["", 0])
def test_a_formula_with_no_value_is_named(book, stored):
    grid = [["t", "A", "raw"], *([t, (f"=C{i}/2", "General", stored), 2 * a(t)] for i, t in enumerate(TIMES, 2))]
    with pytest.raises(ChemLabError, match="the formula in B2 has no stored value"):
        fit_file("kinetics", book(one=grid))
    worked = [["t", "B"], *([t, (f"=C{i}/2", "General", 1 - a(t))] for i, t in enumerate(TIMES, 2))]
    assert found(fit_file("kinetics", book(one=worked))) == pytest.approx([0.1], rel=1e-3)
