"""What `chemlab train` reaches with its defaults: `python -m benchmarks.learning FILE.jsonl [FAMILY ...]`.

Each result is appended to the file, and the same command goes on with what is missing. All of it takes about 40 CPU
minutes. The models are kept in a folder beside the file.
"""

import json
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from stable_baselines3 import PPO

import chemlab_gym
from benchmarks.environments import CORE
from benchmarks.sb3 import PLAIN_STEPS, plain_ppo
from benchmarks.timing import Row
from chemlab_gym.agents import AGENTS
from chemlab_gym.engine.batch import Batch
from chemlab_gym.options import Options
from chemlab_gym.training import Aids, policy_agent, train
from chemlab_gym.training.policies import model_agent
from chemlab_gym.training.ppo import default_aids
from chemlab_gym.training.scores import score

Job = Callable[[], dict[str, Any]]


def rows() -> Iterator[Row]:
    """The plain PPO takes minutes, so a twentieth of its steps stands for it."""
    family = chemlab_gym.get_family("kinetics")
    train(family, 1, baselines=())
    model, start = plain_ppo(family), time.process_time()
    model.learn(PLAIN_STEPS // 20)
    plain, start = (time.process_time() - start) * PLAIN_STEPS / model.num_timesteps, time.process_time()
    reward = train(family, baselines=()).trained.reward
    seconds, share = time.process_time() - start, reward / score(family, AGENTS["reference"]).reward
    yield Row(f"chemlab train kinetics, to {share:.0%} of reference", seconds, "plain PPO", plain / seconds, 2)


def trained(family: chemlab_gym.Family, seed: int, aids: Aids, out: Path, **settings: Any) -> dict[str, Any]:
    start = time.process_time()
    result = train(family, seed=seed, out=out, aids=aids, settings=settings, baselines=())
    return vars(result.trained) | {"untrained": result.untrained.reward, "seconds": time.process_time() - start}


def gains(family: chemlab_gym.Family, out: Path) -> dict[str, Any]:
    """What a trained policy gains from less noise and from a larger budget, on the same tasks."""
    budget, is_simple = family.budget, family.apparatus.is_simple
    noises, budgets = (
        ((0.5, 0.1, 0), (budget + 1, 3 * budget // 2, 2 * budget)) if is_simple else ((0.5,), (2 * budget,))
    )
    easier = {f"noise {n}": Options(noise=n) for n in noises} | {f"budget {n}": Options(budget=n) for n in budgets}
    agent, usual = policy_agent(out), json.loads((out / "curve.json").read_text())["curve"][-1]["reward"]
    return {name: score(family, agent, options).reward - usual for name, options in easier.items()}


def own_answer(family: chemlab_gym.Family, out: Path) -> dict[str, Any]:
    """Who answers in play has no bearing on training, so these are the weights that `--no-design-only` would give."""
    space = Batch(family, 1, Options()).action_space()
    return vars(score(family, model_agent(PPO.load(out / "model.zip", custom_objects={"action_space": space}))))


def jobs(family: chemlab_gym.Family, folder: Path) -> Iterator[tuple[str, Job]]:
    aids, is_core = default_aids(family), family.name in CORE
    kinds = {"default": aids} | ({"unaided": Aids()} if is_core and aids != Aids() else {})
    for kind, seed in product(kinds, range(3 if is_core else 1)):
        name, out = f"{family.name} {kind} {seed}", folder / f"{family.name}-{kind}-{seed}"
        yield name, partial(trained, family, seed, kinds[kind], out)
        yield f"{name} gains", partial(gains, family, out)
        if kinds[kind].design_only:
            yield f"{name} own answer", partial(own_answer, family, out)
    if is_core:
        out = folder / f"{family.name}-unsupervised"
        yield f"{family.name} unsupervised", partial(trained, family, 0, Aids(), out, supervised=False)
    for rung in ("reference", "fixed") if is_core else ("reference" if family.apparatus.is_simple else "random",):
        yield f"{family.name} {rung}", partial(baseline, family, rung)


def baseline(family: chemlab_gym.Family, name: str) -> dict[str, Any]:
    return vars(score(family, AGENTS[name]))


def main(file: Path, names: list[str]) -> None:
    done = {json.loads(line)["name"] for line in file.read_text().splitlines()} if file.exists() else set()
    for family in map(chemlab_gym.get_family, names or chemlab_gym.families()):
        for name, job in jobs(family, file.with_suffix("")):
            if name not in done:
                line = json.dumps({"name": name, **job()})
                print(line, flush=True)
                with file.open("a") as results:
                    print(line, file=results)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
