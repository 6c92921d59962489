"""Lines of text and bars beside the charts, and the tables that they make up."""

import textwrap
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.transforms import Bbox

from chemlab_gym.grades import Rows
from chemlab_gym.plots import style

# A panel's own coordinates are average letters across, and lines down.
LETTERS = 56
GAP = 1.6  # lines, from one block to the next
_SIZE = 8.5


class Bar(NamedTuple):
    start: float
    length: float
    colour: str
    top: float = 0  # as shares of a whole bar's height
    bottom: float = 1


class Line(NamedTuple):
    y: float
    cells: tuple[tuple[float, str], ...]  # x and text; the first `left` start at their x, and the others end at theirs
    colour: str = style.INK
    size: float = _SIZE
    ruled: bool = False
    bars: tuple[Bar, ...] = ()
    left: int = 1
    bold: bool = False

    def draw(self, panel: Axes) -> None:
        font: dict[str, Any] = style.TEXT | {"color": self.colour, "fontsize": self.size}
        for column, (x, text) in enumerate(self.cells):
            if text:
                side, weight = "left" if column < self.left else "right", "bold" if self.bold else "normal"
                panel.text(x, self.y, text, ha=side, fontweight=weight, **font)
        if self.ruled:
            end = self.cells[-1][0] if len(self.cells) > self.left else panel.get_xlim()[1]
            panel.add_artist(Line2D([0, end], [self.y + 0.3] * 2, color=style.MUTED, linewidth=0.6))
        for start, length, colour, top, bottom in self.bars:
            corner = start, self.y - 0.6 + 0.7 * top
            panel.add_artist(Rectangle(corner, length, 0.7 * (bottom - top), color=colour, linewidth=0))

    def extent(self, panel: Axes) -> Bbox:
        """In pixels. No other line draws here."""
        above, below = 0.72 * max(self.size / _SIZE, 1), 0.45 if self.ruled or self.size > _SIZE else 0.26
        return Bbox(panel.transData.transform([(-0.5, self.y + below), (panel.get_xlim()[1] + 2, self.y - above)]))


def heading(text: str) -> Line:
    return Line(0, ((0, text),), size=style.HEADING["fontsize"], bold=True)


def paragraph(top: float, text: str, colour: str, most: int = 3) -> list[Line]:
    parts = textwrap.wrap(text, LETTERS - 2, max_lines=most)
    return [Line(top + row, ((0, part),), colour) for row, part in enumerate(parts)]


def table(top: float, rows: Rows, letters: int = LETTERS, left: int = 1) -> list[Line]:
    """The first columns to the left, and the others to the right. A wide table is set smaller, and then cut short."""
    widths = [max(8 * (n >= left), *map(len, column)) for n, column in enumerate(zip(*rows, strict=True))]
    gaps = len(widths) - 1
    while sum(widths) + 3 * gaps > 1.25 * letters and max(widths) > 4:
        widths[widths.index(max(widths))] -= 1
    letter = min(letters / (sum(widths) + 3 * gaps), 1)
    gap, size = min((letters - letter * sum(widths)) / max(gaps, 1), 5), _SIZE * letter
    letters = letters if letters == LETTERS else min(letters, round(letter * sum(widths) + gap * gaps))
    places = [letter * sum(widths[:n]) + gap * n for n in range(left)]
    places += [letters - letter * sum(widths[n + 1 :]) - gap * (gaps - n) for n in range(left, len(widths))]
    header, *body = (tuple(zip(places, map(cut, row, widths), strict=True)) for row in rows)
    lines = [Line(top + 1.25 + row, cells, size=size, left=left) for row, cells in enumerate(body)]
    return [Line(top, header, style.MUTED, size, ruled=True, left=left), *lines]


def cut(text: str, letters: int) -> str:
    return text if len(text) <= letters else text[: letters - 1] + "…"
