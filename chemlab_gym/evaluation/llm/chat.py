"""Requests to a server that speaks one of OpenAI's APIs."""

import json
import math
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from chemlab_gym.errors import ChemLabError, refuse_unknown, require, shown
from chemlab_gym.evaluation.llm.apis import APIS, Message, Reply
from chemlab_gym.evaluation.llm.pauses import LONGEST_WAIT, Pause, backoff, retry_after
from chemlab_gym.options import whole_number
from chemlab_gym.text.endings import InterruptedReplyError
from chemlab_gym.text.episode import MODES

MAX_CONCURRENCY = 256
_SHORTEST_SECRET = 6  # a shorter key is a local server's placeholder, and striking it out would garble transcripts
_FIXED = ("model", "messages", "input", "tools", "n", "stream", "background", "conversation", "previous_response_id")
_NEWER_LIMIT = "max_completion_tokens"
_PASSING = (408, 409, 429)  # and every 5xx
ANTHROPIC_HOST = "api.anthropic.com"


@dataclass(frozen=True)
class Chat:
    """How `llm:MODEL` agents are reached and played."""

    base_url: str
    mode: str = "text"
    concurrency: int = 4
    max_tokens: int | None = None  # for each reply; by default the server's limit
    temperature: float | None = None
    timeout: float = 600.0  # seconds for one request, to its last byte
    retries: int = 5
    api_key_var: str = "OPENAI_API_KEY"
    api: str = "chat"  # or "responses"
    reasoning_effort: str | None = None
    extra_body: Mapping[str, Any] | None = None  # more fields for each request; a None leaves one of ours out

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
        refuse_unknown("api", [self.api], APIS)
        if self.reasoning_effort is not None and not str(self.reasoning_effort).isalpha():
            raise ChemLabError(f"reasoning_effort must be a word such as low, not {shown(self.reasoning_effort)}")
        if self.extra_body is not None:
            object.__setattr__(self, "extra_body", self._checked(self.extra_body))
        if address.hostname == ANTHROPIC_HOST and (self.reasoning_effort or "reasoning_effort" in self.fields()):
            raise ChemLabError(
                "Anthropic's OpenAI-compatible API ignores reasoning_effort; leave it out, or use Anthropic's own API "
                "with: inspect eval chemlab_gym/lab --model anthropic/MODEL --reasoning-effort EFFORT"
            )

    def _checked(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """A copy as JSON reads it back, since results files are compared with it."""
        try:
            copy: dict[str, Any] = json.loads(json.dumps({**fields}, ensure_ascii=False, allow_nan=False).encode())
        except (TypeError, ValueError, RecursionError):
            raise ChemLabError(f"extra_body must be a JSON object, not {shown(fields)}") from None
        for name in _FIXED:
            if name in copy:
                raise ChemLabError(f"extra_body cannot set {name}: the evaluation relies on it")
        options: dict[str, object] = {"temperature": self.temperature, "reasoning_effort": self.reasoning_effort}
        options |= dict.fromkeys(("max_tokens", _NEWER_LIMIT, "max_output_tokens"), self.max_tokens)
        for name, option in options.items():
            if option is not None and name in copy:
                raise ChemLabError(f"extra_body sets {name}, and so does another option; give it once")
        return copy

    def fields(self) -> dict[str, Any]:
        """What every request holds, besides the model and the conversation."""
        api = APIS[self.api]
        fields = {api.token_limit: self.max_tokens, "temperature": self.temperature} | api.fields(self.reasoning_effort)
        for name, value in (self.extra_body or {}).items():
            ours = fields.get(name)
            fields[name] = ours | value if isinstance(ours, dict) and isinstance(value, dict) else value
        return {name: value for name, value in fields.items() if value is not None}


class RequestError(Exception):
    """A request that failed. `status` is None where no HTTP error was returned, and `wait` where none was asked for."""

    def __init__(
        self, reason: str, status: int | None = None, unreachable: bool = False, wait: float | None = None
    ) -> None:
        super().__init__(reason)
        self.status, self.unreachable = status, unreachable
        self.may_pass = status is None or status in _PASSING or status >= 500
        self.wait = wait if self.may_pass else None
        self.outlasts_run = (self.wait or 0) > LONGEST_WAIT


class Client:
    def __init__(self, model: str, chat: Chat) -> None:
        self._openai, self._chat, self.api = require("openai", "llm"), chat, APIS[chat.api]
        from chemlab_gym.evaluation.llm.transport import BoundedClient

        self._key = os.environ.get(chat.api_key_var, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise ChemLabError("the API key holds characters that cannot be sent in a header")
        self._client = self._openai.OpenAI(
            base_url=chat.base_url,
            api_key=self._key or "none",
            timeout=chat.timeout,
            max_retries=0,  # its own give up on a server that asks for over two minutes
            http_client=BoundedClient(chat.timeout),
        )
        self._fields, self._pause = {"model": model, **chat.fields()}, Pause()

    def ask(self, history: list[Message], tools: list[Any]) -> Reply:
        conversation, retry = self.api.conversation(history, tools), 0
        while True:
            self._pause.wait()
            try:
                return self._read(self._request(conversation))
            except RequestError as error:
                if error.outlasts_run or not error.may_pass:
                    raise
                if error.wait:
                    self._pause.extend(error.wait)
                if retry == self._chat.retries:
                    raise
                if not error.wait:
                    time.sleep(backoff(retry, error.status == 429))
            retry += 1

    def _read(self, content: bytes) -> Reply:
        try:
            return self._with_true_ending(self.api.read(json.loads(content)))
        except InterruptedReplyError as error:
            problem = self._quote(str(error))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            problem = "the response is no reply"
        raise RequestError(f"{problem}: {self._quote(content.decode(errors='replace'))}")

    def _with_true_ending(self, reply: Reply) -> Reply:
        """llama.cpp's Responses API calls a reply completed even when the limit has cut it off."""
        if reply.usage.get("completion_tokens", 0) >= self._fields.get("max_output_tokens", math.inf):
            return reply._replace(finish_reason="max_output_tokens")
        return reply

    def _request(self, conversation: dict[str, Any]) -> bytes:
        """Some servers ignore the token limit's newer name, and others refuse both names together.

        So the older goes first: those that do not take it say so.
        """
        fields = self._fields
        try:
            return self._post(fields | conversation)
        except RequestError as error:
            if not (error.status == 400 and "max_tokens" in fields and _NEWER_LIMIT in str(error)):
                raise
        self._fields = {_NEWER_LIMIT if name == "max_tokens" else name: value for name, value in fields.items()}
        return self._post(self._fields | conversation)

    def _post(self, body: dict[str, Any]) -> bytes:
        try:
            return bytes(self._client.post(self.api.path, body=body, cast_to=bytes))
        except self._openai.APIStatusError as error:
            status, wait = error.status_code, retry_after(error.response.headers)
            raise RequestError(f"HTTP {status}: {self._quote(error.response.text)}", status, wait=wait) from None
        except self._openai.APIConnectionError as error:
            cause = error.__cause__
            if isinstance(error, self._openai.APITimeoutError):
                raise RequestError(f"no whole response within {self._chat.timeout:g} s") from None
            raise RequestError(f"no connection: {self._quote(str(cause))}", unreachable=True) from None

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
