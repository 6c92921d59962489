"""The look that all our pictures share. It is set on each figure, and Matplotlib's global settings stay as they are."""

import io
from typing import Any

from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"
SERIES = (BLUE, GREEN, PURPLE, ORANGE, SKY, VERMILION)
MANY = (*SERIES, "#5b4a9e", "#8c6d31", "#9bb52c", "#667079")  # for runs and peaks, which are also told by place
MARKERS = "osD^vP"
INK, MUTED, FAINT = "#1f2429", "#667079", "#e6e9ec"

# Labels come from users' families and files, so a dollar sign in one is not mathematics.
TEXT: dict[str, Any] = {"fontsize": 9.5, "color": INK, "parse_math": False}
SMALL: dict[str, Any] = TEXT | {"fontsize": 8.5, "color": MUTED}
HEADING: dict[str, Any] = TEXT | {"fontsize": 12, "fontweight": "bold"}
POINTS: dict[str, Any] = {"linestyle": "none", "markersize": 6, "markeredgecolor": "white", "markeredgewidth": 0.6}


class Picture(Figure):
    """A figure that a notebook displays, with or without pyplot."""

    def _repr_png_(self) -> bytes:
        return png_of(self)


def png_of(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=figure.dpi, metadata={"Software": None})
    return file.getvalue()


def new_figure(width: float = 6.4, height: float = 4.0, *, layout: Any = "constrained", dpi: int = 120) -> Picture:
    figure = Picture(figsize=(width, height), dpi=dpi, layout=layout, facecolor="white")
    FigureCanvasAgg(figure)
    return figure


def dress(axes: Axes, xlabel: str = "", ylabel: str = "", title: str = "") -> Axes:
    axes.set_facecolor("white")
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[:].set_color(MUTED)
    axes.tick_params(which="both", color=MUTED, labelcolor=INK, labelsize=8.5)
    axes.grid(color=FAINT, linewidth=0.6)
    axes.set_axisbelow(True)
    axes.set_xlabel(xlabel, **TEXT)
    axes.set_ylabel(ylabel, **TEXT)
    if title:
        axes.set_title(title, loc="left", **HEADING)
    return axes


def legend(axes: Axes, *entries: Any, **options: Any) -> None:
    box = axes.legend(*entries, **{"frameon": False, "fontsize": 8.5, "labelcolor": INK, **options})
    for text in box.get_texts():
        text.set_parse_math(False)
