"""Ranges, conversion between named and Box actions, `call`, and Minari data sets."""

import tempfile
from collections.abc import Iterator
from importlib.util import find_spec

import gymnasium as gym
import numpy as np

import chemlab_gym
from benchmarks.environments import actions_for, native
from benchmarks.timing import Job, Row, compare, single_steps

SHIFTS = {
    "kinetics": {"hidden": {"rate_constant_per_min": (0.1, 1)}, "given": {"baseline": (0.2, 0.4)}},
    "buffer": {"hidden": {"pKa": (8, 8.5)}},  # which one task in ten has
}


def single(family: chemlab_gym.Family, **options: object) -> Job:
    env = gym.make(family.id, **options)
    return single_steps(env, actions_for(env.action_space, 200))


def ranges() -> Iterator[Row]:
    for name, shift in SHIFTS.items():
        family = chemlab_gym.get_family(name)
        for label, job in {
            "gym.make": single,
            "1,024 native envs": lambda family, **options: native(family, 1024, **options),
            "making a Lab": lambda family, **options: Job(lambda: chemlab_gym.Lab(family, 0, **options)),
        }.items():
            yield compare(f"{name} with ranges, {label}", job(family, **shift), ("the same without", job(family)))


def conversions(name: str) -> Iterator[Row]:
    env = gym.make(chemlab_gym.get_family(name).id).unwrapped
    env.reset(seed=0)
    box = np.full(env.action_space.shape, -0.9, np.float32)
    named = env.to_named(box)
    yield compare(f"{name}, to_named", Job(lambda: env.to_named(box)))
    yield compare(f"{name}, to_box", Job(lambda: env.to_box(named)))
    for size in (4, 4096):
        yield from in_a_batch(env.family, size, np.tile(box, (size, 1)), [named] * size)


def in_a_batch(family: chemlab_gym.Family, size: int, boxes: np.ndarray, named: list[dict]) -> Iterator[Row]:
    envs = gym.make_vec(family.id, size)
    observations, _ = envs.reset(seed=0)
    for label, job in {
        "to_named": lambda: envs.to_named(boxes),
        "to_box": lambda: envs.to_box(named),
        "call": lambda: envs.call("noise"),
        "layout.split": lambda: envs.layout.split(observations),
    }.items():
        yield compare(f"{family.name}, {label}, for each of {size:,} envs", Job(job, size))


def exports() -> Iterator[Row]:
    from chemlab_gym.integrations.minari import export_minari

    def export(agent: str, episodes: int) -> Job:
        def run() -> None:
            with tempfile.TemporaryDirectory() as root:
                export_minari("timed-v0", "kinetics", agent, episodes, root=root)

        return Job(run, episodes)

    for agent, episodes in (("oracle", 10), ("oracle", 500), ("reference", 500)):
        yield compare(f"an episode of {agent} in a Minari data set of {episodes}", export(agent, episodes))


def rows() -> Iterator[Row]:
    yield from ranges()
    for name in ("kinetics", "mechanism"):
        yield from conversions(name)
    if find_spec("minari"):
        yield from exports()
