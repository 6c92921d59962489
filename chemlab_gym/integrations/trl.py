"""Environments, rollouts and data set rows for TRL's `GRPOTrainer`. TRL itself is not imported."""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar

from chemlab_gym.declaration.family import Family
from chemlab_gym.errors import ChemLabError, refuse_unknown, shown
from chemlab_gym.integrations.signatures import signed, training_schemas
from chemlab_gym.integrations.token_chats import Tokens, play_in_tokens
from chemlab_gym.text.episode import MODES, Episode, Score
from chemlab_gym.text.gym import running
from chemlab_gym.text.task_sets import FamilyTasks, TaskSet
from chemlab_gym.tools import ToolError

_ROW_OPTIONS = ("replicate", "noise", "tolerance", "briefing")

LogMetric = Callable[[str, float], None]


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
        """A model that stopped without an answer gets only its turn rewards, if there are any."""
        if self._fault is not None:
            raise self._fault
        return self._episode.earned if self._episode else 0.0

    @property
    def outcome(self) -> Score | None:
        """None until the episode is over."""
        return self._episode.score if self._episode else None

    @property
    def score(self) -> float:
        """Whichever reward is paid."""
        return self.outcome.score if self.outcome else 0.0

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


def rollouts(tasks: TaskSet, mode: str = "text") -> Callable[[list[str], Any], dict[str, Any]]:
    """The `rollout_func` for the modes `text` and `single-turn`, which any chat model can play.

    It goes with `rows(tasks, mode)` and `reward_funcs=pay`. The default reward is as for `environments`.
    """
    refuse_unknown("mode of rollouts", [mode], ("text", "single-turn"))
    options = {"reward": _reward_of(tasks)} if isinstance(tasks, FamilyTasks) else {}

    def roll_out(prompts: list[str], trainer: Any) -> dict[str, Any]:
        if strangers := [prompt for prompt in prompts if not (isinstance(prompt, str) and prompt in tasks)]:
            raise ChemLabError(f"{shown(strangers[0])} is no task's id; make the data set with rows(tasks, {mode!r})")
        sampler = _Sampler(trainer)
        chats = play_in_tokens(
            [tasks.open(task_id, mode, 0, **options) for task_id in prompts],
            getattr(trainer.processing_class, "tokenizer", trainer.processing_class),
            sampler.generate,
            trainer.eos_token_ids,
            trainer.max_completion_length,
            **trainer.chat_template_kwargs,
        )
        sampler.wait_for_the_others(chats[0].prompt)
        return {
            "prompt_ids": [chat.prompt for chat in chats],
            "completion_ids": [chat.completion for chat in chats],
            "logprobs": [chat.logprobs for chat in chats] if trainer.use_vllm else None,
            "env_mask": [chat.mask for chat in chats],
            "episodes": [chat.episode for chat in chats],
            "group": list(map(tasks.group, prompts)),
        }

    return roll_out


def pay(episodes: list[Episode], group: list[str], log_metric: LogMetric, **columns: Any) -> list[float]:
    """The `reward_funcs` that goes with `rollouts`. It logs what `log_score` does."""
    if ignored := [name for name in (*_ROW_OPTIONS, "level") if name in columns]:
        raise ChemLabError(f"TRL shows rollouts no column but the prompt; give {ignored[0]} to the task set instead")
    for episode, name in zip(episodes, group, strict=True):
        _log(log_metric, _class_name(name), episode.score)
    return [episode.earned for episode in episodes]


def log_score(environments: list[object], log_metric: LogMetric, **others: Any) -> list[float]:
    """For `reward_funcs`, the one place where TRL lets a metric be logged. It adds nothing to the reward."""
    for lab in environments:
        if isinstance(lab, LabEnvironment):
            _log(log_metric, type(lab).__name__, lab.outcome)
    return [0.0] * len(environments)


def rows(tasks: TaskSet, mode: str = "tools") -> Iterator[dict[str, Any]]:
    """The `train_dataset`. A row only names its task, whose text is made when it is played."""
    refuse_unknown("mode", [mode], MODES)
    for task_id in tasks:
        if mode == "tools":  # TRL appends the task's text to the empty prompt
            prompt = [{"role": "user", "content": ""}]
            yield {"prompt": prompt, "environment": tasks.group(task_id), "task_id": task_id}
        else:
            yield {"prompt": task_id}


class _Sampler:
    """The trainer's own sampling, by whichever engine it uses. Its processes must all sample equally often."""

    def __init__(self, trainer: Any) -> None:
        self._trainer = trainer

    def generate(self, chats: list[Tokens]) -> tuple[list[Tokens], list[list[float]] | None]:
        self._any_process(True)
        return self._sample(chats)

    def wait_for_the_others(self, filler: Tokens) -> None:
        while self._any_process(False):
            self._sample([filler])

    def _sample(self, chats: list[Tokens]) -> tuple[list[Tokens], list[list[float]] | None]:
        replies, logprobs, *_ = self._trainer._generate_single_turn(chats, None, 1)  # noqa: SLF001 (it has no public twin)
        return replies, logprobs

    @staticmethod
    def _any_process(is_playing: bool) -> bool:
        from accelerate.utils import gather_object

        return any(gather_object([is_playing]))


def _log(log_metric: LogMetric, name: str, outcome: Score | None) -> None:
    log_metric("answered", float(outcome is not None and outcome.error is None))
    for metric in ("score", f"score/{name}"):
        log_metric(metric, outcome.score if outcome else 0.0)


def _reward_of(tasks: FamilyTasks) -> str:
    return tasks.chosen_reward or "shaped"


def _class_name(group: str) -> str:
    """TRL logs an environment's reward under it."""
    return group.title().replace("-", "") + "Lab"


def _environment(tasks: FamilyTasks, family: Family) -> type[LabEnvironment]:
    functions = [schema["function"] for schema in training_schemas(family)]
    methods = {function["name"]: signed(_caller(function["name"]), **function) for function in functions}
    rules = {"_tasks": tasks, "_family": family, "_reward": _reward_of(tasks)}
    return type(_class_name(family.name), (LabEnvironment,), rules | methods)


def _caller(name: str) -> Callable[..., str]:
    def method(self: LabEnvironment, /, **arguments: Any) -> str:
        return self._call(name, arguments)

    return method
