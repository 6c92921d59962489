"""OpenAI's two APIs, chat completions and Responses: how each asks for a reply, and how it gives one."""

import json
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from chemlab_gym.errors import ChemLabError
from chemlab_gym.text.endings import is_cut_off
from chemlab_gym.text.json_objects import decode

Message = dict[str, Any]
_EMPTY = "(empty)"


class Reply(NamedTuple):
    """Servers refuse a history with an empty message or broken arguments, so those are mended in `echo` alone."""

    message: Message  # for the transcript: the same form from every server, with the model's mistakes
    echo: list[Message]  # what goes back to the server: all that it wrote, for its reasoning and signatures are in it
    finish_reason: str | None
    usage: dict[str, int]  # the token counts that the server gave


class Api(ABC):
    path: str
    token_limit: str  # the field that holds it

    @abstractmethod
    def fields(self, reasoning_effort: str | None) -> dict[str, Any]:
        """What is the same in every request, besides the model and the sampling."""

    @abstractmethod
    def conversation(self, history: list[Message], tools: list[Any]) -> dict[str, Any]: ...

    @abstractmethod
    def ending(self, response: Any) -> str | None:
        """Its finish reason."""

    @abstractmethod
    def read(self, response: Any) -> Reply: ...

    def item(self, message: Message) -> Message:
        """One of the laboratory's messages, as the history holds it."""
        return message


class Completions(Api):
    path, token_limit = "/chat/completions", "max_tokens"

    def fields(self, reasoning_effort: str | None) -> dict[str, Any]:
        return {"reasoning_effort": reasoning_effort}

    def conversation(self, history: list[Message], tools: list[Any]) -> dict[str, Any]:
        return {"messages": history, **({"tools": tools} if tools else {})}

    def ending(self, response: Any) -> str | None:
        reason: str | None = response["choices"][0].get("finish_reason")
        return reason

    def read(self, response: Any) -> Reply:
        is_cut_off(ending := self.ending(response))  # first, as a filtered choice may have no message
        written = response["choices"][0]["message"]
        given = written.get("tool_calls") or []
        calls = [_call(number, call.get("id"), call["function"]) for number, call in enumerate(given)]
        text = _text(written.get("content") or written.get("refusal"))
        echo = {name: value for name, value in written.items() if value is not None and name != "tool_calls"}
        echo |= {"role": "assistant", "content": written.get("content") or text}
        if calls:
            echo["tool_calls"] = [
                whole | call | {"function": whole["function"] | mended(call)}
                for whole, call in zip(given, calls, strict=True)
            ]
        elif not text.strip():
            echo["content"] = _EMPTY
        message = _message(text, _text(written.get("reasoning_content") or written.get("reasoning")), calls)
        return Reply(message, _sendable([echo]), ending, _usage(response, "prompt_tokens", "completion_tokens"))


class Responses(Api):
    path, token_limit = "/responses", "max_output_tokens"

    def fields(self, reasoning_effort: str | None) -> dict[str, Any]:
        """The server keeps nothing, so it hands the reasoning over to be sent back."""
        reasoning = None if reasoning_effort is None else {"effort": reasoning_effort}
        return {"store": False, "include": ["reasoning.encrypted_content"], "reasoning": reasoning}

    def conversation(self, history: list[Message], tools: list[Any]) -> dict[str, Any]:
        # Not strict, as in chat completions: that would make every optional argument required.
        flat = [{"type": "function", **tool["function"], "strict": False} for tool in tools]
        return {"input": history, **({"tools": flat} if tools else {})}

    def ending(self, response: Any) -> str | None:
        status: str | None = response.get("status")
        reason: str | None = (response.get("incomplete_details") or {}).get("reason")
        return reason or ("max_output_tokens" if status == "incomplete" else status)

    def read(self, response: Any) -> Reply:
        is_cut_off(ending := self.ending(response))
        texts, thoughts, calls, echo = list[str](), list[str](), list[Message](), list[Message]()
        for item in response["output"]:
            if item["type"] == "function_call":
                calls.append(call := _call(len(calls), item.get("call_id"), item))
                item = item | mended(call) | {"call_id": call["id"]}
            elif item["type"] == "message":
                texts.append(_text(item["content"]))
            elif item["type"] == "reasoning":
                thoughts.append(_text(item.get("content") or item.get("summary"), ("reasoning_text", "summary_text")))
            echo.append({name: value for name, value in item.items() if value is not None})
        while echo and echo[-1]["type"] == "reasoning":  # it is refused without the item that it led to
            echo.pop()
        message = _message("\n".join(texts), "\n".join(filter(None, thoughts)), calls)
        echo = echo or [{"role": "assistant", "content": _EMPTY}]
        return Reply(message, _sendable(echo), ending, _usage(response, "input_tokens", "output_tokens"))

    def item(self, message: Message) -> Message:
        if message["role"] != "tool":
            return message
        return {"type": "function_call_output", "call_id": message["tool_call_id"], "output": message["content"]}


APIS: dict[str, Api] = {"chat": Completions(), "responses": Responses()}


def _message(text: str, reasoning: str, calls: list[Message]) -> Message:
    optional = {"reasoning": reasoning, "tool_calls": calls}
    return {"role": "assistant", "content": text} | {name: value for name, value in optional.items() if value}


def _call(number: int, call_id: Any, function: Message) -> Message:
    parts = {part: _text(function.get(part)) for part in ("name", "arguments")}
    return {"id": _text(call_id) or f"call_{number}", "type": "function", "function": parts}


def mended(call: Message) -> Message:
    """Its function, as that goes back to the server."""
    function: Message = call["function"]
    try:
        is_object = isinstance(decode(function["arguments"]), dict)
    except ChemLabError:
        is_object = False
    return function if is_object else function | {"arguments": "{}"}


def _usage(response: Any, prompt: str, completion: str) -> dict[str, int]:
    usage, names = response.get("usage") or {}, {"prompt_tokens": prompt, "completion_tokens": completion}
    return {ours: usage[theirs] for ours, theirs in names.items() if type(usage.get(theirs)) is int}


def _text(value: Any, kinds: tuple[str, ...] = ("text", "output_text", "refusal")) -> str:
    """Content may come in parts, and arguments as an object. A lone surrogate could not be sent back."""
    if isinstance(value, list):
        value = "".join(part.get("text") or part.get("refusal") or "" for part in value if part.get("type") in kinds)
    text: str = json.dumps(value) if isinstance(value, dict) else value or ""
    return text.encode(errors="replace").decode()


def _sendable(items: list[Message]) -> list[Message]:
    return list(json.loads(json.dumps(items, ensure_ascii=False, allow_nan=False).encode(errors="replace")))
