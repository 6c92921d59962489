"""A family's declaration in the form that compiled code reads."""

from collections.abc import Callable
from types import ModuleType
from typing import Any, TypeVar

from chemlab_gym.engine.scales import Scales

Function = Callable[..., Any]
_Marked = TypeVar("_Marked", bound=Function)


def out_of_line(function: _Marked) -> _Marked:
    """Marks a function that is so large that a copy in each caller would only slow compiling down."""
    vars(function)["is_out_of_line"] = True
    return function


def interleaved(function: _Marked) -> _Marked:
    """Marks a function whose loops are long chains of arithmetic. Several vectors then go through them side by side."""
    vars(function)["is_interleaved"] = True
    return function


class Chemistry(ModuleType):
    """The first argument of every engine function.

    It is a module because Numba resolves a module's attributes while compiling. The engine is therefore written
    once, yet each family gets a kernel with its own functions inlined and its own constants folded.

    A record here is flat: a float for each column of the declared one. A `Setting` is that of any operation.
    """

    Given: Any
    Hidden: Any
    Draws: Any
    Setting: Any
    Answer: Any
    Bench: Any
    given: Scales
    hidden: Scales
    draws: Scales
    settings: Scales
    answers: Scales
    bench: Scales

    # The task.
    with_odds: Function  # (draws, their key) -> the same, with the members of each subset drawn by their odds
    to_hidden: Function  # (draws, given) -> hidden
    admits: Function  # (hidden, given) -> whether the prior has it
    present: Function  # (column, draws) -> whether the structure has this column of the draws
    masked: Function  # (hidden) -> the same, with 0 for each column that the structure lacks
    subsets: Any  # (subsets, 3): the first column of each in the draws, and its fewest and most members
    held_out: float  # the share of structures that the train split lacks
    structure: tuple[int, int, int]  # as a row of `subsets`, but in the hidden values: the one that is held out
    symmetries: Any  # of that subset

    # Operations.
    start: Function  # (hidden, given) -> bench
    act: Function  # (hidden, given, bench, setting) -> the bench afterwards
    means: Function  # (hidden, given, the bench afterwards, setting) -> `width` noiseless numbers
    operation: Function  # (setting) -> its number
    channels: Function  # (setting) -> how many of those numbers it reads, which may be none
    noise_sd: Function  # (hidden, given, setting, mean) -> of one number
    sample: Function  # (setting, mean, sd, a normal draw, a uniform draw) -> one number
    log_density: Function  # (setting, number, mean, sd)
    cost: Function  # (given, setting)
    allows: Function  # (given, bench, setting) -> whether the operation's needs are met
    notes: Function
    width: int
    results: tuple[float, ...]  # `width` zeros
    Results: Any
    noted: tuple[float, ...]  # a zero for each note
    Noted: Any
    shown: Any  # for each field of the bench that the observation holds, its column
    readings: Scales  # by operation
    uses: Any  # (operations, settings): whether the operation has the setting
    bounds: tuple[tuple[int, int], ...]  # for each setting, the bench's columns below and above it, or -1
    least_cost: float
    may_refuse: bool  # whether an operation can be refused though the least cost is left
    model: Function  # (hidden, given, setting) -> the first number read on a fresh bench

    # The grade.
    solve: Function  # (hidden, given, follow-up setting) -> the right answer
    compares_answers: bool  # whether the scores read the right answer
    scores: Function  # (answer, hidden, given, right answer, 1 / tolerance) -> the score of each part of the accuracy
    verdict: Function  # the same -> the scores, the shaped scores and the errors of all parts, the accuracy's first
    marks: tuple[float, ...]  # a zero for each of all parts
    errors: tuple[float, ...]  # a zero for each error
    shares: tuple[float, ...]  # of its parts in the accuracy
    named: int  # how many of them a grade lists
    weights: tuple[float, ...]  # of accuracy, design and consistency
    merit: Function  # of a recipe: (answer, hidden, given)
    right_answer: Function  # (chem, hidden, given, follow-up setting)
    simplex: tuple[float, ...]  # one zero more than the answer has columns

    # Design credit is a bell times a leverage credit, one of which is always 1.
    free_design: bool  # or else the accuracy is a third factor
    leverage_credit: Function
    best_follow_up: Function
    follow_ups: tuple[int, ...]  # for each setting, the answer field that proposes it, or -1
    power: int
    nuisance: int
    heeds_prior: bool
    spreads: tuple[float, ...]  # of the prior of each hidden quantity
    readings_needed: int
    sensitivity: Function
    declared_sensitivity: Function
    gain: Function
    search: Function
    candidate: Function
    candidates: int
    grid_points: int
