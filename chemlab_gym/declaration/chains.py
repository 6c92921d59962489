"""Functions made of other functions. Compiled code cannot loop over functions, so they are chained."""

from collections.abc import Callable
from typing import Any

Function = Callable[..., Any]


def same(record: Any) -> Any:
    return record


def joined(functions: list[Function]) -> Function:
    """Gives the tuples that these functions give, end to end."""
    if len(functions) == 1:
        return functions[0]
    first, second = joined(functions[: len(functions) // 2]), joined(functions[len(functions) // 2 :])
    return lambda *arguments: first(*arguments) + second(*arguments)
