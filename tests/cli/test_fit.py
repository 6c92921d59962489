import io
import json
import math
import shlex

import pytest

from chemlab_gym.cli import main

DECAY = [(t, round(0.1 + math.exp(-0.3 * t), 4)) for t in range(8)]
RATES = [(t, 1e8 * math.exp(-50e3 / 8.314462618 / (t + 273.15))) for t in (20, 30, 40, 50)]


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    """Writes the rows to a file, and gives what the command prints, or its error."""
    monkeypatch.chdir(tmp_path)

    def command(kind, header, rows, options=""):
        (tmp_path / "data.csv").write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]), "utf-8")
        status = main(["fit", kind, "data.csv", *shlex.split(options)])
        printed = capsys.readouterr()
        assert bool(status) == bool(printed.err)
        return printed.err or printed.out

    return command


def value(printed, name):
    return json.loads(printed)["estimates"][name]["value"]


def test_json_has_the_stated_names(run):
    estimates = json.loads(run("kinetics", "time,A", DECAY, "--json --fix baseline=0.1"))["estimates"]
    assert list(estimates) == ["rate_constant", "initial", "baseline"]
    assert estimates["rate_constant"] == pytest.approx({"value": 0.3, "stderr": 0}, abs=1e-4)
    assert estimates["baseline"] == {"value": 0.1, "stderr": 0}
    rates = [(s, 5 * s / (2 + s)) for s in (1, 2, 4, 8)]
    assert list(json.loads(run("enzyme", "[S] (mM),rate (mM/s)", rates, "--json"))["estimates"]) == ["vmax", "km"]


def test_the_report_names_its_columns_and_skipped_lines(run):
    printed = run("kinetics", "time (s),A\x1b[2J", [*DECAY, (8, ""), (9, 0.1672)])
    assert "x is 'time (s)'" in printed
    assert "empty cell: line 10." in printed
    assert "Next measurement: time (s) = " in printed
    assert "\x1b" not in printed


def test_swapped_columns_are_put_right_or_refused_with_advice_that_works(run):
    rows = [row[::-1] for row in DECAY]
    assert "choose with --x 'Time (min)'" in run("kinetics", "Dye,Time (min)", rows)
    for header, options in [("Dye,Time (min)", "--x 'Time (min)' --json"), ("Absorbance,Time (min)", "--json")]:
        assert value(run("kinetics", header, rows, options), "rate_constant") == pytest.approx(0.3, abs=1e-3)


def test_a_column_between_x_and_y_is_not_fitted_by_default(run):
    rows = [(t, 25 + t / 9, a, a) for t, a in DECAY]
    assert "y is 'absorbance'" in run("kinetics", "time,bath,absorbance,other", rows)
    assert "--y A1" in run("kinetics", "time,bath,A1,A2", rows)


def test_series_at_several_inhibitor_strengths_are_not_pooled_silently(run):
    rows = [(s, 5 * s / (2 + i + s), i) for i in (0, 2.5) for s in (1, 2, 4, 8)]
    assert "--where inhibitor=0" in run("enzyme", "s,v,inhibitor", rows)
    assert value(run("enzyme", "s,v,inhibitor", rows, "--where inhibitor=2.5 --json"), "km") == pytest.approx(4.5)
    assert "8 readings" in run("enzyme", "s,v,inhibitor", rows, "--pool")


@pytest.mark.parametrize(
    "header", ["T_C", "T (\xb0C)", "Temp/\u2103", "temperature_celsius", "TempC", "T [deg C]", "T_K", "T/K", "kelvin"]
)
def test_the_header_gives_the_temperature_unit(run, header):
    rows = [(t + 273.15 * ("k" in header.lower()), k) for t, k in RATES]
    assert value(run("arrhenius", f"{header},k", rows, "--json"), "activation_energy_kj_mol") == pytest.approx(50)


