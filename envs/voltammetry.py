"""Cyclic voltammetry of a compound O, which an electrode reduces to R, by one of nine mechanisms.

All species diffuse alike. So each concentration is a sum of three layers: the electrons that O has taken, the same less
what a chemical step has done with them, and the second electrons.
"""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np

from chemlab_gym.chemistry.diffusion import LAYER, begin_step, end_step, set_decay
from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.groups import Probabilities
from chemlab_gym.declaration.instruments import Cost, Noise, Operation, Reading, Series
from chemlab_gym.declaration.parts import Bell, Score
from chemlab_gym.declaration.quantities import Choice, Linear, Log, LogNormal, NoiseLevel, Normal
from chemlab_gym.scoring import clip, log_error, spherical

FARADAY, F_OVER_RT, AREA_CM2 = 96485.33, 38.9217, 0.0707  # at 25 C, on a disc of 3 mm
POINTS, STEPS = 40, 160  # of a scan
NUDGE_V, SETTLED_V, MOST_MOVE_V = 1e-5, 5e-4, 0.03  # of Newton's method for the potential
POTENTIAL_WIDTH, CONSTANT_WIDTH = 0.01, 0.25

MECHANISMS = {
    "E": "O + e <=> R, and nothing else",
    "EC": "then R -> P, at k [R]",
    "reversible EC": "then R <=> P, forward at k [R], with K = [P] / [R] at equilibrium",
    "ECE": "then R -> P, at k [R], and the electrode reduces P at once",
    "catalytic": "then R -> O, at k [R], by a substrate in great excess",
    "CE": "first O <=> Y, forward at k [O], with K = [Y] / [O] at equilibrium; Y is not reduced",
    "dimerisation": "then 2 R -> D, which uses R at 2 k2 [R]^2",
    "disproportionation": "then 2 R -> O + Q, which uses R at 2 k2 [R]^2",
    "EE": "then R + e <=> Q, which is fast, at a second formal potential",
}
E, EC, REVERSIBLE_EC, ECE, CATALYTIC, CE, DIMERISATION, DISPROPORTIONATION, EE = range(9)
MECHANISM = Choice(tuple(MECHANISMS), "the mechanism", facts=tuple(MECHANISMS.values()))

POTENTIAL = Linear(-2, -0.4, "formal potential of O + e <=> R", "V")
K0 = Log(0.003, 0.1, "its standard rate constant", "cm/s")
K = Log(0.1, 1000, "k", "1/s", when=("mechanism", "EC", "reversible EC", "ECE", "catalytic", "CE"))
K2 = Log(100, 1e6, "k2", "L/(mol s)", when=("mechanism", "dimerisation", "disproportionation"))
EQUILIBRIUM = Log(2, 20, "K", when=("mechanism", "reversible EC", "CE"))
GAP = Linear(0.01, 0.3, "the first formal potential less the second", "V", when=("mechanism", "EE"))


class Given(NamedTuple):
    current_sd: Annotated[float, NoiseLevel(0.08, "scatter of a current")]


class Hidden(NamedTuple):
    mechanism: Annotated[float, MECHANISM]
    potential_V: Annotated[float, POTENTIAL]
    k0_cm_s: Annotated[float, K0]
    k_per_s: Annotated[float, K]
    k2_per_M_s: Annotated[float, K2]
    equilibrium: Annotated[float, EQUILIBRIUM]
    gap_V: Annotated[float, GAP]
    diffusion_cm2_s: Annotated[float, LogNormal(1e-5, 0.4, "diffusion coefficient", "cm2/s")]
    resistance_ohm: Annotated[float, Log(50, 600, "uncompensated resistance", "ohm")]
    capacitance_uF: Annotated[float, Log(1, 4, "capacitance of the double layer", "uF")]
    background_uS: Annotated[float, Normal(0, 1.5, "slope of the baseline, which is 0 at 0 V", "uA/V")]


