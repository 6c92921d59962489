"""Small closed-form families that between them use all that a declaration can hold. They are not registered."""

import math
from typing import Annotated, Any, NamedTuple

from chemlab_gym import (
    Bell,
    Bench,
    Choice,
    Condition,
    Cost,
    Family,
    Linear,
    Log,
    Noise,
    NoiseLevel,
    Operation,
    Probabilities,
    Reading,
    Recipe,
    Score,
    Series,
    Subset,
)
from chemlab_gym.scoring import clip, log_error, replaced, spherical


class Given(NamedTuple):
    noise_sd: Annotated[float, NoiseLevel(0.02, "standard deviation of a number")]


NOISE = Noise(lambda hidden, given, setting, mean: given.noise_sd, "Gaussian, with standard deviation noise_sd")


# An oven that remembers: A -> B -> waste, and the answer is a recipe.
class Rates(NamedTuple):
    k_per_h: Annotated[float, Log(0.1, 10, "rate constant of A -> B at power 1", "1/h")]
    loss: Annotated[float, Log(0.1, 0.9, "rate constant of B -> waste, over that")]


class Oven(NamedTuple):
    clock_h: Annotated[float, Linear(0, 20, "time since loading", "h")]
    stock_g: Annotated[float, Linear(0, 5, "material left in the oven", "g")]
    a: float
    b: float


class Wait(NamedTuple):
    until_h: Annotated[float, Linear(0, 20, "time to bake until", "h", at_least="clock_h")]
    power: Annotated[float, Log(0.1, 1, "heating power")]


class Scoop(NamedTuple):
    mass_g: Annotated[float, Linear(1, 3, "mass to take out", "g", at_most="stock_g")]


class Baking(NamedTuple):
    time_h: Annotated[float, Log(0.05, 40, "time at power 1", "h")]


def loaded(hidden, given):
    return Oven(0.0, 5.0, 1.0, 0.0)


def baked(hidden, a, b, dose):
    first, second = math.exp(-hidden.k_per_h * dose), math.exp(-hidden.k_per_h * hidden.loss * dose)
    return a * first, b * second + a * (second - first) / (1 - hidden.loss)


def bake(hidden, given, oven, wait):
    a, b = baked(hidden, oven.a, oven.b, wait.power * (wait.until_h - oven.clock_h))
    return Oven(wait.until_h, oven.stock_g, a, b)


OVEN = Family(
    name="oven",
    task="In an oven A turns into B, which is wanted, and B burns. Find how long to bake.",
    Given=Given,
    Hidden=Rates,
    Answer=Baking,
    bench=Bench(Oven, loaded, visible=("clock_h", "stock_g")),
    operations=(
        Operation("bake", Wait, "Heat the oven.", cost=1, effect=bake),
        Operation(
            "assay",
            Scoop,
            "Take some out, and analyse it.",
            cost=Cost(lambda given, scoop: 1.5 * scoop.mass_g, 1.5, "1.5 for each gram"),
            effect=lambda hidden, given, oven, scoop: Oven(oven.clock_h, oven.stock_g - scoop.mass_g, oven.a, oven.b),
            reading=Reading(
                "share", Linear(0, 1, "share"), lambda h, g, oven, s: (oven.a, oven.b), "share", ("A", "B")
            ),
            noise=Noise(lambda hidden, given, scoop, mean: given.noise_sd / scoop.mass_g, "noise_sd / mass_g"),
            needs=Condition(lambda given, oven, scoop: oven.clock_h > 0, "the oven has been on"),
        ),
        Operation(
            "reload", about="Start again.", cost=2, effect=lambda hidden, given, oven, none: loaded(hidden, given)
        ),
    ),
    budget=14,
    parts={"harvest": Recipe(1, lambda answer, hidden, given: baked(hidden, 1.0, 0.0, answer.time_h)[1], 0.02, "B")},
)

# A spectrum with a few lines out of several: the answer is a list.
METALS, PEAKS_NM = ("Li", "Na", "K", "Ca", "Sr", "Ba"), (671.0, 589.0, 766.0, 423.0, 461.0, 554.0)


class Sample(NamedTuple):
    metals: Annotated[
        Any, Subset(METALS, Log(0.3, 1, "amount"), "metals", size=(1, 3), keys=("metal", "amount"), held_out=0.3)
    ]


class Slit(NamedTuple):
    centre_nm: Annotated[float, Linear(400, 800, "middle of the window", "nm")]


def glow(metals, wavelength):
    total = 0.0
    for metal in range(len(metals)):
        total += metals[metal] * math.exp(-(((wavelength - PEAKS_NM[metal]) / 25) ** 2))
    return total


