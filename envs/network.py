"""Compounds of known formula turn into each other by a few unknown steps, out of all that conserve atoms.

`reactions/discovery.py` has what makes such a network fair, and what an answer earns.
"""

from typing import Annotated, Any, NamedTuple

from chemlab_gym.declaration.family import Family
from chemlab_gym.declaration.instruments import Gaussian, Reading
from chemlab_gym.declaration.quantities import Linear, Log, NoiseLevel
from chemlab_gym.gyms.single import LabEnv
from chemlab_gym.reactions import Network
from chemlab_gym.reactions.candidates import balanced_steps, runs_downhill
from chemlab_gym.reactions.discovery import NOTATION, RTOL, fairness, grading, records


class Given(NamedTuple):
    noise_sd_M: Annotated[float, NoiseLevel(0.01, "standard deviation of a concentration", "mol/L")]


def laboratory(formulas: dict[str, str], bottles: int, seen: int, size: tuple[int, int], budget: int) -> dict[str, Any]:
    """A level. The first few compounds are in bottles, and the first `seen` have a peak."""
    network = Network(balanced_steps(formulas), species=formulas, follow_traces=False)
    names = network.species
    not_bottled = (0.0,) * (len(names) - bottles)
    charges = [
        (f"{name}_M", Annotated[float, Linear(0, 1, f"{name} at the start", "mol/L")]) for name in names[:bottles]
    ]
    wait = "time_h", Annotated[float, Log(0.002, 500, "time until the sample is drawn", "h")]

    def peaks(hidden: Any, given: Given, run: Any) -> tuple[float, ...]:
        return network.advance(hidden.steps, run[:bottles] + not_bottled, run.time_h * hidden.pace_per_h, RTOL)[:seen]

    compounds = ", ".join(f"{name} ({formula})" for name, formula in formulas.items())
    task = (
        f"The compounds {compounds} turn into each other by {size[0]} to {size[1]} unknown one-way steps. "
        f"Only {', '.join(names[:bottles])} are in bottles. "
        + "".join(f"No instrument sees {name}. " for name in names[seen:])
        + f"Each reading is a fresh run: you charge a flask, wait, and draw one sample for HPLC. {NOTATION}"
    )
    return {
        "task": task,
        "closed_task": task.replace(f"{size[0]} to {size[1]} unknown", "a few unknown"),
        **records(network, size=size),
        "Setting": NamedTuple("Run", [*charges, wait]),
        "reading": Reading(
            "concentration_M",
            Linear(0, 2, "concentration", "mol/L"),
            peaks,
            "the law of mass action for the steps, from the charge until time_h",
            names[:seen],
        ),
        "admits": fairness(network, bottles, seen, runs_downhill, "no steps run in a circle"),
        **grading(network, bottles, seen),
        "budget": budget,
    }


FOUR = {"A": "C5H6", "B": "C5H6", "C": "C10H12", "D": "C10H12"}
SIX = {"A": "C5H6", "B": "C3H4O", "C": "C8H10O", "D": "C5H6", "E": "C8H10O", "F": "C8H10O"}
EIGHT = SIX | {"E": "C3H4O", "F": "C10H12", "G": "C8H10O", "H": "C8H10O"}

NETWORK = Family(
    name="network",
    id="ChemLab/Network-v0",
    title="An unknown reaction network",
    Given=Given,
    noise=Gaussian("noise_sd_M"),
    **laboratory(SIX, bottles=3, seen=6, size=(5, 6), budget=5),
    levels={
        1: laboratory(FOUR, bottles=2, seen=4, size=(2, 3), budget=6),
        3: laboratory(EIGHT, bottles=3, seen=7, size=(6, 8), budget=6),
    },
)


class NetworkEnv(LabEnv):
    family = NETWORK
