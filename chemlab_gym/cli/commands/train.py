"""Train a PPO policy from the reward alone, and score it on eval tasks before and after.

Until the run ends its model is saved in DIR/unfinished-N, where Ctrl-C leaves it. To go on, repeat the command with
--resume. To watch it, run `tensorboard --logdir DIR`.

Example:
  chemlab train kinetics --noise 2 --ppo learning_rate=3e-3 --out runs/noisy
"""

import argparse
import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chemlab_gym.cli.task_options import DIFFICULTY, add_difficulty_options, add_salt, chosen
from chemlab_gym.declaration.family import DEFAULT_LEVEL, Family
from chemlab_gym.errors import printable
from chemlab_gym.options import REWARDS, SPLITS
from chemlab_gym.registry import get_family

if TYPE_CHECKING:
    from chemlab_gym.training.loop import TrainingResult


def steps(text: str) -> int:
    return int(float(text)) if float(text).is_integer() else int(text)


def setting(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    try:
        number = float(value)
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected NAME=NUMBER, not {text[:60]!r}") from None
    return name.strip().replace("-", "_"), int(number) if number.is_integer() else number


def configure(parser: argparse.ArgumentParser) -> None:
    add, either = parser.add_argument, argparse.BooleanOptionalAction
    add("family", metavar="FAMILY", help="a name from `chemlab list`")
    add("--steps", type=steps, metavar="N", help="environment steps (default: 3.9 to 30 million, by the family)")
    add("--seed", type=int, default=0, metavar="S")
    add("--out", type=Path, metavar="DIR", help="for the model, its curve and its log (default: runs/FAMILY)")
    about = "go on from the furthest model of this same command in DIR; loading a model may run code in it"
    add("--resume", action="store_true", help=about)
    add("--reward", choices=REWARDS, help="what it is paid in training; it reports the score (default: shaped)")
    about = "repeatable; a setting such as learning_rate, batch_size, n_epochs, clip_range or width"
    add("--ppo", type=setting, action="append", metavar="NAME=X", help=about)
    add("--no-baselines", action="store_true", help="do not score fixed and reference afterwards")
    add("--json", action="store_true", help="print the result as one JSON object")
    add = parser.add_argument_group("tasks, for training and scoring alike").add_argument
    add_difficulty_options(add)
    add("--split", choices=SPLITS, help="default: train, which is scored on eval")
    add_salt(add, "a secret that makes the tasks private")
    add = parser.add_argument_group("training aids").add_argument
    add("--supervised", action=either, help="teach it the right answers of its training tasks (default: no)")
    about = "put the running estimate in the observation (default: for joint fits of one-number readings)"
    add("--estimate", action=either, help=about)
    about = "choose only the readings; the estimator answers (default: for benches, and over two hidden values)"
    add("--design-only", action=either, help=about)
    add("--discrete", action="store_true", help="design only, from a grid of settings")
    add("--reading-cost", type=float, default=0.0, metavar="X", help="charge this for each unit spent")
    add("--information-gain", type=float, default=0.0, metavar="X", help="pay this for each nat gained")


def run(arguments: argparse.Namespace) -> int:
    family = get_family(arguments.family).at_level(arguments.level)

    from chemlab_gym.cli import INTERRUPTED
    from chemlab_gym.cli.display import progress
    from chemlab_gym.training.aids import AID_NAMES
    from chemlab_gym.training.defaults import default_aids, default_steps, settings_for
    from chemlab_gym.training.loop import BASELINES, train

    settings = dict(arguments.ppo or ()) | chosen(arguments, "supervised")
    total = default_steps(family, settings_for(family, settings)) if arguments.steps is None else arguments.steps
    folder = family.name if family.level == DEFAULT_LEVEL else f"{family.name}-{family.level}"
    with progress(total) as show:
        result = train(
            family,
            total,
            arguments.seed,
            arguments.out or Path("runs", folder),
            replace(default_aids(family), **chosen(arguments, *AID_NAMES)),
            lambda done, latest: show(done, f"eval score {latest.reward:.3f}"),
            settings=settings,
            resume=arguments.resume,
            baselines=() if arguments.no_baselines else BASELINES,
            **chosen(arguments, "split", "salt", "reward", *DIFFICULTY),
        )
    if arguments.json:
        print(json.dumps(_summary(family, result)))
    else:
        _print(family, result)
    return INTERRUPTED if result.interrupted else 0


def _summary(family: Family, result: "TrainingResult") -> dict[str, Any]:
    return {
        "family": family.name,
        "level": family.level if family.levels else None,
        **asdict(result.trained),
        "untrained_reward": result.untrained.reward,
        "steps": max(result.curve),
        "interrupted": result.interrupted,
        "aids": asdict(result.aids),
        "settings": asdict(result.settings),
        "ladder": {name: asdict(score) for name, score in result.ladder.items()},
        "model": str(result.path),
    }


def _print(family: Family, result: "TrainingResult") -> None:
    from chemlab_gym.cli.display import print_table
    from chemlab_gym.training.scores import eval_episodes

    used = ", ".join(name for name, value in asdict(result.aids).items() if value) or "none"
    ending = "Interrupted after" if result.interrupted else "Trained for"
    method = "with the right answers of its training tasks" if result.settings.supervised else "from the reward alone"
    print(f"{ending} {max(result.curve):,} steps, {method} (aids: {used}). Saved {printable(str(result.path))}\n")
    scores = {"PPO before": result.untrained, "PPO after": result.trained, **result.ladder}
    rows = [
        (name, f"{score.reward:.3f} +- {score.reward_se:.3f}", *(f"{part:.3f}" for part in score.parts.values()))
        for name, score in scores.items()
    ]
    print_table((f"{eval_episodes(family):,} eval tasks", "score", *result.trained.parts), rows)
