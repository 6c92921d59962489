"""Which rate law does A -> P follow? Five candidates, each in its integrated form."""

import math
from typing import Annotated, NamedTuple

import numpy as np

from chemlab_gym import exact
from chemlab_gym.declaration.family import Family, Prior
from chemlab_gym.declaration.fields import spreads
from chemlab_gym.declaration.instruments import Noise, Reading
from chemlab_gym.declaration.parts import Bell, Leverage
from chemlab_gym.declaration.quantities import Choice, Linear, Log, Next, NoiseLevel
from chemlab_gym.gyms.single import LabEnv
from chemlab_gym.scoring import log_error, per_noise, rms, signal_error

LAWS = ("zero-order", "first-order", "second-order", "reversible", "autocatalytic")
ZERO_ORDER, FIRST_ORDER, SECOND_ORDER, REVERSIBLE, AUTOCATALYTIC = range(len(LAWS))

BACKGROUND_MM = 0.3  # the scatter does not vanish with the concentration

RATE_WIDTH, SECOND_RATE_WIDTH = 0.05, 0.10
PREDICTION_WIDTH = 0.08
CONCENTRATION_FLOOR = 0.01

_K = "rate constant k: mM/min for zero order, 1/(mM min) for second order, and otherwise 1/min"
_REVERSE = "reverse constant k_r, which counts only if the law is reversible"
_CATALYTIC = "catalytic constant k_c, which counts only if the law is autocatalytic"


class Given(NamedTuple):
    # Replicate runs on a stopped-flow instrument scatter by 2.6%.
    relative_sd: Annotated[float, NoiseLevel(0.026, "relative standard deviation of a large concentration")]


class Hidden(NamedTuple):
    rate_law: Annotated[float, Choice(LAWS, "rate law")]
    rate_constant: Annotated[float, Log(0.002, 0.5, _K)]
    reverse_constant_per_min: Annotated[float, Log(0.0004, 1, _REVERSE, "1/min")]
    catalytic_constant_per_mM_min: Annotated[float, Log(0.002, 5, _CATALYTIC, "1/(mM min)")]


class Draws(NamedTuple):
    rate_law: Annotated[float, Choice(LAWS, "rate law")]
    rate_constant: Annotated[float, Log(0.002, 0.5, _K)]
    reverse_ratio: Annotated[float, Log(0.2, 2, "k_r / k")]
    catalytic_ratio_per_mM: Annotated[float, Log(1, 10, "k_c / k", "1/mM")]


_, _RATE_SPREAD, _REVERSE_SPREAD, _CATALYTIC_SPREAD = spreads(Draws)


class Setting(NamedTuple):
    initial_mM: Annotated[float, Log(0.2, 10, "starting concentration A0", "mM")]
    time_min: Annotated[float, Log(0.02, 5000, "time t since mixing", "min")]


class Answer(NamedTuple):
    rate_law: Annotated[float, Choice(LAWS, "rate law")]
    rate_constant: Annotated[float, Log(0.001, 1, _K)]
    reverse_constant_per_min: Annotated[float, Log(0.0002, 2, _REVERSE, "1/min", domain="non-negative")]
    catalytic_constant_per_mM_min: Annotated[float, Log(0.001, 10, _CATALYTIC, "1/(mM min)", domain="non-negative")]
    next_initial_mM: Annotated[float, Next("initial_mM", "best starting concentration for one more reading")]
    next_time_min: Annotated[float, Next("time_min", "best time for that reading")]
    predicted_concentration_mM: Annotated[float, Linear(0, 10, "concentration that you expect of that reading", "mM")]


# Where the best follow-up is sought: starting concentrations, and multiples of the reaction's own time scale. Weaker
# or earlier readings never gain most. A zero-order one gains most just as A runs out and nothing after, so the search
# stops short of that edge.
_GRID = np.meshgrid(exact.geomspace(1.5, 10, 3), [0.9 * exact.power(1.13, n) for n in range(-4, 28)])
_INITIALS, _MULTIPLES = (axis.ravel() for axis in _GRID)


