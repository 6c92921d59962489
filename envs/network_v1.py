"""Compounds of known formula isomerise, add to each other and fall apart, by a few unknown steps.

`reactions/discovery.py` has what makes such a network fair, and what an answer earns.
"""

from itertools import product
from typing import Annotated, Any, NamedTuple, cast

from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.instruments import Bench, Condition, Gaussian, Operation, Reading
from chemlab_gym.declaration.quantities import Choice, Linear, Log, NoiseLevel
from chemlab_gym.reactions import Network
from chemlab_gym.reactions.candidates import balanced_steps, has_free_energies, renamings
from chemlab_gym.reactions.discovery import NOTATION, RTOL, fairness, grading, records

EXCHANGE_ODDS = 0.03  # of a step with two molecules on each side, against any other

# Atoms of C, H and O. A task has one of each, as in the cycloadditions of a diene and a dienophile.
DIENES = (4, 6, 0), (5, 6, 0), (5, 8, 0), (6, 8, 0), (4, 4, 1)
DIENOPHILES = (3, 4, 1), (4, 6, 1), (4, 6, 2), (4, 2, 3), (6, 4, 2)

# Each compound, as so many dienes and so many dienophiles.
Compounds = dict[str, tuple[int, int]]
SIX = {"A": (1, 0), "B": (0, 1), "C": (1, 1), "D": (1, 1), "E": (2, 0), "F": (2, 1)}
SEVEN = {"A": (1, 0), "B": (0, 1), "C": (1, 1), "D": (1, 0), "E": (1, 1), "F": (2, 0), "G": (2, 1)}
EIGHT = SEVEN | {"H": (1, 1)}


def formula(parts: tuple[int, int], diene: tuple[int, ...], dienophile: tuple[int, ...]) -> str:
    counts = (parts[0] * one + parts[1] * other for one, other in zip(diene, dienophile, strict=True))
    return "".join(element + str(count) * (count > 1) for element, count in zip("CHO", counts, strict=True) if count)


def formula_sets(compounds: Compounds) -> list[dict[str, str]]:
    """The same steps balance in each."""
    pairs = product(DIENES, DIENOPHILES)
    return [{name: formula(parts, *pair) for name, parts in compounds.items()} for pair in pairs]


def given_record(sets: list[dict[str, str]]) -> type:
    options = tuple(f"{formulas['A']} and {formulas['B']}" for formulas in sets)
    facts = tuple(", ".join(f"{name} is {text}" for name, text in formulas.items()) for formulas in sets)

    class Given(NamedTuple):
        formulas: Annotated[float, Choice(options, "the formulas", facts=facts)]
        noise_sd_M: Annotated[float, NoiseLevel(0.01, "standard deviation of a concentration", "mol/L")]

    return Given


class Wait(NamedTuple):
    wait_h: Annotated[float, Log(0.002, 500, "time from now until the sample is drawn", "h")]


def flask_and_operations(network: Network, bottles: int, seen: int) -> dict[str, Any]:
    names, record = network.species, cast(Any, NamedTuple)
    charges = [(f"{name}_M", Linear(0, 1, f"{name} at the start", "mol/L")) for name in names[:bottles]]
    Charge = record("Charge", [(field, Annotated[float, quantity]) for field, quantity in charges])
    state = "is_charged", Annotated[float, Linear(0, 1, "1 once the flask has been charged")]
    Flask = record("Flask", [state, *((name, float) for name in names)])
    empty, not_bottled = Flask(0.0, *[0.0] * len(names)), (0.0,) * (len(names) - bottles)

    def holding(amounts: tuple[float, ...]) -> Any:
        return Flask(*((1.0,) + amounts))  # noqa: RUF005 (compiled code cannot unpack into a tuple)

    def charged(hidden: Any, given: Any, flask: Any, charge: Any) -> Any:
        return holding(charge[:] + not_bottled)

    def waited(hidden: Any, given: Any, flask: Any, wait: Wait) -> Any:
        return holding(network.advance(hidden.steps, flask[1:], wait.wait_h * hidden.pace_per_h, RTOL))

    peaks = Reading(
        "concentration_M",
        Linear(0, 2, "concentration", "mol/L"),
        lambda hidden, given, flask, wait: flask[1:][:seen],
        "the law of mass action for the steps",
        names[:seen],
    )
    sample = Operation(
        "sample",
        Wait,
        "Let the run go on, and then draw a drop for HPLC.",
        cost=2,
        effect=waited,
        needs=Condition(lambda given, flask, wait: flask.is_charged > 0, "a charged flask"),
        reading=peaks,
        noise=Gaussian("noise_sd_M"),
    )
    return {
        "bench": Bench(Flask, lambda hidden, given: empty, visible=("is_charged",)),
        "operations": (Operation("charge", Charge, "Start a fresh run.", cost=2, effect=charged), sample),
    }


def laboratory(compounds: Compounds, bottles: int, seen: int, size: tuple[int, int], budget: int) -> dict[str, Any]:
    """A level. The first few compounds are in bottles, and the first `seen` have a peak."""
    sets, names = formula_sets(compounds), list(compounds)
    network = Network(balanced_steps(sets[0]), species=names, follow_traces=False)
    steps = zip(network.steps, network.parsed, strict=True)
    odds = {text: EXCHANGE_ODDS for text, step in steps if len(step.reactants) == len(step.products) == 2}
    task = (
        f"The compounds {', '.join(names)} turn into each other by {size[0]} to {size[1]} unknown steps, which are "
        "mostly isomerisations, additions and eliminations. A reversible reaction is two steps, one each way. "
        f"Only {', '.join(names[:bottles])} are in bottles. "
        + "".join(f"No instrument sees {name}. " for name in names[seen:])
        + f"A run reacts only while you wait for a sample, and you may sample it again. {NOTATION}"
    )
    possible = (
        "free energies exist that give each reversible reaction its ratio of constants, and fall in each other step"
    )
    return {
        "task": task,
        "closed_task": task.replace(f"{size[0]} to {size[1]} unknown", "a few unknown"),
        "Given": given_record(sets),
        **records(network, size=size, odds=odds, renamings=renamings(network, sets[0])),
        **flask_and_operations(network, bottles, seen),
        "admits": fairness(network, bottles, seen, has_free_energies, possible),
        **grading(network, bottles, seen),
        "budget": budget,
    }


NETWORK = Family(
    name="network",
    id="ChemLab/Network-v1",
    title="An unknown reaction network",
    **laboratory(SEVEN, bottles=3, seen=7, size=(6, 7), budget=12),
    levels={
        1: laboratory(SIX, bottles=3, seen=6, size=(4, 5), budget=18),
        3: laboratory(EIGHT, bottles=3, seen=7, size=(7, 8), budget=12),
    },
)
