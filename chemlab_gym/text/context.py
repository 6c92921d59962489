"""Notices a server that drops the start of a long conversation, which is the task, and says nothing. Ollama does."""

import re
from collections.abc import Sequence

from chemlab_gym.errors import ChemLabError
from chemlab_gym.text.endings import InterruptedReplyError
from chemlab_gym.text.reasoning import without_reasoning

# Tokenizers first cut a text into about these pieces, and then make one or more tokens of nearly each.
_PIECE = re.compile(r"[^\w\s]?[^\W\d]+|\d{1,3}|[^\w\s]+")
_SMALLEST_CONTEXT = 256  # tokens; a conversation that was never counted as longer has filled none
_FRAMING = 64  # the most tokens that a chat template puts around a message


class FullContextError(InterruptedReplyError):
    """The model did not see the whole conversation. To ask again would not help."""


def fewest_tokens(text: str) -> int:
    return _PIECE.subn("", text)[1] * 9 // 10


class ContextWatch:
    """The server's count of a request's tokens must grow by at least what was added to the conversation.

    Asides are the exception: reasoning, and prose beside a tool call. A server may leave either kind out, or keep it
    only until the user's next message.
    """

    def __init__(self, prompt: str) -> None:
        self._task = fewest_tokens(prompt)
        self._counted = self._longest = 0
        self._unexplained = 0  # of the tokens counted since the user's last message, those that may be asides
        self._kept: set[str] = set()  # the kinds of aside that the server has been seen to count
        self._added, self._asides, self._user_spoke = [prompt], dict[str, str](), True  # since the last count

    def add(self, reply: str, reasoning: str, calls: Sequence[str], responses: Sequence[str]) -> None:
        """A turn: what the model wrote, the arguments of its tool calls, and the laboratory's responses."""
        self._added += [*calls, *responses]
        if calls:
            self._asides = {"prose": reply, "reasoning": reasoning}
        else:
            self._user_spoke = True
            self._added.append(_said(reply))

    def check(self, prompt_tokens: int | None) -> None:
        """Raise if the count of the request that was just answered, cached tokens included, is too low."""
        if not prompt_tokens:
            return
        growth, added = prompt_tokens - self._counted, sum(map(fewest_tokens, self._added))
        if self._user_spoke:
            least, self._unexplained = added - self._unexplained, 0
        else:
            least = added + self._kept_asides(growth)
        # To drop the task is to drop all of its tokens, so half is a safe margin. A first request is cut, not dropped.
        margin = self._task // 2 if self._counted else 0
        self._longest = max(self._longest, prompt_tokens)
        if growth < least - margin and self._longest >= _SMALLEST_CONTEXT:
            raise FullContextError(
                f"the server read only {prompt_tokens:,} tokens of a conversation of {self._counted + least:,} or "
                "more, so the model did not see all of its task; give the server a longer context, as Ollama's "
                "OLLAMA_CONTEXT_LENGTH does"
            )
        if self._counted and (growth > 2 * added or not self._user_spoke):  # a few servers keep the last turn's asides
            self._unexplained += max(growth - added, 0)
        self._counted, self._added, self._asides, self._user_spoke = prompt_tokens, [], {}, False

    def _kept_asides(self, growth: int) -> int:
        """A kind is known to be kept once the count has grown by more than all else could take."""
        most = sum(map(_most_tokens, [*self._added, *self._asides.values()]))
        self._kept |= {kind for kind, text in self._asides.items() if text and growth > most - _most_tokens(text)}
        return sum(fewest_tokens(_said(text)) for kind, text in self._asides.items() if kind in self._kept)


def _most_tokens(text: str) -> int:
    return len(text.encode(errors="replace")) + _FRAMING


def _said(reply: str) -> str:
    try:
        return without_reasoning(reply)
    except ChemLabError:
        return ""
