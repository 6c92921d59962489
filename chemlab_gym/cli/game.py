"""A person's episode at a terminal. Whatever is mistyped, no reading and no answer is spent on it."""

import difflib
import importlib
import importlib.util
import shutil
import sys
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any

from chemlab_gym.agents import AGENTS
from chemlab_gym.bayes import Posterior
from chemlab_gym.cli.display import console, print_table
from chemlab_gym.cli.typed import typed_value, typed_values
from chemlab_gym.declaration.fields import Fields, Limits, Values
from chemlab_gym.declaration.quantities import Choice
from chemlab_gym.declaration.wording import answer_rule, brief, setting_rule
from chemlab_gym.engine.batch import Batch
from chemlab_gym.errors import ChemLabError, printable, shown
from chemlab_gym.grades import Grade
from chemlab_gym.lab import Lab
from chemlab_gym.options import Options
from chemlab_gym.text.prompts import describe


class Game:
    def __init__(self, family: str, seed: int, index: int, options: dict[str, Any], picture: str | None) -> None:
        self.lab = Lab(family, seed, index=index, **options)
        self.family, self._picture = self.lab.family, picture
        self._rival = Batch(self.family, 1, Options.parse(options))
        self._rival.begin(seed, [index])
        self._draft: Values = {}  # the answer so far, which survives going back to the bench
        self._hints = 0
        self._commands: dict[str, Callable[[str], None]] = {
            "measure": self._measure,
            "readings": self._readings,
            "hint": self._hint,
            "submit": self._submit,
            "task": self._task,
            "help": self._help,
        }

    def play(self) -> None:
        if sys.stdin.isatty() and importlib.util.find_spec("readline"):
            importlib.import_module("readline")  # gives input() its editing keys and history
        self._draw()
        self._task("")
        self._help("")
        while (grade := self.lab.grade) is None:
            try:
                word, *rest = _ask(f"\n[{self.lab.remaining} left]> ").split(maxsplit=1) or [""]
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
        _say(describe(self.lab))

    def _help(self, rest: str) -> None:
        commands = {
            f"measure {' '.join(name.upper() for name in self.family.settings)}": "take one reading",
            "readings": "list the readings so far",
            "hint": "where to read next, and what your readings say",
            "hint answer": "the best answer from your readings",
            "submit": "give your answer, field by field",
            "task, help, quit": "",
        }
        width = max(map(len, commands))
        _say("\n## Commands\n" + "\n".join(f"{command:{width}}  {use}".rstrip() for command, use in commands.items()))

    def _measure(self, rest: str) -> None:
        if not self.lab.remaining:
            raise ChemLabError("no readings are left; type submit")
        fields, limits = self.family.settings, self.lab.limits
        setting = typed_values(fields, rest, limits)
        if not _complete(fields, setting, limits, setting_rule, [name for name in fields if name not in setting]):
            return
        reading = self.lab.measure(**setting)
        _say(f"{len(self.lab.readings)}. {_pairs(setting)}: {self.family.reading.name} {self._result(reading)}")
        self._draw()

    def _result(self, reading: Values) -> str:
        return f"{reading[self.family.reading.name]:.5g}"

    def _readings(self, rest: str) -> None:
        rows = [
            (str(number), *(brief(reading[name]) for name in self.family.settings), self._result(reading))
            for number, reading in enumerate(self.lab.readings, 1)
        ]
        print_table(("no.", *self.family.settings, self.family.reading.name), rows)

    def _hint(self, rest: str) -> None:
        if rest.casefold() not in ("", "answer"):
            raise ChemLabError(f"type hint or hint answer, not hint {shown(rest)}")
        with console(stderr=True).status("thinking"):
            posterior = Posterior.of(self.lab)
            advice = posterior.answer() if rest else posterior.next_reading() if self.lab.remaining else {}
        self._hints += 1
        if rest:
            _say(f"The best answer from your readings: {_pairs(advice)}")
            return
        lines = ["What is known so far (90% intervals):"]
        for name, quantity in self.family.hidden.items():
            if isinstance(quantity, Choice):
                belief = ", ".join(f"{option} {chance:.0%}" for option, chance in posterior.probabilities(name).items())
            else:
                belief = " to ".join(map(brief, posterior.interval(name)))
            lines.append(f"- {name}: {belief}")
        if advice:
            lines.append(f"The most useful reading now: measure {' '.join(map(brief, advice.values()))}")
        _say("\n".join(lines))

    def _submit(self, rest: str) -> None:
        fields, limits = self.family.answers, self.family.answer_limits
        typed = typed_values(fields, rest, limits)
        self._draft |= typed
        wanted = [name for name in fields if name not in typed]
        if wanted:
            _say("An empty line keeps a value in brackets, or else goes back to the bench.")
        if not _complete(fields, self._draft, limits, answer_rule, wanted):
            return
        if sys.stdin.isatty():
            _say(f"Your answer: {_pairs({name: self._draft[name] for name in fields})}")
            if _ask("Submit it? [Y/n] ").casefold() not in ("", "y", "yes"):
                _say("Not submitted. Type submit to change it.")
                return
        self.lab.submit(**self._draft)

    def _compare(self, grade: Grade) -> None:
        with console(stderr=True).status("the reference agent is playing the same task"):
            AGENTS["reference"](self._rival)
        rival = Lab.in_slot(self._rival, 0)
        theirs = rival.grade
        assert theirs is not None
        points = [(part, earned, theirs.points[part][0], most) for part, (earned, most) in grade.points.items()]
        points.append(("reward", grade.reward, theirs.reward, 1))
        print()
        print_table(("points", "you", "reference", "out of"), [(p, *(f"{n:.3f}" for n in row)) for p, *row in points])
        print()
        pairs = zip(grade.answer_table()[1:], theirs.answer_table()[1:], strict=True)
        print_table(("field", "you", "reference", "right for you"), [(n, a, b[1], right) for (n, a, right), b in pairs])
        places = "; ".join(" ".join(brief(row[name]) for name in self.family.settings) for row in rival.readings)
        _say(f"\nThe reference agent read at {', '.join(self.family.settings)} = {places}")
        if self._hints:
            _say(f"You took {self._hints} hint{'s' * (self._hints > 1)}.")

    def _draw(self) -> None:
        if self._picture:
            from chemlab_gym.plots import png

            try:
                Path(self._picture).write_bytes(png(self.lab))
            except OSError as error:
                if not self.lab.readings and not self.lab.done:
                    raise
                _say(f"The picture was not saved: {error}")


def _complete(fields: Fields, values: Values, limits: Limits, rule: Callable[..., str], names: list[str]) -> bool:
    """Ask for these fields, each until it is valid. False if the player would rather go back."""
    for name in names:
        _say(f"{name}: {rule(fields[name])}")
        while text := _ask(f"  [{brief(values[name])}] = " if name in values else "  = "):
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


def _pairs(values: Values) -> str:
    return ", ".join(f"{name}={brief(value)}" for name, value in values.items())
