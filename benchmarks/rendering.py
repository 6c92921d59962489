"""Pictures: a frame of video, a figure as a PNG file, and an episode in a report."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import gymnasium as gym

import chemlab_gym
from benchmarks.timing import Job, Row, compare
from chemlab_gym import plots
from chemlab_gym.evaluation import evaluate
from chemlab_gym.plots import style
from chemlab_gym.report import write_report

REPORTED = 200


def plain_plot() -> None:
    figure = style.new_figure(9.6, 4.8, layout="none", dpi=100)
    figure.add_subplot().plot(range(6), "o")
    figure.canvas.draw()


def filmed(env: gym.Env) -> Job:
    """Episodes from their start, each a fresh task."""
    env.reset(seed=0)
    env.action_space.seed(0)
    frames = env.unwrapped.lab.budget + 2

    def run() -> None:
        over = True
        for _ in range(frames):
            if over:
                env.reset()
                over = False
            else:
                action = env.action_space.sample()
                action[0] = -1
                over = any(env.step(action)[2:4])
            env.render()

    return Job(run, frames)


def rows() -> Iterator[Row]:
    yardstick = "plain Matplotlib plot", Job(plain_plot)
    for name, family in chemlab_gym.families().items():
        env = gym.make(family.id, render_mode="rgb_array")
        yield compare(f"{name}: rgb_array frame", filmed(env), yardstick, target=1)
    yield compare(f"{name}: lab.plot() as a PNG", Job(lambda: plots.png(env.unwrapped.lab)), yardstick)
    with tempfile.TemporaryDirectory() as folder:
        results, page = Path(folder, "results.jsonl"), Path(folder, "report.html")
        evaluate(None, ["random"], REPORTED // 4, out=results)
        yield compare("report, for each episode", Job(lambda: write_report(results, out=page), REPORTED), yardstick)
