"""Wrappers for language models: replies in text, tool calls, or one reply to readings already taken."""

import copy
from collections.abc import Mapping
from typing import Any

import gymnasium as gym

from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.fields import Values
from chemlab_gym.errors import ChemLabError, refuse_unknown, shown
from chemlab_gym.gyms.curriculum import ADJUSTABLE
from chemlab_gym.gyms.single import LabEnv
from chemlab_gym.lab import Lab, slot_of
from chemlab_gym.options import BRIEFINGS, whole_number
from chemlab_gym.text.actions import Action
from chemlab_gym.text.episode import Episode, Score
from chemlab_gym.text.gym import TextSpace, TextStep, ToolCallSpace, running, step_after, step_of
from chemlab_gym.text.lab_episode import LabEpisode
from chemlab_gym.text.progress import turn_weight
from chemlab_gym.text.schedule import single_turn_budget
from chemlab_gym.text.schemas import tool_schemas


class _EpisodeWrapper(gym.Wrapper[str, Any, Any, Any], gym.utils.RecordConstructorArgs):
    mode: str

    def __init__(self, env: gym.Env[Any, Any], **rules: Any) -> None:
        base = getattr(env, "unwrapped", None)
        if not isinstance(base, LabEnv):
            raise ChemLabError(f"{type(self).__name__} takes one environment of a measurement family, not {shown(env)}")
        if rules.get("max_turns") is not None:
            whole_number("max_turns", rules["max_turns"], 1)
        refuse_unknown("briefing", [rules["briefing"]], BRIEFINGS)
        turn_weight(rules.get("turn_reward", 0))
        gym.utils.RecordConstructorArgs.__init__(self, **rules)
        gym.Wrapper.__init__(self, env)
        self.observation_space, self.action_space = TextSpace(), TextSpace()
        self.episode: LabEpisode | None = None
        self._base, self._rules = base, rules

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[str, dict[str, Any]]:
        _, info = self.env.reset(seed=seed, options=options)
        if self.env is self.env.unwrapped:
            self.episode = LabEpisode(self._base.lab, self.mode, **self._rules)
        else:
            self.episode = _Relayed(self.env, self._base, self.mode, **self._rules)
        return self.episode.prompt(), _ungraded(info, self._base.family)

    def step(self, action: Any) -> TextStep:
        step = self._play(self.episode, action)
        if step[2] and self.episode:  # the errors too, as the environment's own last info has them
            step[4].update(self.episode.info or _graded(self.episode.lab)[1])
        return self.episode.merged(step) if isinstance(self.episode, _Relayed) else step

    def _play(self, episode: Episode | None, action: Any) -> TextStep:
        return step_of(episode, action)


class TextWrapper(_EpisodeWrapper):
    """Strings in and out. A reply ends with `{"measure": {...}}` or `{"submit": {...}}`.

    A refused reply sets `info["error"]`, and costs a turn but no reading. Running out of turns scores 0.
    With `briefing="closed"`, here and in the other wrappers, the prompt holds no equation, prior or noise.
    Each pays the `reward` that its environment was made with, and its text states the score. With a `turn_reward`,
    each step also pays that many times the rise in the accuracy that the posterior expects.
    """

    mode = "text"

    def __init__(
        self, env: gym.Env[Any, Any], max_turns: int | None = None, briefing: str = "open", turn_reward: float = 0.0
    ) -> None:
        super().__init__(env, max_turns=max_turns, briefing=briefing, turn_reward=turn_reward)


