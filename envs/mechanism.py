"""A catalyst turns S into P by an unknown mechanism. `reactions/catalysis.py` has the features that it may have."""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np

from chemlab_gym.chemistry.roots import rising_root
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.fields import Fields
from chemlab_gym.declaration.groups import Probabilities
from chemlab_gym.declaration.instruments import Condition, Gaussian, Operation, Reading, Series
from chemlab_gym.declaration.parts import Bell, Score
from chemlab_gym.declaration.quantities import Linear, Log, NoiseLevel
from chemlab_gym.gyms.single import LabEnv
from chemlab_gym.reactions.catalysis import MODEL, STEPS, catalyst_record, charge, rates
from chemlab_gym.scoring import clip, log_error, scaled, spherical

PLANT_M, PLANT_HOURS, PLANT_CONVERSION = 2.0, 8.0, 0.9
MOST_MM = 500.0  # 25 mol%; no plant would run a catalyst that needs more
LOADING_WIDTH = 0.1
SAMPLES = 4  # of a run
RTOL = 1e-3  # the solver then errs by far less than the finest instrument


class Given(NamedTuple):
    probe_sd: Annotated[float, NoiseLevel(0.12, "standard deviation of a conversion by the probe")]
    sample_sd: Annotated[float, NoiseLevel(0.015, "standard deviation of a conversion by HPLC")]
    nmr_sd: Annotated[float, NoiseLevel(0.012, "standard deviation of a share of the catalyst by NMR")]


class Run(NamedTuple):
    substrate_M: Annotated[float, Log(0.05, 1, "S at the start", "mol/L")]
    catalyst_mM: Annotated[float, Log(0.5, 15, "catalyst, as it comes from the bottle", "mmol/L")]
    product_M: Annotated[float, Linear(0, 0.6, "P added at the start", "mol/L")]
    duration_h: Annotated[float, Log(0.01, 200, "length of the run", "h")]


def records(catalysts: int, activations: int, deactivations: int) -> dict[str, Any]:
    """For a level with so many options of each feature."""
    Hidden = catalyst_record(catalysts, activations, deactivations)
    features: Any = Fields.of(Hidden)

    class Answer(NamedTuple):
        catalyst: Annotated[Any, Probabilities(features["catalyst"])]
        activation: Annotated[Any, Probabilities(features["activation"])]
        deactivation: Annotated[Any, Probabilities(features["deactivation"])]
        product_inhibition: Annotated[Any, Probabilities(features["product_inhibition"])]
        plant_catalyst_mM: Annotated[
            float, Log(0.03, 1.2 * MOST_MM, "the least catalyst for the plant batch", "mmol/L")
        ]

    return {"Hidden": Hidden, "Answer": Answer}


def at_the_end(hidden: Any, run: Run) -> Any:
    return STEPS.advance(rates(hidden), charge(hidden, run), run.duration_h, RTOL)


def converted(amounts: Any, run: Run) -> Any:
    return 1 - (amounts.S + amounts.catS) / run.substrate_M


def by_nmr(hidden: Any, given: Given, run: Run) -> tuple[float, ...]:
    end, per_total = at_the_end(hidden, run), 1e3 / run.catalyst_mM
    return end.pre * per_total, 2 * end.cat2 * per_total, end.catP * per_total, end.dead * per_total


def in_the_plant(hidden: Any, catalyst_mM: float) -> Any:
    batch = Run(PLANT_M, catalyst_mM, 0.0, PLANT_HOURS)
    return converted(at_the_end(hidden, batch), batch)


def overshoot(ln_catalyst: float, hidden: Any) -> float:
    """In ln(-ln(S left)), which is nearly straight in ln(catalyst)."""
    left = clip(1 - in_the_plant(hidden, math.exp(ln_catalyst)), 1e-4, 1 - 1e-9)
    return math.log(-math.log(left)) - math.log(-math.log(1 - PLANT_CONVERSION))


def solve(hidden: Any, given: Given, follow_up: Any) -> tuple[float, ...]:
    guess = math.log(2e3 * PLANT_M / (hidden.turnover_per_h * PLANT_HOURS) + 5)
    loading = math.exp(rising_root(overshoot, hidden, guess, math.log(1e-3), math.log(1e5), 2e-3))
    return hidden.catalyst, hidden.activation, hidden.deactivation, hidden.product_inhibition, loading


