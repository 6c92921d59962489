"""A catalyst turns S into P, by a mechanism that is built from the features of Bures and Larrosa (Nature 613, 689)."""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np

from chemlab_gym.chemistry.roots import rising_root
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.groups import Probabilities
from chemlab_gym.declaration.instruments import Condition, Gaussian, Operation, Reading, Series
from chemlab_gym.declaration.parts import Bell, Score
from chemlab_gym.declaration.quantities import Choice, Linear, Log, LogNormal, NoiseLevel
from chemlab_gym.gyms.single import LabEnv
from chemlab_gym.reactions import NamedNetwork
from chemlab_gym.scoring import clip, log_error, scaled, spherical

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
LOADING_WIDTH = 0.1
SAMPLES = 4  # of a run
RTOL = 1e-3  # the solver then errs by far less than the finest instrument

STEPS = NamedNetwork(
    {
        "binding": "S + cat <=> catS",
        "release": "catS -> P + cat",
        "paired_release": "catS + cat -> P + 2 cat",
        "pairing": "2 cat <=> cat2",
        "inhibition": "cat + P <=> catP",
        "waking": "pre -> cat",
        "waking_by_s": "pre + S -> cat + S",
        "ligand_loss": "pre <=> cat + L",
        "dying": "cat -> dead",
        "dying_by_p": "cat + P -> dead + P",
        "dying_by_s": "cat + S -> dead + S",
        "dying_in_pairs": "2 cat -> 2 dead",
        "poisoning": "cat + poison -> dead",
        "bound_dying_by_p": "catS + P -> dead + S + P",
        "bound_dying_by_s": "catS + S -> dead + 2 S",
        "bound_poisoning": "catS + poison -> dead + S",
    },
    species=["S", "P", "pre", "cat", "catS", "catP", "cat2", "dead", "poison", "L"],
    follow_traces=False,
)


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


def rates(hidden: Any) -> Any:
    """In mol/L and hours."""
    k, s, c = hidden.turnover_per_h, TYPICAL_M, TYPICAL_CATALYST_M
    pace = k * c / (hidden.km_M + s)  # of a typical run
    a, waking, d, dying = hidden.waking_rate * pace, hidden.activation, hidden.dying_rate * pace, hidden.deactivation
    paired = hidden.catalyst == TWO_CATALYSTS
    return STEPS.Rates(
        binding=2 * k / hidden.km_M,
        binding_back=2 * k if paired else k,
        release=0.0 if paired else k,
        paired_release=2 * k / c if paired else 0.0,
        pairing=1e3 * k / hidden.dimer_mM if hidden.catalyst == DIMER else 0.0,
        pairing_back=k,
        inhibition=k / hidden.inhibition_M if hidden.product_inhibition else 0.0,
        inhibition_back=k,
        waking=a if waking == ON_ITS_OWN else 0.0,
        waking_by_s=a / s if waking == WAKES_BY_S else 0.0,
        ligand_loss=2 * a if waking == LOSES_LIGAND else 0.0,
        ligand_loss_back=8 * a / c if waking == LOSES_LIGAND else 0.0,
        dying=d if dying == ON_ITS_OWN else 0.0,
        dying_by_p=2 * d / s if dying == BY_P else 0.0,
        dying_by_s=2 * d / s if dying == BY_S else 0.0,
        dying_in_pairs=2 * d / c if dying == BY_CATALYST else 0.0,
        poisoning=10 * pace / c if dying == BY_POISON else 0.0,
        bound_dying_by_p=3 * d / s if dying == BOUND_BY_P else 0.0,
        bound_dying_by_s=3 * d / s if dying == BOUND_BY_S else 0.0,
        bound_poisoning=10 * pace / c if dying == BOUND_BY_POISON else 0.0,
    )


def charge(hidden: Any, run: Run) -> Any:
    poisoned = hidden.deactivation == BY_POISON or hidden.deactivation == BOUND_BY_POISON
    poison = 0.4 * hidden.dying_rate * TYPICAL_CATALYST_M * run.substrate_M / TYPICAL_M if poisoned else 0.0
    flask, catalyst = STEPS.Amounts(S=run.substrate_M, P=run.product_M, poison=poison), run.catalyst_mM / 1e3
    return flask._replace(cat=catalyst) if hidden.activation == NONE else flask._replace(pre=catalyst)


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
