"""The text layer: a turn, and a whole single-turn task, through the wrappers and through a task set."""

import json
from collections.abc import Iterator

import gymnasium as gym

import chemlab_gym
from benchmarks.timing import Job, Row, compare
from chemlab_gym.agents.schedules import even_schedule
from chemlab_gym.lab import slot_of
from chemlab_gym.text import FamilyTasks
from chemlab_gym.text.task_sets import CORE_FAMILIES
from chemlab_gym.wrappers import SingleTurnWrapper, TextWrapper

THOUGHT = "<think>The last reading was near the baseline, so an earlier one should say more.</think>\nNext:\n"


def an_answer(family: chemlab_gym.Family) -> dict:
    solution = chemlab_gym.Lab(family, 0).submit().solution
    return {name: float(f"{value:.4g}") if isinstance(value, float) else value for name, value in solution.items()}


def turns(family: chemlab_gym.Family, prose: str = "") -> Job:
    """Whole episodes, so each turn bears its share of the prompt and the grading."""
    env = TextWrapper(gym.make(family.id))
    lab = chemlab_gym.Lab(family, 0)
    slot_of(lab).measure(even_schedule(family, family.apparatus.turns(family.budget)).round(2))
    settings = map(family.apparatus.without_result, lab.readings)
    actions = [*({one.pop("operation", "measure"): one} for one in settings), {"submit": an_answer(family)}]
    replies = [prose + json.dumps(action) for action in actions]

    def run() -> None:
        env.reset()
        for reply in replies:
            info = env.step(reply)[4]
        assert "error" not in info
        assert env.episode.refusals == 0

    return Job(run, len(replies))


def single_turn(family: chemlab_gym.Family) -> Job:
    env, reply = SingleTurnWrapper(gym.make(family.id)), json.dumps(an_answer(family))

    def run() -> None:
        env.reset()
        assert "error" not in env.step(reply)[4]

    return Job(run)


def from_a_set(family: chemlab_gym.Family) -> Job:
    tasks, reply = FamilyTasks(family, num_tasks=None), json.dumps(an_answer(family))
    ids = iter(tasks)

    def run() -> None:
        episode = tasks.open(next(ids), "single-turn")
        episode.prompt()
        assert episode.reply(reply).error is None

    return Job(run)


def rows() -> Iterator[Row]:
    for family in map(chemlab_gym.get_family, CORE_FAMILIES):
        whole_task = 1 / 40 if family.table else 1 / 20
        yield compare(f"{family.name}: text turn", turns(family), target=1 / 8)
        yield compare(f"{family.name}: text turn, with reasoning", turns(family, THOUGHT), target=1 / 8)
        yield compare(f"{family.name}: single-turn task, wrapper", single_turn(family), target=whole_task)
        yield compare(f"{family.name}: single-turn task, task set", from_a_set(family), target=whole_task)
    yield compare("mechanism: text turn", turns(chemlab_gym.get_family("mechanism")))
