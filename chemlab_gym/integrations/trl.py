"""Environments and data set rows for TRL's `GRPOTrainer`. TRL itself is not imported."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Literal

from chemlab_gym.declaration.family import Family
from chemlab_gym.errors import ChemLabError, shown
from chemlab_gym.text.episode import Episode
from chemlab_gym.text.gym import running
from chemlab_gym.text.schemas import Schema, tool_schemas
from chemlab_gym.text.task_sets import FamilyTasks
from chemlab_gym.tools import ToolError

_ROW_OPTIONS = ("replicate", "noise", "tolerance", "briefing")


class LabEnvironment:
    """One family's tasks, as TRL plays them. `environments` makes the subclasses, which add the tools.

    TRL offers every public method but `reset` and `get_reward` to the model, so there are no others.
    """

    _tasks: ClassVar[FamilyTasks]
    _family: ClassVar[Family]
    _reward: ClassVar[str]

    def __init__(self) -> None:
        self._episode: Episode | None = None
        self._fault: Exception | None = None

    def reset(self, task_id: str | None = None, **row: Any) -> str:
        """Begin a row's task. Rollouts of one row meet the same sample and the same noise."""
        if task_id is None:
            raise ChemLabError("each row needs a task_id; make the data set with chemlab_gym.integrations.trl.rows")
        if self._tasks.locate(task_id)[0] is not self._family:
            raise ChemLabError(f"the task {shown(task_id)} was sent to the environment of {self._family.name}")
        if self._family.levels and row.get("level") not in (None, self._family.level):
            raise ChemLabError("the tools differ between levels, so give the level to FamilyTasks, and not to a row")
        options = {name: row[name] for name in _ROW_OPTIONS if row.get(name) is not None}
        self._episode, self._fault = self._tasks.open(task_id, "tools", reward=self._reward, **options), None
        return self._episode.prompt()

    def get_reward(self) -> float:
        """0 if the model stopped without an answer."""
        if self._fault is not None:
            raise self._fault
        score = self._episode and self._episode.score
        return score.reward if score else 0.0

    @property
    def score(self) -> float:
        """Whichever reward is paid."""
        score = self._episode and self._episode.score
        return score.score if score else 0.0

    def _call(self, name: str, arguments: dict[str, Any]) -> str:
        episode = self._episode or running(None)
        try:
            result = episode.call(name, arguments)
        except Exception as fault:
            # TRL shows any exception to the model and carries on, which would turn our fault into a reward of 0.
            self._fault = fault
            raise ToolError("the laboratory failed") from fault
        if not result.ok:
            raise ToolError(result.error_message)  # so that TRL counts it among the failed calls
        return result.text


def environments(tasks: FamilyTasks) -> dict[str, type[LabEnvironment]]:
    """The `environment_factory`: a class for each family, by name.

    They pay the shaped reward, unless the task set was made with `reward="score"`.
    """
    return {name: _environment(tasks, family) for name, family in tasks.families.items()}


def log_score(environments: list[object], log_metric: Callable[[str, float], None], **others: Any) -> list[float]:
    """For `reward_funcs`, the one place where TRL lets a metric be logged. It adds nothing to the reward."""
    for lab in environments:
        if isinstance(lab, LabEnvironment):
            log_metric("score", lab.score)
            log_metric(f"score/{type(lab).__name__}", lab.score)
    return [0.0] * len(environments)


def rows(tasks: FamilyTasks) -> Iterator[dict[str, Any]]:
    """The `train_dataset`. TRL appends the task's text to the empty prompt."""
    for task_id in tasks:
        yield {"prompt": [{"role": "user", "content": ""}], "environment": tasks.group(task_id), "task_id": task_id}


def _environment(tasks: FamilyTasks, family: Family) -> type[LabEnvironment]:
    methods = {schema["function"]["name"]: _method(**schema["function"]) for schema in tool_schemas(family)}
    name = family.name.title().replace("-", "") + "Lab"  # TRL logs the reward under it
    rules = {"_tasks": tasks, "_family": family, "_reward": tasks.chosen_reward or "shaped"}
    return type(name, (LabEnvironment,), rules | methods)


def _method(name: str, description: str, parameters: Schema) -> Callable[..., str]:
    """A method whose signature and docstring say what a tool's schema does, for TRL reads those."""

    def method(self: LabEnvironment, /, **arguments: Any) -> str:
        return self._call(name, arguments)

    fields, parameter = parameters["properties"], inspect.Parameter
    hints = {key: _hint(field) for key, field in fields.items()}
    defaults = dict.fromkeys(parameters["required"], parameter.empty)
    keywords = [
        parameter(key, parameter.KEYWORD_ONLY, default=defaults.get(key), annotation=hints[key]) for key in hints
    ]
    described = "".join(f"    {key}: {field['description']}\n" for key, field in fields.items())
    method.__name__ = method.__qualname__ = name
    method.__doc__ = f"{description}\n\nArgs:\n{described}" if fields else description
    method.__annotations__ = hints
    vars(method)["__signature__"] = inspect.Signature([parameter("self", parameter.POSITIONAL_ONLY), *keywords])
    return method


def _hint(field: Schema) -> Any:
    """The keys of an object are in its description."""
    if "enum" in field:
        return Literal[tuple(field["enum"])]
    return {"number": float, "object": dict[str, float], "array": list[dict]}[field["type"]]  # type: ignore[type-arg]
