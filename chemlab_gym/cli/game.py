"""A person's episode at a terminal. Whatever is mistyped, no reading and no answer is spent on it."""

import difflib
import importlib
import importlib.util
import shutil
import sys
import textwrap
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from chemlab_gym.agents import AGENTS
from chemlab_gym.bayes import Posterior
from chemlab_gym.cli.display import console, print_table
from chemlab_gym.cli.typed import as_typed, how_to_type, typed_value, typed_values
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.fields import Fields, Limits, Values
from chemlab_gym.declaration.groups import Group, Subset
from chemlab_gym.declaration.instruments import Operation
from chemlab_gym.declaration.quantities import Choice
from chemlab_gym.declaration.wording import answer_rule, brief, cost_rule, exact, meaning, setting_rule
from chemlab_gym.engine.batch import Batch
from chemlab_gym.errors import ChemLabError, printable, shown
from chemlab_gym.grades import Grade
from chemlab_gym.gyms.rendering import entry, logbook
from chemlab_gym.lab import Lab
from chemlab_gym.options import Options
from chemlab_gym.text.prompts import describe

_LIKELIEST = 10  # members of a list, in a hint


class Game:
    def __init__(
        self, family: str, seed: int, index: int, options: dict[str, Any], picture: str | None, briefing: str
    ) -> None:
        self.lab = Lab(family, seed, index=index, **options)
        self.family, self._picture, self._briefing = self.lab.family, picture, briefing
        self._reference = Batch(self.family, 1, Options.parse(options))
        self._reference.begin(seed, [index])
        self._draft: Values = {}  # the answer so far, which survives going back to the bench
        self._hints = 0
        self._commands: dict[str, Callable[[str], None]] = {
            "readings": self._readings,
            "hint": self._hint,
            "submit": self._submit,
            "task": self._task,
            "help": self._help,
        }
        operations = self.family.apparatus.operations.values()
        self._commands |= {operation.name.casefold(): partial(self._perform, operation) for operation in operations}

    def play(self) -> None:
        if sys.stdin.isatty() and importlib.util.find_spec("readline"):
            importlib.import_module("readline")  # gives input() its editing keys and history
        self._draw()
        self._task("")
        self._help("")
        while (grade := self.lab.grade) is None:
            try:
                word, *rest = _ask(f"\n[{self.lab.remaining:g} left]> ").split(maxsplit=1) or [""]
                if word.casefold() in ("quit", "exit"):
                    return
                if word:
                    self._obey(word, "".join(rest))
            except EOFError:
                print()
                raise ChemLabError("the input ended before an answer was submitted") from None
            except KeyboardInterrupt:
                print()
                raise
        self._compare(grade)
        self._draw()

    def _obey(self, word: str, rest: str) -> None:
        try:
            if word.casefold() not in self._commands:
                close = difflib.get_close_matches(word[:40].casefold(), [*self._commands, "quit"], n=1)
                advice = f"did you mean {close[0]}?" if close else "type help to see the commands"
                raise ChemLabError(f"unknown command {shown(word)}; {advice}")
            self._commands[word.casefold()](rest)
        except ChemLabError as error:
            _say(f"{error} (nothing was spent)")
        except KeyboardInterrupt:
            _say("\nBack at the bench.")

    def _task(self, rest: str) -> None:
        _say(describe(self.lab, self._briefing))

    def _help(self, rest: str) -> None:
        operations = self.family.apparatus.operations
        commands = {
            **{" ".join([name, *map(str.upper, op.settings)]): _use(op) for name, op in operations.items()},
            "readings": "list what has been done and read",
            "hint": "what to do next, and what your readings say",
            "hint answer": "the best answer from your readings",
            "submit": "give your answer, field by field",
            "task, help, quit": "",
        }
        width = max(map(len, commands))
        _say("\n## Commands\n" + "\n".join(f"{command:{width}}  {use}".rstrip() for command, use in commands.items()))

    def _perform(self, operation: Operation, rest: str) -> None:
        if not self.lab.remaining:
            spent = "the budget is spent" if self.family.apparatus.has_costs else "no readings are left"
            raise ChemLabError(f"{spent}; type submit")
        fields, limits = operation.settings, self.lab.limits
        setting = typed_values(fields, rest, limits)
        wanted = [name for name in fields if name not in setting]
        if not _complete(fields, setting, limits, lambda name: setting_rule(fields[name]), wanted):
            return
        reading = self.lab.measure(**self.family.apparatus.naming(operation.name, setting))
        if only := self.family.apparatus.only_reading:
            _say(f"{len(self.lab.readings)}. {_pairs(fields, setting)}: {only.name} {reading[only.name]:.5g}")
        else:
            _say(f"{len(self.lab.readings)}. {entry(self.family, reading)}")
        if bench := self.lab.bench:
            _say(f"bench: {_pairs(self.family.apparatus.shown, bench)}")
        self._draw()

    def _readings(self, rest: str) -> None:
        _print_logbook(self.lab)

    def _hint(self, rest: str) -> None:
        if rest.casefold() not in ("", "answer"):
            raise ChemLabError(f"type hint or hint answer, not hint {shown(rest)}")
        with console(stderr=True).status("thinking"):
            posterior = Posterior.of(self.lab)
            advice = posterior.answer() if rest else posterior.next_reading() if self.lab.remaining else {}
        self._hints += 1
        if self._reference.options.hidden:
            _say("A hint rests on the family's own prior and not on --hidden, so it may be sure and wrong.")
        if rest:
            _say(f"The best answer from your readings: {_pairs(self.family.answers, advice)}")
            return
        lines = ["What is known so far (90% intervals):"]
        lines += [f"- {name}: {_belief(posterior, name)}" for name in self.family.hidden.declared]
        if advice:
            lines.append(f"The most useful step now: {_command(self.lab, advice)}")
        else:
            lines.append("There is nothing more to learn within the budget; type submit.")
        _say("\n".join(lines))

    def _submit(self, rest: str) -> None:
        fields, limits = self.family.answers, self.family.answer_limits
        typed = typed_values(fields, rest, limits)
        self._draft |= typed
        wanted = [name for name in fields.declared if name not in typed]
        if wanted:
            _say("An empty line keeps a value in brackets, or else goes back to the bench.")
        if not _complete(fields, self._draft, limits, partial(_answer_rule, self.family), wanted):
            return
        self.lab.check(self._draft)
        if sys.stdin.isatty():
            _say(f"Your answer: {_pairs(fields, self._draft)}")
            if _ask("Submit it? [Y/n] ").casefold() not in ("", "y", "yes"):
                _say("Not submitted. Type submit to change it.")
                return
        self.lab.submit(**self._draft)

    def _compare(self, grade: Grade) -> None:
        with console(stderr=True).status("the reference agent is playing the same task"):
            AGENTS["reference"](self._reference)
        reference = Lab.in_slot(self._reference, 0)
        theirs = reference.grade
        assert theirs is not None
        points = [(part, earned, theirs.points[part][0], most) for part, (earned, most) in grade.points.items()]
        if self._reference.options.reward == "shaped":
            points += [("score", grade.score, theirs.score, 1), ("shaped reward", grade.shaped, theirs.shaped, 1)]
        else:
            points.append(("reward", grade.reward, theirs.reward, 1))
        print()
        print_table(("points", "you", "reference", "out of"), [(p, *(f"{n:.3f}" for n in row)) for p, *row in points])
        print()
        (*_, right), *rows = grade.answer_table(theirs.answer)
        print_table(("field", "you", "reference", f"{right} for you" if self.family.design else right), rows)
        _say("\nThe reference agent's episode:")
        _print_logbook(reference)
        if self._hints:
            _say(f"You took {self._hints} hint{'s' if self._hints > 1 else ''}.")

    def _draw(self) -> None:
        if self._picture:
            from chemlab_gym.plots import png

            try:
                Path(self._picture).write_bytes(png(self.lab))
            except OSError as error:
                if not self.lab.readings and not self.lab.done:
                    raise
                _say(f"The picture was not saved: {error}")


