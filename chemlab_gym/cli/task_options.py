"""The options that choose one task or a set of them, which several commands share."""

import argparse
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from chemlab_gym.errors import ChemLabError
from chemlab_gym.options import SPLITS

if TYPE_CHECKING:
    from chemlab_gym.tasks import TaskFile
    from chemlab_gym.text.task_sets import TaskSet

DIFFICULTY = ("budget", "noise", "tolerance")
_OF_STREAMS = ("split", "seed", "num_tasks")


def add_difficulty_options(add: Callable[..., object]) -> None:
    add("--budget", type=int, metavar="N", help="readings in an episode (default: the family's)")
    add("--noise", type=float, metavar="X", help="a factor on the noise")
    add("--tolerance", type=float, metavar="X", help="a factor on the widths that answers are scored with")


def add_one_task_options(parser: argparse.ArgumentParser, seed: int | None) -> None:
    add = parser.add_argument
    add("family", metavar="FAMILY", help="one of those that chemlab list gives")
    add("--seed", type=int, default=seed, metavar="S", help=f"default: {'a fresh task' if seed is None else seed}")
    add("--index", type=int, default=0, metavar="I", help="which of the seed's tasks (default: 0)")
    add("--split", choices=SPLITS, help="default: train")
    add("--salt", metavar="X", help="a secret that makes the task private")
    add_difficulty_options(add)


def add_task_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("tasks").add_argument
    add("task_file", nargs="?", metavar="TASKS.json", help="a task file, in place of the built-in tasks")
    add("--family", action="append", metavar="F", help="may be repeated, or 'all', or 'slab' (default: the core four)")
    add("--split", choices=SPLITS, help="default: train")
    add("--seed", type=int, help="default: 0")
    add("--salt", default="", help="a secret that makes the tasks private")
    add("--num-tasks", type=int, metavar="N", help="1 to 100,000 (default: 240)")
    add_difficulty_options(add)
    add("--max-turns", type=int, metavar="N", help="replies or tool calls in an episode (default: the task's)")


def chosen_tasks(arguments: argparse.Namespace) -> "TaskSet":
    from chemlab_gym.text.task_sets import FamilyTasks

    if arguments.task_file is not None:
        refuse(arguments, ("family", *_OF_STREAMS, *DIFFICULTY), "a task file")
        return tasks_in_file(arguments.task_file, arguments)
    options = chosen(arguments, "salt", "max_turns", *_OF_STREAMS, *DIFFICULTY)
    if "slab" not in (arguments.family or ()):
        return FamilyTasks(arguments.family, **options)
    if set(arguments.family) != {"slab"}:
        raise ChemLabError("--family slab stands alone; a task file can mix slab tasks with others")
    refuse(arguments, DIFFICULTY, "slab tasks")
    from chemlab_gym.envs.slab import SlabTasks

    return SlabTasks(**options)


def tasks_in_file(path: str, arguments: argparse.Namespace) -> "TaskFile":
    """A task file with the tools and scorer of `--load`, and any `--salt` and `--max-turns`."""
    from chemlab_gym.tasks import load_tasks, supplied_by

    return load_tasks(path, *supplied_by(arguments.loaded), **chosen(arguments, "salt", "max_turns"))


def chosen(arguments: argparse.Namespace, *names: str) -> dict[str, Any]:
    """The options that were typed, so that each default lives in one place."""
    return {name: value for name in names if (value := getattr(arguments, name, None)) is not None}


def refuse(arguments: argparse.Namespace, names: tuple[str, ...], what: str) -> None:
    for name in chosen(arguments, *names):
        raise ChemLabError(f"--{name.replace('_', '-')} does not apply to {what}")
