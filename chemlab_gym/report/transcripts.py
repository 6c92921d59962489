"""A conversation as turns, each with what the laboratory answered. A message may have any shape."""

import json
from typing import Any

from chemlab_gym.evaluation.results.records import Record
from chemlab_gym.text.episode import OUT_OF_TURNS

_REFUSALS = ("Error: ", "The episode is over, with score 0: ")


def turns_of(transcript: Any) -> list[Record]:
    """A reply's `steps` are its tool calls, each with its own result; or else the one answer to its text."""
    turns: list[Record] = []
    waiting: list[tuple[Any, Record]] = []  # the steps of the last reply that have no result yet, by call id
    for message in transcript if isinstance(transcript, list) else ():
        message = message if isinstance(message, dict) else {"content": message}
        role, content = as_text(message.get("role", "message")), as_text(message.get("content") or "")
        if role in ("user", "tool") and waiting:
            ids = [call_id for call_id, _ in waiting]
            _, step = waiting.pop(ids.index(own) if (own := message.get("tool_call_id")) in ids else 0)
            step.update(result=content, refused=_is_refusal(content))
            continue
        calls = message.get("tool_calls") if isinstance(message.get("tool_calls"), list) else None
        waiting = [(call.get("id") if isinstance(call, dict) else None, {"call": _call(call)}) for call in calls or ()]
        waiting = waiting or ([(None, {})] if role == "assistant" else [])
        reasoning = as_text(message.get("reasoning") or "")
        turns.append({"role": role, "reasoning": reasoning, "text": content, "steps": [step for _, step in waiting]})
    return turns


def _is_refusal(response: str) -> bool:
    """A last turn that was valid, but no answer, is only told that the turns have run out."""
    return response.startswith(_REFUSALS) and not response.endswith(OUT_OF_TURNS)


def _call(call: Any) -> str:
    match call:
        case {"function": {"name": name, "arguments": arguments}}:
            return f"{as_text(name)} {as_text(arguments)}"
    return as_text(call)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
