"""The options that choose one task or a set of them, which several commands share."""

import argparse
import os
import secrets
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from chemlab_gym.errors import ChemLabError, shown
from chemlab_gym.options import BRIEFINGS, REWARDS, SALT_VARIABLE, SPLITS, whole_number
from chemlab_gym.registry import named_tasks, named_tasks_among

if TYPE_CHECKING:
    from chemlab_gym.tasks import TaskFile
    from chemlab_gym.text.task_sets import TaskSet

PRIVATE_SEED = "a secret one, new at each start"
FAMILIES_HELP = f"may be repeated; or all; or {', '.join(named_tasks)} (default: the core four)"
DIFFICULTY = ("level", "budget", "noise", "tolerance", "given", "hidden")
_OF_STREAMS = ("split", "seed", "num_tasks")


def add_level(add: Callable[..., object]) -> None:
    add("--level", type=int, choices=(1, 2, 3), help="of a family that has levels; 3 is the hardest (default: 2)")


def add_briefing(add: Callable[..., object]) -> None:
    add("--briefing", choices=BRIEFINGS, help="closed leaves the equations, priors and noise out (default: open)")


def add_reward(add: Callable[..., object]) -> None:
    add(
        "--reward",
        choices=REWARDS,
        help="what an answer is paid; shaped still slopes far from the truth (default: score)",
    )


def add_turn_reward(add: Callable[..., object]) -> None:
    about = "also pay each turn X times the rise in the accuracy that the posterior expects (default: 0)"
    add("--turn-reward", type=float, metavar="X", help=about)


def add_difficulty_options(add: Callable[..., object]) -> None:
    add_level(add)
    add("--budget", type=int, metavar="N", help="readings in an episode, or their cost (default: the family's)")
    add("--noise", type=float, metavar="X", help="a factor on the noise")
    add("--tolerance", type=float, metavar="X", help="a factor on the widths that answers are scored with")
    for name in ("given", "hidden"):
        about = f"repeatable; draw a {name} value from LOW:HIGH or from the options A,B, or pin it to one value"
        add(f"--{name}", action=_ByName, metavar="NAME=RANGE", help=about)


class _ByName(argparse.Action):
    def __call__(self, parser: object, namespace: argparse.Namespace, text: Any, option: str | None = None) -> None:
        name, _, value = (part.strip() for part in text.partition("="))
        values = getattr(namespace, self.dest) or {}
        if not (name and value):
            raise argparse.ArgumentError(self, f"expected NAME=LOW:HIGH, NAME=A,B or NAME=VALUE, not {shown(text)}")
        if name in values:
            raise argparse.ArgumentError(self, f"{shown(name)} is given twice")
        setattr(namespace, self.dest, values | {name: _range_or_value(value)})


def _range_or_value(text: str) -> Any:
    try:
        return list(map(float, text.split(":"))) if ":" in text else float(text)
    except ValueError:
        return [option.strip() for option in text.split(",") if option.strip()] if "," in text else text


def add_one_task_options(parser: argparse.ArgumentParser, seed: int | None) -> None:
    add = parser.add_argument
    add("family", metavar="FAMILY", help="one of those that chemlab list gives")
    add("--seed", type=int, default=seed, metavar="S", help=f"default: {'a fresh task' if seed is None else seed}")
    add("--index", type=int, default=0, metavar="I", help="which of the seed's tasks (default: 0)")
    add("--split", choices=SPLITS, help="default: train")
    add_salt(add, "a secret that makes the task private")
    add_briefing(add)
    add_difficulty_options(add)


def add_salt(add: Callable[..., object], about: str) -> None:
    """`add` is a parser's `add_argument`. argparse checks a default from the environment as it does a typed value."""
    default = os.environ.get(SALT_VARIABLE)
    add("--salt", type=_salt, default=default, metavar="X", help=f"{about} (default: ${SALT_VARIABLE})")


def _salt(text: str) -> str:
    if not text.strip():
        raise argparse.ArgumentTypeError(
            f"it or {SALT_VARIABLE} is empty, which would give the public tasks; give a secret, or leave both unset"
        )
    return text


def add_task_options(parser: argparse.ArgumentParser, default_seed: str) -> None:
    add = parser.add_argument_group("tasks").add_argument
    add("task_file", nargs="?", metavar="TASKS.json", help="a task file, in place of the built-in tasks")
    add("--family", action="append", metavar="F", help=FAMILIES_HELP)
    add("--split", choices=SPLITS, help="default: train")
    add("--seed", type=int, help=f"default: {default_seed}")
    add_salt(add, "a secret that makes the tasks private")
    add("--num-tasks", type=int, metavar="N", help="1 to 100,000 (default: 240)")
    add_briefing(add)
    add_difficulty_options(add)
    add_reward(add)
    add("--max-turns", type=int, metavar="N", help="replies or tool calls in an episode (default: the task's)")


def chosen_tasks(arguments: argparse.Namespace) -> "TaskSet":
    from chemlab_gym.text.task_sets import FamilyTasks

    if arguments.task_file is not None:
        refuse(arguments, ("family", "turn_reward", *_OF_STREAMS, *DIFFICULTY), "a task file")
        return tasks_in_file(arguments.task_file, arguments)
    options = chosen(arguments, "salt", "max_turns", "briefing", "reward", "turn_reward", *_OF_STREAMS, *DIFFICULTY)
    if (named := named_tasks_among(arguments.family)) is None:
        return FamilyTasks(arguments.family, **options)
    refuse(arguments, (*DIFFICULTY, "briefing", "turn_reward"), f"{named.name} tasks")
    tasks: TaskSet = named.kind(**options)
    return tasks


def served_tasks(arguments: argparse.Namespace) -> "TaskSet":
    """With no seed given they are private, and new at each start. A task file's seed chooses only its noise."""
    seed = secrets.randbits(128) if arguments.seed is None else whole_number("seed", arguments.seed)
    if arguments.task_file is None:
        return chosen_tasks(argparse.Namespace(**vars(arguments) | {"seed": seed}))
    tasks = chosen_tasks(argparse.Namespace(**vars(arguments) | {"seed": None}))
    tasks.first_replicate = seed
    return tasks


def tasks_in_file(path: str, arguments: argparse.Namespace) -> "TaskFile":
    """A task file with the tools and scorer of `--load`, and the options that `load_tasks` takes."""
    from chemlab_gym.tasks import load_tasks, supplied_by

    return load_tasks(
        path, *supplied_by(arguments.loaded), **chosen(arguments, "salt", "max_turns", "briefing", "reward", "lazy")
    )


def chosen(arguments: argparse.Namespace, *names: str) -> dict[str, Any]:
    """The options that were typed, so that each default lives in one place."""
    return {name: value for name in names if (value := getattr(arguments, name, None)) is not None}


def refuse(arguments: argparse.Namespace, names: tuple[str, ...], what: str) -> None:
    for name in chosen(arguments, *names):
        raise ChemLabError(f"--{name.replace('_', '-')} does not apply to {what}")