def _use(operation: Operation) -> str:
    return f"costs {cost_rule(operation)}" if operation.about or operation.cost != 1 else "take one reading"


def _print_logbook(lab: Lab) -> None:
    header, *rows = logbook(lab.family, lab.readings)
    print_table(header, rows, 1 if lab.family.apparatus.only_reading else len(header))


def _belief(posterior: Posterior, name: str) -> str:
    field = posterior.family.hidden.declared[name]
    if isinstance(field, Choice | Group):
        chances = posterior.probabilities(name).items()
        if isinstance(field, Group):
            chances = dict(sorted(chances, key=lambda pair: -pair[1])[:_LIKELIEST]).items()
        return ", ".join(f"{option} {chance:.0%}" for option, chance in chances)
    return " to ".join(map(brief, posterior.interval(name))) + (" (0 if it does not apply)" if field.when else "")


def _command(lab: Lab, setting: Values) -> str:
    """What to type for a setting. Where rounding would take a value past a limit, it is given in full."""
    apparatus, limits = lab.family.apparatus, lab.limits
    operation = apparatus.operation_in(apparatus.to_setting(setting, lab.family.limits))

    def word(name: str) -> str:
        short = brief(setting[name])
        return (
            short if name not in limits or limits[name][0] <= float(short) <= limits[name][1] else exact(setting[name])
        )

    return " ".join([operation.name, *map(word, operation.settings)])


def _answer_rule(family: Family, name: str) -> str:
    field = family.answers.declared[name]
    if isinstance(field, Subset):
        constants = " / ".join(map(meaning, field.constants.values()))
        return f"{field.label}, {field.size[0]} to {field.size[1]} of them, each with its {constants}"
    return answer_rule(family, name)


def _complete(fields: Fields, values: Values, limits: Limits, rule: Callable[[str], str], names: list[str]) -> bool:
    """Ask for these fields, each until it is valid. False if the player would rather go back."""
    for name in names:
        field = fields.declared[name]
        if (
            not isinstance(field, Group)
            and field.when
            and name not in fields.optional
            and values.get(field.when[0], field.when[1]) not in field.when[1:]
        ):
            continue
        _say("; ".join(filter(None, [f"{name}: {rule(name)}", how_to_type(field)])))
        while text := _ask(f"  [{as_typed(field, values[name])}] = " if name in values else "  = "):
            try:
                values[name] = typed_value(fields, name, text, limits)
                break
            except ChemLabError as error:
                _say(f"  {error}")
        if name not in values:
            return False
    return True


def _ask(prompt: str) -> str:
    line = input(prompt).strip()
    if not sys.stdin.isatty():  # nothing has echoed it
        print(printable(line[:200]))
    return line


def _say(text: str) -> None:
    width = min(shutil.get_terminal_size().columns, 110) if sys.stdout.isatty() else sys.maxsize
    for line in map(printable, text.split("\n")):
        indent = "  " if line.startswith("- ") else ""
        print(textwrap.fill(line, width, subsequent_indent=indent, break_on_hyphens=False))


def _pairs(fields: Fields, values: Values) -> str:
    return ", ".join(f"{n}={as_typed(field, values[n])}" for n, field in fields.declared.items() if n in values)