class Answer(NamedTuple):
    mechanism: Annotated[Any, Probabilities(MECHANISM)]
    potential_V: Annotated[float, POTENTIAL]
    k0_cm_s: Annotated[float, K0]
    k_per_s: Annotated[float, K]
    k2_per_M_s: Annotated[float, K2]
    equilibrium: Annotated[float, EQUILIBRIUM]
    gap_V: Annotated[float, GAP]


class Scan(NamedTuple):
    start_V: Annotated[float, Linear(-1.9, -0.1, "potential at which it starts and ends", "V")]
    window_V: Annotated[float, Linear(0.3, 1, "how far it goes down from there", "V")]
    rate_V_s: Annotated[float, Log(0.02, 200, "scan rate", "V/s")]
    concentration_mM: Annotated[float, Log(0.1, 5, "the compound, in all its forms", "mmol/L")]


def applied(scan: Scan, share: float) -> float:
    return scan.start_V - scan.window_V * (1 - abs(1 - 2 * share))


def at_the_electrode(hidden: Hidden, taken: float, kept: float, twice: float) -> tuple[float, float, float]:
    """O, R and what is reduced twice, from the layers, as shares of the compound. `twice` is that share of R in EE."""
    mechanism, lost, active = hidden.mechanism, taken - kept, 1 / (1 + hidden.equilibrium)
    if mechanism == CE:
        return active * (1 - lost) - kept, taken, 0.0
    if mechanism == REVERSIBLE_EC:
        return 1 - taken, kept + active * lost, 0.0
    regained = lost if mechanism == CATALYTIC else lost / 2 if mechanism == DISPROPORTIONATION else 0.0
    return 1 - taken + regained, kept * (1 - twice), lost if mechanism == ECE else kept * twice


def fluxes(hidden: Hidden, volts: float, transfer: float, layers: Any) -> tuple[float, float]:
    """Of the first and the second electrons, by the Butler-Volmer equation with a transfer coefficient of a half."""
    (taken, taken_gain), (kept, kept_gain), (second, second_gain) = layers
    root = math.exp(0.5 * F_OVER_RT * (volts - hidden.potential_V))
    twice = 1 / (1 + root * root * math.exp(F_OVER_RT * hidden.gap_V)) if hidden.mechanism == EE else 0.0
    o, r, q = at_the_electrode(hidden, taken, kept, twice)
    o_then, r_then, q_then = at_the_electrode(hidden, taken + taken_gain, kept + kept_gain, twice)  # after a flux of 1
    flux = (o - r * root * root) / (root / transfer + o - o_then + (r_then - r) * root * root)
    return flux, (q + (q_then - q) * flux - second) / second_gain