def feature_scores(answer: Any, hidden: Any) -> tuple[float, float, float, float]:
    return (
        spherical(answer.catalyst, hidden.catalyst),
        spherical(answer.activation, hidden.activation),
        spherical(answer.deactivation, hidden.deactivation),
        spherical(answer.product_inhibition, hidden.product_inhibition),
    )


def mechanism_score(answer: Any, hidden: Any, given: Given) -> float:
    catalyst, activation, deactivation, inhibition = feature_scores(answer, hidden)
    return catalyst * activation * deactivation * inhibition


def mean_feature_score(answer: Any, hidden: Any, given: Given) -> float:
    return sum(feature_scores(answer, hidden)) / 4


def loading_error(answer: Any, right: Any, given: Given) -> float:
    return log_error(answer.plant_catalyst_mM, right.plant_catalyst_mM) / LOADING_WIDTH


def following(name: str, about: str, cost: float, shares: tuple[float, ...], noise: str, equation: str) -> Operation:
    def conversions(hidden: Any, given: Given, run: Run) -> Any:
        course = STEPS.simulate(rates(hidden), charge(hidden, run), scaled(shares, run.duration_h), RTOL)
        conversion = np.zeros(SAMPLES)
        for sample in range(SAMPLES):
            conversion[sample] = converted(STEPS.Amounts(*course[sample]), run)
        return conversion

    times = Series("time_h", "h", shares, times="duration_h")
    reading = Reading("conversion", Linear(0, 1, "share of S that is now P"), conversions, equation, times)
    return Operation(name, Run, about, cost=cost, reading=reading, noise=Gaussian(noise))


PROBE = "Follow a run with an infrared probe, which is cheap and noisy."
HPLC = "Follow a run by drawing samples for HPLC, which is precise."
NMR = Reading(
    "share",
    Linear(0, 1, "share of all the catalyst"),
    by_nmr,
    "pre, 2 * cat2, catP and dead, each over the catalyst charged",
    ("unactivated", "dimer", "bound to P", "dead"),
)

MECHANISM = Family(
    name="mechanism",
    id="ChemLab/Mechanism-v0",
    title="A catalytic mechanism",
    task="A catalyst turns S into P by an unknown mechanism. It may have to become active first, may pair up, may be "
    "held back by P, and may die. Each operation is a fresh run that you charge, time, and follow with one instrument. "
    f"Find the mechanism, and the least catalyst that turns {PLANT_CONVERSION:.0%} of a plant batch of "
    f"{PLANT_M:g} mol/L S into P in {PLANT_HOURS:g} h.",
    Given=Given,
    **records(3, 3, 6),
    budget=15,
    levels={1: {**records(2, 2, 3), "budget": 19}, 3: {**records(3, 4, 9), "budget": 13}},
    operations=(
        following("probe", PROBE, 2, (0.02, 0.1, 0.35, 1.0), "probe_sd", MODEL),
        following("hplc", HPLC, 6, (0.08, 0.2, 0.45, 1.0), "sample_sd", "as for the probe"),
        Operation(
            "nmr",
            Run,
            "Look at the catalyst itself at the end of a run. It shows no conversion.",
            cost=7,
            reading=NMR,
            noise=Gaussian("nmr_sd"),
        ),
    ),
    admits=Condition(
        lambda hidden, given: in_the_plant(hidden, MOST_MM) >= PLANT_CONVERSION,
        f"the plant batch needs at most {MOST_MM:g} mmol/L of catalyst",
    ),
    solve=solve,
    parts={
        "mechanism": Score(
            0.6,
            mechanism_score,
            "the product, over the four features, of p(the true option) / sqrt(the sum of p^2 over the options)",
            shaped=mean_feature_score,
        ),
        "loading": Bell(
            0.4, loading_error, f"ln(plant_catalyst_mM / the true least) / {LOADING_WIDTH}", of_solution=True
        ),
    },
)


class MechanismEnv(LabEnv):
    family = MECHANISM
