import copy
import json
from typing import Literal

import numpy as np
import pytest

from chemlab_gym.errors import ChemLabError, EpisodeError, FamilyError
from chemlab_gym.tools import VERBOSITIES, Tool, Toolbox, ToolError, tool


@tool
def dilute(stock: float, factor: int = 10, unit: Literal["M", "mM"] = "M") -> dict:
    """Dilute a stock
    solution.

    Volumes are taken to add.

    Args:
        stock (float): The stock's
            concentration.
        factor: How many fold.

    Returns:
        The new concentration.

    Raises:
        ValueError: For a factor below 1.
    """
    if factor < 1:
        raise ValueError("cannot concentrate by diluting")
    return {unit: np.float32(stock / factor)}


@tool
def weigh(label: str) -> str:
    """[BRIEF] Weigh it. [/BRIEF]
    [DETAILED] On a balance. [/DETAILED]
    [PROCEDURAL] Tare first. [/PROCEDURAL]
    [CONTEXTUAL] A load cell. [/CONTEXTUAL]
    [WORKFLOW_INTEGRATION] [PREREQUISITE] Dry it. [/PREREQUISITE] [/WORKFLOW_INTEGRATION]
    [SYNTACTICAL]
    Examples:
        weigh("A")
    [/SYNTACTICAL]
    A stray remark.

    Args:
        label (str):
            [ARGS_BRIEF] The vial. [/ARGS_BRIEF]
            [ARGS_DETAILED] As on its cap. [/ARGS_DETAILED]
            [ARGS_SYNTACTIC] Format: one letter. [/ARGS_SYNTACTIC]
            [ARGS_EXAMPLES] "Q" [/ARGS_EXAMPLES]

    Returns:
        str: [RETURNS_BRIEF] The mass. [/RETURNS_BRIEF]
            [RETURNS_DETAILED] In grams. [/RETURNS_DETAILED]
            [RETURNS_EXAMPLES] 1.5 g [/RETURNS_EXAMPLES]

    [RAISES] KeyError: [ERROR_WHEN] No such vial. [/ERROR_WHEN] [/RAISES]
    """
    return {"A": "1.5 g"}[label]


BOX = Toolbox([dilute, weigh])


def test_a_plain_docstring_gives_an_openai_schema():
    assert dilute.schema() == {
        "type": "function",
        "function": {
            "name": "dilute",
            "description": "Dilute a stock solution.\nReturns: The new concentration.",
            "parameters": {
                "type": "object",
                "properties": {
                    "stock": {"type": "number", "description": "The stock's concentration."},
                    "factor": {"type": "integer", "default": 10, "description": "How many fold."},
                    "unit": {"type": "string", "enum": ["M", "mM"], "default": "M"},
                },
                "required": ["stock"],
                "additionalProperties": False,
            },
        },
    }


FIRST_SHOWN = {
    "minimal": ["Weigh it.", "- factor (integer, default 10)"],
    "brief": ["The vial.", "Returns: The mass."],
    "detailed": ["On a balance.", "As on its cap.", "In grams.", "Volumes are taken to add."],
    "procedural": ["Tare first."],
    "contextual": ["A load cell."],
    "workflow": ["Dry it."],
    "syntactical": ['weigh("A")', "Format: one letter."],
    "comprehensive": ['"Q"', "1.5 g", "No such vial.", "For a factor below 1."],
    "full": ["A stray remark."],
}


@pytest.mark.parametrize("verbosity", VERBOSITIES)
def test_each_verbosity_adds_its_sections(verbosity):
    guide = BOX.guide(verbosity)
    assert "[" not in guide
    for level, phrases in FIRST_SHOWN.items():
        for phrase in phrases:
            assert (phrase in guide) == (VERBOSITIES.index(level) <= VERBOSITIES.index(verbosity)), phrase


def test_a_line_break_in_an_example_leaves_each_argument_its_description():
    @tool
    def tagged(cif: str, facet: tuple = (1, 1, 1)) -> str:
        """[BRIEF] Cut it. [/BRIEF]

        Args:
            cif: [ARGS_BRIEF] The bulk. [/ARGS_BRIEF]
                 [ARGS_EXAMPLES] "# Cu\ndata_Cu\n\nloop_\n _x\n        1 2\n" [/ARGS_EXAMPLES]
            facet: [ARGS_BRIEF] The face. [/ARGS_BRIEF]

        Returns:
            str: [RETURNS_BRIEF] A slab. [/RETURNS_BRIEF]
                 [RETURNS_EXAMPLES] "\n_cell 3.6" [/RETURNS_EXAMPLES]
        """

    @tool
    def plain(cif: str, facet: tuple = (1, 1, 1)) -> str:
        """Cut it.

        Args:
            cif: The bulk.

                Such as "# Cu\ndata_Cu\nkey: 1".
            facet: The face.

        Returns:
            A slab.
        """

    for made in (tagged, plain):
        function = made.schema()["function"]
        assert function["description"] == "Cut it.\nReturns: A slab."
        assert [one["description"] for one in function["parameters"]["properties"].values()] == [
            "The bulk.",
            "The face.",
        ]
        assert r"# Cu\ndata_Cu\n" in Toolbox([made]).guide("full")


