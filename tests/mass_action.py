"""Mass action in SciPy, for steps such as "2 A -> B + C"."""

import re

import numpy as np
from scipy.integrate import solve_ivp


def molecules(side):
    return [name for count, name in re.findall(r"(2 )?([A-H])", side) for _ in range(2 if count else 1)]


def change(reaction, names):
    left, right = map(molecules, reaction.split("->"))
    return np.array([right.count(name) - left.count(name) for name in names])


def course(steps, names, start, times):
    """Rows are times."""
    laws = [(k, [names.index(m) for m in molecules(r.split("->")[0])], change(r, names)) for r, k in steps.items()]
    first = [start.get(name, 0.0) for name in names]

    def slopes(time, state):
        return sum(k * state[reactants].prod() * made for k, reactants, made in laws)

    return solve_ivp(slopes, (0, times[-1]), first, "LSODA", times, rtol=1e-8, atol=1e-11).y.T
