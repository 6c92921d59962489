"""The picture of an episode: its charts, their keys, any calibration curves, and panels of numbers."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from chemlab_gym.bayes import Posterior
from chemlab_gym.declaration.family import Family, Table
from chemlab_gym.declaration.fields import Values
from chemlab_gym.declaration.groups import Group
from chemlab_gym.lab import Lab
from chemlab_gym.plots import chart, notebook, panel, style
from chemlab_gym.plots.episode import scenes_of
from chemlab_gym.plots.scales import Ruler
from chemlab_gym.plots.scene import Scene
from chemlab_gym.plots.sweep import roles_of

# In inches; at 100 dots each, the multiples of 16 that video codecs like.
_WIDTH, _SHORT, _TALL = 9.6, 4.8, 8.0
_LEFT, _LINE, _LETTER = 0.72, 0.19, 0.0617
_LOG_LETTERS, _LOG_LINES, _MOST_LOG_LINES = 88, 12, 40  # a figure grows for its operations, and a frame cannot


def plot(lab: Lab, *, posterior: bool | None = None, x: str | None = None, axes: Axes | None = None) -> Figure:
    """The readings in order; with `posterior`, what they allow; once submitted, the truth and the grade.

    `x` names the setting to plot against. With `axes`, only the first chart is drawn, on those.
    """
    grade, has_structure = lab.grade, any(isinstance(f, Group) for f in lab.family.answers.declared.values())
    belief = Posterior.of(lab) if posterior or (posterior is None and grade and has_structure and not axes) else None
    belief = belief if belief and belief.explained else None
    scenes = scenes_of(lab, grade, belief if posterior else None, across=x)
    if axes is None:
        sheet = Sheet(lab.family, blanks(scenes), min(len(lab.readings), _MOST_LOG_LINES), dpi=110, across=x)
        for piece in sheet.pieces(lab, scenes, belief):
            piece.draw(piece.axes)
        return sheet.figure
    chart.draw_axes(axes, scenes[0].x, scenes[0].y, scenes[0].shade)
    chart.draw_episode(axes, scenes[0])
    if entries := chart.legend_entries(scenes[0]):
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


class Blank(NamedTuple):
    """A chart with no episode on it."""

    x: Ruler
    y: Ruler
    shade: Ruler | None
    is_state: bool


def blanks(scenes: Sequence[Scene]) -> tuple[Blank, ...]:
    return tuple(Blank(scene.x, scene.y, scene.shade, scene.is_state) for scene in scenes)


class Sheet:
    """The figure before any episode is on it. It is laid out by hand, so that nothing jumps between frames."""

    def __init__(
        self, family: Family, charts: Sequence[Blank], logged: int = _LOG_LINES, *, dpi: int, across: str | None = None
    ) -> None:
        self.height = _SHORT if family.apparatus.only_reading else _TALL + _LINE * max(logged - _LOG_LINES, 0)
        self.figure = style.new_figure(_WIDTH, self.height, layout="none", dpi=dpi)
        self._text(self.height - 0.288, family.title, style.HEADING)
        self.charts: list[Axes] = []
        self.keys: list[Axes] = []  # of each chart, where there are several kinds
        self.strip: Axes | None = None
        self.log: Axes | None = None
        if family.apparatus.only_reading:
            self._lay_out_one(family, charts[0], across)
        else:
            self._lay_out_many(charts, logged)
        self.panel = self._lines(6.0, self.height - 0.288, panel.LETTERS, (self.height - 0.43) // _LINE)

    def _lay_out_one(self, family: Family, blank: Blank, across: str | None) -> None:
        width, top = 4.13 if blank.shade else 4.85, 4.32
        if family.table and family.table.setting == roles_of(family, across).across:
            top, self.strip = 3.5, self._bare(_LEFT, 3.58, width, 0.58, ylim=(-0.04, 1.08))
            chart.set_x_scale(self.strip, blank.x)
            self._text(4.25, f"given: {family.table.label}", style.SMALL)
        self._chart(blank, 0.96, width, top - 0.96 - 0.19 * (blank.x.kind == "reciprocal"))
        self.key = self._bare(0, 0, 5.95, 0.48)

    def _lay_out_many(self, charts: Sequence[Blank], logged: int) -> None:
        """From the bottom: the operations, the key, and the charts, which share an axis where they can."""
        bottom = 0.1 + _LINE * (logged + 1.4)
        self.log = self._lines(0.25, bottom - _LINE, _LOG_LETTERS, logged + 0.4)
        self.key = self._bare(0, bottom, 5.95, 0.26)
        labelled = [
            below is None or below.x != blank.x for blank, below in zip(charts, [*charts[1:], None], strict=True)
        ]
        shares = [1 if blank.is_state else 4 if blank is charts[0] else 2 for blank in charts]
        top, title, label = self.height - 0.42, 0.28, 0.42
        unit = max(top - bottom - 0.26 - title * len(charts) - label * sum(labelled), 0.5) / sum(shares)
        for blank, share, has_label in zip(charts, shares, labelled, strict=True):
            top -= title
            self._text(top + 0.07, blank.y.label, style.TEXT)
            self.keys.append(
                self._bare(_LEFT + 0.075 * len(blank.y.label), top + 0.03, 4.9 - 0.075 * len(blank.y.label), 0.19)
            )
            axes = self._chart(blank, top - unit * share, 4.9, unit * share)
            axes.set_ylabel("")
            if not has_label:
                axes.set_xlabel("")
                axes.tick_params(labelbottom=False)
            top -= unit * share + label * has_label

    def _text(self, y: float, text: str, font: dict[str, Any]) -> None:
        self.figure.text(_LEFT / _WIDTH, y / self.height, text, **font)

    def _axes(self, left: float, bottom: float, width: float, height: float, **limits: Any) -> Axes:
        place = left / _WIDTH, bottom / self.height, width / _WIDTH, height / self.height
        axes: Axes = self.figure.add_axes(place, **limits)
        return axes

    def _chart(self, blank: Blank, bottom: float, width: float, height: float) -> Axes:
        self.charts.append(axes := self._axes(_LEFT, bottom, width, height))
        chart.draw_axes(axes, blank.x, blank.y, blank.shade)
        return axes

    def _bare(self, *place: float, **limits: Any) -> Axes:
        axes = self._axes(*place, **limits)
        axes.set_axis_off()
        return axes

    def _lines(self, left: float, top: float, letters: int, lines: float) -> Axes:
        return self._bare(
            left, top - _LINE * lines, _LETTER * letters, _LINE * lines, xlim=(0, letters), ylim=(lines, 0)
        )

    def pieces(self, lab: Lab, scenes: Sequence[Scene], belief: Posterior | None = None) -> Iterator[Piece]:
        family, given, readings, grade = lab.family, lab.given, lab.readings, lab.grade
        if entries := chart.curve_entries(scenes) if self.keys else chart.legend_entries(scenes[0]):
            labels = tuple(entry.get_label() for entry in entries)
            yield Piece(self.key, partial(_draw_key, entries), self.key.bbox, (labels, len(scenes[0].curves) > 1))
        for axes, scene in zip(self.keys, scenes, strict=False):
            if scene.key:
                yield Piece(axes, partial(_draw_looks, scene), axes.bbox, tuple(scene.key))
        if self.strip and family.table:
            known = tuple(given[name] for name in family.given)
            yield Piece(self.strip, partial(_draw_table, family.table, given, scenes[0].x), self.strip.bbox, known)
        room = self.panel.get_ylim()[0]
        lines = notebook.verdict(grade, belief, room) if grade else notebook.notebook(lab, belief, room)
        top = lines[-1].y + panel.GAP
        if self.log:
            for line in notebook.operations(0, family, readings, self.log.get_ylim()[0], _LOG_LETTERS):
                yield Piece(self.log, line.draw, line.extent(self.log), line)
        elif not grade or top + len(readings) + 0.25 <= room:
            lines += notebook.operations(top, family, readings, room, panel.LETTERS)
        for line in lines:
            yield Piece(self.panel, line.draw, line.extent(self.panel), line)
        for axes, scene in zip(self.charts, scenes, strict=True):  # last, since a label may reach beyond the axes
            yield Piece(axes, partial(chart.draw_episode, scene=scene), axes.bbox)


def _draw_looks(scene: Scene, key: Axes) -> None:
    """On one line: set smaller where that is tight, and then cut short."""
    room, lengths = key.bbox.width / key.figure.dpi / _LETTER, np.cumsum([len(look.name) + 5 for look in scene.key])
    looks = scene.key[: max(int(np.searchsorted(lengths, 1.35 * room)), 1)]
    entries = list(map(chart.point_entry, looks))
    spacing = {"columnspacing": 0.9, "handletextpad": 0.3, "handlelength": 1, "borderpad": 0, "borderaxespad": 0}
    size = 8.5 * min(room / lengths[len(looks) - 1], 1)
    style.legend(key, handles=entries, loc="center right", ncols=len(entries), fontsize=size, **spacing)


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
