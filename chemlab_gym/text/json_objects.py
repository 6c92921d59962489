"""Finds and decodes the JSON objects in a model's text, in linear time, broken ones included."""

import json
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from chemlab_gym.errors import ChemLabError
from chemlab_gym.strict_json import DECODER, MAX_DEPTH, parse

MAX_BRACKETS = 10_000
MAX_UNCLOSED = 8  # each costs one more pass over the text

_STRING = r'"(?:[^"\\]++|\\.)*+"'
_NEXT_BRACKET = re.compile(r'(?:[^"{}\[\]]++|' + _STRING + r")*+([{}\[\]])", re.DOTALL)
# An unclosed string runs to the end, so that it is not tried again from each quote inside it.
_TYPESETTING = re.compile(_STRING + r"?|\\left|\\right|\\quad|\\[ ,;\\]|\\(?=[{}])|[\u2212\xa0]", re.DOTALL)
_TEXT_COMMAND = re.compile(r'\\text(?:tt)?\{("[^"{}]*+"|[^"{}]*+)\}')
_ESCAPE = re.compile(r"\\.", re.DOTALL)


class Found(NamedTuple):
    """A stretch of text that is an object (`value`), or was meant as one (`problem`)."""

    start: int
    end: int
    value: dict[str, Any] | None
    problem: str = ""


def _openings(text: str, start: int = 0) -> int:
    count = text.count("{", start) + text.count("[", start)
    if count > MAX_BRACKETS:
        raise ChemLabError(f"the reply opens {count:,} brackets; the limit is {MAX_BRACKETS:,}")
    return count


def _closing(text: str, position: int) -> int | None:
    """Where the first bracket from `position` on is closed, if it ever is."""
    depth = 0
    while bracket := _NEXT_BRACKET.match(text, position):
        position = bracket.end()
        depth += 1 if bracket[1] in "{[" else -1
        if depth <= 0:
            return position
        if depth > MAX_DEPTH:
            raise ChemLabError(f"the JSON is nested more than {MAX_DEPTH} levels deep")
    return None


def decode(text: str) -> Any:
    """`parse`, within the limits of a reply's brackets and nesting."""
    if len(text) > 2 * MAX_DEPTH and _openings(text) > MAX_DEPTH:
        _closing(text, 0)
    return parse(text)


def _plain(token: re.Match[str]) -> str:
    if token[0].startswith('"'):
        return _ESCAPE.sub(lambda escape: "_" if escape[0] == r"\_" else escape[0], token[0])
    return "-" if token[0] == "\u2212" else " "


def _read_closed(text: str, start: int, end: int) -> Found:
    source = text[start:end]
    if text[start - 1 : start] == "\\":  # LaTeX's \{ ... \}
        source = _TEXT_COMMAND.sub(r"\1", source)
    try:
        return Found(start, end, decode(_TYPESETTING.sub(_plain, source)))
    except ChemLabError as error:
        return Found(start, end, None, str(error))


def _read_unclosed(text: str, start: int) -> Found:
    """An object that never closes owns the text for as long as that is JSON."""
    end = len(text)
    try:
        json.JSONDecoder(strict=False, parse_int=float).raw_decode(text, start)
    except json.JSONDecodeError as error:
        if not error.msg.startswith("Unterminated"):
            end = error.pos
    return Found(start, end, None, "the JSON object is cut off, or lacks a closing brace or quote")


def _follows_key(text: str, start: int) -> bool:
    before = "".join(text[max(0, start - 40) : start].split())
    return before.rstrip("[").endswith(('":', "':"))


def opening_pattern(keys: Iterable[str]) -> re.Pattern[str]:
    """What starts an object, or an attempt at one with these keys, unlike the braces of LaTeX and prose."""
    unquoted = "|".join(map(re.escape, keys))
    return re.compile(
        r"""\{\s*+(?:["'\u201c\u2018]|\\"|//|/\*|\Z|(?:\\[ ,])?\\text(?:tt)?\{\x22"""
        rf"|(?i:{unquoted})\s*+(?:[:=]|\Z))"
    )


def find_objects(text: str, opening: re.Pattern[str]) -> list[Found]:
    """The outermost objects of `text`, in order."""
    found: list[Found] = []
    match = opening.search(text)
    shallow = match is not None and _openings(text, match.start()) <= MAX_DEPTH
    unclosed = 0
    while match:
        start = match.start()
        item = _read_valid(text, start) if shallow else None
        if item is None:
            end = _closing(text, start)
            item = _read_unclosed(text, start) if end is None else _read_closed(text, start, end)
            unclosed += end is None
            if unclosed > MAX_UNCLOSED:
                raise ChemLabError(f"the reply leaves more than {MAX_UNCLOSED} JSON objects unclosed")
        is_part_of_broken = found and found[-1].value is None and _follows_key(text, start)
        if not is_part_of_broken:
            found.append(item)
        match = opening.search(text, item.end)
    return found


def _read_valid(text: str, start: int) -> Found | None:
    try:
        value, end = DECODER.raw_decode(text, start)
    except ValueError:
        return None
    return Found(start, end, value)
