"""A chat model's message as turns of an episode, for every harness that passes on native tool calls."""

from collections.abc import Mapping, Sequence
from typing import Any

from chemlab_gym.text.endings import CUT_OFF, is_cut_off
from chemlab_gym.text.episode import Episode

NO_CALL = "the reply called no tool"
NOT_TEXT = "reply in text, not with a tool call"

Call = tuple[str, Mapping[str, Any] | str]  # a tool's name, and its arguments or their JSON text


def play_message(episode: Episode, text: str, calls: Sequence[Call], finish_reason: str | None) -> list[str]:
    """The response to each call, or with no calls the one response to the text."""
    if is_cut_off(finish_reason):
        reason = CUT_OFF
    elif episode.mode != "tools":
        if not calls:
            return [episode.reply(text).text]
        reason = NOT_TEXT
    elif calls:
        return [episode.call(*call).text for call in calls]
    else:
        reason = NO_CALL
    return [episode.refuse(reason).text] * max(len(calls), 1)
