"""A policy's progress, against the agents that its score is read by."""

from collections.abc import Mapping

import numpy as np
from matplotlib.ticker import EngFormatter
from numpy.typing import ArrayLike

from chemlab_gym.plots import style

_LABEL_HEIGHT = 0.05  # in reward


def learning_curve(
    steps: ArrayLike,
    rewards: ArrayLike,
    errors: ArrayLike | None = None,
    ladder: Mapping[str, float] | None = None,
    title: str = "",
) -> style.Picture:
    """The mean score against training steps. `errors` are standard errors, and `ladder` is each agent's score."""
    x, y = np.asarray(steps, float), np.asarray(rewards, float)
    figure = style.new_figure(7, 4)
    axes = style.dress(figure.add_subplot(), "training steps", "mean score", title)
    axes.grid(False)
    axes.plot(x, y, color=style.BLUE, linewidth=1.8, marker="o", markersize=3 if len(x) < 40 else 0, zorder=3)
    if errors is not None:
        spread = np.asarray(errors, float)
        axes.fill_between(x, y - spread, y + spread, color=style.BLUE, alpha=0.2, linewidth=0)
    for reward in (ladder or {}).values():
        axes.axhline(reward, color=style.MUTED, linewidth=0.8, linestyle=(0, (4, 3)))

    labels = [(reward, name, style.MUTED) for name, reward in (ladder or {}).items()]
    labels += [(float(last), "policy", style.BLUE) for last in y[-1:]]
    height = np.inf
    for reward, name, colour in sorted(labels, reverse=True):
        height = min(reward, height - _LABEL_HEIGHT)  # so that close rungs can still be read
        font = {**style.TEXT, "color": colour}
        axes.text(1.015, height, f"{reward:.2f}  {name}", transform=axes.get_yaxis_transform(), va="center", **font)
    axes.set_xlim(0, 1.01 * x.max(initial=1))
    axes.set_ylim(y.min(initial=0), 1.02 * y.max(initial=1))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    return figure
