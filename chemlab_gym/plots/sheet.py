"""The picture of an episode: a chart, its key, any calibration curves, and a panel of numbers."""

from collections.abc import Callable, Hashable, Iterator
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from chemlab_gym.bayes import Posterior
from chemlab_gym.declaration.family import Table
from chemlab_gym.declaration.fields import Values
from chemlab_gym.lab import Lab
from chemlab_gym.plots import chart, panel, style
from chemlab_gym.plots.scales import Ruler
from chemlab_gym.plots.scene import Roles, Scene, roles_of, scene_of

SIZE = 9.6, 4.8  # inches; at 100 dots each, the multiples of 16 that video codecs like


def plot(lab: Lab, *, posterior: bool = False, x: str | None = None, axes: Axes | None = None) -> Figure:
    """The readings in order; with `posterior`, the band that they allow; once submitted, the truth and the grade.

    `x` names the setting to plot against. With `axes`, only the chart is drawn, on those.
    """
    belief = Posterior.of(lab) if posterior else None
    scene = scene_of(roles_of(lab.family, x), lab.given, lab.readings, lab.grade, belief)
    if axes is None:
        sheet = Sheet(scene.roles, scene.x, scene.y, dpi=110)
        for piece in sheet.pieces(lab, scene):
            piece.draw(piece.axes)
        return sheet.figure
    chart.draw_axes(axes, scene.roles, scene.x, scene.y)
    chart.draw_episode(axes, scene)
    if entries := chart.legend_entries(scene):
        style.legend(axes, handles=entries, loc="best")
    return cast(Figure, axes.figure)


def png(lab: Lab, **options: Any) -> bytes:
    """`plot`, as the content of a PNG file."""
    return style.png_of(plot(lab, **options))


class Piece(NamedTuple):
    """A part of the picture that depends on the episode. Pieces with equal keys fill their extent alike."""

    axes: Axes
    draw: Callable[[Axes], None]
    extent: Bbox
    key: Hashable = None


class Sheet:
    """The figure before any episode is on it. It is laid out by hand, so that nothing jumps between frames."""

    def __init__(self, roles: Roles, x: Ruler, y: Ruler, dpi: int) -> None:
        left, bottom, width = 0.075, 0.2, 0.43 if roles.shade else 0.505
        top = 0.86 if x.kind == "reciprocal" else 0.9
        self.figure = style.new_figure(*SIZE, layout="none", dpi=dpi)
        self.figure.text(left, 0.94, roles.family.title, **style.HEADING)
        self.strip, table = None, roles.family.table
        if table and table.setting == roles.across:
            top = 0.69 if x.kind == "reciprocal" else 0.73
            self.strip = self._bare((left, 0.745, width, 0.12), ylim=(-0.04, 1.08))
            chart.set_x_scale(self.strip, x)
            self.figure.text(left, 0.885, f"given: {table.label}", **style.SMALL)
        self.axes = self.figure.add_axes((left, bottom, width, top - bottom))
        chart.draw_axes(self.axes, roles, x, y)
        self.panel = self._bare((0.625, 0.03, 0.36, 0.91), xlim=(0, panel.LETTERS), ylim=(panel.LINES, 0))
        self.key = self._bare((0, 0, 0.62, 0.1))

    def _bare(self, place: tuple[float, float, float, float], **limits: Any) -> Axes:
        axes: Axes = self.figure.add_axes(place, **limits)
        axes.set_axis_off()
        return axes

    def pieces(self, lab: Lab, scene: Scene) -> Iterator[Piece]:
        family, given, readings, grade = lab.family, lab.given, lab.readings, lab.grade
        if entries := chart.legend_entries(scene):
            labels = tuple(entry.get_label() for entry in entries)
            yield Piece(self.key, partial(_draw_key, entries), self.key.bbox, (labels, len(scene.curves) > 1))
        if self.strip and family.table:
            known = tuple(given[name] for name in family.given)
            yield Piece(self.strip, partial(_draw_table, family.table, given, scene.x), self.strip.bbox, known)
        for line in panel.verdict(grade, readings) if grade else panel.notebook(family, given, readings, lab.budget):
            yield Piece(self.panel, line.draw, line.extent(self.panel), line)
        # Last, since a label may reach beyond the axes.
        yield Piece(self.axes, partial(chart.draw_episode, scene=scene), self.axes.bbox)


def _draw_key(entries: list[Any], key: Axes) -> None:
    letters = sum(len(entry.get_label()) + 7 for entry in entries)
    columns = len(entries) if letters <= 88 else -(-len(entries) // 2)
    spacing = {"columnspacing": 1.2, "handletextpad": 0.4, "labelspacing": 0.3, "borderpad": 0}
    style.legend(key, handles=entries, loc="center", ncols=columns, **spacing)


def _draw_table(table: Table, given: Values, x: Ruler, strip: Axes) -> None:
    """The calibration curves, on one scale, to show what each reading responds to."""
    columns = np.array([given[name] for name in table.columns], float)
    low, high = min(columns.min(), 0), max(columns.max(), 0)
    columns = (columns - low) / (high - low or 1)
    on_left = x.fraction(table.nodes[columns.sum(axis=0).argmax()]) > 0.5
    for row, (name, column) in enumerate(zip(table.columns, columns, strict=True)):
        colour = (style.ORANGE, style.PURPLE, style.GREEN, style.SKY)[row % 4]
        strip.plot(table.nodes, column, color=colour, linewidth=1.3)
        placing = {"ha": "left" if on_left else "right", "transform": strip.transAxes, "clip_on": True}
        strip.text(0.005 if on_left else 0.995, 0.76 - 0.26 * row, name, **{**style.SMALL, **placing, "color": colour})
