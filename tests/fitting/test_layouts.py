"""Known runs in random layouts. Each gives the constants, or a refusal whose every piece of advice leads to them."""

import csv
import json
import math
import re
import shlex
from collections import Counter
from datetime import datetime, timedelta
from itertools import zip_longest
from random import Random
from typing import NamedTuple

import pytest
import xlsxwriter

from chemlab_gym import solution_ph
from chemlab_gym.cli import build_parser
from chemlab_gym.errors import ChemLabError

PARSER = build_parser()
TIMES = [0, 2, 5, 10, 15, 20, 30, 45, 60, 90]
NM = range(400, 620, 20)


def chain(t, start, speed):
    k1, k2 = 0.1 * speed, 0.03 * speed
    return [start * math.exp(-k1 * t), start * k1 / (k2 - k1) * (math.exp(-k1 * t) - math.exp(-k2 * t))]


def band(nm):
    return math.exp(-(((nm - 500) / 60) ** 2))


def acetic(volume):
    return solution_ph({"acetate": 1 / (25 + volume), "Na": 0.1 * volume / (25 + volume)})


class Kind(NamedTuple):
    x: str
    y: str
    settings: list
    readings: object  # from x, the start and how much faster it runs
    constants: dict


KINDS = {
    "network": Kind("time (s)", "", TIMES, chain, {"k1": 0.1, "k2": 0.03}),
    "kinetics": Kind("time (s)", "conc", TIMES, lambda t, _, f: chain(t, 0.876, f)[:1], {"rate_constant": 0.1}),
    "enzyme": Kind("S (mM)", "rate", TIMES[1:], lambda s, _, f: [9.976 * f * s / (12 + s)], {"vmax": 9.976, "km": 12}),
    "arrhenius": Kind(
        "T (C)", "k", TIMES, lambda c, *_: [1e8 * math.exp(-6013.6 / (c + 273.15))], {"activation_energy_kj_mol": 50}
    ),
    "titration": Kind("volume (mL)", "pH", range(20), lambda v, _, f: [acetic(f * 0.8 * v)], {"end_point_1": 12.5}),
    "uvvis": Kind("wavelength (nm)", "Abs", NM, lambda nm, _, f: [0.7 * f * band(nm)], {"dye": 0.7}),
}
SPECIES = [("A", "B"), ("S", "T"), ("H", "D"), ("NO", "X"), ("3PG", "2PG")]
ARRANGEMENTS = ["labelled", "stacked", "titled", "side by side", "sheets", "files"]


def as_clock(random):
    """A way to write a time in seconds, and the seconds that one unit of the runs' time then takes."""
    style = random.choice(["number"] * 4 + ["elapsed", "hours", "stamp", "date"])
    scale = {"hours": 3600, "date": 86400}.get(style, 1)
    zero = {"stamp": datetime(2026, 2, 28, 23, 59, 50), "date": datetime(2026, 2, 20)}.get(style, timedelta())
    return (None, 1) if style == "number" else (lambda t: zero + timedelta(seconds=t * scale), scale)


def run_table(random, kind, names, run, clock, form):
    """The header and rows of one run. `form` is the same for all runs of a file."""
    start, speed, warmth = run
    rows = [[x, *kind.readings(x, start, speed)] for x in kind.settings]
    header = [kind.x, *(f"{name} (mM)" if form["units"] else name for name in names)]
    if form["units"] and len(names) > 1 and not form["converted"]:
        header[2], rows = f"{names[1]} (\xb5M)", [[x, a, 1e3 * b] for x, a, b in rows]
    if form["limit"]:
        rows[-2][1] = "<0.01"
    if clock:
        header[0], rows = "Time", [[clock(x), *rest] for x, *rest in rows]
    if form["shape"] == "two clocks":
        header = [header[0], header[1], header[0], header[2]]
        rows = [
            [one[0], one[1], *([other[0], other[2]] if other else ["", ""])]
            for one, other in zip_longest(rows, rows[::2])
        ]
    elif form["shape"] == "long":
        units = [own[-3:-1] if form["units"] else "mM" for own in header[1:]]
        cells = [(row[0], name, row[i + 1], units[i]) for i, name in enumerate(names) for row in rows]
        rows = [[x, name, y, unit, f"set{start}_{name}"] for x, name, y, unit in cells]
        header = [header[0], "species", "value", "unit", "dataset"]
    elif form["shape"] == "replicates":
        header = [header[0], *(f"{name}_{number}" for name in names for number in (1, 2))]
        rows = [
            [x, *(y for y in kind.readings(t, start, speed) for _ in "12")]
            for t, (x, *_) in zip(kind.settings, rows, strict=True)
        ]
    extras = {
        "Temp (\xb0C)": lambda i: round(warmth + random.uniform(0, 0.4), 2),
        "Point": lambda i: i + 1,
        "remark": lambda i: "bubble" if i == 3 else "",
        "pressure": lambda i: round(random.uniform(990, 1010), 2),
    }
    for name, place in form["extras"]:
        header.insert(min(place, len(header)), name)
        rows = [[*row[:place], extras[name](i), *row[place:]] for i, row in enumerate(rows)]
    return [header, *rows]


