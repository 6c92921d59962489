"""Episodes played in tokens, for a trainer, which must learn from the very tokens that its model sampled."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from chemlab_gym.errors import ChemLabError
from chemlab_gym.text.episode import Episode

OUT_OF_TOKENS = "the tokens ran out before an answer was submitted"
_REPLY = "the-model-replies-here"

Tokens = list[int]
# From each chat so far to the model's next reply, and the log-probability of each of its tokens if those are known.
Generate = Callable[[list[Tokens]], tuple[list[Tokens], list[list[float]] | None]]


@dataclass
class TokenChat:
    """An episode's prompt, and all that follows it. The `mask` is 1 for the model's tokens, and 0 for the others."""

    episode: Episode
    prompt: Tokens
    completion: Tokens = field(default_factory=list)
    mask: list[int] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)

    def add(self, tokens: Tokens, is_reply: bool, logprobs: Sequence[float] | None = None) -> None:
        self.completion += tokens
        self.mask += [int(is_reply)] * len(tokens)
        self.logprobs += logprobs[: len(tokens)] if logprobs else [0.0] * len(tokens)


def play_in_tokens(
    episodes: Sequence[Episode],
    tokenizer: Any,
    generate: Generate,
    stops: Collection[int],
    max_tokens: int | None = None,
    **template_options: Any,
) -> list[TokenChat]:
    """Play episodes of the text or single-turn mode to their ends, side by side.

    Args:
        tokenizer: One of Transformers', with a chat template.
        stops: The tokens that end a reply. A reply that ends in no such token was cut off, and is refused.
        max_tokens: Of all that follows the prompt. An episode that needs more is forfeited.
    """

    def render(*contents: str) -> str:
        chat = [{"role": ("user", "assistant")[place % 2], "content": text} for place, text in enumerate(contents)]
        return str(tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=True, **template_options))

    def encode(text: str) -> Tokens:
        return list(tokenizer.encode(text, add_special_tokens=False))

    @cache  # the rollouts of a group share it
    def opening(prompt: str) -> Tokens:
        return encode(render(prompt))

    def after_reply(response: str, has_stopped: bool) -> Tokens:
        """Rendered apart from the chat so far, since many templates rewrite earlier replies."""
        _, found, rest = render("Begin.", _REPLY, response).partition(_REPLY)
        if not found:
            raise ChemLabError("the chat template leaves out the model's earlier replies, so it cannot hold an episode")
        tokens = encode(rest)
        return tokens[1:] if has_stopped and tokens[0] in stops else tokens

    chats = [TokenChat(episode, opening(episode.prompt())) for episode in episodes]
    while running := [chat for chat in chats if not chat.episode.done]:
        replies, logprobs = generate([chat.prompt + chat.completion for chat in running])
        for place, (chat, reply) in enumerate(zip(running, replies, strict=True)):
            reply = reply if max_tokens is None else reply[: max_tokens - len(chat.completion)]
            chat.add(reply, True, logprobs[place] if logprobs else None)
            has_stopped = bool(reply) and reply[-1] in stops
            text = tokenizer.decode(reply[:-1] if has_stopped else reply, skip_special_tokens=True)
            turn = chat.episode.reply(text, "stop" if has_stopped else "length")
            if chat.episode.done:
                continue
            response = after_reply(turn.text, has_stopped)
            if max_tokens is None or len(chat.completion) + len(response) < max_tokens:
                chat.add(response, False)
            else:
                chat.episode.forfeit(OUT_OF_TOKENS)
    return chats
