"""For a network of a few unknown steps out of all that conserve atoms: which are fair, and what an answer earns.

Times are in units of 1 / pace, the network's typical rate constant, so that a fast network is judged as a slow one is.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, NamedTuple

from chemlab_gym.declaration.groups import Subset
from chemlab_gym.declaration.instruments import Condition
from chemlab_gym.declaration.parts import Bell, Score
from chemlab_gym.declaration.quantities import Log, LogNormal
from chemlab_gym.reactions.candidates import can_all_run, tabulated, terms_found
from chemlab_gym.reactions.network import Network
from chemlab_gym.reactions.notation import parse_step
from chemlab_gym.scoring import bell, closeness, replaced, scaled

TRACE_TIMES, SCORED_TIMES, HORIZON = (0.2, 1.0, 5.0), (0.1, 0.5, 2.5), 5.0
VISIBLE_M, TRACE_M = 0.3, 0.05
PREDICTION_WIDTH, TERM_WIDTH = 0.15, 0.3
MOST_LISTED = 12
FASTEST = 1e3  # times the pace; a faster step in an answer counts as this, so that no answer stalls the solver
RTOL = 1e-3  # the solver then errs by far less than the instrument

NOTATION = (
    'Find the steps, written as in "A + B -> C", and their rate constants. A step runs at k times the concentration of '
    "each molecule that reacts, so 2 X -> Y would make Y at k [X]^2 and use up X twice as fast."
)
TERMS_RULE = (
    "2 * the sum of min(your weight, the true weight) * match / the sum of all weights, over the terms of the rate "
    "equations. A term is the sum of k * (the change in each compound) over the steps with the same reactants, and its "
    f"size is half the sum of its absolute values. Its weight is 1 - exp(-{HORIZON:g} * size / pace), and match = "
    f"exp(-z^2 / 2) with z = (the size of your term less the true one / the larger of their sizes) / {TERM_WIDTH}"
)


def records(network: Network, **drawing: Any) -> dict[str, Any]:
    """A family's `Hidden`, `Answer` and `solve`. The hidden `Subset` takes `drawing`."""
    allowed = "steps with one or two molecules on each side, the same atoms on both sides, and no compound on both"
    relative = LogNormal(1, 1, "rate constant over the pace")
    absolute = Log(1e-4, 1e4, "rate constant", "1/h, or L/(mol h) if two molecules react")
    listing = partial(Subset, network.steps, label=allowed, spelling=lambda reaction: str(parse_step(reaction)))

    class Hidden(NamedTuple):
        pace_per_h: Annotated[float, Log(0.03, 30, "the pace, which is the typical rate constant", "1/h")]
        steps: Annotated[Any, listing(relative, keys=("reaction", "k_over_pace"), held_out=0.3, **drawing)]

    class Answer(NamedTuple):
        steps: Annotated[Any, listing(absolute, size=(0, MOST_LISTED), keys=("reaction", "k"))]

    return {"Hidden": Hidden, "Answer": Answer, "solve": _solve}


def _solve(hidden: Any, given: Any, follow_up: Any) -> tuple[tuple[float, ...]]:
    return (scaled(hidden.steps, hidden.pace_per_h),)


def fairness(network: Network, bottles: int, seen: int, is_possible: Callable[..., bool], rule: str) -> Condition:
    """The first few compounds are in bottles, and the first `seen` have a peak. `rule` is `is_possible` in words."""
    table, full = tabulated(network), (1.0,) * bottles + (0.0,) * (len(network.species) - bottles)
    unmoved = (full,) * len(TRACE_TIMES)

    def shows_itself(hidden: Any, given: Any) -> bool:
        k = hidden.steps
        if not (can_all_run(table, k, full) and is_possible(table, k)):
            return False
        course = network.simulate(k, full, TRACE_TIMES, RTOL)
        for step in range(len(k)):
            if k[step] > 0:
                without = network.simulate(replaced(k, step, 0.0), full, TRACE_TIMES, RTOL)
                if _farthest(course, without, seen) < TRACE_M:
                    return False
        return _farthest(course, unmoved, seen) >= VISIBLE_M

    return Condition(
        shows_itself,
        f"{rule}, and with 1 mol/L from each bottle some peak moves by {VISIBLE_M} mol/L, and "
        f"leaving out any one step would move some peak by {TRACE_M} mol/L",
    )


