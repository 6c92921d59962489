"""The Langmuir-Hinshelwood-Hougen-Watson rate laws of A + B <=> P on a solid, beside the impurities W and X.

One step is slow, and all the others are at equilibrium (Yang and Hougen, Chem. Eng. Prog. 46, 146, 1950). A law is a
record of what adsorbs and which step is slow, with its constants. A feed is a record of pressures and a temperature.
"""

import math
from itertools import combinations
from typing import Annotated, Any, NamedTuple

from chemlab_gym.declaration.quantities import Choice, Linear, Log
from chemlab_gym.reactions.heating import ZERO_C, R, arrhenius

REFERENCE_C, TYPICAL_BAR = 250.0, 0.1

SLOW_STEPS = {
    "adsorption of A": "A sticks to the surface",
    "adsorption of B": "B sticks to the surface",
    "reaction": "all of A meets all of B in one step, and one of them may strike from the gas",
    "half of A": "A is split, and its first half meets B",
    "half of B": "B is split, and its first half meets A",
    "half of each": "both are split, and their first halves meet",
    "desorption of P": "P leaves the surface",
}
STICKS_A, STICKS_B, REACTION, HALF_OF_A, HALF_OF_B, HALF_OF_EACH, LEAVES_P = range(len(SLOW_STEPS))
FORMS = {"no": "it stays in the gas", "whole": "a molecule takes one site", "split": "each half takes one site"}
IN_THE_GAS, WHOLE, SPLIT = range(len(FORMS))
SECOND_SITES = ("none", *(" + ".join(("B", *gases)) for count in range(4) for gases in combinations("PWX", count)))
P_APART, W_APART, X_APART = (tuple(float(gas in gases) for gases in SECOND_SITES) for gas in "PWX")

MODEL = """r is the forward rate of the slow step, whose k follows the Arrhenius equation.
  For each free site a gas holds K p sites if whole, and sqrt(K p) if split. ln K + S / R is proportional to 1 / T
  Where a gas's own step is slow, its p there is the one at equilibrium with the other two
  adsorption: r = k * p * the share of free sites, squared if the gas splits
  desorption: r = k * the coverage of P, likewise
  otherwise: r = k * a factor for each of A and B. That is p for one in the gas, and else its coverage, squared if it \
is split, unless the slow step takes half of it"""
SOUNDNESS = (
    "A or B adsorbs, and the slow step has what it needs. There is a second kind of site only if adsorbed A meets "
    "adsorbed B in the slow step, and it holds only gases that adsorb"
)


def _form(gas: str) -> Choice:
    return Choice(tuple(FORMS), f"whether {gas} adsorbs", facts=tuple(FORMS.values()))


def _strength(gas: str) -> Log:
    adsorbed = f"{gas.lower()}_adsorbs", "whole", "split"
    return Log(0.5, 100, f"adsorption constant K of {gas} at {REFERENCE_C:g} C", "1/bar", when=adsorbed)


class Law(NamedTuple):
    slow_step: Annotated[float, Choice(tuple(SLOW_STEPS), "the slow step", facts=tuple(SLOW_STEPS.values()))]
    a_adsorbs: Annotated[float, _form("A")]
    b_adsorbs: Annotated[float, _form("B")]
    p_adsorbs: Annotated[float, _form("P")]
    w_adsorbs: Annotated[float, _form("W")]
    x_adsorbs: Annotated[float, _form("X")]
    second_sites: Annotated[float, Choice(SECOND_SITES, "the gases that adsorb on a second kind of site instead")]
    rate_per_s: Annotated[float, Log(1e-4, 1, f"r at {REFERENCE_C:g} C, with {TYPICAL_BAR} bar of each gas", "1/s")]
    ea_kj_mol: Annotated[float, Linear(70, 140, "activation energy of the slow step's k", "kJ/mol")]
    entropy_loss: Annotated[float, Linear(70, 120, "entropy S that any gas loses as it adsorbs", "J/(mol K)")]
    ka_per_bar: Annotated[float, _strength("A")]
    kb_per_bar: Annotated[float, _strength("B")]
    kp_per_bar: Annotated[float, _strength("P")]
    kw_per_bar: Annotated[float, _strength("W")]
    kx_per_bar: Annotated[float, _strength("X")]


class Feed(NamedTuple):
    a_bar: float
    b_bar: float
    p_bar: float
    w_bar: float
    x_bar: float
    temperature_C: float = REFERENCE_C


