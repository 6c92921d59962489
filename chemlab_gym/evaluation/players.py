"""Each kind of agent behind one interface: given attempts at tasks, it yields them as they finish."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from chemlab_gym.agents import AGENTS, Agent
from chemlab_gym.engine.batch import Batch
from chemlab_gym.errors import ChemLabError, EpisodeError, shown
from chemlab_gym.evaluation.fingerprints import fingerprint
from chemlab_gym.evaluation.play_cache import Memo
from chemlab_gym.evaluation.results.recording import Attempt, judged
from chemlab_gym.evaluation.results.records import Record
from chemlab_gym.evaluation.results.settings import digest
from chemlab_gym.evaluation.suites import Suite, heading_for
from chemlab_gym.lab import Lab, slot_of
from chemlab_gym.text.episode import Episode
from chemlab_gym.text.lab_episode import LabEpisode
from chemlab_gym.tools.loading import load

CHUNK = 256  # attempts at a time, which is all that a run holds in memory
SLOW_SECONDS = 0.02  # an episode that takes longer is played by itself, so that progress shows
_ANSWER_BY_BAYES = ("blind", "random", "fixed", "reference", "informed")


class Played(NamedTuple):
    attempts: Sequence[Attempt]
    batch: Batch | None  # whose first slots hold them; None after a failure, or where no laboratory was played
    notes: Record  # what the batch does not know of them
    judged: list[Record] | None = None  # what their posteriors say, if that is known already

    @classmethod
    def failure(cls, attempt: Attempt, reason: str) -> "Played":
        return cls([attempt], None, {"failure": reason})

    @classmethod
    def of(cls, attempt: Attempt, episode: Episode, **notes: Any) -> "Played":
        assert episode.score is not None
        notes["error"] = episode.score.error
        if not isinstance(episode, LabEpisode):
            return cls([attempt], None, {"reward": episode.score.reward, **notes})
        if episode.stated:  # the Bayesian engine knows less than this prompt states
            notes.update(achievable=None, expected=None)
        return cls([attempt], slot_of(episode.lab).batch, notes)


class Player(ABC):
    is_bayesian = False  # whether its answer is the Bayesian one, so that there is no need to find that again
    is_concurrent = False  # whether it plays several attempts at a time, and so wants them all at once
    needs_laboratory = False
    family: str | None = None  # the one that it was trained on
    level: int | None = None  # the one that it was trained at
    source: object = None  # the user's own code and values, where it has any
    caveat = ""  # follows its name wherever that is shown

    def __init__(self, name: str, settings: Record) -> None:
        self.name, self.settings = name, settings
        self.failed = set[tuple[str, int, int]]()  # the heading, index and repeat of what an earlier run could not play

    @abstractmethod
    def play(self, suite: Suite, attempts: Sequence[Attempt]) -> Iterator[Played]: ...

    def check(self, suite: Suite) -> None:
        """Refuse what it cannot play, before anything is played."""
        if self.needs_laboratory and not suite.measured:
            raise ChemLabError(f"{self.name} plays only measurements, not {suite.name}")

    def close(self) -> None:  # noqa: B027
        """Let go of any connection."""


class Batched(Player):
    """An agent that plays a whole batch. It takes a family's tasks one by one until it has proved quick at them."""

    needs_laboratory = True
    is_listed = True  # of a mere yardstick, only the reward is wanted

    def __init__(self, name: str, settings: Record, agent: Agent) -> None:
        super().__init__(name, settings)
        self._agent, self._quick_at = agent, set[str]()

    def play(self, suite: Suite, attempts: Sequence[Attempt]) -> Iterator[Played]:
        for place, attempt in enumerate(attempts):
            if heading_for(suite) in self._quick_at:
                yield from (self._finish(suite, some, batch) for some, batch in suite.batches(attempts[place:]))
                return
            ((_, batch),) = suite.batches([attempt])
            yield self._alone(suite, attempt, batch)

    def _alone(self, suite: Suite, attempt: Attempt, batch: Batch) -> Played:
        start = time.process_time()
        played = self._finish(suite, [attempt], batch)
        if time.process_time() - start < SLOW_SECONDS:
            self._quick_at.add(heading_for(suite))
        return played

    def _finish(self, suite: Suite, attempts: Sequence[Attempt], batch: Batch) -> Played:
        self._agent(batch, *([suite.settings.effort] if self.is_bayesian else []))
        return Played(attempts, batch, {}, judged(batch, self.is_bayesian, suite.settings) if self.is_listed else None)


