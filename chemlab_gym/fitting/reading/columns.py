"""Chooses x and y in a table, and refuses a default that the headers speak against."""

import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from chemlab_gym.errors import ChemLabError, shown
from chemlab_gym.fitting.model import Floats, Kind
from chemlab_gym.fitting.reading.cells import DATE
from chemlab_gym.fitting.reading.names import SD_WORDS, before_unit, folded, listed, role_of, words
from chemlab_gym.fitting.reading.species import Species
from chemlab_gym.fitting.reading.tables import Table
from chemlab_gym.fitting.reading.units import unit_of

Roles = dict[int, str | None]  # by column of numbers, as `role_of` gives them, or "stamp" or "other"
Columns = Sequence[str | int]


class Choice(NamedTuple):
    """What the user asked of the files."""

    kind: Kind
    x: Columns = ()
    y: Columns = ()
    pool: bool = False
    species: Species = MappingProxyType({})
    decimal: str | None = None
    where: Mapping[str, Sequence[str]] = MappingProxyType({})
    sheets: Sequence[str] = ()
    tables: Sequence[int] = ()


def roles_in(table: Table, kind: Kind, of_species: Collection[int] = ()) -> Roles:
    roles = {i: role_of(table.names[i].own, kind.x_words, kind.y_words) for i in table.numeric}
    roles = dict(sorted((roles | dict.fromkeys(of_species, "y")).items()))
    clocks = [i for i in roles if table.clock(i)]
    named = [i for i in roles if roles[i] == "x" or i in clocks]
    for i in named:
        values = {row.cell(i) for row in table.rows}
        if kind.x == "time" and table.names[i].own == "T" and len(named) > 1:  # or else a transmittance
            roles[i] = "temperature" if 3 * len(values) <= len(table.rows) else "other"
        elif (len(values) == 1 and len(named) > 1) or (len(values) < 4 and DATE.fullmatch(table.clock(i))):
            roles[i] = "stamp"
        elif i in clocks:
            roles[i] = "x" if kind.x == "time" else "stamp"
    # Beside a time that is a number, a clock is only a stamp, unless each leads readings of its own.
    named = [i for i in named if roles[i] == "x"]
    if {*named} - {*clocks} and not all(i + 1 in roles and i + 1 not in named for i in named):
        roles |= dict.fromkeys(clocks, "stamp")
    return roles


def pairs_in(table: Table, kind: Kind, roles: Roles, x: Columns, y: Columns, every: bool) -> list[tuple[int, int]]:
    """Each chosen y, or else the first or `every` one, with the x of its own run."""
    xs = [table.index(column, [i for i in roles if roles[i] == "y"]) for column in x]
    ys = [table.index(column, [i for i in roles if roles[i] == "x"]) for column in y]
    left = [i for i in roles if i not in xs + ys and roles[i] != "stamp"]
    if len(left) < (needed := (not xs) + (not ys)):
        raise ChemLabError(f"2 columns of numbers are needed; the file has {listed([*map(table.header, roles)])}")
    spare = [i for i in left if roles[i] in ("x", "y", None)]
    spare = spare if len(spare) >= needed else left
    is_y_plain = not y and (every or [*map(roles.get, spare)].count("y") == 1)
    xs = xs or _x_columns(table, kind, roles, spare, is_y_plain)
    others = [i for i in spare if i not in xs and roles[i] != "x"]
    if x and others[-1:] > xs and "x" in map(roles.get, spare):  # the run that this x leads
        others = [i for i in others if i > xs[0]]
    if not (ys := ys or (others if every else _y_column(table, kind, roles, others))):
        raise ChemLabError(f"y must be {kind.y}, but each column looks like {kind.x}; choose one with --y")
    if len({*xs, *ys}) < len({*xs}) + len(ys):
        raise ChemLabError(f"one column is chosen twice: {listed([*map(table.header, xs + ys)])}")
    if len(x) == len(ys):
        return list(zip(xs, ys, strict=True))
    side = -1 if min(ys) < xs[0] and roles.get(min(ys)) == "y" else 1  # whether each y stands left of its x
    return [(_partner(table, kind, own, xs, side), own) for own in ys]


def _x_columns(table: Table, kind: Kind, roles: Roles, spare: list[int], is_y_plain: bool) -> list[int]:
    """Those named as x, or else the first column and those of the same name, for runs side by side."""
    named, unnamed = ([i for i in spare if roles[i] == role] for role in ("x", None))
    if named and unnamed[:1] and unnamed < named and not (len(named) == 1 and is_y_plain) and not table.clock(named[0]):
        raise _unlikely(table, "x", kind.x, unnamed[0], named[0])
    if named:
        return named
    if roles[spare[0]] == "y":
        raise ChemLabError(f"x must be {kind.x}, but no column looks like it; add one, or choose it with --x")
    stem = {i: re.sub(r"column|[\d\W]", "", table.names[i].own) or i for i in spare}
    return [spare[0], *(i for i in spare[2:] if stem[i] == stem[spare[0]] != stem[spare[1]])]


def _y_column(table: Table, kind: Kind, roles: Roles, others: list[int]) -> list[int]:
    named = [i for i in others if roles[i] == "y"]
    if len(named) > 1 and named[0] != others[0]:
        raise _unlikely(table, "y", kind.y, others[0], named[0])
    return (named or others)[:1]


def _unlikely(table: Table, axis: str, meaning: str, first: int, likelier: int) -> ChemLabError:
    return ChemLabError(
        f"{axis} must be {meaning}, and by position it would be {shown(table.header(first))}, though "
        f"{shown(table.header(likelier))} looks likelier; choose with --{axis} {shlex.quote(table.handle(likelier))}, "
        "or any other"
    )


def _partner(table: Table, kind: Kind, y: int, xs: list[int], side: int) -> int:
    """Columns of one run share a name or number, or else stand together. Of "s" beside "min", the first counts."""
    parts = {i: {*re.findall(r"\d+|[^\W\d_]+", folded(before_unit(table.header(i))))} for i in (y, *xs)}
    shared = {i: len(parts[i] & parts[y]) for i in xs}
    x = max(xs, key=lambda i: (shared[i], side * i < side * y, i - 1 not in xs, -abs(i - y)))
    if shared.get(x + 1) == shared[x] and not _is_rescaled(table.numbers(x), table.numbers(x + 1)):
        both = listed([table.header(x), table.header(x + 1)])
        raise ChemLabError(f"x must be {kind.x}, and two columns look like it, {both}; choose one with --x")
    return x


def _is_rescaled(x: Floats, other: Floats) -> bool:
    """Whether a column is x on another scale, or its reciprocal."""
    x, other = (own[np.isfinite(x) & np.isfinite(other) & (x != 0)] for own in (x, other))
    with np.errstate(all="ignore"):
        return len(x) < 3 or any(abs(np.corrcoef(own, other)[0, 1]) > 0.999 for own in (x, 1 / x))


def sd_column(table: Table, roles: Roles, y: int) -> int | None:
    """One in the unit of y that is named for it, as A_sd is, or that has no other name and follows it."""
    unit = words(unit_of(table.names[y].own))
    name = [word for word in words(table.header(y)) if word not in ("mean", *unit)]
    for i in sorted((i for i in roles if roles[i] == "sd" and i != y), key=lambda i: (i < y, abs(i - y))):
        header = table.header(i).replace("%", "" if "%" in table.header(y) else " percent ")
        rest = [word for word in SD_WORDS.sub("", " ".join(words(header))).split() if word not in unit]
        if rest == name or (not rest and i == y + 1):
            return i
    return None