def currents(hidden: Hidden, given: Given, scan: Scan) -> Any:
    seconds = 2 * scan.window_V / scan.rate_V_s / STEPS
    speed = math.sqrt(hidden.diffusion_cm2_s / seconds)
    per_flux, transfer = -FARADAY * AREA_CM2 * scan.concentration_mM * speed, hidden.k0_cm_s / speed
    per_volt, volts_per_uA = hidden.capacitance_uF / seconds, hidden.resistance_ohm / 1e6
    first_order = hidden.k_per_s * seconds * (1 + 1 / hidden.equilibrium if hidden.equilibrium else 1.0)
    second_order = 2e-3 * hidden.k2_per_M_s * scan.concentration_mM * seconds
    taken, kept, second, trace = np.zeros(LAYER), np.zeros(LAYER), np.zeros(LAYER), np.zeros(POINTS)
    set_decay(taken, 0.0, 0.0)
    set_decay(second, 0.0, 0.0)
    now = before = scan.start_V
    for step in range(STEPS):
        if second_order or not step:
            set_decay(kept, first_order, second_order)
        layers = begin_step(taken, 0.0), begin_step(kept, second_order), begin_step(second, 0.0)
        target, past, volts = applied(scan, (step + 1) / STEPS), 2 * now - 0.5 * before, 2 * now - before
        for _ in range(60):  # the resistance takes its part of the applied potential
            one, two = fluxes(hidden, volts, transfer, layers)
            one_nudged, two_nudged = fluxes(hidden, volts + NUDGE_V, transfer, layers)
            one_slope, two_slope = (one_nudged - one) / NUDGE_V, (two_nudged - two) / NUDGE_V
            current = per_flux * (one + two) + per_volt * (1.5 * volts - past)
            slope = max(per_flux * (one_slope + two_slope), 0.0) + 1.5 * per_volt
            move = clip(
                (target - volts - volts_per_uA * current) / (1 + volts_per_uA * slope), -MOST_MOVE_V, MOST_MOVE_V
            )
            volts += move
            if abs(move) < SETTLED_V:
                break
        end_step(taken, one + one_slope * move)
        end_step(kept, one + one_slope * move)
        end_step(second, two + two_slope * move)
        now, before = volts, now
        trace[step * POINTS // STEPS] = current + slope * move + hidden.background_uS * target
    return trace


def potential_error(field: str) -> Any:
    return lambda answer, hidden, given: (getattr(answer, field) - getattr(hidden, field)) / POTENTIAL_WIDTH


def constant_error(field: str) -> Any:
    return lambda answer, hidden, given: log_error(getattr(answer, field), getattr(hidden, field)) / CONSTANT_WIDTH


CURRENT = Reading(
    "current_uA",
    Linear(-200, 200, "current, which is negative for a reduction", "uA"),
    currents,
    "that of the mechanism, under planar diffusion with one coefficient for all species, + capacitance * dE/dt + the "
    "baseline. O + e <=> R follows the Butler-Volmer equation with a transfer coefficient of 0.5, at E = the applied "
    "potential - resistance * the first two currents",
    Series(
        "applied_V",
        "V",
        tuple((point + 1) / POINTS for point in range(POINTS)),
        place=applied,
        rule=f"in {POINTS} equal steps from start_V down by window_V, and back",
    ),
)

VOLTAMMETRY = Family(
    name="voltammetry",
    title="A mechanism, by cyclic voltammetry",
    task=f"An electrode of {AREA_CM2} cm2 reduces a compound O to R at 25 C, and a chemical step may come before or "
    "after. Each scan starts in a fresh, still solution. Find the mechanism, the formal potential, and the constants "
    "that the mechanism has.",
    Given=Given,
    Hidden=Hidden,
    Answer=Answer,
    budget=9,
    levels={1: {"budget": 14}, 3: {"budget": 7}},
    operations=(
        Operation(
            "scan",
            Scan,
            "Sweep the potential down and back, and read the current.",
            cost=Cost(lambda given, scan: 2 + scan.concentration_mM / 5, 2, "2 + concentration_mM / 5"),
            reading=CURRENT,
            noise=Noise(
                lambda hidden, given, scan, mean: given.current_sd * (abs(mean) + 20 * math.sqrt(scan.rate_V_s)),
                "Gaussian, with standard deviation current_sd * (|the true current| + 20 * sqrt(rate_V_s))",
            ),
        ),
    ),
    solve=lambda hidden, given, follow_up: hidden[:7],
    parts={
        "mechanism": Score(
            0.4,
            lambda answer, hidden, given: spherical(answer.mechanism, hidden.mechanism),
            "p(the true mechanism) / sqrt(the sum of p^2 over the mechanisms)",
        ),
        "constants": Bell(
            0.6,
            {
                field: (potential_error if field.endswith("_V") else constant_error)(field)
                for field in Answer._fields[1:]
            },
            f"the rms, over the values that the true mechanism has, of the error / {POTENTIAL_WIDTH} V for a "
            f"potential, and of ln(yours / the true one) / {CONSTANT_WIDTH} for the others",
        ),
    },
)
