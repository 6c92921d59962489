"""Small files in the shapes that instruments and students save, each with its right value."""

import math
import zipfile
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

from chemlab_gym import ChemLabError, fit, fit_file
from chemlab_gym.fitting.reading.files import MAX_UNPACKED_BYTES

TIMES = range(0, 240, 30)
NM = range(400, 700, 20)


def signal(time, k=0.015):
    return round(0.05 + 0.8 * math.exp(-k * time), 5)


def rows(row, over=TIMES):
    return "".join(f"{row(x)}\n" for x in over)


def stamped(form, start=datetime(2024, 3, 4, 23, 58, 10)):
    return "Time,A\n" + rows(lambda t: f"{start + timedelta(seconds=t):{form}},{signal(t)}")


def band(nm, peak):
    return round(math.exp(-(((nm - peak) / 50) ** 2)), 6)


def values(result):
    return {name: estimate.value for name, estimate in result.estimates.items()}


@pytest.fixture
def save(tmp_path):
    def write(text, name="data.csv", encoding="utf-8"):
        (tmp_path / name).write_text(text, encoding)
        return tmp_path / name

    return write


EARLY, LATE = (rows(lambda t: f"{t},{signal(t)}", part) for part in (TIMES[:4], TIMES[4:]))
PAIRS = rows(lambda t: f"{t / 3},{signal(t / 3, 0.045)},{t},{signal(t)}")
DECAYS = {
    "event": (f"t,A\n{EARLY}Lid opened at 95 s\n{LATE}", {}),
    "timed event": (f"t,A\n{EARLY}95,lid opened\n{LATE}", {}),
    "wide event": (f"t,A\n{EARLY}Event,1,Injection\n{LATE}", {}),
    "log": (f"blue,,\nt,A,\n{EARLY}{LATE}\nblue,\nEdited: 3/4/2021 9:10:00 AM, Was:0, Now:1\n<Last> , 590.0\n", {}),
    "log with numbers": (f"t,A\n{EARLY}{LATE}\nMethod\nName,test\nCycle,Stop\n590.0,2.0\nSlit,2.0\n", {}),
    "workings": (f"t,A\n{EARLY}{LATE}\nk,0.02\nR2,0.99\n", {}),
    "runs": (f"Run 1: Time,Run 1: Abs,Run 2: Time,Run 2: Abs\n{PAIRS}", {"y": "Run 2: Abs"}),
    "numbered runs": (f"t1,A1,t2,A2\n{PAIRS}", {"y": "A2"}),
    "runs by x": (f"t1,A1,t2,A2\n{PAIRS}", {"x": "t2"}),
    "runs in Swedish": (f"Tid,Ext,Tid,Ext\n{PAIRS}", {"y": 4}),
    "names above": (f"blue,,red,\nTime,Abs,Time,Abs\ns,AU,s,AU\n{PAIRS}", {"y": "red"}),
    "two units": ("time (s),time (min),A\n" + rows(lambda t: f"{t},{t / 60},{signal(t)}"), {}),
    "elapsed": (stamped("%H:%M:%S", datetime(2024, 3, 4)), {}),
    "minutes": (stamped("%M:%S", datetime(2024, 3, 4)), {}),
    "midnight": (stamped("%H:%M:%S"), {}),
    "AM and PM": (stamped("%I:%M:%S %p"), {}),
    "dates": (stamped("%Y-%m-%dT%H:%M:%S"), {}),
    "clock range": (stamped("%H:%M:%S", datetime(2024, 3, 4, 9)) + "09:09:00,7\n", {"x_max": "9:05:00"}),
    "epoch": ("t,A\n" + rows(lambda t: f"{1.7e9 + t},{signal(t)}"), {}),
    "origin": ("t,A\n0,0\n" + rows(lambda t: f"{t + 20},{signal(t)}"), {"origin": 20}),
    "range": (f"t,A\n-5,0\n{EARLY}{LATE}900,3\n", {"x_min": 0, "x_max": 300}),
    "percent": ("t,%T\nRun started\n" + rows(lambda t: f"{t},{100 * 10 ** -signal(t)}"), {}),
    "fraction": ("t,Transmittance\n" + rows(lambda t: f"{t},{10 ** -signal(t)}"), {}),
    "told": ("t,light\n" + rows(lambda t: f"{t},{10 ** -signal(t)}"), {"signal": "transmittance"}),
    "where": ("t,A,run\n" + rows(lambda t: f"{t},{signal(t)},1.0\n{t},{signal(t, 0.1)},2.0"), {"where": {"run": 1}}),
    "on its side": (",".join(map(str, ["t", *TIMES])) + "\n" + ",".join(map(str, ["A", *map(signal, TIMES)])), {}),
}
RIGHT = pytest.approx({"rate_constant": 0.015, "initial": 0.85, "baseline": 0.05}, rel=1e-3)


@pytest.mark.parametrize(("text", "options"), DECAYS.values(), ids=DECAYS)
def test_a_decay_however_it_is_saved(save, text, options):
    result = fit_file("kinetics", save(text), **options)
    assert (values(result), len(result.readings.x)) == (RIGHT, 8)


def test_lines_that_are_left_out_are_named(save):
    result = fit_file("kinetics", save(f"t,A\n{EARLY}95,OVER\n{LATE}\nMethod\n"))
    assert "line 6, with '95 OVER'" in result.warnings[0]
    assert "line 12, from 'Method'" in result.notes[0]
    assert result.to_dict()["skipped_lines"] == [6]