def to_hidden(draws: Draws, given: Given) -> Hidden:
    k = draws.rate_constant
    return Hidden(draws.rate_law, k, k * draws.reverse_ratio, k * draws.catalytic_ratio_per_mM)


def side_paths(law: float, k_reverse: float, k_catalytic: float, initial: float) -> tuple[float, float]:
    """k_r and k_c A0, or 0 where the law has no such path."""
    return k_reverse if law == REVERSIBLE else 0.0, k_catalytic * initial if law == AUTOCATALYTIC else 0.0


def as_quotient(law: float, k: float, back: float, boost: float, initial: float, time: float) -> tuple[float, ...]:
    """[A] as a numerator and a denominator, and the exponential in them, which the sensitivity needs apart."""
    if law == ZERO_ORDER:
        return max(initial - k * time, 0.0), 1.0, 0.0
    if law == SECOND_ORDER:
        return initial, 1 + k * initial * time, 0.0
    # The other three relax exponentially; with neither a reverse nor a catalysed path, this is first order.
    left = math.exp(-(k + back + boost) * time)
    return initial * (back + (k + boost) * left), k + back + boost * left, left


def remaining(law: float, k: float, k_reverse: float, k_catalytic: float, initial: float, time: float) -> float:
    """[A] at a time, in any consistent units, starting with no product. `law` is a position in LAWS."""
    back, boost = side_paths(law, k_reverse, k_catalytic, initial)
    above, below, _ = as_quotient(law, k, back, boost, initial, time)
    return above / below


def concentration(reaction: Hidden | Answer, given: Given, setting: Setting) -> float:
    k_reverse, k_catalytic = reaction.reverse_constant_per_min, reaction.catalytic_constant_per_mM_min
    law, k = reaction.rate_law, reaction.rate_constant
    return remaining(law, k, k_reverse, k_catalytic, setting.initial_mM, setting.time_min)


def noise_sd(hidden: Hidden, given: Given, setting: Setting, mean: float) -> float:
    return given.relative_sd * (mean + BACKGROUND_MM)


def fraction_left(given: Given, setting: Setting, reading: float) -> tuple[float]:
    return (2 * reading / setting.initial_mM - 1,)


def sensitivity(hidden: Hidden, given: Given, setting: Setting) -> tuple[float, float]:
    """To ln k, and to the logarithm of the law's second constant over k, if it has one."""
    law, k, initial, time = hidden.rate_law, hidden.rate_constant, setting.initial_mM, setting.time_min
    back, boost = side_paths(law, hidden.reverse_constant_per_min, hidden.catalytic_constant_per_mM_min, initial)
    above, below, left = as_quotient(law, k, back, boost, initial, time)
    now, scale = above / below, per_noise(given.relative_sd) / (above + BACKGROUND_MM * below)
    if law in (ZERO_ORDER, SECOND_ORDER):
        slope = initial * now if law == SECOND_ORDER else 1.0 if now > 0 else 0.0
        return -_RATE_SPREAD * k * time * slope * scale, 0.0
    by_relaxation = -time * left * (initial * (k + boost) - now * boost)
    by_second = back * (initial - now + by_relaxation) + boost * ((initial - now) * left + by_relaxation)
    by_rate = k * (initial * left - now + by_relaxation) + by_second
    second_spread = _REVERSE_SPREAD if law == REVERSIBLE else _CATALYTIC_SPREAD
    return _RATE_SPREAD * scale * by_rate, second_spread * scale * by_second


def grid_point(hidden: Hidden, given: Given, number: int) -> Setting:
    law, k, initial = hidden.rate_law, hidden.rate_constant, _INITIALS[number]
    back, boost = side_paths(law, hidden.reverse_constant_per_min, hidden.catalytic_constant_per_mM_min, initial)
    pace = k * initial if law == SECOND_ORDER else k + back + boost
    return Setting(initial, _MULTIPLES[number] * (initial if law == ZERO_ORDER else 1.0) / pace)


