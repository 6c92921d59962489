"""A training run from start to end: its defaults, checkpoints, logs and scores."""

import signal
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from chemlab_gym.agents import AGENTS
from chemlab_gym.declaration.family import Family
from chemlab_gym.errors import ChemLabError, refuse_unknown, require
from chemlab_gym.options import Options, whole_number
from chemlab_gym.registry import get_family
from chemlab_gym.training.aids import Aids
from chemlab_gym.training.defaults import default_aids, default_steps, settings_for
from chemlab_gym.training.run_folder import RunFolder
from chemlab_gym.training.runs import Run
from chemlab_gym.training.sb3_agents import model_agent
from chemlab_gym.training.scores import Score, score
from chemlab_gym.training.settings import Settings

CHECKPOINTS, _LEAST_BETWEEN = 10, 50_000
BASELINES = ("fixed", "reference")


@dataclass
class TrainingResult:
    model: Any
    aids: Aids
    settings: Settings
    curve: dict[int, Score] = field(default_factory=dict)  # by steps, on eval tasks
    ladder: dict[str, Score] = field(default_factory=dict)  # reference agents on the same tasks
    interrupted: bool = False
    path: Path | None = None

    @property
    def untrained(self) -> Score:
        return self.curve[0]

    @property
    def trained(self) -> Score:
        return self.curve[max(self.curve)]


def train(
    family: str | Family,
    steps: int | None = None,
    seed: int = 0,
    out: str | Path | None = None,
    aids: Aids | None = None,
    on_progress: Callable[[int, Score], None] = lambda steps, latest: None,
    level: int | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    resume: bool = False,
    baselines: Sequence[str] = BASELINES,
    **options: Any,
) -> TrainingResult:
    """Train PPO and score it on eval tasks. With `out`, save the finished model there as `model.zip`, and log to it.

    Ctrl-C ends the training early, and the result holds the model so far, which stays in `out/unfinished-N/`.

    Args:
        steps: In all episodes played. By default there are enough for most of what it can reach.
        settings: Any fields of `Settings`.
        resume: Go on from the furthest model in `out` that was trained with these same arguments, `steps` apart.
            Loading a model may run code in it.
        baselines: The built-in agents to score on the same tasks.
        options: Those of an environment, for training and scoring alike. But the `reward` is "shaped" by default,
            and is only for training: every figure that it gives is the score.
    """
    family = get_family(family).at_level(level)
    aids, chosen = aids or default_aids(family), settings_for(family, settings or {})
    steps = default_steps(family, chosen) if steps is None else whole_number("steps", steps, 1)
    if aids.whole_budget:
        raise ChemLabError("this policy needs no whole_budget aid: it stops early only under a reading_cost")
    options = {"reward": "shaped", **options, "level": level}
    run = Run(family, whole_number("seed", seed), Options.parse(options), aids, chosen)
    refuse_unknown("baseline", baselines, AGENTS)
    if resume and out is None:
        raise ChemLabError("to resume, give the run's folder as `out`")
    saved = run.furthest_model(Path(out), steps) if resume and out is not None else None
    require("stable_baselines3", "rl")
    from chemlab_gym.training.learner import Learner

    with _one_thread():
        learner = Learner(run, steps, saved)
        folder = None if out is None else RunFolder(Path(out))
        result = _learn(learner, run, steps, folder, on_progress)
    try:
        if not result.interrupted:
            result.ladder = {name: score(family, AGENTS[name], run.options) for name in baselines}
        if folder:
            folder.save_curve(
                f"{family.title}, level {family.level}" if family.levels else family.title,
                {done: asdict(point) for done, point in result.curve.items()},
                {name: baseline.reward for name, baseline in result.ladder.items()},
                run.record(),
            )
    finally:
        if folder and not result.interrupted:
            result.path = folder.finish()
    return result


def _learn(
    learner: Any, run: Run, steps: int, folder: RunFolder | None, on_progress: Callable[[int, Score], None]
) -> TrainingResult:
    model = learner.model
    curve = {done: Score(**point) for done, point in getattr(model, "chemlab_curve", ())}
    result, model.chemlab_run = TrainingResult(model, run.aids, run.settings, curve), run.record()
    # On a bench the estimator takes longer over one score than the network does over all its training.
    scores_on_the_way = run.family.apparatus.one_number_a_turn or not run.aids.needs_estimator

    def save() -> None:
        model.chemlab_curve = [(done, asdict(point)) for done, point in curve.items()]
        result.path = folder.save_model(model) if folder else None

    def take_score() -> None:
        if model.num_timesteps not in curve:
            curve[model.num_timesteps] = latest = score(run.family, model_agent(model), run.options)
            log("eval", {"reward": latest.reward, **latest.parts})

    with _logging(model, folder) as log:
        if scores_on_the_way or not curve:
            take_score()
        between = max(steps // CHECKPOINTS, _LEAST_BETWEEN)
        with _deferred_interrupt() as interrupted:
            while (before := model.num_timesteps) < steps and not interrupted.is_set():
                explored, losses = learner.iterate()
                log("practice", {"reward": explored.reward, **explored.parts})
                log("loss", losses)
                if model.num_timesteps // between > before // between:
                    if scores_on_the_way:
                        take_score()
                    save()
                on_progress(model.num_timesteps, result.trained)
            save()
        result.interrupted = interrupted.is_set()
        take_score()
        save()
    return result


@contextmanager
def _logging(model: Any, folder: RunFolder | None) -> Iterator[Callable[[str, Mapping[str, float]], None]]:
    """To TensorBoard. A resumed model goes on in the log that it began."""
    if folder is None:
        yield lambda group, values: None
        return
    require("tensorboard", "rl")
    from torch.utils.tensorboard import SummaryWriter

    path = folder.log_folder(getattr(model, "chemlab_log", None))
    model.chemlab_log = path.name

    def log(group: str, values: Mapping[str, float]) -> None:
        for name, value in values.items():
            writer.add_scalar(f"{group}/{name}", value, model.num_timesteps)

    with SummaryWriter(str(path), purge_step=model.num_timesteps + 1 if model.num_timesteps else None) as writer:
        yield log


@contextmanager
def _one_thread() -> Iterator[None]:
    """A network this small gains nothing from more, and a seed then means one run on any number of cores."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # an idle unit's gradients dwindle until they are very slow to multiply
    try:
        yield
    finally:
        torch.set_num_threads(threads)
        torch.set_flush_denormal(False)


@contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """Turns Ctrl-C into a flag, so that it cannot land halfway through an update or a save."""
    interrupted = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield interrupted
        return
    previous = signal.signal(signal.SIGINT, lambda *_: interrupted.set())
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, previous)
