"""Acid-base equilibria in water: a full charge balance with Davies activity coefficients.

Everything here is plain scalar Python that Numba can compile, and checks nothing; `solution_ph` is the
checked way in. Concentrations are in mol/kg, which is close to mol/L in dilute solution.
"""

import math
from typing import NamedTuple

import numpy as np

from chemlab_gym.chemistry.buffers import BUFFERS, Step
from chemlab_gym.scoring import LN10

GAS_CONSTANT = 8.314462618  # J/(mol K)
STANDARD_TEMPERATURE_K = 298.15

# An acid with all its conjugate bases: total, charge when fully protonated, Ka1, Ka2, Ka3 (0 if absent).
System = tuple[float, float, float, float, float]

BUFFER_INDEX = {name: index for index, name in enumerate(BUFFERS)}
_CHARGES = np.array([buffer.charge for buffer in BUFFERS.values()], dtype=float)
_STEPS = np.array([(*buffer.steps, Step(math.inf), Step(math.inf))[:3] for buffer in BUFFERS.values()])
_CHARGES.flags.writeable = _STEPS.flags.writeable = False

_LAST_STEP = 1e-3  # Newton's error after a step is about that step's square
_LONGEST_STEP = 1.6
_UNGUARDED_STEPS = 5
_DAVIES_CEILING = 2.0  # an ionic strength far past any valid one, which keeps wild trial points finite


class Guess(NamedTuple):
    basicity: float
    strength: float  # ionic
    gamma_squared: float


class Move(NamedTuple):
    """A step from a guess, and what was found there."""

    step: float  # in ln(basicity)
    strength_step: float
    ln_activity_fall: float  # of H+
    net: float  # charge
    found: float  # ionic strength
    damping: float  # by which a step in the strength alone falls short of the gap to that


def pka_at(pka: float, enthalpy_kj_mol: float, heat_capacity_j_k_mol: float, temperature_K: float) -> float:
    """Van 't Hoff's equation with a constant heat capacity change, from the values at 298.15 K."""
    ratio = STANDARD_TEMPERATURE_K / temperature_K
    enthalpy_term = enthalpy_kj_mol * (1000.0 / STANDARD_TEMPERATURE_K) * (ratio - 1.0)
    heat_capacity_term = heat_capacity_j_k_mol * (ratio - 1.0 - math.log(ratio))
    return pka + (enthalpy_term - heat_capacity_term) * (1.0 / (GAS_CONSTANT * LN10))


def debye_huckel_a(temperature_K: float) -> float:
    """The limiting slope in water: a parabola through the values of PHREEQC (USGS) from 0 to 50 C."""
    celsius = temperature_K - 273.15
    return 0.4908 + celsius * (6.6e-4 + 4.3e-6 * celsius)


def pkw(temperature_K: float) -> float:
    """The ion product of water, with the coefficients of the PHREEQC database."""
    t = temperature_K
    return -293.29227 + t * (6.996455e-5 * t - 0.1360833) + 10576.913 / t + 123.73158 / LN10 * math.log(t)


def davies(ionic_strength: float, slope: float) -> float:
    """log10 of a singly charged ion's activity coefficient; an ion of charge z has z^2 times this."""
    root = math.sqrt(ionic_strength)
    return -slope * (root / (1.0 + root) - 0.3 * ionic_strength)


def from_pk(pk: float) -> float:
    return math.exp(-LN10 * pk) if pk < math.inf else 0.0


def acid_system(total: float, charge: float, pka1: float, pka2: float = math.inf, pka3: float = math.inf) -> System:
    """An acid of up to three protons, by its pKa values at zero ionic strength."""
    return float(total), float(charge), from_pk(pka1), from_pk(pka2), from_pk(pka3)


def buffer_pka(index: int, step: int, temperature_K: float) -> float:
    """The pKa of step 0, 1 or 2 of the buffer at `BUFFER_INDEX[name]`; infinite if it has no such step."""
    return pka_at(_STEPS[index, step, 0], _STEPS[index, step, 1], _STEPS[index, step, 2], temperature_K)


def buffer_system(index: int, total: float, temperature_K: float) -> System:
    """The buffer at `BUFFER_INDEX[name]`."""
    return acid_system(
        total,
        _CHARGES[index],
        buffer_pka(index, 0, temperature_K),
        buffer_pka(index, 1, temperature_K),
        buffer_pka(index, 2, temperature_K),
    )


