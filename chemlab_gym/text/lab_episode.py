"""A `Lab` as a language agent meets it."""

from collections.abc import Mapping
from functools import cache, cached_property, partial
from typing import Any

from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.fields import Values
from chemlab_gym.declaration.instruments import Operation
from chemlab_gym.declaration.wording import operation_summary
from chemlab_gym.errors import ChemLabError, EpisodeError, FamilyError, refuse_unknown
from chemlab_gym.lab import Lab, slot_of
from chemlab_gym.options import BRIEFINGS
from chemlab_gym.text.episode import Episode, Score
from chemlab_gym.text.prompts import describe, reply_rules, single_reply_rules
from chemlab_gym.text.readings import bench_line, reading_line
from chemlab_gym.text.replies import SUBMIT, ReplyReader
from chemlab_gym.text.schedule import take_readings
from chemlab_gym.text.schemas import answer_schema, read_values, setting_schema
from chemlab_gym.tools import Status, Tool, Toolbox, ToolResult

SPARE_TURNS = 4  # for refused replies, beyond one turn for each reading and one for the answer


class LabEpisode(Episode):
    """The episode that `lab` has just begun.

    In the mode `single-turn` the lab's whole budget is spent at once on a seeded schedule, and with `strict` the one
    reply must be exactly one JSON object after any reasoning block. The `briefing` is `open`, or `closed` for a
    prompt with no equation, prior or noise.
    """

    text_answer = None

    def __init__(
        self, lab: Lab, mode: str = "text", *, max_turns: int | None = None, strict: bool = True, briefing: str = "open"
    ) -> None:
        refuse_unknown("briefing", [briefing], BRIEFINGS)
        super().__init__(
            mode, lab.family.apparatus.turns(lab.budget) + 1 + SPARE_TURNS if max_turns is None else max_turns
        )
        self.lab, self.briefing = lab, briefing
        self.part_names, self.unscored = lab.family.part_names, _unscored(lab.family)
        self.reader = _reader(lab.family, mode == "single-turn")
        self._strict = strict and mode == "single-turn"
        self._table = take_readings(lab) if mode == "single-turn" else None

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
        family = self.lab.family
        submit = Tool(SUBMIT, "Submit your answer. This ends the task.", answer_schema(family), self._submit)
        if self.mode == "single-turn":
            return Toolbox([submit])
        return Toolbox([*map(self._tool, family.apparatus.operations.values()), submit])

    def _tool(self, operation: Operation) -> Tool:
        about = operation_summary(operation)
        if self.lab.family.apparatus.is_simple:
            about = "Spend one reading at these settings, and get its result."
        return Tool(operation.name, about, setting_schema(operation), partial(self._operate, operation.name))

    def forfeit(self, reason: str) -> Score:
        self.lab.forfeit(reason)
        return super().forfeit(reason)

    def _text_rules(self, verbosity: str) -> str:
        family = self.lab.family
        return single_reply_rules(family, self._strict) if self.mode == "single-turn" else reply_rules(family)

    def _read(self, text: str) -> tuple[str, Any]:
        return self.reader.read(text, strict=self._strict)

    def _perform(self, name: str, arguments: Any) -> ToolResult:
        """Text may list several settings, which the tool's schema cannot."""
        if not isinstance(arguments, list):
            return self.toolbox.call(name, arguments)
        try:
            return ToolResult(name, arguments, self._operate(name, *arguments), "success", None)
        except FamilyError:
            raise
        except ChemLabError as error:
            status: Status = "execution_error" if isinstance(error, EpisodeError) else "invalid_args"
            return ToolResult(name, arguments, None, status, str(error))

    def _operate(self, name: str, *settings: Mapping[str, Any]) -> str:
        lab, apparatus = self.lab, self.lab.family.apparatus
        fields = apparatus.operations[name].settings
        readings = self._take(name, [read_values(fields, setting) for setting in settings])
        lines = [reading_line(apparatus, reading) for reading in readings]
        if apparatus.shown:
            lines.append(f"Bench: {bench_line(lab.bench)}")
        left = f"{lab.remaining:.6g}" if lab.remaining else "0. Submit your answer."
        return "\n".join([*lines, f"{'Budget' if apparatus.has_costs else 'Readings'} left: {left}"])

    def _submit(self, written: Mapping[str, Any]) -> str:
        answer = read_values(self.lab.family.answers, written)
        self.lab.check(answer)  # so that an invalid answer is refused, and can be corrected
        return self.finish(self._hand_in(answer)).text

    def _take(self, name: str, settings: list[Mapping[str, Any]]) -> list[Values]:
        return self.lab.measure_all([self.lab.family.apparatus.naming(name, setting) for setting in settings])

    def _hand_in(self, answer: Values) -> Score:
        return Score(*self.lab.hand_in(answer), None, self.unscored)


@cache
def _unscored(family: Family) -> tuple[str, ...]:
    told = {*family.scored, *["accuracy"] * ("consistency" in family.scored)}
    return tuple(name for name in family.part_names if name not in told)


@cache
def _reader(family: Family, single_turn: bool) -> ReplyReader:
    if single_turn:
        return ReplyReader([SUBMIT], answer_fields=family.answers.declared)
    names = list(family.apparatus.operations)
    settings = [name for operation in family.apparatus.operations.values() for name in operation.settings]
    return ReplyReader([*names, SUBMIT], answer_fields=family.answers.declared, setting_fields=settings, batched=names)
