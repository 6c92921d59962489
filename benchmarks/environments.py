"""Every family through `gym.make`, `Lab`, the native vector env and the training aids.

Episodes spend their whole budget, with random settings and answers. Autoreset steps count as steps, as CartPole's do.
"""

import time
from collections.abc import Iterator
from functools import cache, partial

import gymnasium as gym
import numpy as np

import chemlab_gym
from benchmarks.timing import Job, Row, compare, single_steps
from chemlab_gym.agents.schedules import even_schedule
from chemlab_gym.wrappers import TrainingAids, VectorTrainingAids

CORE = ("uvvis", "kinetics", "arrhenius", "buffer")
AIDS = ({"reading_cost": 0.01}, {"information_gain": 1}, {"estimate": True}, {"design_only": True}, {"discrete": True})


def actions_for(space: gym.Space, turns: int, early: float = 0.0) -> list[np.ndarray]:
    """Actions that measure, but for a share `early` that submit."""
    random = np.random.default_rng(0)
    if not isinstance(space, gym.spaces.Box):
        return list(random.integers(25, size=(turns, *space.shape)))
    actions = random.uniform(-1, 1, (turns, *space.shape)).astype(np.float32)
    actions[..., 0] = np.where(random.random(actions.shape[:-1]) < early, 1, -1)
    return list(actions)


def vector_steps(envs: gym.vector.VectorEnv, actions: list[np.ndarray]) -> Job:
    envs.reset(seed=0)

    def run() -> None:
        for action in actions:
            envs.step(action)

    return Job(run, len(actions) * envs.num_envs)


@cache
def native_cartpole(size: int) -> tuple[str, Job]:
    actions = list(np.random.default_rng(0).integers(2, size=(8, size)))
    return "native CartPole", vector_steps(gym.make_vec("CartPole-v1", size), actions)


def native(family: chemlab_gym.Family, size: int, early: float = 0.0, **options: object) -> Job:
    envs = gym.make_vec(family.id, size, **options)
    return vector_steps(envs, actions_for(envs.action_space, envs.batch.budget + 2, early))


def single(family: chemlab_gym.Family, budget: int, **options: object) -> Job:
    env = gym.make(family.id, budget=budget, **options)
    return single_steps(env, actions_for(env.action_space, 10 * (budget + 1)))


def by_hand(family: chemlab_gym.Family) -> Job:
    settings = [family.settings.to_values(row) for row in even_schedule(family, family.budget).tolist()]
    answer = chemlab_gym.Lab(family, seed=0).submit().solution

    def run() -> None:
        lab = chemlab_gym.Lab(family, seed=1)
        for setting in settings:
            lab.measure(**setting)
        lab.submit(**answer)

    return Job(run, family.budget + 1)


def family_rows(family: chemlab_gym.Family) -> Iterator[Row]:
    name, core, tenfold = family.name, family.name in CORE, 10 * family.budget
    yield compare(f"{name}: gym.make", single(family, family.budget), target=3 if core else 1)
    yield compare(f"{name}: gym.make, ten-fold budget", single(family, tenfold))
    yield compare(f"{name}: Lab", by_hand(family), target=1.5 if core else None)
    share = 0.5 if name == "uvvis" else 1
    targets = {64: 8, 1024: 2 * share, 16_384: share} if core else {1024: 1}
    for size in (1, 64, 1024, 16_384, 65_536):
        yield compare(f"{name}: native, {size:,} envs", native(family, size), native_cartpole(size), targets.get(size))
    for label, job in (
        ("ten-fold budget", native(family, 1024, budget=tenfold)),
        ("staggered ends", native(family, 1024, 0.1)),
    ):
        yield compare(f"{name}: native, 1,024 envs, {label}", job, native_cartpole(1024))
    if core:
        one, two = native(family, 16_384), native(family, 16_384, threads=2)
        yield compare(f"{name}: native, 16,384 envs, 2 threads", two, ("1 thread", one), 1.6, time.perf_counter)
    else:
        sync = gym.make_vec(family.id, 1024, vectorization_mode="sync")
        yardstick = "SyncVectorEnv", vector_steps(sync, actions_for(sync.action_space, family.budget + 2))
        yield compare(f"{name}: native, 1,024 envs", native(family, 1024), yardstick, 10)


def bench_rows(family: chemlab_gym.Family) -> Iterator[Row]:
    """Random operations soon spend the budget, so these episodes are short, and their grades weigh heavily."""
    env, envs = gym.make(family.id), gym.make_vec(family.id, 64)
    yield compare(f"{family.name}: gym.make", single_steps(env, actions_for(env.action_space, 500)))
    yield compare(f"{family.name}: native, 64 envs", vector_steps(envs, actions_for(envs.action_space, 20)))


def shaped_rows(family: chemlab_gym.Family) -> Iterator[Row]:
    for label, job in (
        ("gym.make", partial(single, family, family.budget)),
        ("1,024 envs", partial(native, family, 1024)),
        ("1,024 envs, staggered ends", partial(native, family, 1024, 0.1)),
    ):
        yield compare(f"{family.name}: shaped, {label}", job(reward="shaped"), ("a plain step", job()), 0.9)


def aid_rows(family: chemlab_gym.Family) -> Iterator[Row]:
    every_way = family.name in ("kinetics", "arrhenius")
    for aids in AIDS if every_way else ({"estimate": True}, {"design_only": True}):
        label = f"{family.name}: {next(iter(aids))}"
        if every_way:
            env = TrainingAids(gym.make(family.id), **aids)
            yield compare(f"{label}, single", single_steps(env, actions_for(env.action_space, family.budget + 1)))
        envs = VectorTrainingAids(gym.make_vec(family.id, 256), **aids)
        job = vector_steps(envs, actions_for(envs.action_space, family.budget + 2))
        yield compare(f"{label}, 256 envs", job, target=1 / 4 if "estimate" in aids else None)


def rows() -> Iterator[Row]:
    for family in chemlab_gym.families().values():
        yield from family_rows(family) if family.apparatus.one_number_a_turn else bench_rows(family)
        yield from shaped_rows(family)
    for family in chemlab_gym.families().values():
        yield from aid_rows(family) if family.apparatus.one_number_a_turn else ()