def arranged(tables, runs, arrangement, states_warmth):
    """Each file's sheets."""
    names = [f"run {i + 1}" + (f" at {run[2]} C" if states_warmth else "") for i, run in enumerate(runs)]
    named = list(zip(names, tables, strict=True))
    if arrangement == "labelled":
        return {"data": {"Sheet": [["run", *tables[0][0]], *([name, *row] for name, own in named for row in own[1:])]}}
    if arrangement == "stacked":
        return {"data": {"Sheet": [tables[0][0], *(row for own in tables for row in [*own[1:], []])]}}
    if arrangement == "titled":
        return {"data": {"Sheet": [row for name, own in named for row in [[name], *own, []]]}}
    if arrangement == "side by side":
        columns = [[[name, *[""] * (len(own[0]) - 1)], *own] for name, own in named]
        return {"data": {"Sheet": [[cell for part in row for cell in part] for row in zip(*columns, strict=True)]}}
    return {"data": dict(named)} if arrangement == "sheets" else {name: {"Sheet": own} for name, own in named}


def as_text(cell, mark):
    if isinstance(cell, timedelta):
        return f"{cell.days * 24 + cell.seconds // 3600}:{cell.seconds // 60 % 60:02}:{cell.seconds % 60:02}"
    return f"{cell:.7g}".replace(".", mark) if isinstance(cell, float) else str(cell).removesuffix(" 00:00:00")


def save(name, sheets, separator):
    if separator:
        with open(name := f"{name}.csv", "w", encoding="utf-8", newline="") as file:
            rows = ([as_text(cell, "," if separator == ";" else ".") for cell in row] for row in sheets["Sheet"])
            csv.writer(file, delimiter=separator).writerows(rows)
        return name
    with xlsxwriter.Workbook(name := f"{name}.xlsx", {"in_memory": True}) as book:
        styles = {timedelta: "hh:mm:ss", datetime: "yyyy-mm-dd hh:mm:ss"}
        styles = {kind: book.add_format({"num_format": code}) for kind, code in styles.items()}
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for i, j, cell in ((i, j, cell) for i, row in enumerate(rows) for j, cell in enumerate(row)):
                value = cell / timedelta(days=1) if isinstance(cell, timedelta) else cell
                sheet.write(
                    i, j, 60 + 1e-9 if value == 60 and type(cell) is timedelta else value, styles.get(type(cell))
                )
    return name


