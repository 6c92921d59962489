"""Tells calls that a reply makes in parallel from objects that only stand in its prose."""

import re

from chemlab_gym.errors import ChemLabError
from chemlab_gym.text.json_objects import Found

_NEARBY = 200  # characters before an object, within which its tag or bracket is sought
_COMMA = re.compile(r"\s*+,\s*+")
_SEPARATOR = re.compile(r"[\s,]*+")
_LIST_START, _LIST_END = re.compile(r"\[\s*+\Z"), re.compile(r"\s*+,?+\s*+\]")
_TAG = re.compile(r"(?:<\|?tool_call\|?>|\[TOOL_CALLS\])\s*+(?:```(?:json)?\s*+)?(?:\[\s*+)?\Z")


def parallel_calls(said: str, found: list[Found]) -> list[Found]:
    """The last object, with every tagged call if it is one, or else with the other members of its JSON list."""
    tagged = _tagged(said, found)
    if tagged and tagged[-1] is found[-1]:
        if said.count("</tool_call>") > len(tagged):
            raise ChemLabError("a <tool_call> block holds no JSON object")
        return tagged
    first = len(found) - 1
    while first and _COMMA.fullmatch(said, found[first - 1].end, found[first].start):
        first -= 1
    is_list = _follows(_LIST_START, said, found[first]) and _LIST_END.match(said, found[-1].end)
    return found[first:] if is_list else found[-1:]


def _tagged(said: str, found: list[Found]) -> list[Found]:
    tagged: list[Found] = []
    for before, item in zip([None, *found], found, strict=False):
        shares_tag = tagged and tagged[-1] is before and _SEPARATOR.fullmatch(said, tagged[-1].end, item.start)
        if shares_tag or _follows(_TAG, said, item):
            tagged.append(item)
    return tagged


def _follows(pattern: re.Pattern[str], said: str, item: Found) -> bool:
    return pattern.search(said, max(0, item.start - _NEARBY), item.start) is not None
