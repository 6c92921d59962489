"""Chooses the readings in a table, and refuses a default that the headers speak against."""

import shlex

from chemlab_gym.errors import ChemLabError, shown
from chemlab_gym.fitting.model import Kind, Readings
from chemlab_gym.fitting.names import role_of
from chemlab_gym.fitting.tables import DataFile


def readings_in(table: DataFile, kind: Kind, x: str | int | None, y: str | int | None, pool: bool) -> Readings:
    headers = [table.headers[position - 1] for position in table.numeric]
    roles = {header: role_of(header, kind.x_words, kind.y_words) for header in headers}
    taken = dict(zip("xy", table.headers_of(x, y), strict=True))
    if x is None and y is None and [roles[header] for header in taken.values()] == ["y", "x"]:
        return readings_in(table, kind, table.numeric[1], table.numeric[0], pool)  # both headers say so
    for axis, choice, meaning in (("x", x, kind.x), ("y", y, kind.y)):
        likelier = [header for header, role in roles.items() if role == axis]
        if choice is None and likelier and taken[axis] not in likelier:
            raise ChemLabError(
                f"{axis} must be {meaning}, and by position it would be {shown(taken[axis])}, though "
                f"{shown(likelier[0])} looks likelier; choose with --{axis} {shlex.quote(likelier[0])}, "
                "or name any other column"
            )
    (first, second), lines, skipped = table.select(x, y, pool=pool)
    return Readings(first.values, second.values, first.header, second.header, lines, skipped)
