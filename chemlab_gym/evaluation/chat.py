"""Requests to a server that speaks OpenAI's chat completions API."""

import json
import math
import os
import time
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from chemlab_gym.errors import ChemLabError, refuse_unknown, require, shown
from chemlab_gym.options import whole_number
from chemlab_gym.text.episode import MODES
from chemlab_gym.text.json_objects import decode

Message = dict[str, Any]
MAX_CONCURRENCY = 256
_SHORTEST_SECRET = 6  # a shorter key is a local server's placeholder, and striking it out would garble transcripts


@dataclass(frozen=True)
class Chat:
    """How `llm:MODEL` agents are reached and played."""

    base_url: str
    mode: str = "text"
    concurrency: int = 4
    max_tokens: int | None = None  # for each reply; by default the server's limit
    temperature: float | None = None
    timeout: float = 600.0  # seconds for one request
    retries: int = 5
    api_key_var: str = "OPENAI_API_KEY"

    def __post_init__(self) -> None:
        try:
            address = urlsplit(self.base_url)
            valid = address.scheme in ("http", "https") and address.hostname and address.port != 0
        except ValueError:
            valid = False
        if not (valid and self.base_url.isprintable()):
            raise ChemLabError("the base URL must be an address such as http://127.0.0.1:8000/v1")
        refuse_unknown("mode", [self.mode], MODES)
        whole_number("concurrency", self.concurrency, 1, MAX_CONCURRENCY)
        whole_number("retries", self.retries, 0, 100)
        if self.max_tokens is not None:
            whole_number("max_tokens", self.max_tokens, 1)
        if not 0 < self.timeout <= 1e6:
            raise ChemLabError(f"timeout must be a positive number of seconds, not {shown(self.timeout)}")
        if not 0 <= (self.temperature or 0) < math.inf:
            raise ChemLabError(f"temperature must be a number of at least 0, not {shown(self.temperature)}")


class Reply(NamedTuple):
    message: Message
    cut_off: bool
    usage: dict[str, int]  # the token counts that the server gave


class RequestError(Exception):
    """A request that failed after all its retries. `status` is None where no HTTP error was returned."""

    def __init__(self, reason: str, status: int | None = None, unreachable: bool = False) -> None:
        super().__init__(reason)
        self.status, self.unreachable = status, unreachable


class Client:
    def __init__(self, model: str, chat: Chat) -> None:
        self._openai, self._chat = require("openai", "llm"), chat
        self._key = os.environ.get(chat.api_key_var, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise ChemLabError("the API key holds characters that cannot be sent in a header")
        # The client retries time-outs, lost connections, 429 and 5xx with a growing pause, and obeys Retry-After.
        self._client = self._openai.OpenAI(
            base_url=chat.base_url, api_key=self._key or "none", timeout=chat.timeout, max_retries=chat.retries
        )
        sampling = {"max_completion_tokens": chat.max_tokens, "temperature": chat.temperature}
        self._request = {"model": model} | {name: value for name, value in sampling.items() if value is not None}

    def ask(self, messages: list[Message], tools: list[Any] | None) -> Reply:
        body = {**self._request, "messages": list(map(_sendable, messages)), **({"tools": tools} if tools else {})}
        for attempt in range(self._chat.retries + 1):
            time.sleep(min(0.25 * (2**attempt - 1), 8))
            content = self._post(body)
            try:
                return _read(json.loads(content))
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
                continue
        raise RequestError(f"the response is no chat completion: {self._quote(content.decode(errors='replace'))}")

    def _post(self, body: dict[str, Any]) -> bytes:
        try:
            return bytes(self._client.post("/chat/completions", body=body, cast_to=bytes))
        except self._openai.APIStatusError as error:
            status = error.status_code
            raise RequestError(f"HTTP {status}: {self._quote(error.response.text)}", status) from None
        except self._openai.APITimeoutError:
            raise RequestError(f"no response within {self._chat.timeout:g} s") from None
        except self._openai.APIConnectionError as error:
            raise RequestError(f"no connection: {self._quote(str(error.__cause__))}", unreachable=True) from None

    def _quote(self, text: str) -> str:
        return " ".join(self.without_key(text).split())[:300]

    def without_key(self, value: Any) -> Any:
        """Servers do echo a key, in errors above all."""
        if isinstance(value, list):
            return [self.without_key(item) for item in value]
        if isinstance(value, dict):
            return {name: self.without_key(item) for name, item in value.items()}
        if isinstance(value, str) and len(self._key) >= _SHORTEST_SECRET:
            return value.replace(self._key, "[key]").replace(self._key.replace("/", r"\/"), "[key]")
        return value

    def close(self) -> None:
        self._client.close()


def _read(completion: Any) -> Reply:
    choice = completion["choices"][0]
    written, ending = choice["message"], choice.get("finish_reason")
    if ending in ("error", "abort"):  # the server failed, not the model
        raise ValueError(ending)
    message: Message = {"role": "assistant", "content": _text(written.get("content") or written.get("refusal"))}
    if reasoning := written.get("reasoning_content") or written.get("reasoning"):
        message["reasoning"] = _text(reasoning)
    if calls := written.get("tool_calls"):
        message["tool_calls"] = [
            {
                "id": _text(call.get("id")) or f"call_{number}",
                "type": "function",
                "function": {part: _text(call["function"].get(part)) for part in ("name", "arguments")},
            }
            for number, call in enumerate(calls)
        ]
    usage = completion.get("usage") or {}
    counts = {name: usage[name] for name in ("prompt_tokens", "completion_tokens") if type(usage.get(name)) is int}
    return Reply(message, ending == "length", counts)


def _text(value: Any) -> str:
    """Content may come in parts, and arguments as an object. A lone surrogate could not be sent back."""
    if isinstance(value, list):
        value = "".join(part["text"] for part in value if part.get("type") == "text")
    text: str = json.dumps(value) if isinstance(value, dict) else value or ""
    return text.encode(errors="replace").decode()


def _sendable(message: Message) -> Message:
    """Servers refuse a history that holds an empty message or broken arguments, which would hide a model's mistake."""
    sent = {name: value for name, value in message.items() if name != "reasoning"}
    if "tool_calls" in sent:
        sent["tool_calls"] = [
            {**call, "function": {**call["function"], "arguments": _object_or_empty(call["function"]["arguments"])}}
            for call in sent["tool_calls"]
        ]
    elif not sent["content"].strip():
        sent["content"] = "(empty)"
    return sent


def _object_or_empty(arguments: str) -> str:
    try:
        return arguments if isinstance(decode(arguments), dict) else "{}"
    except ChemLabError:
        return "{}"
