"""Compounds of known formula turn into each other by a few unknown steps, out of all that conserve atoms."""

import math
from functools import partial
from typing import Annotated, Any, NamedTuple

from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.groups import Subset
from chemlab_gym.declaration.instruments import Condition, Gaussian, Reading
from chemlab_gym.declaration.parts import Bell, Score
from chemlab_gym.declaration.quantities import Linear, Log, LogNormal, NoiseLevel
from chemlab_gym.gyms.single import LabEnv
from chemlab_gym.reactions import Network, parse_step
from chemlab_gym.reactions.candidates import balanced_steps, can_all_run, runs_downhill, tabulated, terms_found
from chemlab_gym.scoring import bell, closeness, replaced, scaled

# Times are in units of 1 / pace, so that a fast network is judged as a slow one is.
TRACE_TIMES, SCORED_TIMES, HORIZON = (0.2, 1.0, 5.0), (0.1, 0.5, 2.5), 5.0
VISIBLE_M, TRACE_M = 0.3, 0.05
PREDICTION_WIDTH, TERM_WIDTH = 0.15, 0.3
MOST_LISTED = 12
FASTEST = 1e3  # times the pace; a faster step in an answer counts as this, so that no answer stalls the solver
RTOL = 1e-3  # the solver then errs by far less than the instrument

TERMS_RULE = (
    "2 * the sum of min(your weight, the true weight) * match / the sum of all weights, over the terms of the rate "
    "equations. A term is the sum of k * (the change in each compound) over the steps with the same reactants, and its "
    f"size is half the sum of its absolute values. Its weight is 1 - exp(-{HORIZON:g} * size / pace), and match = "
    f"exp(-z^2 / 2) with z = (the size of your term less the true one / the larger of their sizes) / {TERM_WIDTH}"
)


class Given(NamedTuple):
    noise_sd_M: Annotated[float, NoiseLevel(0.01, "standard deviation of a concentration", "mol/L")]


def farthest(first: Any, second: Any, seen: int) -> float:
    """The largest difference between two time courses, in the compounds that are seen."""
    distance = 0.0
    for time in range(len(first)):
        for compound in range(seen):
            distance = max(distance, abs(first[time][compound] - second[time][compound]))
    return distance


def match(miss: float, your_size: float, true_size: float) -> float:
    return bell(miss / max(your_size, true_size) / TERM_WIDTH)


def shaped_match(miss: float, your_size: float, true_size: float) -> float:
    """Against the smaller term, so that it keeps falling however far off a constant is."""
    return closeness(miss / max(min(your_size, true_size), 1e-100) / TERM_WIDTH)


