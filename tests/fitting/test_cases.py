"""Made-up files, each in the shape of a real one that was once misread, through the command line."""

import json
import shlex
from pathlib import Path

import pytest

from chemlab_gym.cli import main

STRENGTHS = "--fix base_M=0.1 --fix sample_volume=25"
CHAIN = '--reactions "A -> B; B -> C"'
REVERSIBLE = '--reactions "A <=> B; B <=> C"'
MADE = {"k1": 0.1, "k2": 0.03}
DECAY = {"rate_constant": 0.015}


@pytest.fixture
def run(capsys, monkeypatch):
    monkeypatch.chdir(Path(__file__).with_name("cases"))

    def command(line):
        main(["fit", *shlex.split(line), "--json"])
        printed = capsys.readouterr()
        return printed.err or json.loads(printed.out)

    return command


def values(result):
    return {name: own["value"] for name, own in result["estimates"].items()}


@pytest.mark.parametrize(
    ("line", "right"),
    [
        (f"titration volume_typo.csv {STRENGTHS}", {"acid_M": 0.1}),
        (f"titration burette_not_zeroed.csv {STRENGTHS}", {"acid_M": 0.1}),
        ("titration base_with_acid.csv", {"end_point_1": 25, "pka_1": 9.24}),
        ("kinetics second_order.csv", {"rate_constant": 0.08}),
        ("kinetics runs_side_by_side.csv --y 'Run 2: Absorbance'", DECAY),
        ("kinetics percent_T.csv", DECAY),
        ("kinetics method_log_below.csv", {"rate_constant": 0.45}),
        ("kinetics clock_times.csv", DECAY),
        ("kinetics utf16.txt", DECAY),
        ("kinetics workbook.xlsx", DECAY),
        ("kinetics day_fraction.csv", {"rate_constant": 1296}),
        ("kinetics where_number.csv --where run=1", DECAY),
        ("kinetics two_tables.txt --fix baseline=0 --table 1", {"rate_constant": 0.3}),
        ("kinetics two_tables.txt --fix baseline=0 --table 2", {"rate_constant": 0.1}),
        ("arrhenius windows1252.csv", {"activation_energy_kj_mol": 60}),
        ("arrhenius degree_sign.csv", {"activation_energy_kj_mol": 60}),
        ("enzyme replicate_columns.csv --y v1 --y v2 --y v3 --pool", {"vmax": 100.8, "km": 2.03}),
        ("uvvis two_dyes.csv --spectra orange.csv --spectra violet.csv", {"orange": 1e-5, "violet": 1e-5}),
        ("uvvis spectra_in_rows.csv --spectra spectra_in_rows.csv --y mix", {"orange": 0.5, "violet": 0.8}),
        (f"network three_temperatures.csv {CHAIN} --where temperature_C=20", {"k1": 0.05}),
        (f"network three_temperatures.csv {CHAIN} --where temperature_C=39..41", {"k1": 0.2}),
        ('network digit_names.csv --reactions "3PG -> 2PG; 2PG -> PEP"', MADE),
        ('network half_oxygen.csv --reactions "H2O2 -> H2O + 0.5 O2"', {"k1": 0.05}),
        (f"network two_clocks.csv {CHAIN}", MADE),
        (f"network below_limit.csv {CHAIN}", MADE),
    ],
)
def test_the_values_with_which_a_file_was_made(run, line, right):
    result = run(line)
    assert {name: values(result)[name] for name in right} == pytest.approx(right, rel=0.025)
    assert len(result.get("runs", [1])) == 1


@pytest.mark.parametrize(
    ("line", "right", "runs"),
    [
        (f"runs_on_sheets.xlsx {REVERSIBLE} --sheet first --sheet second", [0.1485, 0.0387, 0.0774, 0.3009, 1, 1], 2),
        ('long_with_dataset.csv --reactions "A -> B; B ->"', [0.0995, 0.0314, 4.955], 1),
        (f"no_time_zero.csv {REVERSIBLE}", [0.147, 0.0378, 0.0770, 0.293, 0.494, 0.500], 1),
    ],
)
def test_the_values_that_scipy_finds(run, line, right, runs):
    result = run(f"network {line}")
    assert [*values(result).values()] == pytest.approx(right, rel=0.004)
    assert len(result["runs"]) == runs


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("kinetics two_tables.txt --fix baseline=0", "2 tables"),
        (f"network three_temperatures.csv {CHAIN}", "--where temperature_C=20"),
        (f"network three_temperatures.csv {CHAIN} --pool", "different temperatures"),
        (f"network mixed_units.csv {CHAIN}", "different units, 'mM', 'uM'"),
        (f"network runs_on_sheets.xlsx {REVERSIBLE}", "--sheet first --sheet second"),
        (f"network replicates.csv {CHAIN}", "--species A=A_1 --species A=A_2 --species B=B_1 --species B=B_2"),
    ],
)
def test_refusals(run, line, cause):
    assert cause in run(line)


def test_the_mirror_of_an_intermediate_is_named(run):
    result = run(f"network intermediate_only.csv {CHAIN} --free A_0")
    (other,) = [text.partition(": ")[2] for text in result["warnings"] if text.startswith("other values")]
    both = sorted([[*values(result).values()], [float(own.split(" = ")[1]) for own in other.split(", ")]])
    assert both == [pytest.approx([0.03, 0.1, 1], rel=0.07), pytest.approx([0.1, 0.03, 0.3], rel=0.07)]
    assert result["undetermined"] == ["k1", "k2", "A_0"]


def test_every_reading_is_used_or_named(run):
    pairs = " ".join(f"--species {name}={name}_{number}" for name in "AB" for number in (1, 2))
    assert run(f"network replicates.csv {CHAIN} {pairs} --pool")["points"] == 40
    limited = run(f"network below_limit.csv {CHAIN}")
    assert (limited["points"], limited["skipped_lines"]) == (18, [10, 11])
    assert (
        "Not read: table 1 (lines 2-10 of 'first')."
        in run(f"network runs_on_sheets.xlsx {REVERSIBLE} --sheet second")["notes"]
    )


def test_wavenumbers_are_no_dye(run):
    result = run("uvvis dye_sample.csv --spectra dye_with_wavenumbers.csv")
    assert values(result) == pytest.approx({"orange": 3e-5}, rel=0.005)
    assert "Wavenumber" in result["notes"][0]


def test_a_trace_of_catalyst_counts(run):
    line = 'network measured_catalyst.csv --reactions "A + cat -> P + cat"'
    k, alike = (run(line + option)["estimates"]["k1"] for option in ("", " --weights equal"))
    assert k["value"] == pytest.approx(10, rel=0.04)
    assert k["stderr"] < 0.4 < 4 < alike["stderr"]
