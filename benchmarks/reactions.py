"""The reaction solver against SciPy's `odeint`, and against numbalsoda and libroadrunner where they are installed.

Each peer runs at rtol 1e-6 and atol 1e-9. Ours runs at the loosest rtol, in half decades, at which neither its median
nor its largest error is above the peer's, as measured against `odeint` at rtol 1e-12.
"""

import importlib.util
import itertools
from collections import namedtuple
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numba
import numpy as np
from scipy.integrate import odeint

from benchmarks.timing import Job, Row, compare
from chemlab_gym import get_family
from chemlab_gym.engine.jit.compiler import kernel
from chemlab_gym.engine.jit.intrinsics import load
from chemlab_gym.reactions import Network

SPECIES = ("S", "cat", "catS", "P", "dead", "inert")
START = (1.0, 0.05, 0.0, 0.0, 0.0, 0.0)
TIMES = np.geomspace(0.1, 100, 8)
FROM_ZERO = np.append(0, TIMES)


class Problem(NamedTuple):
    name: str
    network: Network
    slopes: Callable[..., tuple]  # the same equations, for `odeint`
    k: np.ndarray
    start: dict[str, float]


def cycle_slopes(y, time, k0, k1, k2, k3, k4):
    s, cat, bound, p, _, _ = y.tolist()
    binding, release, decay = k0 * s * cat - k1 * bound, k2 * bound - k3 * p * cat, k4 * cat
    return -binding, release - binding - decay, binding - release, release, decay, 0.0


def substitution_slopes(y, time, k0, k1, k2, k3, k4, k5, k6):
    a, b, o, p, _, _, _ = y.tolist()
    ortho, para, from_o, from_p = k0 * a * b, k1 * a * b, k2 * o * b, k3 * p * b
    first, second = ortho + para, from_o + from_p
    lost_b, lost_o, lost_a = k4 * b, k5 * o, k6 * a
    of_reactants = -first - lost_a, -first - second - lost_b
    return *of_reactants, ortho - from_o - lost_o, para - from_p, second, lost_b + lost_a, lost_o


CYCLE = Problem(
    "catalytic cycle",
    Network(["S + cat <=> catS", "catS <=> P + cat", "cat -> dead"], SPECIES),
    cycle_slopes,
    10 ** np.random.default_rng(0).uniform(-2, 3, (256, 5)),
    {"S": 1.0, "cat": 0.05},
)
SUBSTITUTION = Problem(
    "7 species, 7 steps",
    Network(["A + B -> O", "A + B -> P", "O + B -> D", "P + B -> D", "B -> X", "O -> Y", "A -> X"]),
    substitution_slopes,
    [0.579, 0.027, 0.00865, 0.0163, 0.005, 0.002, 0.001] * np.random.default_rng(0).lognormal(0, 1, (256, 7)),
    {"A": 0.3, "B": 0.7},
)


def with_odeint(problem: Problem, rtol: float = 1e-6) -> np.ndarray:
    start = [problem.start.get(name, 0.0) for name in problem.network.species]
    solve = partial(odeint, problem.slopes, start, FROM_ZERO, rtol=rtol, atol=rtol / 1000, mxstep=100_000)
    return np.array([solve(tuple(k))[1:] for k in problem.k.tolist()])


def numbalsoda_loop() -> Callable[[], np.ndarray]:
    from numbalsoda import lsoda, lsoda_sig

    @numba.cfunc(lsoda_sig)
    def compiled_slopes(time, y, out, k):
        binding, release, decay = k[0] * y[0] * y[1] - k[1] * y[2], k[2] * y[2] - k[3] * y[3] * y[1], k[4] * y[1]
        for i, slope in enumerate((-binding, release - binding - decay, binding - release, release, decay, 0.0)):
            out[i] = slope

    address = compiled_slopes.address

    @numba.njit
    def run(constants, start, times):
        result = np.empty((len(constants), len(times) - 1, len(start)))
        for row, k in enumerate(constants):
            result[row] = lsoda(address, start, times, k, 1e-6, 1e-9)[0][1:]
        return result

    return partial(run, CYCLE.k, np.array(START), FROM_ZERO)


