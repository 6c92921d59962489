"""The dispatcher that every interface calls tools through."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

from chemlab_gym.errors import ChemLabError, EpisodeError, FamilyError, shown, unknown
from chemlab_gym.strict_json import parse
from chemlab_gym.tools.arguments import in_words
from chemlab_gym.tools.base import Tool, ToolError
from chemlab_gym.tools.docstrings import rank_of
from chemlab_gym.tools.mending import mended_members

MAX_ARGUMENT_CHARS = 1_000_000
Status = Literal["success", "invalid_tool", "invalid_args", "execution_error"]


class ToolResult(NamedTuple):
    """The outcome of a call, with Corral's field names: `_asdict()` is the body of its HTTP reply."""

    tool_name: str
    arguments: Any  # as the agent gave them
    result: str | None
    status: Status
    error_message: str | None

    @property
    def ok(self) -> bool:
        return self.status == "success"

    @property
    def text(self) -> str:
        """What the agent reads."""
        return f"Error: {self.error_message}" if self.result is None else self.result


class Toolbox:
    """A set of tools. It keeps no state of its own, so threads may share one if its tools allow that.

    Args:
        tools: Tools with different names.
        hidden: The values of the tools' `hidden_args`, by name.
    """

    def __init__(self, tools: Iterable[Tool], hidden: Mapping[str, object] | None = None) -> None:
        self._hidden = hidden or {}
        self._tools: dict[str, Tool] = {}
        for tool in tools:
            if not isinstance(tool, Tool):
                raise ChemLabError(f"{shown(tool)} is not a tool; decorate the function with @tool")
            if tool.name in self._tools:
                raise ChemLabError(f"two tools are named {tool.name}")
            if missing := [name for name in tool.hidden_args if name not in self._hidden]:
                raise ChemLabError(f"tool {tool.name}: no value for the hidden argument {', '.join(missing)}")
            self._tools[tool.name] = tool

    def __iter__(self) -> Iterator[Tool]:
        return iter(self._tools.values())

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name in self._tools

    def schemas(self, verbosity: str = "brief") -> list[dict[str, Any]]:
        """The `tools` list of an OpenAI chat request."""
        rank_of(verbosity)
        return [tool.schema(verbosity) for tool in self]

    def guide(self, verbosity: str = "brief") -> str:
        """The schemas as text, for a prompt. How to write a call is for the interface to say."""
        return "\n\n".join(_guide_entry(schema["function"]) for schema in self.schemas(verbosity))

    def call(self, name: str, arguments: Mapping[str, Any] | str | None = None) -> ToolResult:
        """Run a tool on a mapping of arguments, or on their JSON text as a model wrote it.

        The agent's mistakes come back as a status. Any other exception is a bug or an outage and propagates:
        the agent must not be scored for it, nor read a message that nobody wrote for its eyes.
        """
        if name not in self:
            return ToolResult(name, arguments, None, "invalid_tool", str(unknown("tool", name, self._tools)))
        tool = self._tools[name]
        try:
            given = mended_members(read_arguments(arguments), tool.parameters)
            for hidden in tool.hidden_args:
                if hidden in given:
                    raise unknown("argument", hidden, tool.parameters["properties"])
                given[hidden] = self._hidden[hidden]
            value = tool.run(given)
        except FamilyError:
            raise
        except (ToolError, EpisodeError) as error:
            return ToolResult(name, arguments, None, "execution_error", str(error))
        except ChemLabError as error:
            return ToolResult(name, arguments, None, "invalid_args", str(error))
        return ToolResult(name, arguments, value if isinstance(value, str) else _encode(value), "success", None)


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):  # NumPy's arrays and scalars
        return value.tolist()
    raise TypeError(f"a tool must return text or JSON data, not {type(value).__name__}")


_encode = json.JSONEncoder(ensure_ascii=False, default=_plain).encode


def read_arguments(arguments: object) -> Mapping[str, Any]:
    if isinstance(arguments, str):
        if len(arguments) > MAX_ARGUMENT_CHARS:
            raise ChemLabError(f"the arguments are longer than {MAX_ARGUMENT_CHARS:,} characters")
        arguments = parse(arguments.strip() or "{}")
        if isinstance(arguments, str) and arguments.lstrip().startswith("{"):  # a server encoded them once more
            arguments = parse(arguments.strip())
    if arguments is None:
        return {}
    if not isinstance(arguments, dict | Mapping):
        raise ChemLabError(f"the arguments must be an object of names and values, not {shown(arguments)}")
    return arguments


def _guide_entry(function: Mapping[str, Any]) -> str:
    fields = function["parameters"].get("properties", {})
    lines = [f"{function['name']}({', '.join(fields)})", function["description"]]
    for name, field in fields.items():
        facts = [in_words(field)]
        facts += [f"{key} {field[key]!r}" for key in ("minimum", "maximum", "default") if key in field]
        if name not in function["parameters"].get("required", ()) and "default" not in field:
            facts.append("optional")
        about = ": " + field["description"].replace("\n", "\n  ") if "description" in field else ""
        lines.append(f"- {name} ({', '.join(facts)}){about}")
    return "\n".join(lines).replace("\n", "\n  ")