def conditional_constants(system: System, gamma_squared: float) -> tuple[float, float, float]:
    """Each step's [base]/[acid] per unit of basicity, which is 1/(gamma^2 [H+]), or [OH-]/Kw.

    As an ion's coefficient is gamma^(z^2), that is Ka gamma^(2z) for an acid of charge z, from -3 to 3.
    """
    _, charge, ka1, ka2, ka3 = system
    inverse = 1.0 / gamma_squared
    each, size = gamma_squared if charge > 0.0 else inverse, abs(charge)
    factor = (each if size > 0.0 else 1.0) * (each if size > 1.0 else 1.0) * (each if size > 2.0 else 1.0)  # no loop
    return ka1 * factor, ka2 * factor * inverse, ka3 * factor * (inverse * inverse)


def charge_moments(system: System, basicity: float, gamma_squared: float) -> tuple[float, float, float, float]:
    """The means of z, z^2, z^3 and z^4 over a system's species. The first is its mean charge."""
    k1, k2, k3 = conditional_constants(system, gamma_squared)
    second = k1 * basicity
    third = second * (k2 * basicity)
    fourth = third * (k3 * basicity)
    z = system[1]
    sum1 = sum2 = sum3 = sum4 = 0.0
    for amount in (1.0, second, third, fourth):
        sum1 += amount * z
        sum2 += amount * (z * z)
        sum3 += amount * (z * z * z)
        sum4 += amount * (z * z * z * z)
        z -= 1.0
    scale = 1.0 / ((1.0 + second) + (third + fourth))
    return sum1 * scale, sum2 * scale, sum3 * scale, sum4 * scale


def released(constant: float, donor: float, acceptor: float) -> float:
    """The x in constant = x (acceptor + x) / (donor - x): the H+ from an acid, or the OH- from a base."""
    linear = acceptor + constant
    root = math.sqrt(max(linear * linear + 4.0 * constant * donor, 0.0))
    return 2.0 * constant * donor / (linear + root) if linear > 0.0 else 0.5 * (root - linear)


def first_guess(system: System, cations: float, anions: float, kw: float, slope: float) -> Guess:
    """The solution, nearly, from the step that the strong ions have reached."""
    total, charge, _, ka2, ka3 = system
    removed = total * charge + cations - anions
    step = 2 if ka3 > 0.0 and removed > 2.0 * total else 1 if ka2 > 0.0 and removed > total else 0
    base = removed - step * total
    acid = total - base
    z = charge - step
    formed = min(max(base, 0.0), total)
    squares = (total - formed) * z * z + formed * (z - 1.0) * (z - 1.0) + abs(base - formed)
    ionic_strength = min(0.5 * (cations + anions + squares) + 1e-7, _DAVIES_CEILING)
    gamma_squared = math.exp(2.0 * LN10 * davies(ionic_strength, slope))

    k1, k2, k3 = conditional_constants(system, gamma_squared)
    before, k, after = (0.0, k1, k2) if step == 0 else (k1, k2, k3) if step == 1 else (k2, k3, 0.0)
    # The neighbouring steps take up H+ and OH- beside the water, which near an equivalence point sets the pH.
    per_hydrogen = 1.0 + (total - formed) * gamma_squared / before if before > 0.0 else 1.0
    per_basicity = kw + formed * after
    neutral = math.sqrt(per_hydrogen / (per_basicity * gamma_squared))
    is_acidic = acid * k * neutral > base
    if is_acidic:
        constant, donor, acceptor = k * per_hydrogen / gamma_squared, acid, base
    else:
        constant, donor, acceptor = per_basicity / k, base, acid
    ions = released(constant, donor, acceptor)
    basicity = min(per_hydrogen / (ions * gamma_squared), neutral) if is_acidic else max(ions / per_basicity, neutral)
    return guess_at(basicity, min(max(ionic_strength, ions), _DAVIES_CEILING), slope)


