"""A family's calibration table as text. It is compiled, for in Python it would be most of a prompt's cost."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from chemlab_gym.declaration.family import Family
from chemlab_gym.engine.compiled import Chemistry
from chemlab_gym.engine.jit.compiler import Kernel, kernel
from chemlab_gym.engine.jit.intrinsics import load
from chemlab_gym.engine.ledger import Floats


def calibration_text(family: Family, given: list[float]) -> str:
    tabulate, nodes, blank, columns = _prepared(family)
    cells = np.empty((len(nodes), columns))
    tabulate(np.array(given), nodes, cells)
    return blank % tuple(cells.ravel().tolist())


@cache
def _prepared(family: Family) -> tuple[Kernel, Floats, str, int]:
    table = family.table
    assert table is not None
    fill = _row_filler(list(table.columns.values()))

    def tabulate(chem: Chemistry, given: Any, nodes: Any, cells: Any) -> None:
        for row in range(len(nodes)):
            fill(load(chem.Given, given), nodes[row], cells[row])

    heading = f"Table of {table.label}:\n{','.join([table.setting, *table.columns])}".replace("%", "%%")
    rows = [f"{node:.12g}" + ",%.6g" * len(table.columns) for node in table.nodes]
    return kernel(family, tabulate), np.array(table.nodes, float), "\n".join([heading, *rows]), len(table.columns)


def _row_filler(curves: Sequence[Callable[..., float]]) -> Callable[..., None]:
    """Compiled code cannot loop over functions, so each column's filler calls the next one."""
    if not curves:
        return lambda given, node, cells: None
    curve, fill_rest = curves[0], _row_filler(curves[1:])

    def fill(given: Any, node: float, cells: Any) -> None:
        cells[0] = curve(given, node)
        fill_rest(given, node, cells[1:])

    return fill
