"""A scene drawn on Matplotlib axes: first what is the same in every episode, then the episode."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke
from matplotlib.ticker import NullFormatter, NullLocator

from chemlab_gym.plots import style
from chemlab_gym.plots.estimates import BAND
from chemlab_gym.plots.scales import Ruler
from chemlab_gym.plots.scene import MOST_NUMBERED, SHADES, Look, Scene

_TRUTH: dict[str, Any] = {"color": style.INK, "linewidth": 1.4}
_ANSWER: dict[str, Any] = {"color": style.VERMILION, "linewidth": 1.5, "linestyle": (0, (4, 2.5))}
_THIN: dict[str, Any] = {"linewidth": 1.1, "linestyle": (0, (4, 5))}
_FOLLOW_UPS: dict[str, dict[str, Any]] = {
    "best": {"label": "best next", "color": style.INK, "markersize": 11, "markerfacecolor": "white"},
    "answer": {"label": "proposed next", "color": style.VERMILION, "markersize": 6},
}
_TRIANGLE: dict[str, Any] = {"marker": "^", "linestyle": "none", "clip_on": False}
_CAP = 0.006  # of the x axis, either side of an error bar
_HALO = [withStroke(linewidth=2.5, foreground="white")]


def draw_axes(axes: Axes, x: Ruler, y: Ruler, shade: Ruler | None) -> None:
    style.dress(axes, x.label, y.label)
    set_x_scale(axes, x)
    axes.set_yscale("log" if y.kind == "log" else "linear")
    axes.set_ylim(y.start, y.end)
    _set_ticks(axes.yaxis, y)
    if x.kind == "reciprocal":
        plain = Ruler("linear", x.end, x.start, x.name).ticks(5)
        axes.xaxis.remove_overlapping_locs = False
        axes.set_xticks(list(plain), [f"{text} {x.unit}" for text in plain.values()], minor=True, parse_math=False)
        sides = {"top": True, "labeltop": True, "bottom": False, "labelbottom": False}
        axes.tick_params(axis="x", which="minor", labelcolor=style.MUTED, length=3.5, **sides)
        axes.spines["top"].set_visible(True)
    if shade:
        _draw_colour_bar(axes, shade)


def set_x_scale(axes: Axes, scale: Ruler) -> None:
    """Data stay in laboratory units on every kind of axis, so that users can draw over them."""
    if scale.kind == "reciprocal":
        axes.set_xlim(scale.start, scale.end)
        axes.set_xscale("function", functions=(_reciprocal, _reciprocal))
    else:
        axes.set_xscale("log" if scale.kind == "log" else "linear")
    axes.set_xlim(scale.start, scale.end)
    _set_ticks(axes.xaxis, scale)


def draw_episode(axes: Axes, scene: Scene) -> None:
    several = len(scene.curves) > 1
    layer = 5 if scene.bars or len(scene.numbered) > MOST_NUMBERED else 2  # or the readings would bury the curves
    for look, grid, truth, answer, band, link in scene.curves:
        if band is not None:
            colour, alpha = (look.colour, 0.18) if several else (style.SKY, 0.35)
            axes.fill_between(grid, band[0], band[1], color=colour, alpha=alpha, linewidth=0)
            axes.plot(grid, band.T, color=colour, alpha=0.7, linewidth=0.6)  # where it is thin, too
        if link is not None:
            axes.plot(grid, link, color=look.colour, alpha=0.6, linewidth=1)
        if truth is not None:
            axes.plot(grid, truth, zorder=layer, **{**_TRUTH, "color": look.colour if several else style.INK})
        if answer is not None:
            axes.plot(grid, answer, **_ANSWER | (_THIN if several else {}), zorder=layer + 0.1)

    x, y, low, high = scene.points.T
    colours = [look.colour for look in scene.looks]
    if not scene.is_state:
        cap = 0 if scene.bars else _CAP
        left, right = (scene.x.value(scene.x.fraction(x) + reach) for reach in (-cap, cap))
        bars = np.array([(left, low), (right, low), (x, low), (x, high), (left, high), (right, high)])
        lines = LineCollection(list(bars.transpose(2, 0, 1)), colors=style.MUTED if scene.bars else colours)
        axes.add_collection(lines, autolim=False).set(linewidth=1, zorder=4.5)
    if scene.bars:
        left, right, foot = x - scene.bars / 2, x + scene.bars / 2, np.full_like(x, scene.foot)
        corners = np.array([(left, foot), (left, y), (right, y), (right, foot)]).transpose(2, 0, 1)
        axes.add_collection(PolyCollection(list(corners), facecolors=colours, zorder=3), autolim=False)
    for look in () if scene.bars else dict.fromkeys(scene.looks):
        these = np.array([other == look for other in scene.looks])
        axes.plot(x[these], y[these], marker=look.marker, color=look.colour, zorder=4, **style.POINTS)
    for at, height, text, side, rise in scene.numbers():
        placing: dict[str, Any] = {"ha": "left" if side > 0 else "right", "va": "bottom" if rise > 0 else "top"}
        font: dict[str, Any] = style.SMALL | {"color": style.INK, "path_effects": _HALO, "zorder": 5}
        axes.annotate(text, (at, height), (5 * side, 3 * rise), textcoords="offset points", **placing, **font)
    for whose, look_of in _FOLLOW_UPS.items():
        if whose in scene.follow_ups:
            along_axis = axes.get_xaxis_transform()
            axes.plot([scene.follow_ups[whose]], [0.034], transform=along_axis, zorder=3.5, **_TRIANGLE, **look_of)


def legend_entries(scene: Scene) -> list[Any]:
    return [*map(point_entry, scene.key), *curve_entries([scene])]


def point_entry(look: Look) -> Line2D:
    return Line2D([], [], marker=look.marker, color=look.colour, label=look.name or "reading ± 1 sd", **style.POINTS)


def curve_entries(scenes: Sequence[Scene]) -> list[Any]:
    curves, entries = [curves for scene in scenes for curves in scene.curves], list[Any]()
    several = any(len(scene.curves) > 1 for scene in scenes)
    if any(each.band is not None for each in curves):
        colour = style.MUTED if several else style.SKY
        entries.append(Patch(color=colour, alpha=0.35, linewidth=0, label=f"{BAND:.0%} posterior band"))
    if any(each.truth is not None for each in curves):
        entries.append(Line2D([], [], label="truth, in each colour" if several else "truth", **_TRUTH))
    if any(each.answer is not None for each in curves):
        entries.append(Line2D([], [], label="answer", **_ANSWER | (_THIN if several else {})))
    for whose in scenes[0].follow_ups:
        entries.append(Line2D([], [], **{**_TRIANGLE, **_FOLLOW_UPS[whose], "markersize": 7}))
    return entries


def _set_ticks(axis: Axis, scale: Ruler) -> None:
    if scale.kind in ("log", "reciprocal", "choice"):
        ticks = scale.ticks()
        axis.set_ticks(list(ticks), list(ticks.values()), parse_math=False)
        axis.set_minor_formatter(NullFormatter())
        if scale.kind != "log" or abs(np.log10(scale.end / scale.start)) > 8:
            axis.set_minor_locator(NullLocator())


def _reciprocal(values: Any) -> Any:
    """Negated, because Matplotlib wants a scale to rise. The limits are set in falling order instead."""
    with np.errstate(divide="ignore"):
        return -1 / np.asarray(values, float)


def _draw_colour_bar(axes: Axes, scale: Ruler) -> None:
    bar = axes.inset_axes((1.02, 0, 0.022, 1))
    bar.imshow(np.arange(SHADES.N)[:, None], cmap=SHADES, origin="lower", extent=(0, 1, 0, 1), aspect="auto")
    ticks = scale.ticks()
    bar.set_xticks([])
    bar.set_yticks(scale.fraction(list(ticks)), list(ticks.values()))
    bar.yaxis.tick_right()
    bar.yaxis.set_label_position("right")
    bar.set_ylabel(scale.label, labelpad=2, **style.TEXT)
    bar.tick_params(color=style.MUTED, labelcolor=style.INK, labelsize=8, length=2, pad=2)
    bar.spines[:].set_visible(False)
