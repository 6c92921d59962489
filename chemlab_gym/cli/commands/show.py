"""Print a task as an agent sees it.

Example:
  chemlab show kinetics --seed 3
"""

import argparse
import json

from chemlab_gym.cli.task_options import add_one_task_options, chosen_tasks
from chemlab_gym.options import whole_number
from chemlab_gym.registry import get_family, named_tasks


def configure(parser: argparse.ArgumentParser) -> None:
    add_one_task_options(parser, seed=0)
    parser.add_argument("--mode", choices=("text", "tools", "single-turn"), default="text", help="default: text")


def run(arguments: argparse.Namespace) -> None:
    name = arguments.family if arguments.family in named_tasks else get_family(arguments.family).name
    index = whole_number("index", arguments.index, 0, 99_999)
    choice = {"task_file": None, "family": [name], "num_tasks": index + 1}
    episode = chosen_tasks(argparse.Namespace(**vars(arguments) | choice)).open(f"{name}-{index}", arguments.mode)
    print(episode.prompt())
    if arguments.mode == "tools":
        print(f"\n## Tools\n{json.dumps(episode.toolbox.schemas(), indent=2)}")
