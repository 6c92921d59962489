"""An episode as a language agent meets it. Every text and tool interface is a shell on this class."""

import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, NamedTuple, cast

from chemlab_gym.errors import ChemLabError, EpisodeError, refuse_unknown
from chemlab_gym.options import whole_number
from chemlab_gym.text.actions import Action
from chemlab_gym.text.endings import CUT_OFF, is_cut_off
from chemlab_gym.text.replies import SUBMIT, Reply, ReplyReader
from chemlab_gym.tools import Toolbox, ToolResult

MODES = ("text", "tools", "single-turn")
OVER = "the episode is over"
OUT_OF_TURNS = "the turns ran out before an answer was submitted"
ONLY_THE_LAST = "The reply held several actions in its prose, and only the last was played."


class Weakly:
    """An episode's method, for its own toolbox. A cycle would keep every dropped episode until a full collection."""

    def __init__(self, method: Callable[..., str]) -> None:
        self._method = cast(Callable[[], Callable[..., str]], weakref.WeakMethod(method))

    def __call__(self, *arguments: Any) -> str:
        return self._method()(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return Weakly, (self._method(),)  # so that a copy of the episode plays itself


class Score(NamedTuple):
    """How an episode ended. It holds nothing hidden."""

    reward: float  # what it pays: the `score`, or with the option reward="shaped" the `shaped` reward
    parts: dict[str, float]
    error: str | None = None  # why no valid answer was graded
    unscored: tuple[str, ...] = ()  # parts that every grade has, and that this task's reward lacks
    both: tuple[float, float] | None = None  # those two, unless the reward serves as both

    @property
    def score(self) -> float:
        return self.both[0] if self.both else self.reward

    @property
    def shaped(self) -> float:
        return self.both[1] if self.both else self.reward

    @property
    def scored(self) -> dict[str, float]:
        """The accuracy, and the parts that make up this task's score."""
        return {name: value for name, value in self.parts.items() if name == "accuracy" or name not in self.unscored}

    @property
    def logged(self) -> str:
        """For a server's log."""
        return f"reward {self.reward!r}" + ("" if self.reward == self.score else f", score {self.score!r}")

    @property
    def text(self) -> str:
        """What the agent is told, whichever reward is paid."""
        if self.error is not None:
            return f"The episode is over, with score 0: {self.error}"
        parts = ", ".join([f"{name} {value:.3f}" for name, value in self.parts.items() if name not in self.unscored])
        return f"The episode is over, with score {self.score:.3f}" + (f" ({parts})." if parts else ".")


class Turn(NamedTuple):
    """The laboratory's response to one reply."""

    text: str
    error: str | None = None  # why the reply was refused


class Episode(ABC):
    """One attempt at one task: show `prompt()`, then pass on each `reply` or tool `call` until it is `done`.

    A subclass gives the `description` and the `toolbox`, whose tool `submit` checks an answer and calls `finish`.
    An agent's mistake costs a turn and never raises. An episode serves one thread at a time.
    """

    text_answer: str | None = "answer"  # the one argument of `submit`, where the answer is free text
    part_names: tuple[str, ...] = ()
    unscored: tuple[str, ...] = ()
    turn_reward = 0.0  # the weight of `progress`, which only a measurement family has
    _collected = 0.0

    def __init__(self, mode: str, max_turns: int) -> None:
        refuse_unknown("mode", [mode], MODES)
        self.mode = mode
        self.max_turns = 1 if mode == "single-turn" else whole_number("max_turns", max_turns, 1)
        self.turns = 0
        self.refusals = 0  # the turns that were refused
        self.score: Score | None = None
        self._played: list[Action] = []

    @property
    @abstractmethod
    def description(self) -> str:
        """The task, without how to reply."""

    @property
    @abstractmethod
    def toolbox(self) -> Toolbox:
        """For its schemas and guide. Play through `call`, which counts the turns."""

    @cached_property
    def reader(self) -> ReplyReader:
        return ReplyReader([tool.name for tool in self.toolbox], text_answer=self.text_answer)

    @property
    def done(self) -> bool:
        return self.score is not None

    @property
    def progress(self) -> float:
        """With a `turn_reward`, how far the readings have raised the accuracy that the posterior expects; else 0."""
        return 0.0

    @property
    def earned(self) -> float:
        """All that the episode has paid so far: `turn_reward` times its `progress`, and at the end its answer."""
        return self.turn_reward * self.progress + (self.score.reward if self.score else 0.0)

    def collect(self) -> float:
        """What it has `earned` since the last call. Called after each turn, that is the turn's reward."""
        before, self._collected = self._collected, self.earned
        return self._collected - before

    def prompt(self, verbosity: str = "brief") -> str:
        """The first message: the task, and how to reply in this mode."""
        if self.mode == "single-turn":
            rules = self._text_rules(verbosity)
        elif self.mode == "text":
            rules = f"{self._text_rules(verbosity)}\n{self._turn_rule('replies')}"
        else:
            rules = f"Use the tools, and finish by calling {SUBMIT}.\n{self._turn_rule('tool calls')}"
        return f"{self.description}\n\n## How to reply\n{rules}"

    def reply(self, text: str, finish_reason: str | None = None) -> Turn:
        """Play one turn from what a model wrote, and why its server stopped; see `is_cut_off`."""
        if self.score is not None:
            raise EpisodeError(OVER)
        if finish_reason is not None and is_cut_off(finish_reason):
            return self.refuse(CUT_OFF)
        if not isinstance(text, str):
            raise ChemLabError(f"a reply must be text, not {type(text).__name__}")
        try:
            reply = self._read(text)
            is_plain = len(reply.actions) == 1 and not (reply.loose or reply.quoted)
            passed_over = not is_plain and self._vet(reply)
        except ChemLabError as error:
            return self.refuse(str(error))
        turn = self._end_turn(*self._perform(reply.actions))
        return Turn(f"{turn.text}\n{ONLY_THE_LAST}", None) if passed_over and turn.error is None else turn

    def refuse(self, reason: str) -> Turn:
        """Spend a turn on a reply that cannot be used, such as one that was cut off."""
        if self.score is not None:
            raise EpisodeError(OVER)
        return self._end_turn(f"Error: {reason}", reason)

    def call(self, name: str, arguments: Mapping[str, Any] | str | None = None) -> ToolResult:
        """Play one turn from a tool call. After the end, every call is an `execution_error`."""
        if self.score is not None:
            return ToolResult(name, arguments, None, "execution_error", OVER)
        result = self.toolbox.call(name, arguments)
        self._count(result.error_message)
        return result

    def submit(self, answer: Mapping[str, Any] | str) -> Score:
        """End the episode with an answer, as text or as the arguments of `submit`. An invalid one scores 0."""
        if self.score is not None:
            raise EpisodeError(OVER)
        try:
            arguments = self._answer_in(answer) if isinstance(answer, str) else answer
        except ChemLabError as error:
            problem: str | None = str(error)
        else:
            problem = self.toolbox.call(SUBMIT, arguments).error_message
        self._count(problem)
        return self.score or self.forfeit(problem or "the answer was not accepted")

    def forfeit(self, reason: str) -> Score:
        """End the episode with 0, as when the agent gives up."""
        return self.finish(Score(0.0, dict.fromkeys(self.part_names, 0.0), reason, self.unscored))

    def finish(self, score: Score) -> Score:
        if self.score is not None:
            raise EpisodeError(OVER)
        self.score = score
        return score

    def _text_rules(self, verbosity: str) -> str:
        final = "your answer, after FINAL_ANSWER:"
        if self.mode == "single-turn":
            return f"You have one reply. End it with {final}"
        call = '{"tool name": {"argument": value, ...}}'
        return f"End each reply with one tool call, as {call}, or with {final}\n\n{self.toolbox.guide(verbosity)}\n"

    def _turn_rule(self, turns: str) -> str:
        return f"You have {self.max_turns} {turns}, refused ones included. With no answer by then, you score 0."

    def _read(self, text: str) -> Reply:
        return self.reader.read_all(text)

    def _vet(self, reply: Reply) -> bool:
        """Raise if playing a reply could do harm that its writer did not mean. Gives whether it passes any action over.

        An action in the prose that was played before, or that is to be played now, is only a mention of it.
        """
        names = [name for name, _ in reply.actions]
        if SUBMIT in names[:-1]:
            raise ChemLabError(f"{SUBMIT} ends the task, so no action can follow it; nothing was played")
        played_now, is_past = set(map(repr, reply.actions)), self._past()
        unplayed = {action[0] for action in reply.loose if repr(action) not in played_now and not is_past(action)}
        made_up = not all(is_past((None, reading)) for reading in reply.quoted)
        if names[-1] == SUBMIT and (made_up or unplayed - {SUBMIT}):
            cause = "quotes a reading that was never taken" if made_up else "holds an action whose result you never saw"
            raise ChemLabError(f"the reply {cause}, so nothing was played; send that action alone, or the answer alone")
        if (unplayed or (made_up and len(names) > 1)) and (lasting := next(filter(self._is_lasting, names), None)):
            raise ChemLabError(
                f"the reply holds other actions or made-up readings, and {lasting} cannot be undone, so nothing was "
                "played; send one action, or a JSON list of them"
            )
        return bool(unplayed)

    def _past(self) -> Callable[[tuple[str | None, Any]], bool]:
        """Tells whether an action was played before. One with no name is a quoted reading."""
        played = set(map(repr, self._played))
        return lambda action: repr(action) in played

    def _is_lasting(self, name: str) -> bool:
        return False

    def _perform(self, actions: list[Action]) -> tuple[str, str | None]:
        """What to say, and any error. Each call is a turn, as in the tools mode, and none follows one that fails."""
        if len(actions) > (left := self.max_turns - self.turns):
            error = f"each of the {len(actions)} calls takes a reply, and only {left} are left; nothing was played"
            return f"Error: {error}", error
        texts: list[str] = []
        for action in actions:
            self.turns += bool(texts)
            result = self.toolbox.call(*action)
            texts.append(result.text)
            if not result.ok:
                texts += ["The calls after that one were not played."] if len(texts) < len(actions) else []
                break
            self._played.append(action)
        return "\n".join(texts), result.error_message

    def _answer_in(self, text: str) -> Mapping[str, Any]:
        if self.text_answer is not None:
            return {self.text_answer: text}
        name, arguments = self._read(text).only
        if name != SUBMIT:
            raise ChemLabError(f"expected an answer, not {name}")
        return dict(arguments)

    def _count(self, error: str | None) -> None:
        self.turns += 1
        self.refusals += error is not None
        if self.score is None and self.turns >= self.max_turns:
            self.forfeit(error or OUT_OF_TURNS)

    def _end_turn(self, text: str, error: str | None) -> Turn:
        self._count(error)
        if self.score is None:
            return Turn(f"{text}\nReplies left: {self.max_turns - self.turns}", error)
        return Turn(self.score.text, error or self.score.error)
