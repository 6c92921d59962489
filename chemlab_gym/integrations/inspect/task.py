"""The task's options, and the samples that they choose."""

import os
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from inspect_ai import Task, task
from inspect_ai.dataset import Sample

from chemlab_gym.benchmark import get_suite
from chemlab_gym.errors import ChemLabError, refuse_unknown
from chemlab_gym.evaluation.entry import MODEL_EPISODES
from chemlab_gym.evaluation.results.settings import Settings
from chemlab_gym.evaluation.results.tally import THRESHOLD, Tallies
from chemlab_gym.evaluation.suites import Suite, heading_for, suites_for, suites_in, suites_of
from chemlab_gym.integrations.inspect.playing import episode, forget
from chemlab_gym.integrations.inspect.python_tool import IMAGE, PythonTool
from chemlab_gym.integrations.inspect.resuming import Edition
from chemlab_gym.integrations.inspect.scoring import reward as reward_scorer, table
from chemlab_gym.options import REWARDS, SALT_VARIABLE, Options, whole_number
from chemlab_gym.tasks import load_tasks, supplied_by
from chemlab_gym.text.episode import MODES
from chemlab_gym.text.task_sets import MAX_TASKS
from chemlab_gym.tools.loading import load as load_module


@task
def lab(
    family: str | list[str] | None = None,
    *,
    suite: str | None = None,
    size: str | None = None,
    task_file: str | None = None,
    load: str | list[str] | None = None,
    episodes: int | None = None,
    mode: str = "tools",
    level: int | None = None,
    briefing: str = "open",
    split: str = "eval",
    seed: int = 0,
    budget: int | None = None,
    noise: float = 1.0,
    tolerance: float = 1.0,
    given: dict[str, Any] | None = None,
    hidden: dict[str, Any] | None = None,
    reward: str = "score",
    threshold: float = THRESHOLD,
    python: bool = False,
    image: str = IMAGE,
) -> Task:
    """The tasks of `chemlab eval`, under the same options. Inspect logs those, so the salt comes from CHEMLAB_SALT."""
    refuse_unknown("mode", [mode], MODES)
    refuse_unknown("reward", [reward], REWARDS)
    if (salt := os.environ.get(SALT_VARIABLE)) is not None and not salt.strip():
        raise ChemLabError(f"{SALT_VARIABLE} is empty, which would give the public tasks; give a secret, or unset it")
    if sum(choice is not None for choice in (family, suite, task_file)) > 1:
        raise ChemLabError("give only one of family, suite and task_file")
    if size is not None and (suite is None or episodes is not None):
        raise ChemLabError("a size is that of a suite, and stands in place of a number of episodes")
    if not isinstance(python, bool) or (image != IMAGE and not python):
        raise ChemLabError("python must be true or false, and an image needs python=true")
    episodes = None if episodes is None else whole_number("episodes", episodes, 1, MAX_TASKS)
    modules = [load_module(name) for name in ([load] if isinstance(load, str) else load or ())]
    options = Options(split, salt or "", budget, noise, tolerance, given=given, hidden=hidden, level=level)
    if suite is not None:
        benchmark = get_suite(suite)
        if (options, seed, briefing) != (Options(benchmark.split, options.salt), benchmark.seed, "open"):
            raise ChemLabError("a suite sets its own tasks, levels, briefings, ranges, budget, noise and tolerance")
        suites = suites_for(benchmark, size or "quick", episodes, Settings(options, seed, suite=benchmark.id))
    elif task_file is not None:
        if level is not None:
            raise ChemLabError("a task file sets its own levels")
        tasks = load_tasks(task_file, *supplied_by(modules), salt=options.salt, briefing=briefing)
        suites = suites_in(tasks.paying("score"), episodes, Settings(options, seed, tasks_hash=tasks.digest))
    else:
        suites = suites_of(family, episodes or MODEL_EPISODES, Settings(options, seed, briefing=briefing))
    tool = PythonTool(mode, options.salt, image, task_file) if python else None
    edition = Edition(suites[0].settings)
    return Task(
        dataset=list(_samples(suites)),
        solver=episode({heading_for(one): one for one in suites}, mode, tool),
        scorer=reward_scorer(shaped=reward == "shaped"),
        metrics=[table(Tallies(threshold).threshold)],
        cleanup=forget,
        sandbox=tool.sandbox if tool else None,
        version=edition.version,
        metadata=edition.metadata,
        early_stopping=edition,
    )


def _samples(suites: list[Suite]) -> Iterator[Sample]:
    """Taken in turn, so that `--limit` spreads over the families. A prompt is written when its sample is played."""
    for indices in zip_longest(*(suite.indices for suite in suites)):
        for suite, index in zip(suites, indices, strict=True):
            if index is not None:
                name = suite.label(index).get("task", f"{suite.name}-{index}")
                yield Sample(name, id=name, metadata={"heading": heading_for(suite), "index": index})
