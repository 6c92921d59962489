"""An MCP server that hands out a set's tasks, one after another."""

import json
import logging
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from chemlab_gym import __version__
from chemlab_gym.errors import ChemLabError
from chemlab_gym.text.episode import Episode
from chemlab_gym.text.task_sets import TaskSet

GET_TASK = "get_task"
_GET_TASK = types.Tool(
    name=GET_TASK,
    description="Read the task in progress or, once that is over, begin the next one. Call this first.",
    input_schema={"type": "object", "properties": {}},
)
# Hosts pass a schema on to their model's provider, and Gemini refuses a whole request for any keyword that it lacks.
_KEYWORDS = {"type", "description", "properties", "required", "items", "enum", "anyOf"}
_KEYWORDS |= {"minimum", "maximum", "minItems", "maxItems", "default"}
_log = logging.getLogger(__name__)


class Visit:
    """One client's way through the tasks. None can be begun twice, which would be a way around its budget."""

    def __init__(self, tasks: TaskSet, verbosity: str) -> None:
        self._tasks, self._waiting, self._verbosity = tasks, iter(tasks), verbosity
        self._task_id: str | None = None
        self._episode: Episode | None = None
        self._next_id = next(self._waiting, None)

    def call(self, name: str, arguments: Mapping[str, Any] | None) -> types.CallToolResult:
        if name == GET_TASK:
            return self._get_task()
        episode = self._episode
        if episode is None or episode.done:
            return _result(f"Error: no task is in progress; call {GET_TASK}", failed=True)
        result = episode.call(name, arguments)
        if (score := episode.score) is None:
            return _result(result.text, failed=not result.ok)
        _log.info("%s: %s", self._task_id, score.logged)
        outcome = {"task_id": self._task_id, "reward": score.reward, "score": score.score, **score.scored}
        return _result(score.text, failed=score.error is not None, data=outcome)

    def _get_task(self) -> types.CallToolResult:
        if self._episode is None or self._episode.done:
            if self._next_id is None:
                return _result("There are no more tasks.")
            self._episode = self._tasks.deal(self._next_id, 0)
            self._task_id, self._next_id = self._next_id, next(self._waiting, None)
        return _result(self._episode.prompt(self._verbosity))

    def leave(self) -> None:
        if self._episode is not None and not self._episode.done:
            _log.info("%s: abandoned, reward 0.0", self._task_id)


def build_server(tasks: TaskSet, verbosity: str = "brief") -> Server[Any]:
    """A server for one client."""
    tools, visit, one_at_a_time = [_GET_TASK, *_tools_of(tasks, verbosity)], Visit(tasks, verbosity), anyio.Lock()

    async def list_tools(context: Any, params: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=tools)

    async def call_tool(context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            async with one_at_a_time:
                return await anyio.to_thread.run_sync(visit.call, params.name, params.arguments)
        except Exception:
            _log.exception("%r failed", params.name)  # its message was not written for the agent
            raise MCPError(types.INTERNAL_ERROR, "the laboratory failed; the server's log has the cause") from None

    @asynccontextmanager
    async def lifespan(server: Server[Any]) -> AsyncIterator[None]:
        try:
            yield
        finally:
            visit.leave()

    return Server(
        "chemlab",
        version=__version__,
        instructions=f"A chemistry laboratory. Call {GET_TASK}, do the task with the other tools, and submit.",
        lifespan=lifespan,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def serve(tasks: TaskSet, verbosity: str = "brief") -> None:
    """Serve on standard input and output, until the client hangs up."""

    async def run() -> None:
        async with stdio_server() as (reader, writer):  # from here on, whatever users' code prints goes to stderr
            await server.run(reader, writer, server.create_initialization_options())

    server = build_server(tasks, verbosity)
    anyio.run(run)


def _tools_of(tasks: TaskSet, verbosity: str) -> list[types.Tool]:
    """One list for all the tasks, because a host need not ask for it again."""
    by_name: dict[str, list[dict[str, Any]]] = {}
    for task_id in tasks.samples():
        for schema in tasks.schemas(task_id, verbosity):
            forms = by_name.setdefault(schema["function"]["name"], [])
            if (form := schema["function"] | {"parameters": _portable(schema["function"]["parameters"])}) not in forms:
                forms.append(form)
    if GET_TASK in by_name:
        raise ChemLabError(f"the MCP server has its own tool {GET_TASK}; rename yours")
    return [_merged(name, forms) for name, forms in by_name.items()]


def _portable(schema: Mapping[str, Any]) -> dict[str, Any]:
    """A schema that allows all that this one does, in keywords that every host takes. The tool checks the rest."""
    ends = {"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum", "oneOf": "anyOf"}
    plain = {ends.get(key, key): value for key, value in schema.items() if ends.get(key, key) in _KEYWORDS}
    if not all(isinstance(option, str) for option in plain.get("enum", ())):  # Gemini lists only text
        options = ", ".join(map(json.dumps, plain.pop("enum")))
        plain["description"] = f"{plain.get('description', '')} One of {options}.".lstrip()
    if "properties" in plain:
        plain["properties"] = {name: _portable(field) for name, field in plain["properties"].items()}
    if "items" in plain:
        plain["items"] = _portable(plain["items"])
    if "anyOf" in plain:
        plain["anyOf"] = list(map(_portable, plain["anyOf"]))
    return plain


def _merged(name: str, forms: list[dict[str, Any]]) -> types.Tool:
    """Where tasks differ in a tool's arguments it offers them all, and the running task checks for its own."""
    if len(forms) == 1:
        return types.Tool(name=name, description=forms[0]["description"], input_schema=forms[0]["parameters"])
    fields: dict[str, list[Any]] = {}
    for form in forms:
        for field, schema in form["parameters"].get("properties", {}).items():
            if schema not in fields.setdefault(field, []):
                fields[field].append(schema)
    properties = {field: kinds[0] if len(kinds) == 1 else {"anyOf": kinds} for field, kinds in fields.items()}
    shared = forms[0]["description"] if len({form["description"] for form in forms}) == 1 else "See the task for this."
    about = f"{shared} Give only the arguments that the task in progress names."
    return types.Tool(name=name, description=about, input_schema={"type": "object", "properties": properties})


def _result(text: str, failed: bool = False, data: dict[str, Any] | None = None) -> types.CallToolResult:
    content = types.TextContent(type="text", text=text)
    return types.CallToolResult(content=[content], is_error=failed, structured_content=data)
