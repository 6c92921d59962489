"""Reads steps as chemists write them."""

import re
import unicodedata
from dataclasses import dataclass, field
from fractions import Fraction

from chemlab_gym.errors import ChemLabError, shown

MAX_CHARACTERS = 500
MAX_ORDER = 6  # molecules that meet in one step
MAX_COEFFICIENT = 99

_ARROW = re.compile(
    r"(?P<both><[-=]{1,2}>|[⇌⇋⇄⇆↔⟷⇔⟺])|(?P<forward>[-=\u2013\u2014\u2212]{1,2}>|[→⟶⇒⟹➔➝])|<[-=]{1,2}|[←⟵]"
)
_NAME = r"[^\W\d](?:[\w*'\u2032·]|\.(?=[^\W\d])|\(\w+\))*"
_NUMBER = r"[0-9]*\.[0-9]{1,9}|[0-9]+/[1-9][0-9]{0,8}|[0-9]\u2044[1-9]|[0-9]+"  # a typeset half has the slash U+2044
_TERM = re.compile(rf"(?:({_NUMBER})\s*\*?\s*)?(?:({_NAME})|\[(\w[-\w,.*'()]*)\])")
_NOTHING = ("", "0", "∅", "Ø")

Side = dict[str, Fraction]  # how much of each species, in the order written


@dataclass(frozen=True, order=True)
class Step:
    """A one-way step. Each side is sorted and names a species once per molecule, so equal steps compare equal.

    A product whose coefficient is not whole, as in 0.5 O2, is in `fractions` instead.
    """

    reactants: tuple[str, ...]
    products: tuple[str, ...]
    species: tuple[str, ...] = field(default=(), compare=False, repr=False)  # in the order written
    fractions: tuple[tuple[str, Fraction], ...] = ()

    @property
    def change(self) -> dict[str, float]:
        """How much the step makes of each species that it changes; below 0 for one that it uses up."""
        made, used = self._made(), _counted(self.reactants)
        return {name: float(net) for name in used | made if (net := made.get(name, 0) - used.get(name, 0))}

    def _made(self) -> Side:
        return _counted(self.products) | dict(self.fractions)

    def __str__(self) -> str:
        return f"{_written(_counted(self.reactants))} -> {_written(self._made())}".strip()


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
    if left == right:
        raise ChemLabError(f"{shown(text)} changes nothing")
    forward, backward = (left, right), (right, left)
    directions = (forward, backward) if arrow["both"] else (forward,) if arrow["forward"] else (backward,)
    return tuple(_step(text, used, made, tuple(left | right)) for used, made in directions)


def parse_step(text: str) -> Step:
    """A single one-way step. `str` of it is the canonical text: "B+A=>C" gives "A + B -> C"."""
    step, *others = parse_steps(text)
    if others:
        raise ChemLabError(f"{shown(text)} is two steps; write each direction with ->")
    return step


def plain_name(name: str) -> str:
    """One spelling for a name that may have subscripts or full-width letters."""
    return unicodedata.normalize("NFKC", name)


def _step(text: str, used: Side, made: Side, species: tuple[str, ...]) -> Step:
    if any(count.denominator > 1 for count in used.values()):
        raise ChemLabError(f"in {shown(text)}, a fraction of a molecule reacts; only a product may have a fraction")
    if sum(used.values()) > MAX_ORDER:
        raise ChemLabError(f"in {shown(text)}, more than {MAX_ORDER} molecules react at once")
    fractions = sorted((name, count) for name, count in made.items() if count.denominator > 1)
    return Step(_molecules(used), _molecules(made), species, tuple(fractions))


def _molecules(side: Side) -> tuple[str, ...]:
    return tuple(name for name, count in sorted(side.items()) if count.denominator == 1 for _ in range(int(count)))


def _counted(molecules: tuple[str, ...]) -> Side:
    return {name: Fraction(molecules.count(name)) for name in molecules}


def _side(text: str, start: int, stop: int) -> Side:
    side: Side = {}
    if text[start:stop].strip() in _NOTHING:
        return side
    for part in text[start:stop].split("+"):
        place, term = start + len(part) - len(part.lstrip()), plain_name(part.strip())
        if not term:
            raise _mistake(text, place, "a species is missing beside +; name an ion without its sign, as in Hplus")
        isotope = text[place].isdigit() and not text[place].isdecimal()  # the 13 of ¹³C is no coefficient
        if isotope or not (match := _TERM.fullmatch(term)):
            forms = (
                "a species, or a number and a species, as in 2 B; put an unusual name in brackets, as in [2-butanol]"
            )
            raise _mistake(text, place, f"{shown(term)} is not {forms}")
        if not 0 < (count := Fraction((match[1] or "1").replace("\u2044", "/"))) <= MAX_COEFFICIENT:
            raise _mistake(text, place, f"a coefficient must be above 0, and at most {MAX_COEFFICIENT}")
        name = match[2] or match[3]
        side[name] = side.get(name, 0) + count
        start += len(part) + 1
    return side


def _mistake(text: str, place: int, problem: str) -> ChemLabError:
    return ChemLabError(f"in {shown(text)}, at character {place + 1}: {problem}")


def _written(side: Side) -> str:
    return " + ".join(_term(name, count) for name, count in sorted(side.items()))


def _term(name: str, count: Fraction) -> str:
    name = name if re.fullmatch(_NAME, name) else f"[{name}]"
    if count == 1:
        return name
    decimal = f"{float(count):.9f}".rstrip("0").rstrip(".")
    return f"{decimal if Fraction(decimal) == count else count} {name}"
