"""PPO with defaults that suit these laboratories."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from chemlab_gym.agents import AGENTS, Agent
from chemlab_gym.declaration.family import Family
from chemlab_gym.engine.batch import Batch
from chemlab_gym.errors import require
from chemlab_gym.options import Options, hashed_seed, whole_number
from chemlab_gym.registry import get_family
from chemlab_gym.training.aids import Aids
from chemlab_gym.training.policies import model_agent
from chemlab_gym.training.saving import RunFolder

DEFAULT_STEPS = 8_000_000
ENVS = 512
EVAL_EPISODES, BENCH_EVAL_EPISODES = 2000, 100
CHECKPOINTS = 20

# Narrow bells give a new policy no signal, least of all for consistency. So they start wide, and narrow to their
# true widths over the first part of the run.
FIRST_TOLERANCE, NARROWING_SHARE = 20.0, 0.7


@dataclass(frozen=True)
class Score:
    reward: float
    reward_se: float
    accuracy: float


@dataclass
class TrainingResult:
    model: Any
    aids: Aids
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


def default_aids(family: Family) -> Aids:
    """A small network learns to estimate one quantity unaided. For a joint fit it needs the running estimate.

    Beyond one number to `measure`, that may cost a thousand times as much as the step, so it must be asked for.
    """
    return Aids(estimate=len(family.draws) > 1 and family.apparatus.is_simple)


def eval_episodes(family: Family) -> int:
    return EVAL_EPISODES if family.apparatus.is_simple else BENCH_EVAL_EPISODES


def tolerance_at(progress: float) -> float:
    return float(FIRST_TOLERANCE ** max(0.0, 1 - progress / NARROWING_SHARE))


def train(
    family: str | Family,
    steps: int = DEFAULT_STEPS,
    seed: int = 0,
    out: str | Path | None = None,
    aids: Aids | None = None,
    on_progress: Callable[[int, Score], None] = lambda steps, latest: None,
    level: int | None = None,
) -> TrainingResult:
    """Train on the train split and score on eval tasks. With `out`, save the finished model there as `model.zip`.

    Ctrl-C ends the training early, and the result holds the model so far, which stays in `out/unfinished-N/`.
    """
    family, steps, run_seed = get_family(family).at_level(level), whole_number("steps", steps, 1), hashed_seed(seed)
    require("stable_baselines3", "rl")
    folder = None if out is None else RunFolder(Path(out))
    aids = aids or default_aids(family)
    model = new_model(family, aids, run_seed)
    result = TrainingResult(model, aids)

    def checkpoint() -> None:
        if folder and model.num_timesteps:
            result.path = folder.save_model(model)
        result.curve[model.num_timesteps] = score(family, model_agent(model))

    def on_step(*_: object) -> bool:
        done = model.num_timesteps
        model.env.tolerance = tolerance_at(done / steps)
        if done - max(result.curve) >= max(steps / CHECKPOINTS, 50_000):
            checkpoint()
        on_progress(done, result.trained)
        return not interrupted.is_set()

    with _one_thread():
        checkpoint()
        with _deferred_interrupt() as interrupted:
            model.learn(steps, callback=on_step)
            checkpoint()
        result.interrupted = interrupted.is_set()
    try:
        if not result.interrupted:
            result.ladder = {name: score(family, AGENTS[name]) for name in ("fixed", "reference")}
        if folder:
            folder.save_curve(
                family.title + f", level {family.level}" * bool(family.levels),
                {done: asdict(point) for done, point in result.curve.items()},
                {name: rung.reward for name, rung in result.ladder.items()},
            )
    finally:
        if folder and not result.interrupted:
            result.path = folder.finish()
    return result


def new_model(family: Family, aids: Aids, run_seed: int) -> Any:
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.utils import LinearSchedule

    from chemlab_gym.training.vec_env import LabVecEnv

    env = LabVecEnv(family, ENVS, tolerance=FIRST_TOLERANCE, **asdict(aids))
    model: Any = PPO(
        "MlpPolicy",
        env,
        n_steps=2 * (env.batch.turns + 1),
        batch_size=2 * ENVS,
        n_epochs=4,
        gamma=1.0,
        learning_rate=LinearSchedule(2e-3, 0.0, 1.0),
        policy_kwargs={"log_std_init": -1.5, "activation_fn": torch.nn.ReLU},
        seed=run_seed % 2**32,
        device="cpu",
    )
    env.seed(run_seed)
    model.chemlab_family, model.chemlab_level = family.name, family.level if family.levels else None
    return model


def score(family: Family, agent: Agent) -> Score:
    """On the first tasks of the stream that `chemlab eval` takes by default."""
    batch = Batch(family, eval_episodes(family), Options(split="eval"))
    batch.begin(0, np.arange(batch.size))
    agent(batch)
    rewards, accuracies = batch.grades.T[:2]
    return Score(float(rewards.mean()), float(rewards.std(ddof=1) / len(rewards) ** 0.5), float(accuracies.mean()))


@contextmanager
def _one_thread() -> Iterator[None]:
    """A network this small gains nothing from more, and a seed then means one run on any number of cores."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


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