def roadrunner_loop() -> Callable[[], np.ndarray]:
    from roadrunner import RoadRunner

    model = RoadRunner()
    model.addCompartment("flask", 1.0, False)
    for name, concentration in zip(SPECIES, START, strict=True):
        model.addSpeciesConcentration(name, "flask", concentration, False, False, "", False)
    for number, step in enumerate(CYCLE.network.steps):
        reactants, products = (side.split(" + ") for side in step.split(" -> "))
        model.addParameter(f"k{number}", 1.0, False)
        model.addReaction(f"step{number}", reactants, products, " * ".join([f"k{number}", *reactants]), False)
    model.regenerateModel()
    model.integrator.relative_tolerance, model.integrator.absolute_tolerance = 1e-6, 1e-9
    model.timeCourseSelections = [f"[{name}]" for name in SPECIES]
    times = FROM_ZERO.tolist()

    def solve(k):
        model.reset()
        model.model.setGlobalParameterValues(k)
        return np.array(model.simulate(times=times))[1:]

    return lambda: np.array([solve(k) for k in CYCLE.k])


def peer_rows(problem: Problem, name: str, peer: Callable[[], np.ndarray], targets=(None, None)) -> Iterator[Row]:
    truth, count = with_odeint(problem, 1e-12), len(problem.k)
    solve = partial(problem.network.simulate, start=problem.start, times=TIMES)

    def errors(result):
        return np.quantile(abs(result - truth).max(axis=(1, 2)), [0.5, 1])

    theirs = errors(peer())
    rtol = next(r for r in 10.0 ** -np.arange(2, 12, 0.5) if all(errors(solve(problem.k, rtol=r)) <= theirs))
    jobs = {
        "in a batch": lambda: solve(problem.k, rtol=rtol),
        "one call from Python": lambda: [solve(k, rtol=rtol) for k in problem.k],
    }
    for (label, run), target in zip(jobs.items(), targets, strict=True):
        yield compare(f"{problem.name}, rtol {rtol:.0e}: {label}", Job(run, count), (name, Job(peer, count)), target)


def compiled_row(name: str, network: Network, k: np.ndarray, start: dict[str, float], times: tuple) -> Row:
    """Solves one at a time, as a family's function makes them."""
    first, Constants = (
        tuple(start.get(name, 0.0) for name in network.species),
        namedtuple("K", network.steps, rename=True),
    )

    def solves(chem, constants):
        total = 0.0
        for row in range(len(constants)):
            total += network.simulate(load(Constants, constants, row), first, times, 1e-4)[-1][0]
        return total

    return compare(f"in a family, rtol 1e-04: {name}", Job(partial(kernel(get_family("kinetics"), solves), k), len(k)))


def compiled_rows() -> Iterator[Row]:
    rng, times = np.random.default_rng(0), (0.3, 0.6, 1.0, 2.0, 4.0)

    def few_constants(steps, used):
        return rng.permuted(np.pad(rng.lognormal(0, 1, (256, used)), ((0, 0), (0, steps - used))), axis=1)

    core = ["S + cat <=> catS", "catS -> P + cat"]
    others = ["P + cat <=> catP", "2 cat <=> dimer", "catS + S <=> catS2", "catS + cat -> P + 2 cat", "pre -> cat"]
    others += ["pre + S -> cat + S", "cat -> dead", "cat + S -> dead + S", "cat + P -> dead + P", "2 cat -> 2 dead"]
    others += ["cat + poison -> dead", "catS -> dead + S"]
    k = np.hstack([[1e3, 1e3, 50] * rng.lognormal(0, 0.7, (256, 3)), few_constants(15, 3)])
    start = {"S": 1.0, "cat": 0.03, "pre": 0.01, "poison": 0.005}
    yield compiled_row("catalysis, 10 species, 18 steps", Network(core + others), k, start, times)

    pairs = itertools.combinations_with_replacement("ABCDEFGH", 2)
    steps = [f"{a} + {b} -> {c}" for a, b in pairs for c in "ABCDEFGH" if c not in (a, b)]
    steps += [f"{a} -> {b}" for a, b in itertools.permutations("ABCDEFGH", 2)]
    candidates, start = Network(rng.permutation(steps)[:120]), {"A": 1.0, "B": 0.8, "C": 0.5}
    yield compiled_row("8 species, 6 of 120 steps", candidates, few_constants(120, 6), start, times)

    name, network, _, k, start = SUBSTITUTION
    yield compiled_row(f"{name}, one time", network, k, start, (60.0,))


def rows() -> Iterator[Row]:
    yield from peer_rows(CYCLE, "SciPy's odeint", partial(with_odeint, CYCLE), targets=(100, 15))
    yield from peer_rows(SUBSTITUTION, "SciPy's odeint", partial(with_odeint, SUBSTITUTION), targets=(80, None))
    if importlib.util.find_spec("numbalsoda"):
        yield from peer_rows(CYCLE, "numbalsoda, compiled", numbalsoda_loop())
    if importlib.util.find_spec("roadrunner"):
        yield from peer_rows(CYCLE, "libroadrunner", roadrunner_loop())
    yield from compiled_rows()