def window(hidden, given, slit):
    middle = slit.centre_nm
    return glow(hidden.metals, 0.96 * middle), glow(hidden.metals, middle), glow(hidden.metals, 1.04 * middle)


def amounts_error(answer, hidden, given):
    squares = 0.0
    for metal in range(len(METALS)):
        squares += (answer.metals[metal] - hidden.metals[metal]) ** 2
    return math.sqrt(squares) / 0.1


FLAME = Family(
    name="flame",
    task="Find the metals in a flame, and how much there is of each.",
    Given=Given,
    Hidden=Sample,
    Setting=Slit,
    reading=Reading(
        "intensity",
        Linear(0, 1.5, "intensity"),
        window,
        "a Gaussian line for each metal",
        Series("wavelength_nm", "nm", (0.96, 1, 1.04), times="centre_nm"),
    ),
    noise=NOISE,
    admits=Condition(
        lambda hidden, given: hidden.metals[0] == 0 or hidden.metals[1] == 0, "Li and Na are not both in it"
    ),
    accuracy=Bell(1, amounts_error, "the distance between your amounts and the true ones / 0.1"),
)

# A rate law with a few terms out of several. Each has a signed weight and an order, and some are likelier than others.
GASES = ("H2", "CO", "H2O", "CH4")
TERMS = Subset(
    GASES,
    (Linear(-1, 1, "weight"), Linear(0.5, 2, "order")),
    "terms of the rate law",
    size=(1, 2),
    keys=("gas", "weight", "order"),
    odds={"H2": 4, "CH4": 0.5},
)


class Law(NamedTuple):
    terms: Annotated[Any, TERMS]


Feed = NamedTuple("Feed", [(gas, Annotated[float, Linear(0, 2, f"pressure of {gas}", "bar")]) for gas in GASES])


def ln_rate(terms, feed):
    total = 0.0
    for gas in range(len(GASES)):
        total += terms.weight[gas] * feed[gas] ** clip(terms.order[gas], 0.0, 10.0)
    return total


def law_error(answer, hidden, given):
    squares = 0.0
    for gas in range(len(GASES)):
        for pressure in (0.5, 2.0):
            feed = replaced((0.0, 0.0, 0.0, 0.0), gas, pressure)
            squares += (ln_rate(answer.terms, feed) - ln_rate(hidden.terms, feed)) ** 2
    return math.sqrt(squares) / 0.1


CATALYST = Family(
    name="catalyst",
    task="Find which gases speed a catalyst up or slow it down, and by what law.",
    Given=Given,
    Hidden=Law,
    Setting=Feed,
    reading=Reading(
        "ln_rate",
        Linear(-8, 8, "logarithm of the rate"),
        lambda hidden, given, feed: ln_rate(hidden.terms, feed),
        "the sum of weight * pressure^order",
    ),
    noise=NOISE,
    accuracy=Bell(1, law_error, "the distance between your rates and the true ones, for each gas alone / 0.1"),
)

# A decay that may level off: the answer has probabilities, and the family has levels.
SHAPE = Choice(("to zero", "to a plateau"), "how the decay ends")


class Decay(NamedTuple):
    shape: Annotated[float, SHAPE]
    k_per_s: Annotated[float, Log(0.01, 1, "rate constant", "1/s")]
    plateau: Annotated[float, Linear(0.02, 0.2, "height of the plateau", when=("shape", "to a plateau"))]


class Moment(NamedTuple):
    time_s: Annotated[float, Log(0.3, 300, "time", "s")]


class Verdict(NamedTuple):
    shape: Annotated[Any, Probabilities(SHAPE)]
    k_per_s: Annotated[float, Log(0.005, 2, "rate constant", "1/s")]


def signal(hidden, given, moment):
    return hidden.plateau + (1 - hidden.plateau) * math.exp(-hidden.k_per_s * moment.time_s)


PLATEAU = Family(
    name="plateau",
    task="Find how fast a signal decays, and whether it levels off.",
    Given=Given,
    Hidden=Decay,
    Setting=Moment,
    Answer=Verdict,
    reading=Reading("signal", Linear(0, 1, "signal"), signal, "plateau + (1 - plateau) * exp(-k * time_s)"),
    noise=NOISE,
    solve=lambda hidden, given, follow_up: Verdict(hidden.shape, hidden.k_per_s),
    parts={
        "shape": Score(0.2, lambda answer, hidden, given: spherical(answer.shape, hidden.shape), "p(truth) / |p|"),
        "rate": Bell(
            0.8, lambda a, hidden, given: log_error(a.k_per_s, hidden.k_per_s) / 0.1, "ln(yours / true k) / 0.1"
        ),
    },
    levels={1: {"budget": 10}, 3: {"budget": 3}},
)
