"""Chooses the readings in a table, and refuses a default that the headers speak against."""

import re
import shlex
from collections.abc import Sequence
from typing import Any

import numpy as np

from chemlab_gym.errors import ChemLabError, shown
from chemlab_gym.fitting.model import Kind, Readings
from chemlab_gym.fitting.reading.cells import is_words
from chemlab_gym.fitting.reading.names import before_unit, folded, listed, role_of
from chemlab_gym.fitting.reading.tables import Table


def pairs_in(table: Table, kind: Kind, x: list[Any], y: list[Any], every: bool = False) -> list[tuple[int, int]]:
    """Each chosen y, or else the first or `every` one, with the x of its own run."""
    role = {i: role_of(table.names[i][-1], kind.x_words, kind.y_words) for i in table.numeric}
    plain = [i for i in table.numeric if not table.clock(i)]
    numeric = table.numeric if kind.x == "time" and "x" not in map(role.get, plain) else plain
    xs = [table.index(column, [i for i in role if role[i] == "y"]) for column in x]
    ys = [table.index(column, [i for i in role if role[i] == "x"]) for column in y]
    spare = [i for i in numeric if i not in xs + ys]
    if len(spare) < (not xs) + (not ys):
        raise ChemLabError(f"2 columns of numbers are needed; the file has {listed([*map(table.header, numeric)])}")
    named = [[i for i in spare if role[i] == axis] for axis in "xy"]
    if not ys and not xs and len(named[0]) == 1 and (every or len(named[1]) == 1):  # the headers leave no doubt
        xs, ys = named[0], named[1] * (not every)
    if not xs:  # the first column, and those like it, for runs side by side
        first = spare[not ys and [role[i] for i in spare[:2]] == ["y", "x"]]
        stem = {i: re.sub(r"column|[\d\W]", "", table.names[i][-1]) or i for i in spare}
        xs = [first, *(i for i in spare if i > first and (role[i] == "x" or stem[i] == stem[first] != stem[spare[1]]))]
    others = [i for i in spare if i not in xs and role[i] != "x"]
    others = [i for i in others if i > xs[0]] if x and others[-1:] > xs and "x" in map(role.get, spare) else others
    ys = ys or others[: None if every else 1]
    for axis, given, taken, meaning in (("x", x, xs[0], kind.x), ("y", y or every, (ys or xs)[0], kind.y)):
        if not given and role[taken] != axis and (likelier := [table.header(i) for i in spare if role[i] == axis]):
            raise ChemLabError(
                f"{axis} must be {meaning}, and by position it would be {shown(table.header(taken))}, though "
                f"{shown(likelier[0])} looks likelier; choose with --{axis} {shlex.quote(likelier[0])}, or any other"
            )
    if not ys:
        raise ChemLabError(f"y must be {kind.y}, but each column looks like {kind.x}; choose one with --y")
    if len({*xs, *ys}) < len({*xs}) + len(ys):
        raise ChemLabError(f"one column is chosen twice: {listed([*map(table.header, xs + ys)])}")
    if len(x) == len(ys):
        return list(zip(xs, ys, strict=True))
    side = -1 if any(i < xs[0] and role[i] == "y" for i in numeric) else 1  # whether each y stands left of its x
    return [(max(xs, key=lambda i: _kinship(table, i, own, xs, side)), own) for own in ys]


def _kinship(table: Table, x: int, y: int, xs: list[int], side: int) -> tuple[int, bool, bool, int]:
    """Columns of one run share a name or number, or else stand together. Of "s" beside "min", the first counts."""
    one, other = ({*re.findall(r"\d+|[^\W\d_]+", folded(before_unit(table.header(i))))} for i in (x, y))
    return len(one & other), side * x < side * y, x - 1 not in xs, -abs(x - y)


def readings_in(table: Table, kind: Kind, x: Sequence[Any] = (), y: Sequence[Any] = (), pool: bool = False) -> Readings:
    pairs = pairs_in(table, kind, [*x], [*y], kind.many_series)
    chosen = list(dict.fromkeys(index for pair in pairs for index in pair))
    values, groups = {i: table.numbers(i) for i in chosen}, table.groups(chosen, not kind.many_series)
    lines = np.array([row.line for row in table.rows])
    across, up = (np.array([values[pair[axis]] for pair in pairs]) for axis in (0, 1))
    if not (pool or kind.many_series):
        at, steps = lines[known := ~np.isnan(across[0])], np.sign(np.diff(across[0][known] / 2))
        for line in at[1:][(np.diff(at) > np.diff(at).min(initial=2**30)) & (steps * steps.sum() < 0)]:  # after a gap
            raise ChemLabError(f"line {line} begins a second table; save each on its own, or join them with --pool")
        for index, labels in ((index, list(dict.fromkeys(own))) for index, own in groups.items()):
            example = shlex.quote(f"{table.header(index)}={labels[0]}"[:100])
            raise ChemLabError(
                f"column {shown(table.header(index))} holds {len(labels)} groups ({listed(labels)}); "
                f"select the rows of one, as with --where {example}, or fit them as one series with --pool"
            )
        if len(pairs) > 1:
            raise ChemLabError("several columns are chosen as y; fit them one by one, or as one series with --pool")
    series, rows = np.nonzero(whole := ~np.isnan(across) & ~np.isnan(up))
    if not len(rows):
        raise ChemLabError(f"no row has a number in each of {listed([*map(table.header, chosen)])}")
    worded = {row.line: row.cell(i) for i in chosen for row in table.rows if is_words(row.cell(i))}
    return Readings(
        across[whole],
        up[whole],
        ", ".join(dict.fromkeys(table.header(x) for x, _ in pairs)),
        ", ".join(dict.fromkeys(table.header(y) for _, y in pairs)),
        lines=lines[rows],
        skipped_lines=tuple(lines[(~whole & ~(np.isnan(across) & np.isnan(up))).any(axis=0)].tolist()),
        remarks={row.line: " ".join(row.cells) for row in table.remarks} | worded,
        unused=tuple(table.header(i) for i in table.numeric if i not in chosen),
        clock=table.clock(pairs[0][0]),
        series=series,
        sources=tuple((x, table.names[y]) for x, y in pairs),
        groups=np.array([*map("\x1f".join, zip(*groups.values(), strict=True))] or [""] * len(lines))[rows],
    )
