"""Train a PPO policy, and score it on eval tasks before and after.

Until the run ends its model is saved in DIR/unfinished-N, where Ctrl-C leaves it.

Example:
  chemlab train kinetics --steps 2e6 --out runs/quick
"""

import argparse
import json
from dataclasses import asdict, replace
from pathlib import Path

from chemlab_gym.cli.task_options import add_level, chosen
from chemlab_gym.declaration.family import DEFAULT_LEVEL
from chemlab_gym.errors import printable
from chemlab_gym.registry import get_family


def steps(text: str) -> int:
    return int(float(text)) if float(text).is_integer() else int(text)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("family", metavar="FAMILY", help="a name from `chemlab list`")
    parser.add_argument("--steps", type=steps, metavar="N", help="environment steps (default: 8 million)")
    parser.add_argument("--seed", type=int, default=0, metavar="S")
    add_level(parser.add_argument)
    parser.add_argument("--out", type=Path, metavar="DIR", help="for the model and its curve (default: runs/FAMILY)")
    parser.add_argument("--json", action="store_true", help="print the result as one JSON object")
    aids = parser.add_argument_group("training aids")
    aids.add_argument(
        "--estimate",
        action=argparse.BooleanOptionalAction,
        help="put the running estimate in the observation (default: for joint fits of one-number readings)",
    )
    aids.add_argument("--design-only", action="store_true", help="choose only the readings; the estimator answers")
    aids.add_argument("--discrete", action="store_true", help="design only, from a grid of settings")
    aids.add_argument("--reading-cost", type=float, default=0.0, metavar="X", help="charge this for each unit spent")
    aids.add_argument("--information-gain", type=float, default=0.0, metavar="X", help="pay this for each nat gained")


def run(arguments: argparse.Namespace) -> int:
    family = get_family(arguments.family).at_level(arguments.level)

    from chemlab_gym.cli import INTERRUPTED
    from chemlab_gym.cli.display import print_table, progress
    from chemlab_gym.training import ppo
    from chemlab_gym.training.aids import AID_NAMES

    aids = replace(ppo.default_aids(family), **chosen(arguments, *AID_NAMES))
    total = ppo.DEFAULT_STEPS if arguments.steps is None else arguments.steps
    with progress(total) as show:
        result = ppo.train(
            family,
            total,
            arguments.seed,
            arguments.out or Path("runs", family.name + f"-{family.level}" * (family.level != DEFAULT_LEVEL)),
            aids,
            lambda done, latest: show(done, f"eval reward {latest.reward:.3f}"),
        )
    if arguments.json:
        summary = {
            "family": family.name,
            "level": family.level if family.levels else None,
            **asdict(result.trained),
            "untrained_reward": result.untrained.reward,
            "steps": max(result.curve),
            "interrupted": result.interrupted,
            "aids": asdict(aids),
            "ladder": {name: asdict(score) for name, score in result.ladder.items()},
            "model": str(result.path),
        }
        print(json.dumps(summary))
    else:
        used = ", ".join(name for name, value in asdict(aids).items() if value) or "none"
        ending = "Interrupted after" if result.interrupted else "Trained for"
        print(f"{ending} {max(result.curve):,} steps (aids: {used}). Saved {printable(str(result.path))}\n")
        scores = {"PPO before": result.untrained, "PPO after": result.trained, **result.ladder}
        rows = [(name, f"{s.reward:.3f} +- {s.reward_se:.3f}", f"{s.accuracy:.3f}") for name, s in scores.items()]
        print_table((f"{ppo.eval_episodes(family):,} eval tasks", "reward", "accuracy"), rows)
    return INTERRUPTED if result.interrupted else 0