@pytest.mark.parametrize(
    ("header", "options", "cause"),
    [
        ("T,k", "", "unit of 'T' is unclear"),
        ("T_K,k", "--temperature-unit C", "given as C, but the header is 'T_K'"),
        ("T (\xb0F),k", "", "Fahrenheit"),
        ("1000/T (1/K),k", "", "reciprocal"),
        ("T_C,ln k", "", "logarithm"),
        ("slope,T_C", "", "--x T_C"),
        ("T_C,k", "--fix ln_a=1 --fix ln_a=2", "twice"),
    ],
)
def test_doubtful_arrhenius_files_are_refused(run, header, options, cause):
    assert cause in run("arrhenius", header, RATES, options)


def test_a_negative_rate_constant_is_named_with_its_line(run):
    assert "line 6: 'k' is -0.5; a rate constant cannot be negative" in run("arrhenius", "T_C,k", [*RATES, (60, -0.5)])


def test_uvvis_reads_calibration_spectra_with_gaps(run, tmp_path):
    (tmp_path / "dyes.csv").write_text("red,wavelength,blue,other\n10,400,1,\n8,500,,\n4,600,7,1\n1,700,9,2\n")
    mixture = [(400, 23), (500, 28), (550, 28.5), (600, 29), (700, 29)]
    printed = run("uvvis", "nm,A", mixture, "--spectra dyes.csv --dye RED --dye blue --json")
    assert (value(printed, "red"), value(printed, "blue")) == pytest.approx((2, 3))
    assert "calibration spectra: there is no column 'x'" in run("uvvis", "nm,A", mixture, "--spectra dyes.csv --dye x")


def test_the_plot_is_saved_and_never_over_the_data(run, tmp_path):
    run("arrhenius", r"T_C,k $\bad$", RATES, "--plot fit.png")
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(SystemExit):
        run("kinetics", "time,A", DECAY, "--plot data.csv")


def test_repeated_options_all_count(run, tmp_path):
    rows = [(s, 4 * s / (2 + s), 6 * s / (2 + s)) for s in (1, 2, 4, 8)]
    assert value(run("enzyme", "s,v1,v2", rows, "--y v1 --y v2 --pool --json"), "vmax") == pytest.approx(5)
    (tmp_path / "a.csv").write_text("nm,red\n400,3\n500,2\n600,0\n")
    (tmp_path / "b.csv").write_text("nm,blue\n400,0\n500,1\n600,4\n")
    printed = run("uvvis", "nm,A", [(400, 6), (500, 7), (600, 12)], "--spectra a.csv --spectra b.csv --json")
    assert (value(printed, "red"), value(printed, "blue")) == pytest.approx((2, 3))


@pytest.mark.parametrize("option", ["--order 1", "--x-max 9", "--decimal .", "--origin 0", "--plot a.png"])
def test_an_option_that_takes_one_value_is_not_overwritten(run, capsys, option):
    with pytest.raises(SystemExit):
        run("kinetics", "t,A", DECAY, f"{option} {option}")
    assert "is given twice" in capsys.readouterr().err


def test_a_range_and_an_origin(run):
    rows = [(0, 0), *((t + 5, a) for t, a in DECAY), (30, 9)]
    printed = run("kinetics", "t,A", rows, "--origin 5 --x-max 20 --json")
    assert (value(printed, "rate_constant"), value(printed, "initial")) == pytest.approx((0.3, 1.1), abs=1e-3)


def test_rival_networks(run):
    rows = [(t, math.exp(-0.3 * t)) for t in range(8)]
    printed = run("network", "t,dye", rows, "--reactions '2 A -> B' --reactions 'A -> B' --species A=dye")
    assert printed.startswith("network: A -> B\n")
    assert "k1   0.3 +- " in printed


def test_a_terminal_that_knows_only_ascii(tmp_path, monkeypatch):
    (path := tmp_path / "rates.csv").write_text("T (\xb0C),k\n" + "".join(f"{t},{k}\n" for t, k in RATES), "utf-8")
    monkeypatch.setattr("sys.stdout", terminal := io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert main(["fit", "arrhenius", str(path)]) == 0
    assert b"T (\\xb0C)" in terminal.buffer.getvalue()
