"""A catalyst turns S into P, by a mechanism that is built from the features of Bures and Larrosa (Nature 613, 689)."""

import math
from typing import Annotated, Any, NamedTuple

from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.groups import Probabilities
from chemlab_gym.declaration.instruments import Condition, Noise, Operation, Reading, Series
from chemlab_gym.declaration.parts import Bell, Score
from chemlab_gym.declaration.quantities import Choice, Linear, Log, LogNormal, NoiseLevel
from chemlab_gym.gyms.single import LabEnv
from chemlab_gym.reactions import Network
from chemlab_gym.scoring import clip, log_error, spherical

# Each level has the first few options of each feature.
CATALYSTS = ("monomer", "off-cycle dimer", "two-catalyst step")
ACTIVATIONS = ("none", "on its own", "by S", "by loss of a ligand")
DEACTIVATIONS = (
    "none",
    "on its own",
    "by P",
    "by S",
    "by a second catalyst",
    "by a poison in S",
    "of catS by P",
    "of catS by S",
    "of catS by a poison in S",
)
MONOMER, DIMER, TWO_CATALYSTS = range(3)
NONE, ON_ITS_OWN, WAKES_BY_S, LOSES_LIGAND = range(4)
BY_P, BY_S, BY_CATALYST, BY_POISON, BOUND_BY_P, BOUND_BY_S, BOUND_BY_POISON = range(2, 9)

# Every feature's constant is relative to a typical run, so that it neither hides nor takes over.
TYPICAL_M, TYPICAL_CATALYST_M = 0.3, 0.003
PLANT_M, PLANT_HOURS, PLANT_CONVERSION = 2.0, 8.0, 0.9
MOST_MM = 500.0  # 25 mol%; no plant would run a catalyst that needs more
SEARCHED_MM = (1e-3, 1e5)  # a pinned catalyst whose least loading lies beyond these has no right answer
LOADING_WIDTH = 0.1
PROBE_TIMES, SAMPLE_TIMES = (0.02, 0.1, 0.35, 1.0), (0.08, 0.2, 0.45, 1.0)
RTOL = 1e-3  # the solver then errs by far less than the finest instrument

STEPS = Network(
    [
        *("S + cat <=> catS", "catS -> P + cat", "catS + cat -> P + 2 cat"),
        *("2 cat <=> cat2", "cat + P <=> catP"),
        *("pre -> cat", "pre + S -> cat + S", "pre <=> cat + L"),
        *("cat -> dead", "cat + P -> dead + P", "cat + S -> dead + S", "2 cat -> 2 dead", "cat + poison -> dead"),
        *("catS + P -> dead + S + P", "catS + S -> dead + 2 S", "catS + poison -> dead + S"),
    ],
    species=["S", "P", "pre", "cat", "catS", "catP", "cat2", "dead", "poison", "L"],
    follow_traces=False,
)
S, P, PRE, CAT, CAT_S, CAT_P, CAT_2, DEAD = range(8)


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
    form = Choice(CATALYSTS[:catalysts], "how many catalyst molecules take part")
    waking = Choice(ACTIVATIONS[:activations], "how the catalyst in the bottle becomes active")
    dying = Choice(DEACTIVATIONS[:deactivations], "how the catalyst dies for good; catS is its complex with S")
    binding = Choice(("no", "yes"), "whether P binds the catalyst reversibly")

    class Hidden(NamedTuple):
        catalyst: Annotated[float, form]
        activation: Annotated[float, waking]
        deactivation: Annotated[float, dying]
        product_inhibition: Annotated[float, binding]
        turnover_per_h: Annotated[float, Log(5, 5000, "turnover frequency kcat", "1/h")]
        km_M: Annotated[float, LogNormal(0.3, 0.5, "Michaelis constant Km", "mol/L")]
        dimer_mM: Annotated[float, LogNormal(1, 0.5, "Kd of the dimer", "mmol/L", when=("catalyst", CATALYSTS[DIMER]))]
        waking_rate: Annotated[
            float, LogNormal(3, 0.4, "a, the pace of activation", when=("activation", *waking.options[1:]))
        ]
        dying_rate: Annotated[
            float, LogNormal(1, 0.4, "d, the pace of deactivation", when=("deactivation", *dying.options[1:]))
        ]
        inhibition_M: Annotated[float, LogNormal(0.15, 0.5, "Ki of P", "mol/L", when=("product_inhibition", "yes"))]

    class Answer(NamedTuple):
        catalyst: Annotated[Any, Probabilities(form)]
        activation: Annotated[Any, Probabilities(waking)]
        deactivation: Annotated[Any, Probabilities(dying)]
        product_inhibition: Annotated[Any, Probabilities(binding)]
        plant_catalyst_mM: Annotated[
            float, Log(0.03, 1.2 * MOST_MM, "the least catalyst for the plant batch", "mmol/L")
        ]

    return {"Hidden": Hidden, "Answer": Answer}


