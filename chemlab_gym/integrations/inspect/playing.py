"""The solver: one episode for each sample and epoch."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from anyio import to_thread
from inspect_ai.model import ChatMessage, ChatMessageTool, ChatMessageUser, ContentReasoning, ModelOutput, get_model
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.tool import Tool, ToolInfo
from inspect_ai.util import LimitExceededError

from chemlab_gym.evaluation.results.recording import Attempt
from chemlab_gym.evaluation.suites import Suite
from chemlab_gym.integrations.inspect.asking import ask, prompt_tokens
from chemlab_gym.integrations.inspect.python_tool import MAX_CALLS, NAME, PythonTool
from chemlab_gym.integrations.inspect.strict import strict_record
from chemlab_gym.text.chat_turns import play_message
from chemlab_gym.text.context import ContextWatch
from chemlab_gym.text.endings import is_cut_off
from chemlab_gym.text.episode import Episode


class Visit(NamedTuple):
    suite: Suite
    attempt: Attempt
    episode: Episode
    endings: list[str | None]  # of the replies that were played


# By the sample's uuid, or None after an error. Not in Inspect's store, which is logged: an episode holds its answer.
VISITS: dict[str, Visit | None] = {}


def episode(suites: Mapping[str, Suite], mode: str, python: PythonTool | None) -> Solver:
    async def solve(state: TaskState, generate: Generate) -> TaskState:
        suite, attempt = suites[state.metadata["heading"]], (state.metadata["index"], state.epoch - 1)
        try:
            played = await to_thread.run_sync(suite.open, attempt, mode)  # it may have to compile
            visit = VISITS[state.uuid] = Visit(suite, attempt, played, [])
            await _converse(state, visit, python)
        except LimitExceededError:
            raise
        except Exception:
            VISITS[state.uuid] = None
            raise
        return state

    @solver
    def laboratory() -> Solver:  # with no arguments, as Inspect would log them
        return solve

    return laboratory()


async def forget(state: TaskState) -> None:
    VISITS.pop(state.uuid, None)


async def _converse(state: TaskState, visit: Visit, python: PythonTool | None) -> None:
    played = visit.episode
    state.user_prompt.text = played.prompt()
    schemas = played.toolbox.schemas() if played.mode == "tools" else []
    tools: list[Tool | ToolInfo] = [_offered(schema["function"]) for schema in schemas]
    if python:
        await python.check(played)
        state.user_prompt.text += python.rule
        tools.append(python.tool)
    runs_left, context = MAX_CALLS if python else 0, ContextWatch(state.user_prompt.text)
    while not (played.done or state.completed):
        state.output, ending = await ask(state.messages, tools)
        context.check(prompt_tokens(state.output))
        state.messages.append(message := state.output.message)
        visit.endings.append(ending)
        responses, runs = await _responses(played, state.output, ending, python, runs_left)
        state.messages.extend(responses)
        runs_left -= runs
        parts = [] if isinstance(message.content, str) else message.content
        reasoning = "".join(
            part.reasoning for part in parts if isinstance(part, ContentReasoning) and not part.redacted
        )
        arguments = [json.dumps(call.arguments, ensure_ascii=False) for call in message.tool_calls or ()]
        context.add(message.text, reasoning, arguments, [response.text for response in responses])


def _offered(function: dict[str, Any]) -> ToolInfo:
    if getattr(
        get_model().api, "strict_tools", False
    ):  # the providers that derive from Inspect's OpenAI-compatible one
        function["parameters"] = strict_record(function["parameters"])
    return ToolInfo.model_validate(function)


async def _responses(
    played: Episode, output: ModelOutput, ending: str | None, python: PythonTool | None, runs_left: int
) -> tuple[list[ChatMessage], int]:
    """And how many of the calls ran code. The laboratory's are played here: Inspect would refuse a bad one for free."""
    calls = output.message.tool_calls or []
    code = [] if is_cut_off(ending) else [place for place, call in enumerate(calls) if call.function == NAME]
    code = code[:runs_left]
    ours = [(c.function, c.parse_error or c.arguments) for place, c in enumerate(calls) if place not in code]
    texts = []
    if ours or not code:
        texts = await to_thread.run_sync(play_message, played, output.message.text, ours, ending)
    if not calls:
        return [ChatMessageUser(content=texts[0])], 0
    said = iter(texts)
    return [
        await python.run(call)
        if python and place in code
        else ChatMessageTool(content=next(said), tool_call_id=call.id, function=call.function)
        for place, call in enumerate(calls)
    ], len(code)