def laboratory(formulas: dict[str, str], bottles: int, seen: int, size: tuple[int, int], budget: int) -> dict[str, Any]:
    """A level. The first few compounds are in bottles, and the first `seen` have a peak."""
    network = Network(balanced_steps(formulas), species=formulas, follow_traces=False)
    table, names = tabulated(network), network.species
    not_bottled, unseen = (0.0,) * (len(names) - bottles), (0.0,) * (len(names) - seen)
    full = (1.0,) * bottles + not_bottled
    unmoved = (full,) * len(TRACE_TIMES)
    scored_starts = (2.0,) * bottles + not_bottled, (0.3,) * bottles + (1.0,) * (seen - bottles) + unseen
    allowed = "steps with one or two molecules on each side, the same atoms on both sides, and no compound on both"
    relative = LogNormal(1, 1, "rate constant over the pace")
    absolute = Log(1e-4, 1e4, "rate constant", "1/h, or L/(mol h) if two molecules react")

    listing = partial(Subset, network.steps, label=allowed, spelling=lambda reaction: str(parse_step(reaction)))

    class Hidden(NamedTuple):
        pace_per_h: Annotated[float, Log(0.03, 30, "the pace, which is the typical rate constant", "1/h")]
        steps: Annotated[Any, listing(relative, size=size, keys=("reaction", "k_over_pace"), held_out=0.3)]

    class Answer(NamedTuple):
        steps: Annotated[Any, listing(absolute, size=(0, MOST_LISTED), keys=("reaction", "k"))]

    charges = [
        (f"{name}_M", Annotated[float, Linear(0, 1, f"{name} at the start", "mol/L")]) for name in names[:bottles]
    ]
    wait = "time_h", Annotated[float, Log(0.002, 500, "time until the sample is drawn", "h")]

    def peaks(hidden: Any, given: Given, run: Any) -> tuple[float, ...]:
        return network.advance(hidden.steps, run[:bottles] + not_bottled, run.time_h * hidden.pace_per_h, RTOL)[:seen]

    def shows_itself(hidden: Any, given: Given) -> bool:
        k = hidden.steps
        if not (can_all_run(table, k, full) and runs_downhill(table, k)):
            return False
        course = network.simulate(k, full, TRACE_TIMES, RTOL)
        for step in range(len(k)):
            if k[step] > 0:
                without = network.simulate(replaced(k, step, 0.0), full, TRACE_TIMES, RTOL)
                if farthest(course, without, seen) < TRACE_M:
                    return False
        return farthest(course, unmoved, seen) >= VISIBLE_M

    def prediction_error(answer: Any, hidden: Any, given: Given) -> float:
        k, missed, moved = scaled(answer.steps, 1 / hidden.pace_per_h, FASTEST), 0.0, 1e-12
        for start in scored_starts:
            yours = network.simulate(k, start, SCORED_TIMES, RTOL)
            true = network.simulate(hidden.steps, start, SCORED_TIMES, RTOL)
            for time in range(len(SCORED_TIMES)):
                for compound in range(seen):
                    missed += (yours[time][compound] - true[time][compound]) ** 2
                    moved += (true[time][compound] - start[compound]) ** 2
        return math.sqrt(missed / moved) / PREDICTION_WIDTH

    def predicted(answer: Any, hidden: Any, given: Given) -> dict[str, float]:
        k, time = scaled(answer.steps, 1 / hidden.pace_per_h, FASTEST), SCORED_TIMES[1]
        ends = [network.advance(k, start, time, RTOL)[:seen] for start in scored_starts]
        return {
            f"{name} in run {run} at {time / hidden.pace_per_h:.2g} h, mol/L": round(amount, 3)
            for run, end in enumerate(ends, 1)
            for name, amount in zip(names, end, strict=False)
        }

    def steps_found(answer: Any, hidden: Any, given: Given) -> float:
        return terms_found(table, scaled(answer.steps, 1 / hidden.pace_per_h, FASTEST), hidden.steps, HORIZON, match)

    def steps_approached(answer: Any, hidden: Any, given: Given) -> float:
        yours = scaled(answer.steps, 1 / hidden.pace_per_h, 1e100)
        return terms_found(table, yours, hidden.steps, HORIZON, shaped_match)

    compounds = ", ".join(f"{name} ({formula})" for name, formula in formulas.items())
    task = (
        f"The compounds {compounds} turn into each other by {size[0]} to {size[1]} unknown one-way steps. "
        f"Only {', '.join(names[:bottles])} are in bottles. "
        + "".join(f"No instrument sees {name}. " for name in names[seen:])
        + "Each reading is a fresh run: you charge a flask, wait, and draw one sample for HPLC. Find the steps, "
        'written as in "A + B -> C", and their rate constants. A step runs at k times the concentration of each '
        "molecule that reacts, so 2 X -> Y would make Y at k [X]^2 and use up X twice as fast."
    )
    return {
        "task": task,
        "closed_task": task.replace(f"{size[0]} to {size[1]} unknown", "a few unknown"),
        "Hidden": Hidden,
        "Answer": Answer,
        "Setting": NamedTuple("Run", [*charges, wait]),
        "reading": Reading(
            "concentration_M",
            Linear(0, 2, "concentration", "mol/L"),
            peaks,
            "the law of mass action for the steps, from the charge until time_h",
            names[:seen],
        ),
        "admits": Condition(
            shows_itself,
            f"no steps run in a circle, and with 1 mol/L from each bottle some peak moves by {VISIBLE_M} mol/L, and "
            f"leaving out any one step would move some peak by {TRACE_M} mol/L",
        ),
        "parts": {
            "predictions": Bell(
                0.5,
                prediction_error,
                f"(the rms error of the peaks that your network predicts / the rms of their true change) / "
                f"{PREDICTION_WIDTH}. That is over two runs that the bench cannot do, at {SCORED_TIMES} times "
                f"1 / pace: 2 mol/L from each bottle, and 0.3 mol/L from each with 1 mol/L of "
                f"{', '.join(names[bottles:seen])}. The pace is the typical rate constant of the "
                "network's steps, at 1 mol/L; few are more than seven times as fast or as slow",
            ),
            "steps": Score(0.5, steps_found, TERMS_RULE, shaped=steps_approached),
        },
        "outcome": predicted,
        "budget": budget,
    }


def solve(hidden: Any, given: Given, follow_up: Any) -> tuple[tuple[float, ...]]:
    return (scaled(hidden.steps, hidden.pace_per_h),)


# The formulas are sums of C5H6 and C3H4O, as in the cycloadditions of cyclopentadiene and acrolein.
FOUR = {"A": "C5H6", "B": "C5H6", "C": "C10H12", "D": "C10H12"}
SIX = {"A": "C5H6", "B": "C3H4O", "C": "C8H10O", "D": "C5H6", "E": "C8H10O", "F": "C8H10O"}
EIGHT = SIX | {"E": "C3H4O", "F": "C10H12", "G": "C8H10O", "H": "C8H10O"}

NETWORK = Family(
    name="network",
    id="ChemLab/Network-v0",
    title="An unknown reaction network",
    Given=Given,
    noise=Gaussian("noise_sd_M"),
    solve=solve,
    **laboratory(SIX, bottles=3, seen=6, size=(5, 6), budget=5),
    levels={
        1: laboratory(FOUR, bottles=2, seen=4, size=(2, 3), budget=6),
        3: laboratory(EIGHT, bottles=3, seen=7, size=(6, 8), budget=6),
    },
)


class NetworkEnv(LabEnv):
    family = NETWORK
