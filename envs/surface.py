"""A + B <=> P on a solid catalyst, by an unknown rate law. `reactions/adsorption.py` has the laws that it may be."""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np

from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.fields import Fields
from chemlab_gym.declaration.groups import Probabilities
from chemlab_gym.declaration.instruments import Condition, Gaussian, Operation, Reading, Series
from chemlab_gym.declaration.parts import Bell, Score
from chemlab_gym.declaration.quantities import Choice, Linear, Log, NoiseLevel
from chemlab_gym.reactions.adsorption import MODEL, REFERENCE_C, SOUNDNESS, Feed, Law, forward_rate, is_sound
from chemlab_gym.scoring import log_error, replaced, spherical

BLANK, CEILING = 1e-4, 1.0  # 1/s: what the empty reactor gives, and what diffusion to the catalyst allows
SHARES, STEPS = (1.0, 0.3, 0.09), 3  # of the gas that is turned down
RATE_WIDTH = 0.2

INLET, OUTLET, IMPURE = Feed(8.0, 20.0, 0.0, 0.0, 0.0), Feed(0.5, 12.0, 7.0, 0.0, 0.0), Feed(15.0, 1.0, 1.0, 5.0, 5.0)
FEATURES: Any = Fields.of(Law)


def pressure(gas: str, least: float) -> Log:
    return Log(least, 2, f"partial pressure of {gas}", "bar")


def net_rate(feed: Feed) -> Log:
    a, b, p, w, x, _ = feed
    return Log(1e-10, 1e7, f"net rate with {a:g}, {b:g}, {p:g}, {w:g} and {x:g} bar of A, B, P, W and X", "1/s")


class Given(NamedTuple):
    equilibrium_per_bar: Annotated[float, Log(2, 50, f"K of A + B <=> P at {REFERENCE_C:g} C", "1/bar")]
    heat_kj_mol: Annotated[float, Linear(-80, -30, "enthalpy of that reaction", "kJ/mol")]
    rate_sd: Annotated[float, NoiseLevel(0.05, "standard deviation of the natural logarithm of a rate")]


class Run(NamedTuple):
    a_bar: Annotated[float, pressure("A", 0.01)]
    b_bar: Annotated[float, pressure("B", 0.01)]
    p_bar: Annotated[float, pressure("P", 0.001)]
    w_bar: Annotated[float, pressure("W", 0.001)]
    x_bar: Annotated[float, pressure("X", 0.001)]
    temperature_C: Annotated[float, Linear(150, 350, "temperature", "C")]
    turned_down: Annotated[float, Choice(tuple("ABPWX"), f"the gas that is fed at {SHARES} times its pressure in turn")]


class Answer(NamedTuple):
    slow_step: Annotated[Any, Probabilities(FEATURES["slow_step"])]
    a_adsorbs: Annotated[Any, Probabilities(FEATURES["a_adsorbs"])]
    b_adsorbs: Annotated[Any, Probabilities(FEATURES["b_adsorbs"])]
    p_adsorbs: Annotated[Any, Probabilities(FEATURES["p_adsorbs"])]
    w_adsorbs: Annotated[Any, Probabilities(FEATURES["w_adsorbs"])]
    x_adsorbs: Annotated[Any, Probabilities(FEATURES["x_adsorbs"])]
    inlet_per_s: Annotated[float, net_rate(INLET)]
    outlet_per_s: Annotated[float, net_rate(OUTLET)]
    impure_per_s: Annotated[float, net_rate(IMPURE)]


def ln_rates(law: Law, given: Given, run: Run) -> Any:
    gas, logarithms = int(run.turned_down), np.zeros(STEPS)  # the gases are the first fields of a run
    for step in range(STEPS):
        feed = replaced(run, gas, SHARES[step] * run[gas])
        rate = forward_rate(law, feed, given.equilibrium_per_bar, given.heat_kj_mol)
        logarithms[step] = math.log(BLANK + rate / (1 + rate / CEILING))
    return logarithms


def in_the_plant(law: Law, given: Given, feed: Feed) -> float:
    approach = feed.p_bar / (given.equilibrium_per_bar * feed.a_bar * feed.b_bar)
    return forward_rate(law, feed, given.equilibrium_per_bar, given.heat_kj_mol) * (1 - approach)


def solve(law: Law, given: Given, follow_up: Any) -> tuple[float, ...]:
    rates = in_the_plant(law, given, INLET), in_the_plant(law, given, OUTLET), in_the_plant(law, given, IMPURE)
    features = law.slow_step, law.a_adsorbs, law.b_adsorbs, law.p_adsorbs, law.w_adsorbs, law.x_adsorbs
    return features + rates


def feature_scores(answer: Answer, law: Law) -> tuple[float, ...]:
    return (
        spherical(answer.slow_step, law.slow_step),
        spherical(answer.a_adsorbs, law.a_adsorbs),
        spherical(answer.b_adsorbs, law.b_adsorbs),
        spherical(answer.p_adsorbs, law.p_adsorbs),
        spherical(answer.w_adsorbs, law.w_adsorbs),
        spherical(answer.x_adsorbs, law.x_adsorbs),
    )


def law_score(answer: Answer, law: Law, given: Given) -> float:
    slow, a, b, p, w, x = feature_scores(answer, law)
    return slow * a * b * p * w * x


def mean_feature_score(answer: Answer, law: Law, given: Given) -> float:
    scores = feature_scores(answer, law)
    return sum(scores) / len(scores)


def rate_error(field: str) -> Any:
    return lambda answer, right, given: log_error(getattr(answer, field), getattr(right, field)) / RATE_WIDTH


RATES = Reading(
    "rate_per_s",
    Log(BLANK, CEILING, "forward rate for each site", "1/s"),
    ln_rates,
    f"{BLANK:g} + r / (1 + r / {CEILING:g}), where {MODEL}",
    Series("share", "", SHARES),
)

SURFACE = Family(
    name="surface",
    title="A rate law on a solid catalyst",
    task="The gases A and B give P on a solid catalyst, and W and X are impurities that do not react. Each run feeds a "
    "small reactor with the pressures that you choose, and turns one gas down in steps. A tracer gives the forward "
    f"rate, even near equilibrium. The empty reactor gives {BLANK:g} /s, and diffusion allows at most {CEILING:g} /s. "
    "Find what adsorbs and which step is slow. Predict the net rate, free of diffusion, at three places in a plant at "
    f"{REFERENCE_C:g} C.",
    Given=Given,
    Hidden=Law,
    Answer=Answer,
    admits=Condition(is_sound, SOUNDNESS),
    budget=5,
    levels={1: {"budget": 7}, 3: {"budget": 4}},
    operations=(
        Operation("run", Run, "Feed the reactor, and read the rates.", reading=RATES, noise=Gaussian("rate_sd")),
    ),
    solve=solve,
    parts={
        "predictions": Bell(
            0.5,
            {place: rate_error(f"{place}_per_s") for place in ("inlet", "outlet", "impure")},
            f"the rms, over the three places, of ln(your rate / the true one) / {RATE_WIDTH}",
            of_solution=True,
        ),
        "law": Score(
            0.5,
            law_score,
            "the product, over the six features, of p(the true option) / sqrt(the sum of p^2 over the options)",
            shaped=mean_feature_score,
        ),
    },
)
