"""The plot of a fit."""

from collections.abc import Callable

import numpy as np
from matplotlib.figure import Figure

from chemlab_gym.errors import printable
from chemlab_gym.fitting.model import Floats, Readings
from chemlab_gym.fitting.runs import Courses
from chemlab_gym.plots.style import BLUE, INK, MARKERS, POINTS, SERIES, VERMILION, dress, legend, new_figure


def draw_curve(
    readings: Readings, predict: Callable[[Floats], Floats], following: float, log_y: bool, title: str
) -> Figure:
    x, y = readings.x, readings.y
    figure = new_figure(6.4, 5)
    above, below = figure.subplots(2, sharex=True, height_ratios=(3, 1))
    dots = POINTS | {"marker": "o", "color": BLUE} | ({"markersize": 2.5, "markeredgewidth": 0} if len(x) > 150 else {})
    grid = np.linspace(min(x.min(), following), max(x.max(), following), 600)

    above.plot(x, y, label="readings", **dots)
    above.plot(grid, predict(grid), color=INK, linewidth=1.2, label="fit")
    above.axvline(following, color=VERMILION, linestyle="--", linewidth=1.2, label=f"next measurement, {following:g}")
    if log_y:
        above.set_yscale("log")
    legend(dress(above, "", printable(readings.y_name), title))

    below.axhline(0, color=INK, linewidth=0.8)
    below.plot(x, np.log(y / predict(x)) if log_y else y - predict(x), **dots)
    dress(below, printable(readings.x_name), "residual of ln y" if log_y else "residual")
    return figure


def draw_courses(courses: Courses, grid: Floats, curves: Floats, residuals: Floats, title: str) -> Figure:
    """A colour for each species and a marker for each run. `curves` has the shape (runs, grid, species)."""
    readings, runs, species = courses.readings, courses.run, courses.of
    figure = new_figure(6.4, 5)
    above, below = figure.subplots(2, sharex=True, height_ratios=(3, 1))
    below.axhline(0, color=INK, linewidth=0.8)
    labelled = set()
    for run, own in sorted(set(zip(runs.tolist(), species.tolist(), strict=True))):
        mine, colour = (runs == run) & (species == own), SERIES[own % len(SERIES)]
        dots = POINTS | {"marker": MARKERS[run % len(MARKERS)], "color": colour}
        label = "" if own in labelled else printable(courses.species[own])
        above.plot(grid, curves[run, :, own], color=colour, linewidth=1.2, label=label)
        above.plot(readings.x[mine], readings.y[mine], **dots)
        below.plot(readings.x[mine], residuals[mine], **dots)
        labelled.add(own)
    legend(dress(above, "", "concentration", title))
    dress(below, printable(readings.x_name), "residual")
    return figure
