"""The algebra of steps, for a network that is an unknown few out of many candidates.

The functions that take a table run as plain Python and compiled.
"""

import math
import re
from collections import Counter
from collections.abc import Callable
from functools import cache
from itertools import chain, combinations_with_replacement, permutations, product
from typing import Any, NamedTuple

import numpy as np

from chemlab_gym.reactions.network import Network
from chemlab_gym.reactions.notation import Step
from chemlab_gym.scoring import replaced

_MOST_PASSES = 30
_ONE_WAY, _SETTLED = 7.0, 0.01  # in RT: a fall after which a thousandth comes back, and a miss that does not matter

Constants = tuple[float, ...]  # one for each candidate step, and 0 for those that are absent


class Candidates(NamedTuple):
    """Every step that the formulas allow, as tables. Steps with the same reactants are next to each other."""

    reactants: Any  # (steps, 2): compounds by number; a first-order step has its one twice
    changes: Any  # (steps, compounds): molecules made, less those used up
    ends_term: Any  # (steps,): whether the next step has other reactants
    reverses: Any  # (steps,): the number of the step that undoes each
    nothing: tuple[float, ...]  # a zero for each compound


def balanced_steps(formulas: dict[str, str]) -> list[str]:
    """One or two molecules on each side, the same atoms on both, and no compound on both."""
    atoms = {
        name: Counter({element: int(count or 1) for element, count in re.findall(r"([A-Z][a-z]?)(\d*)", formula)})
        for name, formula in formulas.items()
    }
    sides = [side for size in (1, 2) for side in combinations_with_replacement(formulas, size)]
    totals = {side: sum((atoms[name] for name in side), Counter[str]()) for side in sides}
    return [
        f"{' + '.join(left)} -> {' + '.join(right)}"
        for left, right in permutations(sides, 2)
        if totals[left] == totals[right] and not set(left) & set(right)
    ]


def renamings(network: Network, formulas: dict[str, str]) -> list[list[str]]:
    """Its steps, under each way of exchanging the names of isomers."""
    isomers = [[name for name in formulas if formulas[name] == formula] for formula in dict.fromkeys(formulas.values())]
    written, found = dict(zip(network.parsed, network.steps, strict=True)), []
    for orders in product(*map(permutations, isomers)):
        new = dict(zip(chain(*isomers), chain(*orders), strict=True)).__getitem__
        sides = ((sorted(map(new, step.reactants)), sorted(map(new, step.products))) for step in network.parsed)
        found.append([written[Step(tuple(left), tuple(right))] for left, right in sides])
    return found[1:]  # the first changes nothing


@cache
def tabulated(network: Network) -> Candidates:
    steps, names = network.parsed, network.species
    numbers = {step: number for number, step in enumerate(steps)}
    return Candidates(
        np.array([[names.index(step.reactants[0]), names.index(step.reactants[-1])] for step in steps]),
        np.array([[step.products.count(name) - step.reactants.count(name) for name in names] for step in steps], float),
        np.array(
            [step.reactants != after.reactants for step, after in zip(steps, [*steps[1:], steps[0]], strict=True)]
        ),
        np.array([numbers[Step(step.products, step.reactants)] for step in steps]),
        (0.0,) * len(names),
    )


def plus(amounts: tuple[float, ...], times: float, change: Any) -> tuple[float, ...]:
    for compound in range(len(amounts)):
        amounts = replaced(amounts, compound, amounts[compound] + times * change[compound])
    return amounts


def can_all_run(table: Candidates, k: Constants, present: tuple[float, ...]) -> bool:
    """Whether each step's reactants are present, or are made from what is."""
    waiting = len(k)
    while True:
        before, waiting = waiting, 0
        for step in range(len(k)):
            if k[step] > 0 and present[table.reactants[step, 0]] * present[table.reactants[step, 1]] > 0:
                for compound in range(len(present)):
                    if table.changes[step, compound] > 0:
                        present = replaced(present, compound, 1.0)
            elif k[step] > 0:
                waiting += 1
        if waiting == 0 or waiting == before:
            return waiting == 0


def runs_downhill(table: Candidates, k: Constants) -> bool:
    """Whether free energies are found that fall in every step. One-way steps in a circle would never rest."""
    energies = table.nothing
    for _ in range(_MOST_PASSES):
        before = energies
        uphill = 0
        for step in range(len(k)):
            if k[step] > 0:
                rise = 0.0
                for compound in range(len(energies)):
                    rise += table.changes[step, compound] * energies[compound]
                if rise >= 0:
                    energies, uphill = plus(energies, -1.0, table.changes[step]), uphill + 1
        if energies == before:
            return uphill == 0
    return False


def has_free_energies(table: Candidates, k: Constants) -> bool:
    """Whether some are found that give each reversible step its k / k_back, and that fall far in each other step.

    Each pass moves them just enough to suit one step after another (Kaczmarz's method).
    """
    energies = table.nothing
    for _ in range(5 * _MOST_PASSES):
        is_settled = True
        for step in range(len(k)):
            if k[step] > 0:
                back, rise, length = k[table.reverses[step]], 0.0, 0.0
                for compound in range(len(energies)):
                    rise += table.changes[step, compound] * energies[compound]
                    length += table.changes[step, compound] ** 2
                excess = rise - math.log(back / k[step]) if back > 0 else rise + 2 * _ONE_WAY
                if abs(excess) > _SETTLED if back > 0 else excess > _ONE_WAY:
                    energies, is_settled = plus(energies, -excess / length, table.changes[step]), False
        if is_settled:
            return True
    return False


def terms_found(
    table: Candidates, yours: Constants, true: Constants, horizon: float, matching: Callable[..., float]
) -> float:
    """An F1 score over the terms of the rate equations, so steps that add up to the same equations score alike.

    A term weighs 1 - exp(-size * horizon), and `matching(size of the difference, your size, true size)` is from 0 to 1.
    """
    your_term, true_term, is_used, found, weights = table.nothing, table.nothing, False, 0.0, 0.0
    for step in range(len(true)):
        if yours[step] > 0 or true[step] > 0:
            change, is_used = table.changes[step], True
            your_term, true_term = plus(your_term, yours[step], change), plus(true_term, true[step], change)
        if is_used and table.ends_term[step]:
            your_size, true_size = size_of(your_term), size_of(true_term)
            your_weight, true_weight = 1 - math.exp(-your_size * horizon), 1 - math.exp(-true_size * horizon)
            miss = size_of(plus(your_term, -1.0, true_term))
            found += 2 * min(your_weight, true_weight) * matching(miss, your_size, true_size)
            weights += your_weight + true_weight
            your_term, true_term, is_used = table.nothing, table.nothing, False
    return found / weights


def size_of(term: tuple[float, ...]) -> float:
    """For a step such as A -> B, its constant."""
    total = 0.0
    for rate in term:
        total += abs(rate)
    return total / 2
