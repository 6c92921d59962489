"""What a Gymnasium environment needs to play an episode in text."""

from collections.abc import Mapping
from typing import Any

from gymnasium.spaces import Space

from chemlab_gym.errors import EpisodeError
from chemlab_gym.text.episode import Episode

TextStep = tuple[str, float, bool, bool, dict[str, Any]]


class TextSpace(Space[str]):
    """Any string.

    Gymnasium's own `Text` needs a fixed alphabet and length, and `AsyncVectorEnv` silently garbles it in shared
    memory. This space fails loudly there, and works with `shared_memory=False`.
    """

    @property
    def is_np_flattenable(self) -> bool:
        return False

    def sample(self, mask: Any = None, probability: Any = None) -> str:
        return "".join(map(chr, self.np_random.integers(ord(" "), ord("~") + 1, 16)))

    def contains(self, x: Any) -> bool:
        return isinstance(x, str)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self)

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class ToolCallSpace(TextSpace):
    """A tool call: `{"name": ..., "arguments": ...}`."""

    def sample(self, mask: Any = None, probability: Any = None) -> Any:
        return {"name": super().sample(), "arguments": {}}

    def contains(self, x: Any) -> bool:
        return isinstance(x, Mapping) and "name" in x


def running(episode: Episode | None) -> Episode:
    if episode is None or episode.done:
        raise EpisodeError(f"the episode {'is over' if episode else 'has not started'}; call reset()")
    return episode


def step_of(episode: Episode | None, reply: str) -> TextStep:
    episode = running(episode)
    return step_after(episode, *episode.reply(reply))


def step_after(episode: Episode, text: str, error: str | None) -> TextStep:
    """Running out of turns is part of the task, so it terminates the episode and does not truncate it."""
    info: dict[str, Any] = {} if error is None else {"error": error}
    if (score := episode.score) is None:
        return text, episode.collect() if episode.turn_reward else 0.0, False, False, info
    reward = episode.collect() if episode.turn_reward else score.reward
    return text, reward, True, False, {**score.parts, "score": score.score, "shaped": score.shaped, **info}
