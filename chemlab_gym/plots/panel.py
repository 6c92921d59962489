"""The panel beside the chart: the notebook while an episode runs, and the grade once it is over."""

import re
import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from matplotlib.transforms import Bbox

from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.fields import Values
from chemlab_gym.declaration.wording import brief
from chemlab_gym.errors import printable
from chemlab_gym.grades import Grade, Rows
from chemlab_gym.plots import style

# The panel's own coordinates: average letters across, and lines down.
LETTERS, LINES = 56, 23
_GAP = 1.6  # lines, from one block to the next
_SIZE = 8.5
_BAR_START, _BAR_LENGTH = 13, 29


class Line(NamedTuple):
    y: float
    cells: tuple[tuple[float, str], ...]  # x and text; the first starts at its x, and the others end at theirs
    colour: str = style.INK
    size: float = _SIZE
    ruled: bool = False
    bar: tuple[float, float] | None = None  # the lengths earned and possible

    def draw(self, panel: Axes) -> None:
        font: dict[str, Any] = style.TEXT | {"color": self.colour, "fontsize": self.size}
        for column, (x, text) in enumerate(self.cells):
            weight = "bold" if self.size > _SIZE else "normal"
            panel.text(x, self.y, text, ha="right" if column else "left", fontweight=weight, **font)
        if self.ruled:
            panel.add_artist(Rectangle((0, self.y + 0.3), LETTERS, 0.04, color=style.MUTED, linewidth=0))
        for length, colour in zip(reversed(self.bar or ()), (style.FAINT, style.BLUE), strict=False):
            panel.add_artist(Rectangle((_BAR_START, self.y - 0.6), length, 0.7, color=colour, linewidth=0))

    def extent(self, panel: Axes) -> Bbox:
        """In pixels. No other line draws here."""
        above, below = 0.72 * max(self.size / _SIZE, 1), 0.45 if self.ruled or self.size > _SIZE else 0.26
        return Bbox(panel.transData.transform([(-0.5, self.y + below), (LETTERS + 2, self.y - above)]))


def notebook(family: Family, given: Values, readings: Sequence[Values], budget: int) -> list[Line]:
    lines = [_heading(f"{len(readings)} of {budget} readings taken")]
    sought = [name for name in family.hidden if name in family.answers] or list(family.hidden)
    labels = (re.split("[:;,] ", family.hidden[name].label)[0].replace(" ", "\N{NO-BREAK SPACE}") for name in sought)
    lines += _paragraph(1.4, "To find: " + "; ".join(labels), style.INK)
    known = _table(lines[-1].y + _GAP, [("given", ""), *((name, brief(given[name])) for name in family.given)])
    if known[-1].y + _GAP + min(budget, 6) < LINES:
        lines += known
    return lines + _readings(lines[-1].y + _GAP, family, readings)


def verdict(grade: Grade, readings: Sequence[Values]) -> list[Line]:
    lines, length = [_heading(f"Reward {grade.reward:.2f}")], _BAR_LENGTH / max(grade.family.weights)
    for row, (part, (earned, most)) in enumerate(grade.points.items()):
        cells = (0, part), (LETTERS, f"{earned:.2f} of {most:.2f}")
        lines.append(Line(1.45 + 1.15 * row, cells, bar=(length * earned, length * most)))
    if grade.error:
        reason = printable(grade.error[:500]).encode("ascii", "backslashreplace").decode()  # the font lacks much
        lines += _paragraph(lines[-1].y + 1.4, f"Invalid answer: {reason}", style.VERMILION)
    lines += [line for line in _table(lines[-1].y + _GAP, grade.answer_table()) if line.y <= LINES]
    if lines[-1].y + _GAP + len(readings) + 0.25 <= LINES:
        lines += _readings(lines[-1].y + _GAP, grade.family, readings)
    return lines


def _heading(text: str) -> Line:
    return Line(0, ((0, text),), size=style.HEADING["fontsize"])


def _paragraph(top: float, text: str, colour: str) -> list[Line]:
    parts = textwrap.wrap(text, LETTERS - 2, max_lines=3)
    return [Line(top + row, ((0, part),), colour) for row, part in enumerate(parts)]


def _readings(top: float, family: Family, readings: Sequence[Values]) -> list[Line]:
    """The latest that fit."""
    names = [*family.settings, family.reading.name]
    numbered = list(enumerate(readings, 1))[-int(LINES - top - 0.25) :]
    rows = [(str(number), *(brief(reading[name]) for name in names)) for number, reading in numbered]
    return _table(top, [("no.", *names), *rows]) if rows else []


def _table(top: float, rows: Rows) -> list[Line]:
    """Names to the left and values to the right. A wide table is set smaller, and past that is cut short."""
    widths = [max(8 if number else 0, *map(len, column)) for number, column in enumerate(zip(*rows, strict=True))]
    gaps = len(widths) - 1
    while sum(widths) + 3 * gaps > 1.25 * LETTERS and max(widths) > 4:
        widths[widths.index(max(widths))] -= 1
    letter = min(LETTERS / (sum(widths) + 3 * gaps), 1)
    gap, size = min((LETTERS - letter * sum(widths)) / gaps, 5), _SIZE * letter
    places = [0, *(LETTERS - letter * sum(widths[n + 1 :]) - gap * (gaps - n) for n in range(1, len(widths)))]
    header, *body = (tuple(zip(places, map(_cut, row, widths), strict=True)) for row in rows)
    lines = [Line(top + 1.25 + row, cells, size=size) for row, cells in enumerate(body)]
    return [Line(top, header, style.MUTED, size, ruled=True), *lines]


def _cut(text: str, letters: int) -> str:
    return text if len(text) <= letters else text[: letters - 1] + "…"
