"""A `Lab` as a language agent meets it."""

from collections.abc import Callable
from functools import cache, cached_property
from typing import Any, cast

from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.fields import Values
from chemlab_gym.declaration.instruments import Series
from chemlab_gym.errors import ChemLabError, FamilyError
from chemlab_gym.lab import Lab, slot_of
from chemlab_gym.text.actions import Action
from chemlab_gym.text.episode import Episode, Score, Weakly
from chemlab_gym.text.progress import Progress, turn_weight
from chemlab_gym.text.prompts import describe, is_closed, reply_rules, single_reply_rules
from chemlab_gym.text.readings import bench_line, reading_line, recogniser
from chemlab_gym.text.replies import SUBMIT, Reply, ReplyReader
from chemlab_gym.text.schedule import take_readings
from chemlab_gym.text.schemas import answer_schema, lab_toolbox, read_values
from chemlab_gym.tools import Toolbox
from chemlab_gym.tools.mending import mended_members

SPARE_TURNS = 4  # for refused replies, beyond one turn for each reading and one for the answer


class LabEpisode(Episode):
    """The episode that `lab` has just begun.

    In the mode `single-turn` the lab's whole budget is spent at once on a seeded schedule, and with `strict` the one
    reply must be exactly one JSON object after any reasoning block. The `briefing` is `open`, or `closed` for a
    prompt with no equation, prior or noise. A `turn_reward` pays each turn that many times the rise in the accuracy
    that the posterior expects; see `collect`.
    """

    text_answer = None
    _progress: Progress | None = None

    def __init__(
        self,
        lab: Lab,
        mode: str = "text",
        *,
        max_turns: int | None = None,
        strict: bool = True,
        briefing: str = "open",
        turn_reward: float = 0.0,
    ) -> None:
        is_closed(briefing)  # it refuses an unknown one
        super().__init__(
            mode, lab.family.apparatus.turns(lab.budget) + 1 + SPARE_TURNS if max_turns is None else max_turns
        )
        self.lab, self.briefing = lab, briefing
        self.part_names, self.unscored = lab.family.part_names, _unscored(lab.family)
        self.reader = _reader(lab.family, mode == "single-turn")
        self.info: Values = {}  # once an answer is graded, an environment's last; never for the agent's eyes
        self._strict = strict and mode == "single-turn"
        self._table = take_readings(lab) if mode == "single-turn" else None
        if turn_reward != 0:
            self.turn_reward, self._progress = turn_weight(turn_reward), Progress(lab)

    @property
    def progress(self) -> float:
        return self._progress.rise() if self._progress else 0.0

    @property
    def description(self) -> str:
        return describe(self.lab, self.briefing, stated=self.stated, readings=self._table)

    @property
    def stated(self) -> Values:
        """The hidden values that this mode gives away, rounded as given values are."""
        family = self.lab.family
        if self.mode != "single-turn" or not family.single_turn_gives:
            return {}
        truth = family.hidden.to_values([float(f"{number:.4g}") for number in slot_of(self.lab).hidden])
        return {name: truth[name] for name in family.single_turn_gives}

    @cached_property
    def toolbox(self) -> Toolbox:
        return lab_toolbox(self.lab.family, self.mode, Weakly(self._use))

    def forfeit(self, reason: str) -> Score:
        self.lab.forfeit(reason)
        return super().forfeit(reason)

    def _text_rules(self, verbosity: str) -> str:
        family = self.lab.family
        return single_reply_rules(family, self._strict) if self.mode == "single-turn" else reply_rules(family)

    def _read(self, text: str) -> Reply:
        return self.reader.read_all(text, strict=self._strict)

    def _past(self) -> Callable[[tuple[str | None, Any]], bool]:
        if self.mode == "single-turn":  # there is no other turn in which to put a reply right
            return lambda action: action[0] is None
        return recogniser(self.lab.family.apparatus, self.lab.readings)

    def _is_lasting(self, name: str) -> bool:
        return name != SUBMIT and self.lab.family.apparatus.operations[name].effect is not None

    def _perform(self, actions: list[Action]) -> tuple[str, str | None]:
        """They are one turn, and if any is refused none is played."""
        try:
            return self._play(actions), None
        except FamilyError:
            raise
        except ChemLabError as error:
            return f"Error: {error}", str(error)

    def _use(self, name: str, arguments: Values) -> str:
        return self._play([(name, arguments)]) or cast(Score, self.score).text

    def _play(self, actions: list[Action]) -> str:
        """Gives the readings, or nothing after an answer."""
        if actions[-1][0] != SUBMIT:
            return self._operate(actions)
        family = self.lab.family
        answer = read_values(family.answers, mended_members(actions[-1][1], answer_schema(family)))
        self.lab.check(answer)  # so that an invalid answer is refused, and can be corrected
        if len(actions) > 1:
            self._operate(actions[:-1])
        self.finish(self._hand_in(answer))
        return ""

    def _operate(self, actions: list[Action]) -> str:
        lab, apparatus = self.lab, self.lab.family.apparatus
        steps = [
            (name, read_values(apparatus.operations[name].settings, setting))
            for name, arguments in actions
            for setting in (arguments if type(arguments) is list else (arguments,))
        ]
        lines = [reading_line(apparatus, reading) for reading in self._take(steps)]
        if apparatus.is_declared and apparatus.shown:
            lines.append(f"Bench: {bench_line(lab.bench)}")
        left = f"{remaining:.6g}" if (remaining := lab.remaining) else "0. Submit your answer."
        lines.append(f"{'Budget' if apparatus.has_costs else 'Readings'} left: {left}")
        return "\n".join(lines)

    def _take(self, steps: list[Action]) -> list[Values]:
        naming = self.lab.family.apparatus.naming
        return self.lab.measure_all([naming(name, setting) for name, setting in steps])

    def _hand_in(self, answer: Values) -> Score:
        return self._score_of(*self.lab.hand_in(answer))

    def _score_of(self, reward: float, info: Values) -> Score:
        """Without the errors, which with the answer give the truth."""
        self.info, parts = info, {name: info[name] for name in self.part_names}
        return Score(reward, parts, None, self.unscored, (info["score"], info["shaped"]))


@cache
def _unscored(family: Family) -> tuple[str, ...]:
    told = {*family.scored, "accuracy"} if "consistency" in family.scored else set(family.scored)
    return tuple(name for name in family.part_names if name not in told)


@cache
def _reader(family: Family, single_turn: bool) -> ReplyReader:
    operations, answer = family.apparatus.operations, family.answers.declared
    settings = [name for operation in operations.values() for name in operation.settings]
    readings = [operation.reading for operation in operations.values() if operation.reading]
    results = [one.name for one in readings] + [
        one.channels.name for one in readings if isinstance(one.channels, Series)
    ]
    names = [] if single_turn else list(operations)
    return ReplyReader(
        [*names, SUBMIT], answer_fields=answer, setting_fields=settings, result_fields=results, batched=names
    )
