"""Turns one field of a model's reply into a float, or says why it is not one."""

import re
import unicodedata
from collections import Counter

from chemlab_gym.declaration.quantities import finite_number
from chemlab_gym.errors import ChemLabError, shown

MAX_QUANTITY_CHARACTERS = 200
_NOT_ONE_NUMBER = {bool: "a boolean", list: "a list", dict: "an object", type(None): "null"}

_SUPERSCRIPTS = "\u2070\xb9\xb2\xb3\u2074\u2075\u2076\u2077\u2078\u2079\u207a\u207b"
_SUPERSCRIPT_RUN = re.compile(f"[{_SUPERSCRIPTS}]+")
_QUANTITY = re.compile(
    r"(?P<digits>[-+]?(?:[0-9]++\.?+[0-9]*+|\.[0-9]++))"
    r"(?:(?:[eE]|\s*(?:[x*\xd7\xb7]|\\times|\\cdot)\s*10\s*(?:\^|\*\*)\s*)"
    r"(?P<exponent>[-+]?[0-9]++|\{[-+]?[0-9]++\}|\([-+]?[0-9]++\)))?+"
    r"\s*(?P<unit>.*)",
    re.DOTALL,
)
_RANGE = re.compile(r"(?:[-\u2013\u2014~\xb1]|\+/?-|\.\.?|to\b|or\b)\s*[-+.0-9]")
_UNIT_TOKEN = re.compile(r"([^\W\d_]+|[%\xb0])(?:\^?[{(]?([-+]?[0-9])[})]?)?|(\S)")
_SPELLINGS = {
    "s": ("sec", "secs", "second", "seconds"),
    "min": ("mins", "minute", "minutes"),
    "h": ("hr", "hrs", "hour", "hours"),
    "K": ("kelvin", "Kelvin"),
    "L": ("l",),
    "mL": ("ml", "milliliters", "millilitres"),
    "nm": ("nanometers", "nanometres"),
    "uM": ("micromolar",),
    "mM": ("millimolar",),
}
_SYMBOLS = {spelling: symbol for symbol, spellings in _SPELLINGS.items() for spelling in spellings}


def read_number(field: str, value: object, unit: str = "") -> float:
    """`value` as a finite float. Text may carry the field's own `unit`, however spelt, but no other."""
    if kind := _NOT_ONE_NUMBER.get(type(value)):
        raise ChemLabError(f"{field} must be one number, not {kind}")
    return finite_number(field, _from_text(field, value, unit) if isinstance(value, str) else value)


def _from_text(field: str, text: str, unit: str) -> float:
    quantity = _QUANTITY.fullmatch(_typed(text)) if len(text) <= MAX_QUANTITY_CHARACTERS else None
    if quantity is None:
        raise ChemLabError(f"{field} must be a number, not {shown(text)}")
    if rest := quantity["unit"]:
        if _RANGE.match(rest):
            raise ChemLabError(f"{field} must be one number, not the range {shown(text)}")
        powers = _unit_powers(rest)
        if not powers:
            raise ChemLabError(f"{field} must be one plain number, not {shown(text)}")
        if powers != _unit_powers(_typed(unit)):
            expected = f"be in {unit}" if unit else "have no unit"
            raise ChemLabError(f"{field} must {expected}, not {shown(rest)}; give the number alone")
    return float(f"{quantity['digits']}e{(quantity['exponent'] or '0').strip('{}()')}")


def _typed(text: str) -> str:
    """Typeset text as a keyboard gives it. Superscripts keep a caret, or ten squared would read 102."""
    if not text.isascii():
        text = _SUPERSCRIPT_RUN.sub(lambda run: "^" + unicodedata.normalize("NFKC", run[0]), text)
        text = text.replace("\u2212", "-").replace("\xb5", "u").replace("\u03bc", "u")
    return text.strip()


def _unit_powers(unit: str) -> dict[str, int] | None:
    """A unit as powers of its symbols, so that 1/min and min^-1 agree; None if it is no unit."""
    powers: Counter[str] = Counter()
    sign = 1
    for symbol, power, mark in _UNIT_TOKEN.findall(re.sub(r"^1\s*(?=/)", "", unit)):
        if mark == "/" or symbol == "per":
            sign = -1
        elif symbol:
            symbol, exponent = _SYMBOLS.get(symbol, symbol), sign * int(power or 1)
            if symbol in ("M", "mM", "uM", "nM"):
                powers["L"] -= exponent
                symbol = symbol[:-1] + "mol"
            powers[symbol] += exponent
        elif mark not in "()*\xb7\u22c5":
            return None
    return dict(powers)
