"""The options that say how a language model is reached."""

import argparse
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from chemlab_gym.cli.task_options import chosen
from chemlab_gym.errors import ChemLabError
from chemlab_gym.strict_json import parse

if TYPE_CHECKING:
    from chemlab_gym.evaluation import Chat

_CHAT = ("base_url", "mode", "concurrency", "max_tokens", "temperature", "timeout", "retries", "api_key_var")
_REQUEST = ("api", "reasoning_effort", "extra_body")
CHAT_OPTIONS = tuple(name for name in _CHAT + _REQUEST if name != "mode")


def add_chat_options(parser: argparse.ArgumentParser) -> Callable[..., object]:
    """All but `--mode`, which each command words for itself. Gives the group's `add_argument`."""
    add = parser.add_argument_group("language models").add_argument
    add("--base-url", metavar="URL", help="an OpenAI-compatible server; there is no default")
    add("--concurrency", type=int, metavar="N", help="episodes at a time (default: 4)")
    add("--max-tokens", type=int, metavar="N", help="for each reply (default: the server's limit)")
    add("--temperature", type=float, metavar="T", help="(default: the server's)")
    add("--api", metavar="API", help="chat (the default) for chat completions, or responses")
    add("--reasoning-effort", metavar="E", help="such as none, low or high (default: the server's)")
    add("--extra-body", type=_json, metavar="JSON", help='more fields for each request, as {"top_p": 0.9}')
    add("--timeout", type=float, metavar="SECONDS", help="for each request, to its last byte (default: 600)")
    add("--retries", type=int, metavar="N", help="of each request (default: 5)")
    add("--api-key-var", metavar="NAME", help="the environment variable with the key (default: OPENAI_API_KEY)")
    return add


def _json(text: str) -> Any:
    try:
        return parse(text.strip())
    except ChemLabError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def chosen_chat(arguments: argparse.Namespace, agents: Iterable[str]) -> "Chat | None":
    from chemlab_gym.evaluation import Chat

    chat = chosen(arguments, *_CHAT, *_REQUEST)
    if chat and not any(agent.startswith("llm:") for agent in agents):
        raise ChemLabError(f"--{next(iter(chat)).replace('_', '-')} is for an agent llm:MODEL, and there is none")
    return Chat(**chat) if "base_url" in chat else None
