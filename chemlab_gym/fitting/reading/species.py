"""Which species a column holds, or starts."""

import re
import shlex
from collections.abc import Mapping, Sequence
from functools import lru_cache

from chemlab_gym.errors import ChemLabError, shown
from chemlab_gym.fitting.model import Header
from chemlab_gym.fitting.reading.names import before_unit, find_header, listed, role_of, words
from chemlab_gym.fitting.reading.units import TIME_UNIT, unit_of
from chemlab_gym.reactions.notation import plain_name

_TIME = re.compile(f"{TIME_UNIT.pattern}|t")
Species = Mapping[str, Sequence[str]]  # each with the columns that the user named for it


def paired(headers: Sequence[Header], species: Species) -> dict[int, tuple[str, bool]]:
    """By column: its species, and whether it is the start, as A_0 is."""
    spellings, found = [_spellings(header) for header in headers], dict[int, tuple[str, bool]]()
    wanted = [(name, column) for name, columns in species.items() for column in columns or [name]]
    for name, column in wanted:
        found |= {i: (name, False) for i, own in enumerate(spellings) if column in own}
    for name, column in wanted if len(found) < len(headers) else ():
        if not any(column in own for own in spellings):  # in another case, but t is no T
            loose = (i for i in find_header(column, spellings) if not _TIME.fullmatch(spellings[i][-1]))
            found = dict.fromkeys(loose, (name, False)) | found
        starts = ([*words(name), "0"], words(f"{name}0"))
        found = {i: (name, True) for i, own in enumerate(spellings) if words(own[-1]) in starts} | found
    return found


@lru_cache(maxsize=256)
def _spellings(header: Header) -> tuple[str, ...]:
    """The last is the barest: "A" from "Run 2: [A] (mM)", "c(A)" or "A_mM". But "A (sd)" and "T (s)" stay whole."""
    name = plain_name(header.own).rpartition(": ")[2].removeprefix("[")
    name = re.sub(r"^(?:c|conc\.?|concentration|mean)(?:[ _]|\((?=\w+\)))", "", name)
    if role_of("T" + name.removeprefix(before_unit(name)), "", "") or TIME_UNIT.fullmatch(unit_of(name)):
        return (" ".join(words(header.shown)),)
    bare = re.sub(r"[ _](?:[munp\u03bc]?M|conc|mean)$|[\])]$|\](?=_?0)", "", before_unit(name))
    return (*header, re.sub(r"\s+[(\[].*", "", name), bare)


def none_named(names: list[str], species: Species) -> ChemLabError:
    names = list(dict.fromkeys(names))
    pairs = [shlex.quote(f"{own}={name}") for name in names for own in species if words(name)[:1] == words(own)]
    advice = " ".join(f"--species {pair}" for pair in pairs[:40]) or "--species NAME=COLUMN"
    return ChemLabError(
        f"no column is named as a species ({listed([*species])}); use the file's names ({listed(names)}) "
        f"in the steps, or pair them with {advice}"
    )


def refuse_unfound(headers: Sequence[Header], species: Species) -> None:
    for name, column in ((name, column) for name, columns in species.items() for column in columns):
        if not paired(headers, {name: [column]}):
            raise ChemLabError(f"there is no column {shown(column)} of readings, which --species gives for {name}")
