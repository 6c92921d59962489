"""Play a task yourself, and compare your grade with the reference agent's.

Type an operation, as in `measure 30`, to take a reading, `hint` for advice and `submit` to answer.

Example:
  chemlab play kinetics --plot episode.png
"""

import argparse
import secrets

from chemlab_gym.cli.task_options import DIFFICULTY, add_one_task_options, add_reward, chosen
from chemlab_gym.errors import ChemLabError
from chemlab_gym.registry import named_tasks


def configure(parser: argparse.ArgumentParser) -> None:
    add_one_task_options(parser, seed=None)
    add_reward(parser.add_argument)
    parser.add_argument("--plot", metavar="PNG", help="keep a picture of the episode in this file")


def run(arguments: argparse.Namespace) -> None:
    if arguments.family in named_tasks:
        raise ChemLabError(f"{arguments.family} tasks are played with tools, through chemlab mcp or chemlab serve")
    if arguments.plot is not None and not arguments.plot.lower().endswith(".png"):
        raise ChemLabError("--plot takes the name of a .png file")
    from chemlab_gym.cli.game import Game

    seed = secrets.randbelow(10**6) if arguments.seed is None else arguments.seed
    options = chosen(arguments, "split", "salt", "reward", *DIFFICULTY)
    game = Game(arguments.family, seed, arguments.index, options, arguments.plot, arguments.briefing or "open")
    try:
        game.play()
    finally:
        if arguments.seed is None:  # only now, as the seed would give the answer away
            print(f"For this task again, add --seed {seed}")
