"""JSON with no repeated key, no NaN and no overflow."""

import json
import math
from collections import Counter
from typing import Any, NoReturn

from chemlab_gym.errors import ChemLabError, shown

MAX_DEPTH = 32


class RepeatedKeyError(ChemLabError):
    key: str


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        error = RepeatedKeyError(f"duplicate key {shown(key)}; give each key once")
        error.key = key
        raise error
    return members


def _finite(digits: str) -> float:
    number = float(digits)
    if math.isinf(number):
        raise ChemLabError(f"the number {shown(digits)} overflows")
    return number


def _integer(digits: str) -> int:
    _finite(digits)
    return int(digits)


def _not_a_number(word: str) -> NoReturn:
    raise ChemLabError(f"{word} is not a finite number")


# Not `strict`: models put real line breaks in long strings, such as a CIF.
DECODER = json.JSONDecoder(
    object_pairs_hook=unique_keys,
    parse_float=_finite,
    parse_int=_integer,
    parse_constant=_not_a_number,
    strict=False,
)


def parse(text: str) -> Any:
    """The one JSON value that `text` is."""
    try:
        value, end = DECODER.raw_decode(text)
    except json.JSONDecodeError as error:
        near = shown(text[max(0, error.pos - 15) : error.pos + 25])
        raise ChemLabError(f"invalid JSON near {near}: {error.msg.removesuffix(' at')}") from None
    except RecursionError:
        raise ChemLabError("the JSON is nested too deeply") from None
    if end < len(text):
        raise ChemLabError(f"the JSON is followed by {shown(text[end : end + 40])}")
    return value