class ToolWrapper(_EpisodeWrapper):
    """An action is a tool call, `{"name": ..., "arguments": ...}`. The `info` of a reset has the `tools` to offer."""

    mode = "tools"

    def __init__(
        self, env: gym.Env[Any, Any], max_turns: int | None = None, briefing: str = "open", turn_reward: float = 0.0
    ) -> None:
        super().__init__(env, max_turns=max_turns, briefing=briefing, turn_reward=turn_reward)
        self.action_space = ToolCallSpace()

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[str, dict[str, Any]]:
        prompt, info = super().reset(seed=seed, options=options)
        return prompt, {**info, "tools": tool_schemas(self._base.family)}

    def _play(self, episode: Episode | None, action: Any) -> TextStep:
        episode = running(episode)
        call = action.get("function", action) if isinstance(action, Mapping) else action  # as OpenAI nests it
        if call not in self.action_space:
            raise ChemLabError(f"a tool call is a dict with 'name' and 'arguments', not {shown(action)}")
        result = episode.call(call["name"], call.get("arguments"))
        if episode.score is None:
            return step_after(episode, result.text, result.error_message)
        return step_after(episode, episode.score.text, episode.score.error)


class SingleTurnWrapper(_EpisodeWrapper):
    """The prompt holds the readings of a seeded schedule, and the one reply is the answer.

    With `strict`, that reply must be exactly one JSON object after any reasoning block. Such a schedule needs a
    larger budget, so an environment that was made with no `budget` is played through a copy that has one.
    """

    mode = "single-turn"

    def __init__(self, env: gym.Env[Any, Any], strict: bool = True, briefing: str = "open") -> None:
        super().__init__(env, strict=strict, briefing=briefing)
        self._original = base = self._base
        self._followed = {name: getattr(base, name) for name in ADJUSTABLE}
        if base.batch.options.budget is None:
            options = vars(base.batch.options) | self._followed | {"budget": single_turn_budget(base.family)}
            self._base = copy.copy(base)
            LabEnv.__init__(self._base, base.family, base.render_mode, **options)
            self.env = _around(self._base, env)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[str, dict[str, Any]]:
        for name, before in self._followed.items():  # a curriculum may be set on the original
            if (value := getattr(self._original, name)) != before:
                self._followed[name] = value
                setattr(self._base, name, value)
        return super().reset(seed=seed, options=options)


def _graded(lab: Lab) -> tuple[float, dict[str, float]]:
    reward, *others = slot_of(lab).grade
    return reward, dict(zip(lab.family.info_names, others))  # noqa: B905 (a keyword would double its time)


def _ungraded(info: dict[str, Any], family: Family) -> dict[str, Any]:
    """In text, only the last info has the parts of the reward."""
    return {name: value for name, value in info.items() if name not in family.info_names}


def _around(base: LabEnv, env: gym.Env[Any, Any]) -> gym.Env[Any, Any]:
    """The wrappers of `env`, around another base."""
    if not isinstance(env, gym.Wrapper):
        return base
    wrapper = copy.copy(env)
    wrapper.env = _around(base, env.env)
    return wrapper


class _Relayed(LabEpisode):
    """Acts by named steps, so that wrappers around the environment see each action and may change its reward."""

    def __init__(self, env: gym.Env[Any, Any], base: LabEnv, mode: str, **rules: Any) -> None:
        super().__init__(base.lab, mode, **rules)
        self._env = env
        self._steps: list[tuple[Any, ...]] = []

    def merged(self, step: TextStep) -> TextStep:
        """A turn's step, with the rewards and infos of the named steps that it took."""
        text, reward, terminated, truncated, info = step
        reward -= self.score.reward if self.score else 0.0  # what is left is the turn's own
        for _, earned, ended, cut_short, told in self._steps:
            told = told if ended else _ungraded(told, self.lab.family)
            reward, truncated, info = reward + float(earned), truncated or cut_short, told | info
        self._steps.clear()
        return text, reward, terminated, truncated, info

    def _take(self, steps: list[Action]) -> list[Values]:
        if len(steps) > 1:
            named = [self.lab.family.apparatus.naming(*step) for step in steps]
            copy.deepcopy(self.lab).measure_all(named)  # if any would be refused, none is taken
        self._steps += [self._env.step({name: setting}) for name, setting in steps]
        return self.lab.readings[-len(steps) :]

    def _hand_in(self, answer: Values) -> Score:
        self._steps.append(self._env.step({"submit": answer}))
        return self._score_of(*_graded(self.lab))

    def forfeit(self, reason: str) -> Score:
        self._hand_in({})
        return Episode.forfeit(self, reason)