def solve(hidden: Hidden, given: Given, follow_up: Setting) -> Answer:
    law, k, k_reverse, k_catalytic = hidden
    prediction = concentration(hidden, given, follow_up)
    return Answer(law, k, k_reverse, k_catalytic, follow_up.initial_mM, follow_up.time_min, prediction)


def law_error(answer: Answer, hidden: Hidden, given: Given) -> float:
    return 0.0 if answer.rate_law == hidden.rate_law else math.inf


def rate_error(answer: Answer, hidden: Hidden, given: Given) -> float:
    return log_error(answer.rate_constant, hidden.rate_constant) / RATE_WIDTH


def second_rate_error(answer: Answer, hidden: Hidden, given: Given) -> float:
    """Where the law has no second constant, the right answer is to name that law."""
    if hidden.rate_law == REVERSIBLE:
        return log_error(answer.reverse_constant_per_min, hidden.reverse_constant_per_min) / SECOND_RATE_WIDTH
    if hidden.rate_law == AUTOCATALYTIC:
        return log_error(answer.catalytic_constant_per_mM_min, hidden.catalytic_constant_per_mM_min) / SECOND_RATE_WIDTH
    return law_error(answer, hidden, given)


def accuracy_error(answer: Answer, hidden: Hidden, given: Given) -> float:
    error = abs(rate_error(answer, hidden, given))
    if hidden.rate_law in (REVERSIBLE, AUTOCATALYTIC):
        error = rms(error, second_rate_error(answer, hidden, given))
    return error + law_error(answer, hidden, given)


def prediction_error(answer: Answer, hidden: Hidden, given: Given) -> float:
    implied = concentration(answer, given, Setting(answer.next_initial_mM, answer.next_time_min))
    return signal_error(answer.predicted_concentration_mM, implied, CONCENTRATION_FLOOR) / PREDICTION_WIDTH


RATE_LAW = Family(
    name="rate-law",
    id="ChemLab/RateLaw-v1",
    title="Rate law",
    task="A reactant A turns into a product P by one of five rate laws. Each reading is a fresh run with no product "
    "at the start: choose the starting concentration and the time, and read how much A is left. Find the rate law "
    "and its constants.",
    Given=Given,
    Hidden=Hidden,
    Setting=Setting,
    Answer=Answer,
    prior=Prior(Draws, to_hidden),
    budget=8,
    reading=Reading(
        "concentration_mM",
        Linear(0, 10, "concentration [A]", "mM"),
        concentration,
        "[A] starts at A0, [P] = A0 - [A], and -d[A]/dt is k until A runs out (zero-order), k [A] (first-order), "
        "k [A]^2 (second-order), k [A] - k_r [P] (reversible) or (k + k_c [P]) [A] (autocatalytic)",
    ),
    noise=Noise(noise_sd, f"Gaussian, with standard deviation relative_sd * ([A] + {BACKGROUND_MM:g} mM)"),
    notes=fraction_left,
    solve=solve,
    accuracy=Bell(
        0.70,
        {"rate_law": law_error, "rate_constant": rate_error, "second_constant": second_rate_error},
        f"ln(your k / true k) / {RATE_WIDTH}; if the true law has a second constant, the rms of that and "
        f"ln(your second constant / true one) / {SECOND_RATE_WIDTH}; infinite if the rate law is wrong",
        overall=accuracy_error,
    ),
    design=Leverage(
        0.15,
        4,
        "the leverage of a reading at next_initial_mM and next_time_min in a fit of the true law's constants to "
        "the prior and your readings, at their true values and with every reading weighted by its true inverse "
        "variance (for zero order, the best is taken at no more than 90% conversion)",
        sensitivity,
        grid_point,
        candidates=len(_MULTIPLES),
        scaled=True,
    ),
    consistency=Bell(
        0.15,
        {"prediction": prediction_error},
        f"(predicted_concentration_mM - C) / (C + {CONCENTRATION_FLOOR}) / {PREDICTION_WIDTH}, where C is the "
        "concentration that your law and constants give at next_initial_mM and next_time_min",
    ),
)


class RateLawEnv(LabEnv):
    family = RATE_LAW