def only(feature: float, option: int, constant: float) -> float:
    return constant if feature == option else 0.0


def constants(hidden: Any) -> tuple[float, ...]:
    """In the order of STEPS, in mol/L and hours."""
    k, s, c = hidden.turnover_per_h, TYPICAL_M, TYPICAL_CATALYST_M
    pace = k * c / (hidden.km_M + s)  # of a typical run
    a, waking, d, dying = hidden.waking_rate * pace, hidden.activation, hidden.dying_rate * pace, hidden.deactivation
    paired, dimer, inhibited = hidden.catalyst == TWO_CATALYSTS, hidden.catalyst == DIMER, hidden.product_inhibition
    cycle = 2 * k / hidden.km_M, 2 * k if paired else k, 0.0 if paired else k, 2 * k / c if paired else 0.0
    off_cycle = 1e3 * k / hidden.dimer_mM if dimer else 0.0, k, k / hidden.inhibition_M if inhibited else 0.0, k
    wakes = only(waking, ON_ITS_OWN, a), only(waking, WAKES_BY_S, a / s)
    ligand = only(waking, LOSES_LIGAND, 2 * a), only(waking, LOSES_LIGAND, 8 * a / c)
    dies = only(dying, ON_ITS_OWN, d), only(dying, BY_P, 2 * d / s), only(dying, BY_S, 2 * d / s)
    paired_off = only(dying, BY_CATALYST, 2 * d / c), only(dying, BY_POISON, 10 * pace / c)
    bound_dies = only(dying, BOUND_BY_P, 3 * d / s), only(dying, BOUND_BY_S, 3 * d / s)
    bound_poisoned = (only(dying, BOUND_BY_POISON, 10 * pace / c),)
    return cycle + off_cycle + wakes + ligand + dies + paired_off + bound_dies + bound_poisoned


def charge(hidden: Any, substrate: float, catalyst_mM: float, product: float) -> tuple[float, ...]:
    catalyst, ready = catalyst_mM / 1e3, hidden.activation == NONE
    poisoned = hidden.deactivation == BY_POISON or hidden.deactivation == BOUND_BY_POISON
    poison = 0.4 * hidden.dying_rate * TYPICAL_CATALYST_M * substrate / TYPICAL_M if poisoned else 0.0
    return substrate, product, 0.0 if ready else catalyst, catalyst if ready else 0.0, 0.0, 0.0, 0.0, 0.0, poison, 0.0


def conversions(hidden: Any, run: Run, shares: tuple[float, ...]) -> tuple[float, ...]:
    t, start = run.duration_h, charge(hidden, run.substrate_M, run.catalyst_mM, run.product_M)
    course = STEPS.simulate(
        constants(hidden), start, (shares[0] * t, shares[1] * t, shares[2] * t, shares[3] * t), RTOL
    )
    first, second, third, last = course[0], course[1], course[2], course[3]
    return converted(first, run[0]), converted(second, run[0]), converted(third, run[0]), converted(last, run[0])


def converted(state: Any, substrate: float) -> float:
    share: float = 1 - (state[S] + state[CAT_S]) / substrate
    return share


def by_probe(hidden: Any, given: Given, run: Run) -> tuple[float, ...]:
    return conversions(hidden, run, PROBE_TIMES)


def by_hplc(hidden: Any, given: Given, run: Run) -> tuple[float, ...]:
    return conversions(hidden, run, SAMPLE_TIMES)


def by_nmr(hidden: Any, given: Given, run: Run) -> tuple[float, ...]:
    start = charge(hidden, run.substrate_M, run.catalyst_mM, run.product_M)
    state, per_total = STEPS.advance(constants(hidden), start, run.duration_h, RTOL), 1e3 / run.catalyst_mM
    return state[PRE] * per_total, 2 * state[CAT_2] * per_total, state[CAT_P] * per_total, state[DEAD] * per_total


def in_the_plant(hidden: Any, catalyst_mM: float) -> float:
    start = charge(hidden, PLANT_M, catalyst_mM, 0.0)
    return converted(STEPS.advance(constants(hidden), start, PLANT_HOURS, RTOL), PLANT_M)


