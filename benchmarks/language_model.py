"""The manual's table and picture, from runs of examples/train_language_model.py on both rewards.

python -m benchmarks.language_model PICTURE.png RUN...
"""

import json
import sys
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from chemlab_gym.plots import style

REWARDS = {"shaped": style.BLUE, "score": style.VERMILION}
WAYS = {"sampled": "Sampled", "greedy": "Greedy"}

Curves = dict[str, Any]


def baseline(run: Path, agent: str) -> float:
    lines = map(json.loads, (run / "shaped.jsonl").read_text().splitlines())
    return fmean(line["reward"] for line in lines if line["agent"] == agent)


def scores(runs: list[Curves], reward: str, way: str) -> Any:
    """(runs, points)"""
    return np.array([[point[way] for point in curves[reward]] for curves in runs])


def print_table(runs: list[Curves]) -> None:
    def row(name: str, columns: list[Any], sign: str = "") -> None:
        cells = [f"{', '.join(f'{x:{sign}.2f}' for x in column)}; mean {column.mean():{sign}.3f}" for column in columns]
        print(f"| {name} | {' | '.join(cells)} |")

    print(f"| | {' | '.join(WAYS.values())} |\n|---|---|---|")
    row("After the warm start", [scores(runs, "shaped", way)[:, 0] for way in WAYS])
    for reward in REWARDS:
        curves = [scores(runs, reward, way) for way in WAYS]
        row(f"After GRPO on `{reward}`", [curve[:, -1] for curve in curves])
        row("Its gain", [curve[:, -1] - curve[:, 0] for curve in curves], "+")


def picture(runs: list[Curves], baselines: dict[str, float]) -> bytes:
    figure, steps = style.new_figure(8, 3.6), [point["step"] for point in runs[0]["shaped"]]
    for axes, (way, title) in zip(figure.subplots(1, 2, sharey=True), WAYS.items(), strict=True):
        style.dress(axes, "steps of GRPO", "mean score on held-out tasks" if way == "sampled" else "", title)
        axes.grid(False)
        for reward, colour in REWARDS.items():
            curves = scores(runs, reward, way)
            axes.plot(steps, curves.T, color=colour, linewidth=0.7, alpha=0.4)
            axes.plot(steps, curves.mean(0), color=colour, linewidth=2, marker="o", markersize=4, label=f"on {reward}")
        for agent, score in baselines.items():
            axes.axhline(score, color=style.MUTED, linewidth=0.8, linestyle=(0, (4, 3)))
            axes.text(steps[-1], score - 0.005, agent, ha="right", va="top", **style.SMALL)
    axes.legend(loc="lower right", frameon=False)
    return style.png_of(figure)


if __name__ == "__main__":
    path, *folders = map(Path, sys.argv[1:])
    runs = [json.loads((folder / "curves.json").read_text()) for folder in folders]
    baselines = {agent: baseline(folders[0], agent) for agent in ("random", "reference")}
    print_table(runs)
    print(baselines)
    path.write_bytes(picture(runs, baselines))