@pytest.mark.parametrize("between", ["\n", "Run 2\nt,A\n"])
def test_a_second_table_is_not_pooled_silently(save, between):
    with pytest.raises(ChemLabError, match="there are 2 tables"):
        fit_file("kinetics", save(f"t,A\n{EARLY}{LATE}{between}{EARLY}{LATE}"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("end", ["", "\n"])  # an even number of bytes could pass for UTF-16
def test_encodings(save, encoding, end):
    body = rows(lambda c: f"{c};{1e9 * math.exp(-60e3 / 8.314462618 / (c + 273.15)):.6f}", range(10, 60, 10))
    result = fit_file("arrhenius", save("T (\xb0C);k (1/s)\n" + body.replace(".", ",") + end, encoding=encoding))
    assert result.readings.x_name == "T (\xb0C)"
    assert values(result)["activation_energy_kj_mol"] == pytest.approx(60, abs=0.01)


def test_workbooks(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "lab.xlsx") as book:
        for name, form, start in (("clock", "hh:mm:ss", 0.6), ("elapsed", "[h]:mm:ss", 0), ("days", "0.00", 0.6)):
            sheet, style = book.add_worksheet(name), book.add_format({"num_format": form})
            sheet.write(0, 0, "Fading of a dye")
            sheet.write_row(2, 1, ["Time", "A"])
            for row, time in enumerate(TIMES, 3):
                sheet.write(row, 1, start + time / 86400, style)
                sheet.write(row, 2, signal(time))
    for name in ("clock", "elapsed"):
        assert values(fit_file("kinetics", path, sheet=name)) == RIGHT
    assert values(fit_file("kinetics", path, sheet="days"))["rate_constant"] == pytest.approx(1296, rel=1e-3)
    with pytest.raises(ChemLabError, match=r"'clock'.*'elapsed'.*'days'.; choose one, as with --sheet clock"):
        fit_file("kinetics", path)
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(ChemLabError, match="cannot read"):
        fit_file("kinetics", path)


def test_a_workbook_past_the_limits_is_refused(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "far.xlsx") as book:
        book.add_worksheet().write(100_000, 100, 1)
    with pytest.raises(ChemLabError, match="2,000,000 cells"):
        fit_file("kinetics", path)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(MAX_UNPACKED_BYTES + 1))
    with pytest.raises(ChemLabError, match="unpacks to more than the limit of 50 MB"):
        fit_file("kinetics", path)


def test_replicate_columns_are_pooled_or_named(save):
    path = save("S,v1,v2,v3\n" + rows(lambda s: ",".join(map(str, [s, *(v * s / (2 + s) for v in (9, 10, 14))]))))
    assert values(fit_file("enzyme", path, y=["v1", "v2", "v3"], pool=True)) == pytest.approx({"vmax": 11, "km": 2})
    assert "Not fitted: 'v2', 'v3'" in fit_file("enzyme", path).notes[0]
    with pytest.raises(ChemLabError, match="--pool"):
        fit_file("enzyme", path, y=["v1", "v2"])


def test_spectra_in_several_files_side_by_side_or_in_rows(save):
    curves = {"red": [band(nm, 500) for nm in NM], "blue": [band(nm, 600) for nm in NM]}
    curves["mix"] = [0.5 * red + 0.8 * blue for red, blue in zip(*curves.values(), strict=True)]
    sideways = save(rows(lambda pair: ",".join(map(str, [pair[0], *pair[1]])), {"sample": NM, **curves}.items()))
    red = save("nm,Abs\n" + rows(lambda nm: f"{nm},{band(nm, 500)}", NM), "red.csv")
    blue = save("nm,%T\n" + rows(lambda nm: f"{nm},{100 * 10 ** -band(nm, 600)}", NM), "blue.csv")
    pairs = rows(lambda nm: f"{nm},{band(nm, 500)},{nm + 10},{band(nm + 10, 600)}", range(380, 720, 10))
    both = save("red,,blue,\nWavelength,Abs,Wavelength,Abs\n" + pairs, "both.csv")
    for spectra in (sideways, [red, blue], both):
        found = values(fit_file("uvvis", sideways, y="mix", spectra=spectra))
        assert list(found.values()) == pytest.approx([0.5, 0.8], rel=1e-4)
        assert [name.split()[0] for name in found] == ["red", "blue"]


def test_a_row_of_totals_is_no_spectrum(save):
    path = save("sample,440,480,520,560\nred,3,2,1,0\nmix,6,4,2,0\nTotal,9,6,3,0\n")
    with pytest.raises(ChemLabError, match="line 4: 'Total' is a summary"):
        fit_file("uvvis", path, y="mix", spectra=path)


def test_masked_readings_are_left_out():
    y = np.ma.masked_greater([*map(signal, TIMES), 9], 1)
    assert values(fit("kinetics", [*TIMES, 100], y)) == RIGHT


@pytest.mark.parametrize(
    "times",
    [
        [timedelta(seconds=t) for t in TIMES],
        np.array(TIMES, "m8[s]").astype("m8[us]"),
        pd.Series(pd.to_timedelta(TIMES, "s")),
        pd.Series(pd.date_range("2024-03-04", periods=8, freq="30s")),
        pd.Series(pd.date_range("2024-03-04", periods=8, freq="30s", tz="UTC")),
    ],
)
def test_durations_and_dates_are_seconds(times):
    assert values(fit("kinetics", times, [*map(signal, TIMES)])) == RIGHT
