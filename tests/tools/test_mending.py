"""Lists and objects that arrive as JSON text, and the nulls of strict servers."""

import json

import pytest
from scripts import EVERY, said, script

from chemlab_gym import Lab, tool
from chemlab_gym.text import LabEpisode
from chemlab_gym.tools import Tool, Toolbox

GROUPED = {name: family for name, family in EVERY.items() if not family.answers.is_plain}


@pytest.mark.parametrize("family", GROUPED.values(), ids=GROUPED)
@pytest.mark.parametrize("mode", ["tools", "text", "single-turn"])
def test_an_answer_whose_values_are_json_text(family, mode):
    _, answer = script(Lab(family, 0))
    written = {name: value if isinstance(value, str) else json.dumps(value) for name, value in answer.items()}
    plain, episode = (LabEpisode(Lab(family, 0), mode) for _ in range(2))
    episode.call("submit", written) if mode == "tools" else episode.reply(said("submit", written))
    assert episode.score == plain.submit(answer)
    assert episode.score.reward > 0


@tool
def mix(grams: dict[str, list[float]], cell: tuple[int, str] | None = None, note: str | list[int] = "", rpm: int = 5):
    """Mix."""
    return repr((grams, cell, note, rpm))


@pytest.mark.parametrize(
    ("arguments", "result"),
    [
        ({"grams": ' {"a": [1]}', "cell": '[1, "[2]"]'}, "({'a': [1.0]}, (1, '[2]'), '', 5)"),
        ({"grams": {"a": "[1]"}, "note": "[1]"}, "({'a': [1.0]}, None, '[1]', 5)"),
        ({"grams": {}, "cell": None, "note": None, "rpm": None}, "({}, None, '', 5)"),
        (json.dumps(json.dumps({"grams": {}})), "({}, None, '', 5)"),
        ({"grams": "{'a': [1]}"}, "Error: grams: invalid JSON near"),
        ({"grams": '{"a": [NaN]}'}, "Error: grams: NaN is not a finite number"),
        ({"grams": '{"a": ' + "[" * 100_000}, "Error: grams: the JSON is nested too deeply"),
        ({"grams": "[1]"}, "Error: grams must be an object"),
        ({"grams": None}, "Error: grams must be an object"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_your_own_tools(arguments, result):
    assert Toolbox([mix]).call("mix", arguments).text.startswith(result)


def test_a_tool_made_from_a_schema():
    fields = {"a": {"type": ["array", "null"]}, "b": {}, "c": {"type": "array", "items": {"type": "object"}}}
    echo = Tool("echo", "Echo.", {"type": "object", "properties": fields}, lambda arguments: arguments)
    result = Toolbox([echo]).call("echo", {"a": "[1]", "b": "[1]", "c": ['{"d": null}']})
    assert json.loads(result.text) == {"a": [1], "b": "[1]", "c": [{"d": None}]}
