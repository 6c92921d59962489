"""What `chemlab train` reaches with its defaults: `python -m benchmarks.learning FILE.jsonl [FAMILY ...]`.

Each result is appended to the file, and the same command goes on with what is missing. All of it takes about 40 CPU
minutes. The models are kept in a folder beside the file.
"""

import json
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import chemlab_gym
from benchmarks.environments import CORE
from chemlab_gym.agents import AGENTS
from chemlab_gym.options import Options
from chemlab_gym.training import Aids, policy_agent, train
from chemlab_gym.training.ppo import default_aids
from chemlab_gym.training.scores import score

BENCH_TASKS = 200


def trained(family: chemlab_gym.Family, seed: int, aids: Aids, out: Path, **settings: Any) -> dict[str, Any]:
    start = time.process_time()
    result = train(family, seed=seed, out=out, aids=aids, settings=settings, baselines=())
    seconds, agent, is_simple = time.process_time() - start, policy_agent(out), family.apparatus.is_simple
    easier = {
        "noise 0.5": Options(noise=0.5),
        "noise 0": Options(noise=0),
        "budget 2x": Options(budget=2 * family.budget),
    }
    if is_simple:
        easier |= {"noise 0.1": Options(noise=0.1), "budget +1": Options(budget=family.budget + 1)}
        easier |= {"budget 1.5x": Options(budget=3 * family.budget // 2)}
    gains = {name: score(family, agent, options).reward - result.trained.reward for name, options in easier.items()}
    final = result.trained if is_simple else score(family, agent, episodes=BENCH_TASKS)
    return vars(final) | {"untrained": result.untrained.reward, "seconds": seconds, "gains": gains}


def baseline(family: chemlab_gym.Family, name: str) -> dict[str, Any]:
    return vars(score(family, AGENTS[name], episodes=None if family.apparatus.is_simple else BENCH_TASKS))


def jobs(family: chemlab_gym.Family, folder: Path) -> Iterator[tuple[str, Callable[[], dict[str, Any]]]]:
    aids, is_core = default_aids(family), family.name in CORE
    runs = {"default": aids} | ({"unaided": Aids()} if is_core and aids != Aids() else {})
    for kind, own in runs.items():
        for seed in range(3 if is_core else 1):
            name = f"{family.name} {kind} {seed}"
            yield name, partial(trained, family, seed, own, folder / name.replace(" ", "-"))
    if is_core:
        name = f"{family.name} unsupervised 0"
        yield name, partial(trained, family, 0, Aids(), folder / name.replace(" ", "-"), supervised=False)
    for rung in ("fixed", "reference") if is_core else ("reference",) if family.apparatus.is_simple else ("random",):
        yield f"{family.name} {rung}", partial(baseline, family, rung)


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