def case(seed, converted=False):
    """Writes the files, with any mixed units `converted` to one, and gives the command and the constants."""
    random = Random(seed)
    name = random.choice(["network"] * 5 + ["kinetics"] * 2 + [*KINDS][2:])
    kind, arrangement = KINDS[name], random.choice(ARRANGEMENTS)
    names = random.choice(SPECIES) if name == "network" else [kind.y]
    clock, scale = as_clock(random) if kind.x == "time (s)" else (None, 1)
    shapes = ["wide", "wide", "replicates", "two clocks"] + ([] if arrangement == "side by side" else ["long"] * 2)
    shape = random.choice(shapes) if name == "network" else "wide"
    extras = [("Temp (\xb0C)", random.choice([0, 1, 9])), ("Point", 0), ("remark", 9), ("pressure", 9)]
    extras = [own for own in extras[name == "arrhenius" :] if random.random() < 0.3]
    form = {"units": name in ("network", "kinetics") and random.random() < 0.4, "limit": random.random() < 0.2}
    form |= {"shape": shape, "extras": extras, "converted": converted}
    runs = [(start, 1, 20) for start in (0.876, 1.543, 0.321)[: random.randint(1, 3)]]
    is_logged = any(own.startswith("Temp") for own, _ in extras)
    if has_decoy := name != "arrhenius" and (is_logged or arrangement != "stacked") and random.random() < 0.4:
        runs.append((0.654, 1.5, 35))
    tables = [run_table(random, kind, names, run, clock, form) for run in runs]
    files = arranged(tables, runs, arrangement, has_decoy and not is_logged)
    for sheets in files.values():
        first = next(iter(sheets))
        if random.random() < 0.3:
            summary = [["Well", "Slope", "R2"], *([f"A{i}", i / 7, 1 - i / 97] for i in (1, 2, 3, 4))]
            sheets[first] = [["Operator", "somebody"], ["Gain", 3], [], *summary, [], *sheets[first]]
        if random.random() < 0.2:
            sheets[first] += [[], ["Exported", "by the instrument"], ["Version", 2.1]]
    separator = "" if arrangement == "sheets" else random.choice([",", ";", "\t", ""])
    command = [name, *(save(own, sheets, separator) for own, sheets in files.items())]
    if separator in ("", ";") and random.random() < 0.5:
        command += ["--decimal", ","]
    if name == "network":
        command += ["--reactions", "{0} -> {1}; {1} ->".format(*names)]
    if name == "uvvis":
        spectra = [["nm", "1/cm", "dye"], *([nm, 1e7 / nm, band(nm)] for nm in NM)]
        command += ["--spectra", save("spectra", {"Sheet": spectra}, ",")]
    return command, {own: value / scale for own, value in kind.constants.items()}


def advice_in(message):
    """Each alternative, as its options."""
    option = r"--pool|--(?:where|table|sheet|species|x|y|decimal) (?:'[^']*'|[^\s,;']+)"
    return [shlex.split(own) for own in re.findall(rf"(?:(?:{option}) ?)+", message)]


def follow(seed, command, constants, capsys, tally, depth=0):
    arguments = PARSER.parse_args(["fit", *command, "--json"])
    try:
        arguments.run(arguments)
    except ChemLabError as error:
        message = str(error)
    else:
        estimates = json.loads(capsys.readouterr().out)["estimates"]
        found = {name: estimates[name]["value"] for name in constants}
        assert found == pytest.approx(constants, rel=2e-3), shlex.join(command)
        tally["fits after advice" if depth else "fits at once"] += 1
        return
    tally["refusals"] += 1
    if re.search("'mM', '.M'; convert it to one", message):
        follow(seed, *case(seed, converted=True), capsys, tally, depth=1)
        case(seed)
        return
    if "--decimal" in message:  # only the user knows which
        message = "--decimal ','"
    assert advice_in(message), f"{shlex.join(command)}: {message}"
    assert depth < 4, f"{shlex.join(command)}: {message}"
    for advice in advice_in(message):
        replaced = {own.partition("=")[0] for own in advice if own in ("--table", "--y") or "=" in own}
        gone = [
            i
            for i, own in enumerate(command)
            if own.startswith("--") and {own, command[i:][:2][-1].partition("=")[0]} & replaced
        ]
        kept = [own for i, own in enumerate(command) if i not in gone and i - 1 not in gone]
        follow(seed, [*kept, *advice], constants, capsys, tally, depth + 1)


@pytest.mark.parametrize("seeds", [range(80), pytest.param(range(80, 1000), marks=pytest.mark.slow)], ids=str)
def test_any_layout_gives_the_constants_at_once_or_after_its_advice(seeds, tmp_path, monkeypatch, capsys):
    tally = Counter()
    for seed in seeds:
        (tmp_path / str(seed)).mkdir()
        monkeypatch.chdir(tmp_path / str(seed))
        follow(seed, *case(seed), capsys, tally)
    print(dict(tally))
    assert min(tally["fits at once"], tally["fits after advice"]) > len(seeds) / 5