def _farthest(first: Any, second: Any, seen: int) -> float:
    """The largest difference between two time courses, in the compounds that are seen."""
    distance = 0.0
    for time in range(len(first)):
        for compound in range(seen):
            distance = max(distance, abs(first[time][compound] - second[time][compound]))
    return distance


def grading(network: Network, bottles: int, seen: int) -> dict[str, Any]:
    """A family's `parts` and `outcome`."""
    table, names = tabulated(network), network.species
    not_bottled, unseen = (0.0,) * (len(names) - bottles), (0.0,) * (len(names) - seen)
    starts = (2.0,) * bottles + not_bottled, (0.3,) * bottles + (1.0,) * (seen - bottles) + unseen

    def prediction_error(answer: Any, hidden: Any, given: Any) -> float:
        k, missed, moved = scaled(answer.steps, 1 / hidden.pace_per_h, FASTEST), 0.0, 1e-12
        for start in starts:
            yours = network.simulate(k, start, SCORED_TIMES, RTOL)
            true = network.simulate(hidden.steps, start, SCORED_TIMES, RTOL)
            for time in range(len(SCORED_TIMES)):
                for compound in range(seen):
                    missed += (yours[time][compound] - true[time][compound]) ** 2
                    moved += (true[time][compound] - start[compound]) ** 2
        return math.sqrt(missed / moved) / PREDICTION_WIDTH

    def predicted(answer: Any, hidden: Any, given: Any) -> dict[str, float]:
        k, time = scaled(answer.steps, 1 / hidden.pace_per_h, FASTEST), SCORED_TIMES[1]
        ends = [network.advance(k, start, time, RTOL)[:seen] for start in starts]
        return {
            f"{name} in run {run} at {time / hidden.pace_per_h:.2g} h, mol/L": round(amount, 3)
            for run, end in enumerate(ends, 1)
            for name, amount in zip(names, end, strict=False)
        }

    def steps_found(answer: Any, hidden: Any, given: Any) -> float:
        return terms_found(table, scaled(answer.steps, 1 / hidden.pace_per_h, FASTEST), hidden.steps, HORIZON, _match)

    def steps_approached(answer: Any, hidden: Any, given: Any) -> float:
        yours = scaled(answer.steps, 1 / hidden.pace_per_h, 1e100)
        return terms_found(table, yours, hidden.steps, HORIZON, _shaped_match)

    predictions = Bell(
        0.5,
        prediction_error,
        f"(the rms error of the peaks that your network predicts / the rms of their true change) / "
        f"{PREDICTION_WIDTH}. That is over two runs that the bench cannot do, at {SCORED_TIMES} times "
        f"1 / pace: 2 mol/L from each bottle, and 0.3 mol/L from each with 1 mol/L of "
        f"{', '.join(names[bottles:seen])}. The pace is the typical rate constant of the "
        "network's steps, at 1 mol/L; few are more than seven times as fast or as slow",
    )
    steps = Score(0.5, steps_found, TERMS_RULE, shaped=steps_approached)
    return {"parts": {"predictions": predictions, "steps": steps}, "outcome": predicted}


def _match(miss: float, your_size: float, true_size: float) -> float:
    return bell(miss / max(your_size, true_size) / TERM_WIDTH)


def _shaped_match(miss: float, your_size: float, true_size: float) -> float:
    """Against the smaller term, so that it keeps falling however far off a constant is."""
    return closeness(miss / max(min(your_size, true_size), 1e-100) / TERM_WIDTH)