class BuiltIn(Batched):
    def __init__(self, name: str) -> None:
        super().__init__(name, {}, AGENTS[name])
        self.is_bayesian = name in _ANSWER_BY_BAYES

    def _alone(self, suite: Suite, attempt: Attempt, batch: Batch) -> Played:
        memo = Memo(self.name, batch, suite.settings)
        if (known := memo.replay()) is None:
            played = super()._alone(suite, attempt, batch)
        elif not (self.is_listed and suite.settings.reference):
            return Played([attempt], batch, {}, [{}])
        elif known:
            return Played([attempt], batch, {}, [known])
        else:
            played = Played([attempt], batch, {}, judged(batch, self.is_bayesian, suite.settings))
        if heading_for(suite) not in self._quick_at:
            memo.keep(played.judged[0] if played.judged else {})
        return played


class Policy(Batched):
    def __init__(self, name: str, path: str) -> None:
        from chemlab_gym.training.sb3_agents import SavedPolicy

        # A network's last bits depend on the size of its batch, so that is kept the same however a run is split.
        saved = SavedPolicy(path, rows=CHUNK)
        super().__init__(name, {"model_hash": digest(saved.content)}, saved.agent)
        self.family, self.level, self._check = saved.family, saved.level, saved.check
        if (scaling := saved.normaliser) and scaling.norm_obs:
            numbers = scaling.obs_rms.mean.tolist(), scaling.obs_rms.var.tolist(), scaling.clip_obs, scaling.epsilon
            self.settings["statistics_hash"] = fingerprint(numbers)
        if saved.unfinished:
            self.caveat = f" (unfinished: {saved.unfinished})"

    def check(self, suite: Suite) -> None:
        super().check(suite)
        for _, batch in suite.batches([(0, 0)]):
            self._check(batch)


class _OneVisit(Lab):
    def reset(self, **options: Any) -> None:
        raise EpisodeError("an agent under evaluation has one attempt, so it cannot reset its laboratory")


class Function(Player):
    """A user's function. It plays a `Lab`, or the `Episode` of any other task, and submits or returns its answer."""

    def __init__(self, name: str, function: Callable[[Any], Any], module: object = None) -> None:
        if not callable(function):
            raise ChemLabError(f"the agent {name} must be a function, not {shown(function)}")
        super().__init__(name, {})
        self._function, self.source = function, (function, module)

    @classmethod
    def named(cls, name: str) -> "Function":
        where, _, attribute = name.rpartition(":")
        module = load(where)
        if not hasattr(module, attribute):
            raise ChemLabError(f"{where} has no {shown(attribute)}")
        return cls(name, getattr(module, attribute), module)

    def play(self, suite: Suite, attempts: Sequence[Attempt]) -> Iterator[Played]:
        for attempt in attempts:
            try:
                played = self._visit(suite, attempt) if suite.measured else self._solve(suite, attempt)
            except Exception as error:
                yield Played.failure(attempt, type(error).__name__)  # its message might hold a secret
                blamed(error, self, suite, attempt)
                raise
            yield played

    def _visit(self, suite: Suite, attempt: Attempt) -> Played:
        ((_, batch),) = suite.batches([attempt])
        lab = _OneVisit.in_slot(batch, 0)
        answer = self._function(lab)
        if not lab.done:
            if not isinstance(answer, Mapping):
                raise ChemLabError(f"it must submit, or return the answer as a dict, but it returned {shown(answer)}")
            lab.hand_in(answer)
        return Played([attempt], batch, {"error": lab.error})

    def _solve(self, suite: Suite, attempt: Attempt) -> Played:
        episode = suite.open(attempt, "tools")
        answer = self._function(episode)
        if not episode.done:
            if not isinstance(answer, str | Mapping):
                raise ChemLabError(f"it must submit, or return the answer as text, but it returned {shown(answer)}")
            episode.submit(answer)
        return Played.of(attempt, episode)


def blamed(error: BaseException, player: Player, suite: Suite, attempt: Attempt) -> BaseException:
    """The error, saying where it arose."""
    where = f"{player.name} stopped on {suite.name} task {suite.label(attempt[0]).get('task', attempt[0])}"
    if isinstance(error, ChemLabError):
        error.args = (f"{where}: {error}",)
    else:
        error.add_note(where)
    return error
