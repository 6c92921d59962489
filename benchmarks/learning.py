"""What `chemlab train` and the manual's recipe reach: `python -m benchmarks.learning FILE.jsonl [NAME ...]`.

A name is a family's, or a pattern for those of the results, as '* stock shaped 0'.
Each result is appended to the file, and the same command goes on with what is missing. All of it takes about 40 CPU
minutes. The models are kept in a folder beside the file.
"""

import json
import sys
import time
from collections.abc import Callable, Iterator
from fnmatch import fnmatch
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import torch
from stable_baselines3 import PPO

import chemlab_gym
from benchmarks.environments import CORE
from benchmarks.sb3 import RECIPE_STEPS, recipe
from benchmarks.timing import Row
from chemlab_gym.agents import AGENTS
from chemlab_gym.engine.batch import Batch
from chemlab_gym.options import REWARDS, Options
from chemlab_gym.training import Aids, policy_agent, train
from chemlab_gym.training.defaults import default_aids
from chemlab_gym.training.sb3_agents import model_agent
from chemlab_gym.training.scores import score

Job = Callable[[], dict[str, Any]]
LADDER_TASKS = 300  # of a reasoning laboratory


def rows() -> Iterator[Row]:
    """A tenth of the recipe's steps stands for it."""
    family = chemlab_gym.get_family("kinetics")
    train(family, 1, baselines=())
    model, start = recipe(family), time.process_time()
    model.learn(RECIPE_STEPS // 10)
    plain, start = (time.process_time() - start) * RECIPE_STEPS / model.num_timesteps, time.process_time()
    reward = train(family, baselines=()).trained.reward
    seconds, share = time.process_time() - start, reward / score(family, AGENTS["reference"]).reward
    yield Row(f"chemlab train kinetics, to {share:.0%} of reference", seconds, "stock PPO", plain / seconds, 2)


def trained(family: chemlab_gym.Family, seed: int, aids: Aids, out: Path, **settings: Any) -> dict[str, Any]:
    start = time.process_time()
    result = train(family, seed=seed, out=out, aids=aids, settings=settings, baselines=())
    return vars(result.trained) | {"steps": max(result.curve), "seconds": time.process_time() - start}


def stock(family: chemlab_gym.Family, seed: int, reward: str) -> dict[str, Any]:
    start = time.process_time()
    model = recipe(family, seed, reward).learn(RECIPE_STEPS)
    return vars(score(family, model_agent(model))) | {"seconds": time.process_time() - start}


def gains(family: chemlab_gym.Family, out: Path) -> dict[str, Any]:
    """What a trained policy gains from less noise and from a larger budget, on the same tasks."""
    noises, budgets = (0.5, 0), (family.budget + 1, 2 * family.budget)
    easier = {f"noise {n}": Options(noise=n) for n in noises} | {f"budget {n}": Options(budget=n) for n in budgets}
    agent, usual = policy_agent(out), json.loads((out / "curve.json").read_text())["curve"][-1]["reward"]
    return {name: score(family, agent, options).reward - usual for name, options in easier.items()}


def on_more_tasks(family: chemlab_gym.Family, out: Path) -> dict[str, Any]:
    return vars(score(family, policy_agent(out), episodes=LADDER_TASKS))


def own_answer(family: chemlab_gym.Family, out: Path) -> dict[str, Any]:
    """Who answers in play has no bearing on training, so these are the weights that `--no-design-only` would give."""
    space = Batch(family, 1, Options()).action_space()
    return vars(score(family, model_agent(PPO.load(out / "model.zip", custom_objects={"action_space": space}))))


def jobs(family: chemlab_gym.Family, folder: Path) -> Iterator[tuple[str, Job]]:
    aids, is_core, is_cheap = default_aids(family), family.name in CORE, family.apparatus.one_number_a_turn
    kinds = {"default": aids} | ({"unaided": Aids()} if is_core and aids != Aids() else {})
    for kind, seed in product(kinds, range(3 if is_core else 1)):
        name, out = f"{family.name} {kind} {seed}", folder / f"{family.name}-{kind}-{seed}"
        yield name, partial(trained, family, seed, kinds[kind], out)
        if is_cheap and seed == 0:
            yield f"{name} gains", partial(gains, family, out)
        if not is_cheap:
            yield f"{name} on the ladder's tasks", partial(on_more_tasks, family, out)
        if kinds[kind].design_only:
            yield f"{name} own answer", partial(own_answer, family, out)
    if is_core or not is_cheap:
        out = folder / f"{family.name}-supervised"
        yield (
            f"{family.name} supervised",
            partial(trained, family, 0, Aids() if is_core else aids, out, supervised=True),
        )
        if not is_cheap:
            yield f"{family.name} supervised on the ladder's tasks", partial(on_more_tasks, family, out)
    for reward, seed in product(REWARDS, range(3)) if is_core else ():
        yield f"{family.name} stock {reward} {seed}", partial(stock, family, seed, reward)


def main(file: Path, patterns: list[str]) -> None:
    torch.set_num_threads(1)
    done = {json.loads(line)["name"] for line in file.read_text().splitlines()} if file.exists() else set()
    for family in chemlab_gym.families().values():
        for name, job in jobs(family, file.with_suffix("")):
            is_wanted = any(fnmatch(name, pattern) or pattern == family.name for pattern in patterns or ["*"])
            if is_wanted and name not in done:
                line = json.dumps({"name": name, **job()})
                print(line, flush=True)
                with file.open("a") as results:
                    print(line, file=results)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
