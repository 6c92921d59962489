"""Reads steps as chemists write them."""

import re
import unicodedata
from dataclasses import dataclass, field

from chemlab_gym.errors import ChemLabError, shown

MAX_CHARACTERS = 500
MAX_ORDER = 6  # molecules that meet in one step
MAX_COEFFICIENT = 99

_ARROW = re.compile(
    r"(?P<both><[-=]{1,2}>|[⇌⇋⇄⇆↔⟷⇔⟺])|(?P<forward>[-=\u2013\u2014\u2212]{1,2}>|[→⟶⇒⟹➔➝])|<[-=]{1,2}|[←⟵]"
)
_NAME = r"[^\W\d](?:[\w*'\u2032·]|\.(?=[^\W\d])|\(\w+\))*"
_TERM = re.compile(rf"(?:([0-9]+)\s*\*?\s*)?({_NAME})")
_NOTHING = ("", "0", "∅", "Ø")


@dataclass(frozen=True, order=True)
class Step:
    """A one-way step. Each side is sorted and names a species once per molecule, so equal steps compare equal."""

    reactants: tuple[str, ...]
    products: tuple[str, ...]
    species: tuple[str, ...] = field(default=(), compare=False, repr=False)  # in the order written

    def __str__(self) -> str:
        return f"{_written(self.reactants)} -> {_written(self.products)}".strip()


def parse_steps(text: str) -> tuple[Step, ...]:
    """The one-way steps in a line: one, or for `<=>` the forward and then the backward step."""
    if not isinstance(text, str):
        raise ChemLabError(f'a step is text, such as "A + B -> C", not {shown(text)}')
    if len(text) > MAX_CHARACTERS:
        raise ChemLabError(f"{shown(text)} is longer than {MAX_CHARACTERS} characters")
    arrows = list(_ARROW.finditer(text))
    if not arrows:
        raise ChemLabError(f"{shown(text)} has no arrow; write -> or, for both directions, <=>")
    if len(arrows) > 1:
        raise _mistake(text, arrows[1].start(), "a second arrow; write each step on its own")
    arrow = arrows[0]
    left, right = _side(text, 0, arrow.start()), _side(text, arrow.end(), len(text))
    species = tuple(dict.fromkeys(left + right))
    forward = Step(tuple(sorted(left)), tuple(sorted(right)), species)
    backward = Step(forward.products, forward.reactants, species)
    if forward == backward:
        raise ChemLabError(f"{shown(text)} changes nothing")
    steps = (forward, backward) if arrow["both"] else (forward,) if arrow["forward"] else (backward,)
    if any(len(step.reactants) > MAX_ORDER for step in steps):
        raise ChemLabError(f"in {shown(text)}, more than {MAX_ORDER} molecules react at once")
    return steps


def parse_step(text: str) -> Step:
    """A single one-way step. `str` of it is the canonical text: "B+A=>C" gives "A + B -> C"."""
    step, *others = parse_steps(text)
    if others:
        raise ChemLabError(f"{shown(text)} is two steps; write each direction with ->")
    return step


def plain_name(name: str) -> str:
    """One spelling for a name that may have subscripts or full-width letters."""
    return unicodedata.normalize("NFKC", name)


def _side(text: str, start: int, stop: int) -> list[str]:
    molecules: list[str] = []
    if text[start:stop].strip() in _NOTHING:
        return molecules
    for part in text[start:stop].split("+"):
        place, term = start + len(part) - len(part.lstrip()), plain_name(part.strip())
        if not term:
            raise _mistake(text, place, "a species is missing beside +; name an ion without its sign, as in Hplus")
        isotope = text[place].isdigit() and not text[place].isdecimal()  # the 13 of ¹³C is no coefficient
        if isotope or not (match := _TERM.fullmatch(term)):
            raise _mistake(text, place, f"{shown(term)} is not a species, or a whole number and a species, as in 2 B")
        if not 1 <= (count := int(match[1] or 1)) <= MAX_COEFFICIENT:
            raise _mistake(text, place, f"a coefficient must be from 1 to {MAX_COEFFICIENT}")
        molecules += [match[2]] * count
        start += len(part) + 1
    return molecules


def _mistake(text: str, place: int, problem: str) -> ChemLabError:
    return ChemLabError(f"in {shown(text)}, at character {place + 1}: {problem}")


def _written(side: tuple[str, ...]) -> str:
    return " + ".join(name if side.count(name) == 1 else f"{side.count(name)} {name}" for name in dict.fromkeys(side))