def is_usable(hidden: Any, given: Given) -> bool:
    return in_the_plant(hidden, MOST_MM) >= PLANT_CONVERSION


def plant_catalyst_mM(hidden: Any) -> float:
    """By secants on ln(-ln(S left)) against ln(catalyst), which is nearly straight, kept within a bracket."""
    target = math.log(-math.log(1 - PLANT_CONVERSION))
    low, high = math.log(SEARCHED_MM[0]), math.log(SEARCHED_MM[1])
    x = math.log(2e3 * PLANT_M / (hidden.turnover_per_h * PLANT_HOURS) + 5)
    last_x, last_excess = math.nan, math.nan
    for _ in range(60):
        excess = math.log(-math.log(clip(1 - in_the_plant(hidden, math.exp(x)), 1e-4, 1 - 1e-9))) - target
        low, high = (low, x) if excess > 0 else (x, high)
        slope = (excess - last_excess) / (x - last_x)
        step = excess / (slope if slope > 0.3 else 1.0)
        if abs(step) < 2e-3 or high - low < 2e-3:
            found = math.exp(clip(x - step, low, high))
            return found if 1.01 * SEARCHED_MM[0] < found < 0.99 * SEARCHED_MM[1] else math.nan
        last_x, last_excess, x = x, excess, x - step if low < x - step < high else (low + high) / 2
    return math.nan


def solve(hidden: Any, given: Given, follow_up: Any) -> tuple[float, ...]:
    return hidden.catalyst, hidden.activation, hidden.deactivation, hidden.product_inhibition, plant_catalyst_mM(hidden)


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


MODEL = f"""mass action, in mol/L and hours. With k = kcat, \
s = {TYPICAL_M}, c = {TYPICAL_CATALYST_M} and r = k * c / (Km + s):
  the cycle is S + cat <=> catS (2 k / Km; k) and catS -> P + cat (k)
  a two-catalyst step is catS + cat -> P + 2 cat (2 k / c) in place of the second, and catS then comes apart at 2 k
  an off-cycle dimer adds 2 cat <=> cat2 (k / Kd; k), and product inhibition adds cat + P <=> catP (k / Ki; k)
  with activation the bottle holds pre: pre -> cat (a r), pre + S -> cat + S (a r / s), or by loss of a ligand \
pre <=> cat + L (2 a r; 8 a r / c)
  cat dies on its own (d r), by meeting P or S, which is not used up (2 d r / s), or as 2 cat -> 2 dead (2 d r / c)
  catS dies by meeting P or S (3 d r / s), and sets its S free
  a poison comes with S, 0.4 d c / s of it, and is used up as it kills (10 r / c)
  conversion = 1 - (S + catS) / substrate_M"""


def following(name: str, about: str, cost: float, model: Any, shares: tuple[float, ...], noise: Noise) -> Operation:
    equation = MODEL if model is by_probe else "as for the probe"
    times = Series("time_h", "h", shares, times="duration_h")
    reading = Reading("conversion", Linear(0, 1, "share of S that is now P"), model, equation, times)
    return Operation(name, Run, about, cost=cost, reading=reading, noise=noise)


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
        following(
            "probe",
            "Follow a run with an infrared probe, which is cheap and noisy.",
            2,
            by_probe,
            PROBE_TIMES,
            Noise(lambda hidden, given, run, mean: given.probe_sd, "Gaussian, with standard deviation probe_sd"),
        ),
        following(
            "hplc",
            "Follow a run by drawing samples for HPLC, which is precise.",
            6,
            by_hplc,
            SAMPLE_TIMES,
            Noise(lambda hidden, given, run, mean: given.sample_sd, "Gaussian, with standard deviation sample_sd"),
        ),
        Operation(
            "nmr",
            Run,
            "Look at the catalyst itself at the end of a run. It shows no conversion.",
            cost=7,
            reading=Reading(
                "share",
                Linear(0, 1, "share of all the catalyst"),
                by_nmr,
                "pre, 2 * cat2, catP and dead, each over the catalyst charged",
                ("unactivated", "dimer", "bound to P", "dead"),
            ),
            noise=Noise(lambda hidden, given, run, mean: given.nmr_sd, "Gaussian, with standard deviation nmr_sd"),
        ),
    ),
    admits=Condition(is_usable, f"the plant batch needs at most {MOST_MM:g} mmol/L of catalyst"),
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