TYPICAL = Feed(*[TYPICAL_BAR] * 5)


def is_sound(law: Law, given: Any) -> bool:
    """No two laws that pass are the same function of the pressures, so all that they state can be found out."""
    slow, a, b, sites = law.slow_step, law.a_adsorbs, law.b_adsorbs, int(law.second_sites)
    if sites and not (a and b and REACTION <= slow <= HALF_OF_EACH):
        return False
    if P_APART[sites] > law.p_adsorbs or W_APART[sites] > law.w_adsorbs or X_APART[sites] > law.x_adsorbs:
        return False
    if slow in (HALF_OF_A, HALF_OF_B, HALF_OF_EACH):
        return (a == SPLIT or slow == HALF_OF_B) and (b == SPLIT or slow == HALF_OF_A)
    if slow in (STICKS_A, STICKS_B):
        return (a if slow == STICKS_A else b) > 0
    return a + b > 0 and (slow == REACTION or law.p_adsorbs > 0)


def _per_free_site(adsorbs: float, k_per_bar: float, bar: float, law: Law, celsius: float) -> float:
    """The sites that a gas holds for each free one. Its heat of adsorption follows from its K and the entropy."""
    if adsorbs == IN_THE_GAS:
        return 0.0
    heat = (REFERENCE_C + ZERO_C) * (R * math.log(k_per_bar) + law.entropy_loss / 1e3)
    held = arrhenius(k_per_bar, -heat, REFERENCE_C, celsius) * bar
    return math.sqrt(held) if adsorbs == SPLIT else held


def _supply(adsorbs: float, bar: float, coverage: float, is_halved: bool) -> float:
    """A gas's factor in the rate of a step on the surface."""
    if adsorbs == IN_THE_GAS:
        return bar
    return coverage * coverage if adsorbs == SPLIT and not is_halved else coverage


def _rate_over_k(law: Law, feed: Any, equilibrium: float) -> float:
    slow, celsius, sites = law.slow_step, feed.temperature_C, int(law.second_sites)
    a_bar = feed.p_bar / (equilibrium * feed.b_bar) if slow == STICKS_A else feed.a_bar
    b_bar = feed.p_bar / (equilibrium * feed.a_bar) if slow == STICKS_B else feed.b_bar
    p_bar = equilibrium * feed.a_bar * feed.b_bar if slow == LEAVES_P else feed.p_bar
    a = _per_free_site(law.a_adsorbs, law.ka_per_bar, a_bar, law, celsius)
    b = _per_free_site(law.b_adsorbs, law.kb_per_bar, b_bar, law, celsius)
    p = _per_free_site(law.p_adsorbs, law.kp_per_bar, p_bar, law, celsius)
    w = _per_free_site(law.w_adsorbs, law.kw_per_bar, feed.w_bar, law, celsius)
    x = _per_free_site(law.x_adsorbs, law.kx_per_bar, feed.x_bar, law, celsius)
    apart = b + P_APART[sites] * p + W_APART[sites] * w + X_APART[sites] * x if sites else 0.0
    free = 1 / (1 + a + (b + p + w + x - apart))
    if slow == STICKS_A:
        return float(feed.a_bar * free * (free if law.a_adsorbs == SPLIT else 1.0))
    if slow == STICKS_B:
        return float(feed.b_bar * free * (free if law.b_adsorbs == SPLIT else 1.0))
    if slow == LEAVES_P:
        return _supply(law.p_adsorbs, 0.0, p * free, False)
    from_a = _supply(law.a_adsorbs, feed.a_bar, a * free, slow in (HALF_OF_A, HALF_OF_EACH))
    b_coverage = b / (1 + apart) if sites else b * free
    return from_a * _supply(law.b_adsorbs, feed.b_bar, b_coverage, slow in (HALF_OF_B, HALF_OF_EACH))


def forward_rate(law: Law, feed: Any, equilibrium: float, heat_kj_mol: float) -> float:
    """The reaction's equilibrium constant is that at the reference temperature."""
    k, celsius = law.rate_per_s / _rate_over_k(law, TYPICAL, equilibrium), feed.temperature_C
    over_k = _rate_over_k(law, feed, arrhenius(equilibrium, heat_kj_mol, REFERENCE_C, celsius))
    return arrhenius(k, law.ea_kj_mol, REFERENCE_C, celsius) * over_k
