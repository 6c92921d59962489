"""The ladder of `process`, what sampling during a batch gains, and a Bayesian optimiser beside `reference`.

python -m benchmarks.process [tasks]

The optimiser is Optuna's Gaussian-process sampler, which is played if it is installed, with PyTorch.
"""

import importlib.util
import sys
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult, differential_evolution

from benchmarks.playing import play
from chemlab_gym import EpisodeError, Lab
from chemlab_gym.agents import AGENTS
from chemlab_gym.engine.batch import Batch
from chemlab_gym.envs.process import B_PRICE, HOUR_PRICE, PROCESS, WIDTH, Answer, Given, Hidden, merit

CHARGE, DOSE, HEAT, SAMPLE = PROCESS.operations


def worked_up(hidden: Any, given: Any, flask: Any, setting: Any) -> Any:
    return flask._replace(volume_mL=0.0)


# The same tasks, but a sample takes the whole batch.
AT_THE_END = replace(PROCESS, operations=(CHARGE, DOSE, HEAT, replace(SAMPLE, effect=worked_up)))


def merits(batch: Batch, recipes: np.ndarray) -> np.ndarray:
    """Of one recipe for each task."""
    tasks = zip(recipes.tolist(), batch.hidden.tolist(), batch.evidence().given.tolist(), strict=True)
    return np.array([merit(Answer(*recipe), Hidden(*hidden), Given(*given)) for recipe, hidden, given in tasks])


def regret(batch: Batch) -> str:
    """The share of the best merit that the answers fall short by."""
    shortfalls = 1 - merits(batch, batch.answers) / merits(batch, batch.right_answers())
    return f"regret {shortfalls.mean():.4f} +- {shortfalls.std() / batch.size**0.5:.4f}"


def searched(worth: Callable[[list[float]], float], tries: int) -> OptimizeResult:
    """SciPy's differential evolution, over the whole of the answer's limits."""
    limits = list(PROCESS.answer_limits.values())
    return differential_evolution(lambda x: -worth(x.tolist()), limits, maxiter=tries // 40, popsize=8, tol=0, seed=0)


def long_search(batch: Batch) -> str:
    """How far another optimiser gets past the recipe that counts as the best."""
    tasks = zip(batch.hidden.tolist(), batch.evidence().given.tolist(), strict=True)
    found = [-searched(lambda x, h=h, g=g: merit(Answer(*x), Hidden(*h), Given(*g)), 2000).fun for h, g in tasks]
    gains = np.array(found) / merits(batch, batch.right_answers()) - 1
    return f"a long search gains at most {gains.max():.3%}, and over 0.1% in {(gains > 1e-3).sum()} tasks"


def best_constant(batch: Batch) -> None:
    """Cheats: it climbs on the very tasks that it is judged on. A script that ignores its readings can do no better."""
    best = merits(batch, batch.right_answers())

    def worth(recipe: list[float]) -> float:
        shortfalls = 1 - merits(batch, np.tile(recipe, (batch.size, 1))) / best
        return float(np.exp(-0.5 * (shortfalls / WIDTH) ** 2).mean())

    batch.submit(np.tile(searched(worth, 2000).x, (batch.size, 1)))


def tried(lab: Lab, recipe: dict[str, float]) -> float:
    """The merit of a recipe, as a batch on the bench shows it."""
    temperature, time, b, first_share, dose_at = recipe.values()
    steps = [
        {"operation": "charge", "b_equivalents": max(first_share * b, 0.1)},
        {"operation": "heat", "temperature_C": temperature, "time_min": max(dose_at * time, 0.5)},
        {"operation": "dose", "more_equivalents": max((1 - first_share) * b, 0.1)},
        {"operation": "heat", "temperature_C": temperature, "time_min": max((1 - dose_at) * time, 0.5)},
        {"operation": "sample"},
    ]
    return lab.measure_all(steps)[-1]["share"]["P"] / (1 + B_PRICE * b + HOUR_PRICE * time / 60)


def optimiser(batch: Batch) -> None:
    """One batch for each suggestion, starting from the recipe of a typical task. It hands in the best that it saw."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
    for slot in range(batch.size):
        lab, starts = Lab.in_slot(batch, slot), max(1, batch.budget // 70)
        study = optuna.create_study(
            direction="maximize", sampler=optuna.samplers.GPSampler(seed=slot, n_startup_trials=starts)
        )
        study.enqueue_trial(
            {"temperature_C": 60, "time_min": 90, "b_equivalents": 2.4, "first_share": 0.6, "dose_at": 0.3}
        )
        while True:
            trial = study.ask()
            recipe = {
                name: trial.suggest_float(name, q.low, q.high, log=q.axis == "log")
                for name, q in PROCESS.answers.items()
            }
            try:
                study.tell(trial, tried(lab, recipe))
            except EpisodeError:
                break
        lab.hand_in(study.best_params)


def main(tasks: int = 300) -> None:
    print(regret(play("reference", AGENTS["reference"], PROCESS, tasks)))
    for name in ("fixed", "random", "classical", "blind"):
        play(name, AGENTS[name], PROCESS, tasks)
    play("the best constant answer", best_constant, PROCESS, tasks)
    print(long_search(play("oracle", AGENTS["oracle"], PROCESS, tasks)), flush=True)
    play("reference, sampling only at the end of a batch", AGENTS["reference"], AT_THE_END, tasks)
    if importlib.util.find_spec("optuna"):
        print(regret(play("Optuna", optimiser, PROCESS, tasks)))
        print(
            regret(
                play("Optuna with ten times the budget", optimiser, PROCESS, tasks // 25, budget=10 * PROCESS.budget)
            )
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
