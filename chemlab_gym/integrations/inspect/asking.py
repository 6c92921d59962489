"""One reply of the model, and how it truly ended."""

import functools
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any

from inspect_ai.model import ChatMessage, ModelAPI, ModelOutput, get_model
from inspect_ai.tool import Tool, ToolInfo

from chemlab_gym.evaluation.llm.apis import APIS
from chemlab_gym.text.context import FullContextError
from chemlab_gym.text.endings import UNKNOWN, InterruptedReplyError, is_cut_off

RETRIES = 2  # of a reply that the server stopped; Inspect retries failed requests itself

_responses = ContextVar[list[Any]]("responses")  # of the request that is being made here


async def ask(
    messages: list[ChatMessage], tools: list[Tool | ToolInfo], retries: int = RETRIES
) -> tuple[ModelOutput, str | None]:
    model, responses = get_model(), list[Any]([None])
    _overhear(model.api)
    _responses.set(responses)
    output = await model.generate(messages, tools)
    if output.stop_reason == "model_length":  # Inspect's word for a request that was refused as too long
        raise FullContextError("the conversation outgrew the model's context")
    try:
        is_cut_off(ending := _ending(output, responses[-1]))
    except InterruptedReplyError:
        if not retries:
            raise
        return await ask(messages, tools, retries - 1)
    return output, ending


def prompt_tokens(output: ModelOutput) -> int | None:
    if (usage := output.usage) is None:
        return None
    counts: list[int | None] = [usage.input_tokens, usage.input_tokens_cache_read, usage.input_tokens_cache_write]
    return sum(filter(None, counts))


def _ending(output: ModelOutput, response: Any) -> str | None:
    """Inspect calls most of the Responses API's endings `stop`, and a chat completion with no reason `unknown`."""
    match output.stop_reason, response:
        case "stop" | "tool_calls", {"object": "response"}:
            return APIS["responses"].ending(response)
        case "unknown", {"choices": [{"finish_reason": _}, *_]}:
            return APIS["chat"].ending(response)
        case "unknown", _:
            return UNKNOWN
    return str(output.stop_reason)


def _overhear(api: ModelAPI) -> None:
    """A provider hands Inspect the server's own response, which Inspect keeps for only a sample's first few calls."""
    generate: Callable[..., Awaitable[Any]] = api.generate
    if hasattr(generate, "is_overheard"):
        return

    @functools.wraps(generate)
    async def overheard(*arguments: Any, **options: Any) -> Any:
        result = await generate(*arguments, **options)
        _responses.get([]).append(result[1].response if isinstance(result, tuple) else None)
        return result

    vars(overheard)["is_overheard"] = True
    vars(api)["generate"] = overheard