def newton_step(systems: tuple[System, ...], cations: float, anions: float, kw: float, slope: float, at: Guess) -> Move:
    """Newton's method moves ln(basicity) and the ionic strength together."""
    basicity, strength, gamma_squared = at
    hydrogen, hydroxide = 1.0 / (basicity * gamma_squared), kw * basicity
    # The sums of c z and c z^2, and their derivatives by ln(basicity) and by ln(gamma^2).
    net, net_by_basicity = cations - anions + hydrogen - hydroxide, -hydrogen - hydroxide
    squares, squares_by_basicity = cations + anions + hydrogen + hydroxide, hydroxide - hydrogen
    net_by_gamma = squares_by_gamma = -hydrogen
    for system in systems:
        total = system[0]
        z1, z2, z3, z4 = charge_moments(system, basicity, gamma_squared)
        variance, covariance = total * (z2 - z1 * z1), total * (z3 - z1 * z2)
        net += total * z1
        net_by_basicity -= variance
        net_by_gamma -= 0.5 * (covariance + variance)
        squares += total * z2
        squares_by_basicity -= covariance
        squares_by_gamma -= 0.5 * (total * (z4 - z2 * z2) + covariance)

    root = math.sqrt(strength)
    gamma_by_strength = -2.0 * LN10 * slope * (0.5 / (root * (1.0 + root) * (1.0 + root)) - 0.3)
    found = 0.5 * squares
    if found > _DAVIES_CEILING:
        found, squares_by_basicity, squares_by_gamma = _DAVIES_CEILING, 0.0, 0.0
    gap = found - strength
    damping = max(1.0 - 0.5 * squares_by_gamma * gamma_by_strength, 0.5)
    coupling = net_by_gamma * gamma_by_strength
    scale = 1.0 / min(net_by_basicity * damping + 0.5 * coupling * squares_by_basicity, -1e-300)
    step = -(net * damping + coupling * gap) * scale
    strength_step = (net_by_basicity * gap - 0.5 * squares_by_basicity * net) * scale
    return Move(step, strength_step, step + 0.5 * gamma_by_strength * strength_step, net, found, damping)


def guess_at(basicity: float, strength: float, slope: float) -> Guess:
    return Guess(basicity, strength, math.exp(2.0 * LN10 * davies(strength, slope)))


def moved(at: Guess, move: Move, slope: float) -> Guess:
    bounded = min(max(move.step, -_LONGEST_STEP), _LONGEST_STEP)
    strength = at.strength + move.strength_step if bounded == move.step else move.found
    basicity = at.basicity * (2.0 + bounded) / (2.0 - bounded)  # exp(step), to second order
    return guess_at(basicity, min(max(strength, 0.1 * move.found), _DAVIES_CEILING), slope)


def ph_after(at: Guess, move: Move) -> float:
    return (0.5 * math.log(at.basicity * at.basicity * at.gamma_squared) + move.ln_activity_fall) * (1.0 / LN10)


def charge_balance(
    systems: tuple[System, ...], cations: float, anions: float, kw: float, slope: float
) -> tuple[float, float]:
    """The pH (of the activity, to 1e-6) and ionic strength of one or more systems among strong 1:1 ions.

    `slope` is the Debye-Hueckel A, or 0 for an ideal solution. The first guess suits the first system. If a few
    steps do not settle it, the root is bracketed, so that it always converges.
    """
    at, low, high = first_guess(systems[0], cations, anions, kw, slope), 1e-3, 1e19
    for iteration in range(500):
        move = newton_step(systems, cations, anions, kw, slope, at)
        if abs(move.step) < _LAST_STEP and abs(move.strength_step) < _LAST_STEP * at.strength:
            return ph_after(at, move), at.strength + move.strength_step
        (basicity, strength, _), at = at, moved(at, move, slope)
        if iteration < _UNGUARDED_STEPS:
            continue
        gap = move.found - strength
        if abs(gap) > 1e-9 * strength:  # the sign of the net charge is only to be trusted once this is settled
            strength = min(max(strength + gap / move.damping, 0.5 * move.found), _DAVIES_CEILING)
        else:
            low, high = (basicity, high) if move.net > 0.0 else (low, basicity)
            basicity = at.basicity if abs(move.step) < 0.5 and low < at.basicity < high else math.sqrt(low * high)
        at = guess_at(basicity, strength, slope)
    raise ArithmeticError("the charge balance did not converge")


def buffer_ph(system: System, cations: float, anions: float, temperature_K: float) -> float:
    """The pH of any mix of the two forms of a step whose pKa is 6 to 9, and over 4 from the buffer's others.

    There the first guess is so near that two steps come within 2e-4, and 1e-6 where it buffers. So it needs no loop,
    and vectorises.
    """
    kw, slope = from_pk(pkw(temperature_K)), debye_huckel_a(temperature_K)
    at = first_guess(system, cations, anions, kw, slope)
    at = moved(at, newton_step((system,), cations, anions, kw, slope, at), slope)
    return ph_after(at, newton_step((system,), cations, anions, kw, slope, at))
