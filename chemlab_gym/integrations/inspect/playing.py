"""The solver: one episode for each sample and epoch."""

from collections.abc import Mapping
from typing import NamedTuple

from anyio import to_thread
from inspect_ai.model import ChatMessage, ChatMessageTool, ChatMessageUser, ModelOutput, get_model
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.tool import Tool, ToolInfo

from chemlab_gym.evaluation.recording import Attempt
from chemlab_gym.evaluation.suites import Suite
from chemlab_gym.integrations.inspect.python_tool import MAX_CALLS, NAME, PythonTool
from chemlab_gym.text.chat_turns import play_message
from chemlab_gym.text.episode import Episode, InterruptedReplyError, is_cut_off

RETRIES = 2  # of a reply that the server stopped; Inspect retries failed requests itself


class Visit(NamedTuple):
    suite: Suite
    attempt: Attempt
    episode: Episode
    endings: list[str]  # of the replies that were played


# By the sample's uuid. Not in Inspect's store, which is written to the log: an episode holds its answer.
VISITS: dict[str, Visit] = {}


def episode(suites: Mapping[str, Suite], mode: str, python: PythonTool | None) -> Solver:
    async def solve(state: TaskState, generate: Generate) -> TaskState:
        suite, attempt = suites[state.metadata["heading"]], (state.metadata["index"], state.epoch - 1)
        played = await to_thread.run_sync(suite.open, attempt, mode)  # it may have to compile
        visit = VISITS[state.uuid] = Visit(suite, attempt, played, [])
        state.user_prompt.text = played.prompt()
        schemas = played.toolbox.schemas() if mode == "tools" else []
        tools: list[Tool | ToolInfo] = [ToolInfo.model_validate(schema["function"]) for schema in schemas]
        if python:
            await python.check(played)
            state.user_prompt.text += python.rule
            tools.append(python.tool)
        runs_left = MAX_CALLS if python else 0
        while not (played.done or state.completed):
            state.output = await _ask(state.messages, tools)
            state.messages.append(state.output.message)
            visit.endings.append(state.output.stop_reason)
            responses, runs = await _responses(played, state.output, python, runs_left)
            state.messages.extend(responses)
            runs_left -= runs
        return state

    @solver
    def laboratory() -> Solver:  # with no arguments, as Inspect would log them
        return solve

    return laboratory()


async def forget(state: TaskState) -> None:
    VISITS.pop(state.uuid, None)


async def _ask(messages: list[ChatMessage], tools: list[Tool | ToolInfo], retries: int = RETRIES) -> ModelOutput:
    output = await get_model().generate(messages, tools)
    if output.stop_reason == "model_length":  # Inspect's word for a request that was refused as too long
        raise InterruptedReplyError("the conversation outgrew the model's context")
    try:
        if output.stop_reason == "unknown":
            raise InterruptedReplyError("the server ended the reply for a reason that Inspect does not pass on")
        is_cut_off(output.stop_reason)
    except InterruptedReplyError:
        if not retries:
            raise
        return await _ask(messages, tools, retries - 1)
    return output


async def _responses(
    played: Episode, output: ModelOutput, python: PythonTool | None, runs_left: int
) -> tuple[list[ChatMessage], int]:
    """And how many of the calls ran code. The laboratory's are played here: Inspect would refuse a bad one for free."""
    calls, ending = output.message.tool_calls or [], output.stop_reason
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
