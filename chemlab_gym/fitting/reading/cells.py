"""What one cell of a measured-data file says: a number, a time, nothing, or words."""

import math
import re
from datetime import date

from chemlab_gym.errors import ChemLabError, shown

_SIGN = "[-+\u2212]?"
_LEAD = "[1-9][0-9]{0,2}"  # of a number with thousands separators
_EXPONENT = rf"(?:[eE]{_SIGN}[0-9]++)?"
_WITH_MARK = {
    ".": re.compile(rf"{_SIGN}(?:(?:{_LEAD}(?:,[0-9]{{3}})++(?![eE])|[0-9]++)(?:\.[0-9]*+)?|\.[0-9]++){_EXPONENT}"),
    ",": re.compile(rf"{_SIGN}(?:{_LEAD}(?:\.[0-9]{{3}})++(?![eE])|[0-9]++)(?:,[0-9]++)?{_EXPONENT}"),
}
DATE = re.compile(r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?")
CLOCK = re.compile(
    rf"(?:({DATE.pattern})[ T]+)?(\d{{1,7}}(?::[0-5]?\d){{1,2}}(?:[.,]\d+)?)\s?(?:([AaPp])\.?[Mm]\.?|Z)?"
)
_NUMBER = re.compile("|".join(pattern.pattern for pattern in (*_WITH_MARK.values(), CLOCK, DATE)))
_LEADING_NUMBER = re.compile(rf"(?!1 ?/ ?[^\d\s])[~<>\u2264\u2265\u2248(]?\s*{_SIGN}[.,]?\d")  # but not 1/s
LIMIT = re.compile(r"[<>\u2264\u2265].*")  # a reading beyond what the instrument can tell
_MISSING = frozenset({"", "-", "--", "\u2013", "\u2014", "na", "n/a", "n.a.", "#n/a", "nan", "null", "none"})


class Stored(str):
    """A workbook's own number, as Python writes it, which no decimal mark can change."""


def is_number(cell: str) -> bool:
    """Times and dates count too."""
    return _NUMBER.fullmatch(cell) is not None


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def is_meant_as_number(cell: str) -> bool:
    """True also of "5 mL": its column must be refused, not passed over for the next one."""
    return _LEADING_NUMBER.match(cell) is not None


def is_words(cell: str) -> bool:
    """Such as "lid opened", "OVER", "R2" and "<0.01", but not "O.5", which is a slip of the hand."""
    if is_meant_as_number(cell):
        return LIMIT.fullmatch(cell) is not None
    return re.search(r"[^\W\d_]{3}|^[^\W\dOoIl]\S*$", cell) is not None and not is_missing(cell)


def decimal_mark(columns: list[list[str]], separator: str) -> str | None:
    """What a file's own text proves: "1,5" proves the comma, and "1,500" nothing. With no sign of either, ""."""
    texts = [cell for cells in columns for cell in cells if not isinstance(cell, Stored)]
    proven = [mark for mark in ".," if any(mark in cell and _marks(cell) == [mark] for cell in texts)]
    if proven:
        return proven[0] if len(proven) == 1 else None
    # Where semicolons separate, a column that runs 950, 1.200 is likely to have passed a thousand.
    passing = (any("." in cell for cell in own) and any(len(c) == 3 and c.isdigit() for c in own) for own in columns)
    return None if separator == ";" and any(passing) else ""


def _marks(cell: str) -> list[str]:
    return [mark for mark, pattern in _WITH_MARK.items() if pattern.fullmatch(cell)]


def to_number(cell: str, proven: str | None = "", told: str | None = None) -> float:
    """A mark is taken to group thousands only on the user's word, since it may as well be a slip of the hand."""
    if isinstance(cell, Stored):
        return float(cell)
    if not (marks := _marks(cell)):
        fix = "write a plain one (a unit goes in the header)" if is_meant_as_number(cell) else "correct it"
        raise ChemLabError(f"{shown(cell)} is not a number; {fix}, or empty the cell to leave the row out")
    mark = marks[0]
    if proven and proven in cell and proven in marks:
        mark = proven
    elif len(marks) > 1 and ("." in cell or "," in cell):
        if not (told or (proven == "" and "." in cell)):
            raise ChemLabError(
                f"{shown(cell)} could be {cell.replace(',', '.')} or {re.sub('[.,]', '', cell)}; "
                "say which mark is the decimal one with --decimal, or use decimal points and no thousands separators"
            )
        mark = told or "."
    number = float(cell.replace("," if mark == "." else ".", "").replace(",", ".").replace("\u2212", "-"))
    if math.isinf(number):
        raise ChemLabError(f"{shown(cell)} is too large; correct it")
    return number


def _day(text: str) -> date:
    """3/4/2026 could be in March or in April, but with points the day comes first."""
    parts = re.split("[-/.]", text)
    year, month, day = parts[::-1] if "." in text and len(parts[0]) < 4 else parts
    return date.fromisoformat(f"{year}-{month:0>2}-{day:0>2}")


def to_time(cell: str, first: str) -> float:
    """In the unit of the last part, so seconds for h:mm:ss and m:ss, and from midnight on the day of `first`."""
    own, like = (CLOCK.fullmatch(f"{text} 0:00:00" if DATE.fullmatch(text) else text) for text in (cell, first))
    if not own or not like or own[2].count(":") != like[2].count(":"):
        raise ChemLabError(f"{shown(cell)} is not a time like {shown(first)}; write all alike")
    hours, *rest = map(float, own[2].replace(",", ".").split(":"))
    hours = hours % 12 + 12 * (own[3] in "Pp") if own[3] else hours
    try:
        hours += 24 * (_day(own[1]) - _day(like[1])).days if own[1] != like[1] else 0
    except (TypeError, ValueError):
        raise ChemLabError(f"the date of {shown(cell)} is unclear; write dates as 2026-01-31") from None
    return sum(part * 60.0**power for power, part in enumerate(reversed([hours, *rest])))