def test_unknown_verbosity():
    with pytest.raises(ChemLabError, match="unknown verbosity 'loud'"):
        BOX.schemas("loud")


@pytest.mark.parametrize("arguments", [{"stock": 5}, '{"stock": 5}'])
def test_success(arguments):
    result = BOX.call("dilute", arguments)
    assert (result.status, result.ok, json.loads(result.text)) == ("success", True, {"M": 0.5})
    assert list(result._asdict()) == ["tool_name", "arguments", "result", "status", "error_message"]


@pytest.mark.parametrize(
    ("name", "arguments", "status", "cause"),
    [
        ("boil", {}, "invalid_tool", "'boil'; choose from dilute, weigh"),
        (["dilute"], {}, "invalid_tool", "unknown tool"),
        ("dilute", None, "invalid_args", "missing argument stock"),
        ("dilute", {"stock": 1, "fold": 2}, "invalid_args", "unknown argument 'fold'"),
        ("dilute", '{"stock": NaN}', "invalid_args", "not a finite number"),
        ("dilute", '{"stock": 1, "stock": 2}', "invalid_args", "duplicate key 'stock'"),
        ("dilute", '{"stock": ', "invalid_args", "invalid JSON"),
        ("dilute", [1], "invalid_args", "must be an object"),
        pytest.param("dilute", "[" * 100_000, "invalid_args", "nested too deeply", id="deep"),
        pytest.param("dilute", " " * 1_000_001, "invalid_args", "longer than", id="long"),
        ("dilute", {"stock": 1, "factor": 0}, "execution_error", "cannot concentrate"),
    ],
)
def test_the_agents_mistakes_are_statuses(name, arguments, status, cause):
    result = BOX.call(name, arguments)
    assert (result.status, result.result) == (status, None)
    assert cause in result.error_message
    assert cause in result.text


def test_only_declared_refusals_reach_the_agent():
    with pytest.raises(KeyError):
        BOX.call("weigh", {"label": "B"})
    lenient = Toolbox([tool(refusals=(KeyError,))(weigh.function)])
    assert lenient.call("weigh", {"label": "B"}).status == "execution_error"
    with pytest.raises(ValueError, match="cannot concentrate"):
        Toolbox([tool(refusals=())(dilute.function)]).call("dilute", {"stock": 1, "factor": 0})


def failing(error):
    def run(arguments):
        raise error("why")

    return Toolbox([Tool("measure", "Take a reading.", {"type": "object"}, run)])


def test_a_tool_from_parts_reports_bad_input_and_raises_bugs():
    assert failing(ChemLabError).call("measure").status == "invalid_args"
    assert failing(EpisodeError).call("measure").status == "execution_error"
    assert failing(ToolError).call("measure").status == "execution_error"
    for bug in (ValueError, FamilyError):
        with pytest.raises(bug):
            failing(bug).call("measure")


def test_a_tool_from_parts_keeps_its_schema():
    field = {"type": "number", "minimum": 0, "description": "When. [DETAILED] In minutes. [/DETAILED]"}
    box = Toolbox([Tool("measure", "Read.", {"type": "object", "properties": {"t": field}}, dict)])
    assert box.guide() == "measure(t)\n  Read.\n  - t (number, minimum 0, optional): When."
    assert "In minutes." in box.guide("detailed")
    assert box.call("measure", {"t": "as given"}).result == '{"t": "as given"}'


def test_hidden_arguments_are_neither_shown_nor_settable():
    @tool(hidden_args=["sample"])
    def taste(times: int, sample) -> str:
        """Taste it."""
        return sample * times

    box = Toolbox([taste], hidden={"sample": "sour"})
    assert "sample" not in box.guide("full")
    result = box.call("taste", {"times": 2})
    assert (result.result, result.arguments) == ("soursour", {"times": 2})
    assert box.call("taste", {"times": 1, "sample": "sweet"}).status == "invalid_args"
    with pytest.raises(ChemLabError, match="hidden argument sample"):
        Toolbox([taste])


def test_a_tool_is_still_its_function_and_can_be_copied():
    assert dilute(1.0, 2) == {"M": 0.5}
    assert copy.deepcopy(BOX).call("dilute", {"stock": 5}).ok


def test_an_authors_mistakes_are_named_at_once():
    def bare(x: int): ...
    def untyped(x):
        """Doc."""

    def starred(*x: int):
        """Doc."""

    def exotic(x: set[int]):
        """Doc."""

    def unclosed():
        """[BRIEF] Doc."""

    async def waiting():
        """Doc."""

    causes = {
        bare: "needs a docstring",
        untyped: "x needs a type",
        starred: "by name",
        exotic: "not a JSON type",
        unclosed: "no partner",
        waiting: "async",
    }
    for function, cause in causes.items():
        with pytest.raises(ChemLabError, match=f"tool {function.__name__}: .*{cause}"):
            tool(function)
    with pytest.raises(ChemLabError, match="two tools"):
        Toolbox([dilute, dilute])
    with pytest.raises(ChemLabError, match="@tool"):
        Toolbox([untyped])
