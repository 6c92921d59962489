"""What an agent loses on a realistic bench by assuming a simpler model: `python -m benchmarks.ideal_models [TASKS]`.

Each agent is the Bayesian reference agent, given a family in which something real has been left out. It plays with its
own choice of readings, with the reference agent's and with evenly spaced ones, and the best of the three is reported.
"""

import math
import sys
from dataclasses import replace
from typing import Annotated, NamedTuple

import numpy as np

from chemlab_gym import Family, Linear, Log, Noise, Prior
from chemlab_gym.agents import reference
from chemlab_gym.agents.schedules import even_schedule, follow
from chemlab_gym.bayes import Belief
from chemlab_gym.engine.batch import Batch
from chemlab_gym.envs import arrhenius, arrhenius_real, buffer, buffer_real, kinetics, kinetics_real, uvvis_real
from chemlab_gym.options import Options


class Concentrations(NamedTuple):
    a_uM: Annotated[float, Log(4, 120, "concentration of dye a")]
    b_uM: Annotated[float, Log(4, 120, "concentration of dye b")]


class Apparent(NamedTuple):
    pKa: Annotated[float, Linear(5, 10, "pKa that fits the trial mixes")]
    meter_offset: Annotated[float, Linear(-0.5, 0.5, "meter offset")]


def typical_baseline(draws, given):
    return uvvis_real.Hidden(draws.a_uM, draws.b_uM, 0.11, 0.06)


def method_sheet(draws, given):
    return kinetics_real.Hidden(draws.rate_constant_per_min, given.nominal_baseline, given.nominal_amplitude)


def never_degrades(draws, given):
    intact = arrhenius.to_hidden(draws, given)
    return arrhenius_real.Hidden(intact.activation_energy_kj_mol, intact.pre_exponential_s_inv, 1e4)


def wary_of_heat(hidden, given, setting, mean):
    """Distrusts readings above the middle of the window, where the catalyst may be going."""
    too_fast = max(mean - math.log(arrhenius.MID_WINDOW), 0.0)
    return arrhenius_real.noise_sd(hidden, given, setting, mean) * (1 + 4 * too_fast)


def calibrated_meter(hidden, given, setting):
    ph = buffer_real.STANDARD_PH if setting.solution == buffer_real.STANDARD else buffer.ph(hidden, given, setting)
    return ph + hidden.meter_offset


def trusted_meter(hidden, given, setting):
    return calibrated_meter(Apparent(hidden.pKa, 0.0), given, setting)


def with_model(family, model, **changes):
    return replace(family, reading=family.reading._replace(model=model), **changes)


def simplifications():
    """For each realistic family, the ideal model and then one that is partly wise to the bench."""
    real = uvvis_real.UVVIS_REAL
    linear = with_model(real, uvvis_real.true_absorbance)
    yield real, "Beer-Lambert over a typical baseline", replace(linear, prior=Prior(Concentrations, typical_baseline))
    yield real, "fits the baseline, ignores stray light", linear

    real = kinetics_real.KINETICS_REAL
    gaussian = replace(real, noise=kinetics.KINETICS.noise)
    yield real, "trusts the method sheet", replace(gaussian, prior=Prior(kinetics.Hidden, method_sheet))
    yield real, "fits amplitude and baseline, expects no outliers", gaussian

    real = arrhenius_real.ARRHENIUS_REAL
    straight = replace(real, prior=Prior(arrhenius.Draws, never_degrades))
    yield real, "a straight Arrhenius plot", straight
    yield real, "the same, but keeps to slow runs", replace(straight, noise=Noise(wary_of_heat, "wary"))

    real, core = buffer_real.BUFFER_REAL, buffer.BUFFER
    scoring = {"solve": core.solve, "accuracy": core.accuracy, "consistency": core.consistency}
    labels = replace(real, Hidden=Apparent, prior=None, notes=None, single_turn_gives=(), **scoring)
    yield real, "Henderson-Hasselbalch with a fitted pKa", with_model(labels, trusted_meter)
    yield real, "the same, with the meter checked", with_model(labels, calibrated_meter)


def fresh(family: Family, tasks: int) -> Batch:
    batch = Batch(family, tasks, Options(split="eval"))
    batch.begin(0, np.arange(tasks))
    return batch


def rewards(batch: Batch) -> np.ndarray:
    return batch.grades[:, 0].copy()


def best_rewards(assumed: Family, played: Batch) -> tuple[str, np.ndarray]:
    """`played` holds the reference agent's readings."""
    own, even = fresh(played.family, played.size), fresh(played.family, played.size)
    follow(even, even_schedule(even.family, even.budget))
    belief = Belief(assumed, own.size)
    for _ in range(own.budget):
        own.measure(belief.update(own.evidence()).next_settings())
    results = {}
    for name, batch in {"own": own, "reference's": played, "even": even}.items():
        batch.submit(Belief(assumed, batch.size).update(batch.evidence()).answers()[0])
        results[name] = rewards(batch)
    return max(results.items(), key=lambda result: result[1].mean())


def main(tasks: int = 2000) -> None:
    played = None
    for family, assumption, assumed in simplifications():
        if played is None or played.family is not family:
            played = fresh(family, tasks)
            reference(played)
            earned = rewards(played)
        readings, simpler = best_rewards(assumed, played)
        loss = earned - simpler
        print(
            f"{family.name:16}{assumption:50}{simpler.mean():.3f} against {earned.mean():.3f}: "
            f"loses {loss.mean():.3f} +- {loss.std() / math.sqrt(tasks):.3f}, with {readings} readings",
            flush=True,
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
